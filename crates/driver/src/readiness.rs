//! Whether a machine's driver can be traced.

use crate::names::version;

/// The first kernel that lets a probe read the current task directly.
const LEAST_KERNEL: [u32; 3] = [5, 11, 0];

/// What a machine has.
#[derive(Clone, Debug, Default)]
pub struct Readiness {
    /// Its kernel's release, if that is Linux on x86-64 or arm64.
    pub kernel: Option<String>,
    /// Whether the kernel describes its own types.
    pub has_btf: bool,
    /// Whether its functions can be probed.
    pub has_kprobes: bool,
    /// Its modes of lockdown, with the one in force between brackets.
    pub lockdown: Option<String>,
    /// The version of NVIDIA's driver, if that is loaded.
    pub driver: Option<String>,
    /// Whether this user may load probes.
    pub is_privileged: bool,
}

/// Something without which there is no capture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lack {
    /// What is missing.
    pub what: String,
    /// How to get it.
    pub remedy: &'static str,
}

impl Readiness {
    /// What the kernel lacks.
    fn of_kernel(&self) -> Option<Lack> {
        let release = self.kernel.as_deref().map(|release| {
            (release, release.split(|c: char| !c.is_ascii_digit() && c != '.').next().and_then(version))
        });
        let (what, remedy) = match release {
            None => (
                "the probes are for Linux on x86-64 and arm64".into(),
                "capture on such a machine; the result opens anywhere",
            ),
            // Red Hat's 4.18 has had all that is needed added to it.
            Some((release, Some(number))) if number < LEAST_KERNEL && !release.contains(".el8") => {
                (format!("Linux {release} is too old for the probes"), "boot 5.11 or later")
            }
            _ if !self.has_btf => (
                "there is no /sys/kernel/btf/vmlinux, which BPF needs".into(),
                "boot a kernel with CONFIG_DEBUG_INFO_BTF, as most distributions' are",
            ),
            _ if self.lockdown.as_ref().is_some_and(|modes| modes.contains("[confidentiality]")) => {
                ("the kernel's lockdown keeps BPF from reading its memory".into(), "boot with lockdown=integrity")
            }
            _ => return None,
        };
        Some(Lack { what, remedy })
    }

    /// That there is no driver.
    fn of_driver(&self) -> Option<Lack> {
        let remedy = "load it, or name another device with --node";
        self.driver.is_none().then(|| Lack { what: "NVIDIA's kernel driver is not loaded".into(), remedy })
    }

    /// All that is missing. With nodes of the user's own, no driver is needed.
    pub fn lacks(&self, has_nodes: bool) -> Vec<Lack> {
        let rights = (!self.is_privileged && self.kernel.is_some()).then(|| Lack {
            what: "loading the probes needs root".into(),
            remedy: "run it with sudo, and in a container with --privileged",
        });
        [rights, self.of_driver().filter(|_| !has_nodes), self.of_kernel()].into_iter().flatten().collect()
    }
}
