//! Which Jetson a machine is, from what its files say.

/// The JetPack of each L4T release, by the start of its number.
const JETPACKS: &str = "32.1=4.2 32.2.0=4.2.1 32.2.1=4.2.2 32.2.3=4.2.3 32.3.1=4.3 32.4.2=4.4DP 32.4.3=4.4 32.4.4=4.4.1 \
    32.5.0=4.5 32.5.1=4.5.1 32.5.2=4.5.1 32.6.1=4.6 32.7.1=4.6.1 32.7.2=4.6.2 32.7.3=4.6.3 32.7.4=4.6.4 32.7.5=4.6.5 \
    32.7.6=4.6.6 34.1.0=5.0DP 34.1.1=5.0.1DP 35.1.0=5.0.2 35.2.1=5.1 35.3.1=5.1.1 35.4.1=5.1.2 35.5.0=5.1.3 35.6.0=5.1.4 \
    35.6.1=5.1.5 35.6.2=5.1.5 35.6.3=5.1.5 35.6.4=5.1.6 36.2.0=6.0DP 36.3.0=6.0 36.4.0=6.1 36.4.2=6.1 36.4.3=6.2 \
    36.4.4=6.2.1 36.4.7=6.2.1 36.5.0=6.2.2 38.2=7.0 38.4.0=7.1 39.2.0=7.2";

/// What the device tree's list of compatible devices may hold. The first that it does names the module.
const MODULES: [(&str, &str); 19] = [
    ("p3767-0000", "Orin NX 16 GB"),
    ("p3767-0001", "Orin NX 8 GB"),
    ("p3767-0003", "Orin Nano 8 GB"),
    ("p3767-0004", "Orin Nano 4 GB"),
    ("p3767-0005", "Orin Nano 8 GB"),
    ("p3701", "AGX Orin"),
    ("p3834", "AGX Thor"),
    ("p2888", "AGX Xavier"),
    ("p3668", "Xavier NX"),
    ("p3636", "TX2 NX"),
    ("p3489", "TX2i"),
    ("p3310", "TX2"),
    ("p3448", "Nano"),
    ("p2180", "TX1"),
    ("tegra264", "Thor"),
    ("tegra234", "Orin"),
    ("tegra194", "Xavier"),
    ("tegra186", "TX2"),
    ("tegra210", "Nano or TX1"),
];

pub(crate) fn module(compatible: Option<&str>, model: Option<&str>) -> Option<String> {
    let known = MODULES.iter().find(|module| compatible.is_some_and(|list| list.contains(module.0)));
    let model = model.filter(|model| model.contains("Jetson")).map(|model| model.trim_start_matches("NVIDIA ").into());
    match known {
        Some((part, name)) if part.starts_with('p') || model.is_none() => Some(format!("Jetson {name}")),
        _ => model,
    }
}

/// From the first line of `/etc/nv_tegra_release`, the version of `nvidia-l4t-core`, or the name of Yocto's kernel.
pub(crate) fn l4t(release: Option<&str>, package: Option<&str>, kernel: Option<&str>) -> Option<String> {
    let number = |text: &str| {
        Some(text.chars().take_while(|c| c.is_ascii_digit() || *c == '.').collect::<String>()).filter(|n| !n.is_empty())
    };
    let of_release = || {
        let (major, minor) = release?.strip_prefix("# R")?.split_once("REVISION: ")?;
        Some(format!("{}.{}", number(major)?, number(minor)?))
    };
    of_release().or_else(|| number(package?)).or_else(|| number(kernel?.split_once("-l4t-r")?.1))
}

pub(crate) fn jetpack(l4t: &str, package: Option<&str>) -> Option<String> {
    let mut pairs = JETPACKS.split_whitespace().filter_map(|pair| pair.split_once('='));
    let known = pairs.find(|pair| format!("{l4t}.").starts_with(&format!("{}.", pair.0)));
    known.map(|pair| pair.1.replace("DP", " DP")).or_else(|| Some(package?.split(['-', '+']).next()?.into()))
}

/// How to install the nsys that fits this L4T.
pub(crate) fn nsys_remedy(l4t: &str) -> &'static str {
    match l4t.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(..=32) => "install the nsight-systems-cli package that `apt search nsight-systems` lists",
        Some(33..=35) => "run `sudo apt install nvidia-nsight-sys`",
        _ => "run `sudo apt install nvidia-nsight-systems`",
    }
}
