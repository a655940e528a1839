//! `doctor` on made-up roots.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{BINARY, Run, Sandbox, list};

fn doctor(files: &[(&str, &str)]) -> Value {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        sandbox.write(&format!("a root/{name}"), text);
        set_permissions(sandbox.path(&format!("a root/{name}")), Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = sandbox.program(BINARY);
    command.env("PATH", "/usr/bin:/bin").args(["doctor", "-f", "json", "--scratch", ".", "--rootfs"]);
    let run = Run::of(command.arg(sandbox.path("a root")));
    // None of these has an nsys that records.
    assert_eq!((run.code, sandbox.files("")), (Some(1), vec!["a root".into()]), "{run:?}");
    serde_json::from_str(&run.out).unwrap()
}

fn check(report: &Value, name: &str) -> String {
    list(&report["checks"]).iter().find(|check| check["name"] == name).map_or(String::new(), Value::to_string)
}

fn release(major: u32, minor: &str) -> String {
    format!(
        "# R{major} (release), REVISION: {minor}, GCID: 1, BOARD: t186ref, EABI: aarch64, DATE: now\n# KERNEL_VARIANT: oot\n"
    )
}

#[test]
fn each_jetpack_is_known_with_its_module_and_its_package() {
    for (major, minor, compatible, module, jetpack, package) in [
        (32, "7.1", "nvidia,p3449-0000-b00+p3448-0000-b00\0nvidia,tegra210\0", "Nano", "4.6.1", "nsight-systems-cli"),
        (35, "3.1", "nvidia,p3509-0000+p3767-0000\0nvidia,tegra234\0", "Orin NX 16 GB", "5.1.1", "nvidia-nsight-sys`"),
        (36, "4.3", "nvidia,p3737-0000+p3701-0005\0nvidia,tegra234\0", "AGX Orin", "6.2", "nvidia-nsight-systems"),
        (38, "2.1", "nvidia,p4071-0000+p3834-0008\0nvidia,tegra264\0", "AGX Thor", "7.0", "nvidia-nsight-systems"),
    ] {
        let report =
            doctor(&[("etc/nv_tegra_release", &release(major, minor)), ("proc/device-tree/compatible", compatible)]);
        assert_eq!(
            report["conditions"],
            json!({ "module": format!("Jetson {module}"), "l4t": format!("{major}.{minor}"), "jetpack": jetpack })
        );
        assert!(check(&report, "nsys").contains(package), "{report:#}");
    }
}

#[test]
fn an_unknown_release_yocto_and_a_container_are_shown_as_they_are() {
    let unknown = doctor(&[("etc/nv_tegra_release", &release(41, "0.1"))]);
    assert_eq!(unknown["conditions"], json!({ "l4t": "41.0.1" }));
    assert!(check(&unknown, "board").contains("not known") && check(&unknown, "container").is_empty());

    let yocto = doctor(&[("proc/sys/kernel/osrelease", "4.9.337-l4t-r32.7.4+g1234\n")]);
    assert_eq!(yocto["conditions"], json!({ "l4t": "32.7.4", "jetpack": "4.6.4" }));
    assert!(check(&yocto, "nsys").contains("qdstrmimporter"));

    let packages = "Package: nvidia-jetpack\nStatus: deinstall ok config-files\nVersion: 5.1-b1\n\n\
                    Package: nvidia-l4t-core\nStatus: install ok installed\nVersion: 39.2.1-20260601141651\n";
    let container = doctor(&[
        (".dockerenv", ""),
        ("var/lib/dpkg/status", packages),
        ("tmp/nv_jetson_model", "NVIDIA Jetson Orin Nano Developer Kit\0"),
    ]);
    assert_eq!(container["conditions"], json!({ "module": "Jetson Orin Nano Developer Kit", "l4t": "39.2.1" }));
    assert!(check(&container, "gpu").contains("--runtime=nvidia"));
}

#[test]
fn the_power_mode_the_clocks_cuda_and_every_nsys_are_found() {
    let nsys = |version| format!("#!/bin/sh\necho NVIDIA Nsight Systems version {version}-34v0\n");
    let report = doctor(&[
        ("var/lib/nvpmodel/status", "pmode:0002 fmode:quiet"),
        (
            "etc/nvpmodel.conf",
            "# < POWER_MODEL ID=2 NAME=NO >\n< POWER_MODEL ID=20 NAME=7W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n",
        ),
        ("sys/class/devfreq/17000000.gpu/min_freq", "1020000000\n"),
        ("sys/class/devfreq/17000000.gpu/max_freq", "1020000000\n"),
        ("usr/local/cuda/version.txt", "CUDA Version 10.2.300\n"),
        ("opt/nvidia/nsight-systems-cli/2021.5.4/target-linux-tegra-armv8/nsys", &nsys("2021.5.4.19")),
        ("opt/nvidia/nsight-systems/2024.5.4/target-linux-tegra-armv8/nsys", &nsys("2024.5.4.34")),
        ("opt/nvidia/nsight-systems/2025.5.1/target-linux-sbsa-armv8/nsys", "#!/bin/sh\nexit 126\n"),
        ("opt/nvidia/nsight_systems/nsys", &nsys("2024.10.1.1")),
    ]);
    assert_eq!(report["conditions"], json!({ "power_mode": "MAXN_SUPER", "clocks": "pinned" }));
    let versions = Value::from_iter(list(&report["nsys"]).iter().map(|nsys| nsys["version"].clone()));
    assert_eq!(versions, json!(["2024.10.1.1", "2024.5.4.34", "2021.5.4.19", null]));
    assert!(check(&report, "cuda").contains("10.2.300") && check(&report, "trial").contains("no report"), "{report:#}");
}
