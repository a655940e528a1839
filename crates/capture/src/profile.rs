//! The arguments of `nsys profile`, in the spelling that the target's nsys knows.

use std::ffi::OsString;

use crate::link::{Error, Link, Script};

/// What the user wants recorded.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The APIs to trace, with commas between them.
    pub trace: Option<String>,
    /// The seconds before the capture begins.
    pub delay: Option<u64>,
    /// The seconds after which it ends, and the program with it.
    pub duration: Option<u64>,
    /// The GPU's hardware counters.
    pub gpu_metrics: bool,
    /// Those of a Jetson's whole chip.
    pub soc_metrics: bool,
    /// A Jetson's DLA and video engines.
    pub accelerators: bool,
    /// Allocations.
    pub memory: bool,
    /// The kernels within graphs.
    pub graph_nodes: bool,
    /// The user as whom a root nsys runs the program.
    pub run_as: Option<String>,
    /// More arguments, which take the place of ours for the same flags.
    pub more: Vec<OsString>,
}

/// What `nsys profile --help` prints.
pub struct Help(String);

impl Help {
    /// Asks an nsys on the target.
    pub fn of(link: &Link, nsys: &str) -> Result<Self, Error> {
        link.run(&Script::default().set("nsys", nsys).then(r#""$gs_nsys" profile --help 2>&1 || :"#)).map(Self)
    }

    /// Whether a flag has a paragraph of its own, and is not only named in another's.
    fn has(&self, flag: &str) -> bool {
        let headings = self.0.lines().map(str::trim).filter(|line| line.starts_with('-'));
        headings.flat_map(|line| line.split([',', ' ', '=']).take(3)).any(|word| word == flag)
    }
}

impl Profile {
    /// Whether one of the user's own arguments is this flag.
    pub fn overrides(&self, long: &str, short: Option<&str>) -> bool {
        self.more
            .iter()
            .filter_map(|word| word.to_str())
            .any(|word| word.split('=').next() == Some(long) || short.is_some_and(|short| word.starts_with(short)))
    }

    /// All but the program. Fails if this nsys cannot do something that is asked for.
    pub(crate) fn arguments(&self, help: &Help, folder: &str) -> Result<Vec<OsString>, Error> {
        const NEWER: &str = "it takes a newer one";
        const JETSON: &str = "only the nsys of JetPack has it";
        let need = |ours: &str, theirs: &[&'static str], why: &str| {
            let lacking = || {
                Error::Failed(format!("for {ours}, nsys needs the flag {}, and this one lacks it; {why}", theirs[0]))
            };
            theirs.iter().copied().find(|flag| help.has(flag)).ok_or_else(lacking)
        };
        let mut trace = self.trace.clone().unwrap_or("cuda,nvtx,osrt".into());
        // In a name of nsys's, % begins a pattern.
        let mut flags = vec![("--output", None, format!("{}/report", folder.replace('%', "%%")))];
        let session = folder.rsplit('/').next().unwrap_or_default();
        // Nothing here reads samples of the CPU, which cost time and need privileges.
        let usual = [("--session-new", None, session), ("--sample", Some("-s"), "none"), ("--cpuctxsw", None, "none")];
        flags.extend(
            usual.into_iter().filter(|flag| help.has(flag.0)).map(|(long, short, value)| (long, short, value.into())),
        );
        flags.extend(self.delay.map(|seconds| ("--delay", Some("-y"), seconds.to_string())));
        flags.extend(self.duration.map(|seconds| ("--duration", Some("-d"), seconds.to_string())));
        if self.gpu_metrics {
            flags.push((
                need("--gpu-metrics", &["--gpu-metrics-devices", "--gpu-metrics-device"], NEWER)?,
                None,
                "all".into(),
            ));
        }
        if self.soc_metrics {
            flags.push((
                need("--soc-metrics", &["--soc-metrics"], &format!("{JETSON}, for Orin and later"))?,
                None,
                "true".into(),
            ));
        }
        if self.accelerators {
            let value = if help.0.contains("tegra-accelerators") { "tegra-accelerators" } else { "nvmedia" };
            flags.push((need("--accelerators", &["--accelerator-trace"], JETSON)?, None, value.into()));
            if help.0.contains("cudla") && self.trace.is_none() {
                trace += ",cudla";
            }
        }
        if self.memory {
            flags.push((need("--memory", &["--cuda-memory-usage"], NEWER)?, None, "true".into()));
        }
        // An nsys from before this flag always traces the nodes.
        flags.extend(
            (self.graph_nodes && help.has("--cuda-graph-trace")).then(|| ("--cuda-graph-trace", None, "node".into())),
        );
        if let Some(user) = &self.run_as {
            flags.push((need("--sudo", &["--run-as"], "log in as root instead")?, None, user.clone()));
        }
        flags.push(("--trace", Some("-t"), trace));
        let ours = flags.into_iter().filter(|(long, short, _)| !self.overrides(long, *short));
        let ours = ours.map(|(long, _, value)| format!("{long}={value}").into());
        Ok(["profile".into()].into_iter().chain(ours).chain(self.more.iter().cloned()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(profile: &Profile, help: &str) -> Result<String, String> {
        let words = profile.arguments(&Help(help.into()), "/50%/run").map_err(|error| error.to_string())?;
        Ok(words.join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn flags_are_spelled_as_the_help_has_them() {
        let profile = Profile { gpu_metrics: true, accelerators: true, graph_nodes: true, ..Profile::default() };
        let old = "\t--gpu-metrics-device=\n\t   Unlike --gpu-metrics-devices.\n\t--accelerator-trace=\n\t   'nvmedia'";
        assert_eq!(
            arguments(&profile, old).unwrap(),
            "profile --output=/50%%/run/report --gpu-metrics-device=all --accelerator-trace=nvmedia --trace=cuda,nvtx,osrt"
        );
        let new =
            "--gpu-metrics-devices=\n--accelerator-trace=\n 'tegra-accelerators' 'cudla'\n--cuda-graph-trace=<how>";
        assert_eq!(
            arguments(&profile, new).unwrap(),
            "profile --output=/50%%/run/report --gpu-metrics-devices=all --accelerator-trace=tegra-accelerators \
             --cuda-graph-trace=node --trace=cuda,nvtx,osrt,cudla"
        );
        assert!(arguments(&profile, "--gpu-metrics-devices=").unwrap_err().contains("JetPack"));
    }

    #[test]
    fn the_users_own_arguments_replace_ours() {
        let profile = Profile { more: vec!["-scpu".into(), "--trace=mpi".into()], ..Profile::default() };
        assert_eq!(
            arguments(&profile, "-s, --sample=").unwrap(),
            "profile --output=/50%%/run/report -scpu --trace=mpi"
        );
    }
}
