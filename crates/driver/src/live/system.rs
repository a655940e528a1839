//! What this machine has: its kernel, its driver, and that driver's GPUs and device nodes.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use gpusight_model::condition;
use gpusight_model::live::Gpu;
use rustix::fs::{major, minor};

use super::{Control, Error};
use crate::Readiness;
use crate::names::version;
use crate::raw::Module;

const MAJOR: u32 = 195;
const MODESET_MINOR: u32 = 254;
const CHARACTER_DEVICE: u64 = 0o020_000;
const CAP_SYS_ADMIN: u64 = 1 << 21;
const CAP_PERFMON_AND_BPF: u64 = 3 << 38;

fn text(path: impl AsRef<Path>) -> Option<String> {
    fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim().into())
}

/// The value of a line such as `Model: x`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

pub(super) fn names_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    names.sort();
    names
}

/// A node's type and number, as the kernel has them.
fn number(kind: u64, major: u32, minor: u32) -> u64 {
    kind << 32 | u64::from(major << 20 | minor)
}

/// The user's nodes, with their names.
pub(super) fn nodes_of(paths: &[PathBuf]) -> Result<Vec<(u64, String)>, Error> {
    let node = |path: &PathBuf| match fs::metadata(path) {
        Ok(node) if node.file_type().is_char_device() || node.file_type().is_block_device() => Ok((
            number(u64::from(node.mode() & 0o170_000), major(node.rdev()), minor(node.rdev())),
            path.to_string_lossy().into(),
        )),
        Ok(_) => Err(Error(format!(
            "--node {}: this is no device node; name one such as /dev/dri/renderD128",
            path.display()
        ))),
        Err(error) => Err(Error(format!("--node {}: {error}", path.display()))),
    };
    paths.iter().map(node).collect()
}

/// What this machine has. It only reads files.
pub fn readiness() -> Readiness {
    let rights = text("/proc/self/status")
        .and_then(|status| u64::from_str_radix(field(&status, "CapEff")?, 16).ok())
        .unwrap_or(0);
    Readiness {
        kernel: text("/proc/sys/kernel/osrelease")
            .filter(|_| cfg!(any(target_arch = "x86_64", target_arch = "aarch64"))),
        has_btf: Path::new("/sys/kernel/btf/vmlinux").exists(),
        has_kprobes: Path::new("/sys/bus/event_source/devices/kprobe").exists(),
        lockdown: text("/sys/kernel/security/lockdown"),
        driver: text("/sys/module/nvidia/version"),
        is_privileged: rights & CAP_SYS_ADMIN != 0 || rights & CAP_PERFMON_AND_BPF == CAP_PERFMON_AND_BPF,
    }
}

/// A device node of the driver.
pub(super) struct Node {
    pub number: u64,
    pub module: Module,
    pub gpu: Option<u16>,
}

/// This machine.
#[derive(Clone, Debug)]
pub struct System {
    /// What a capture needs of it.
    pub readiness: Readiness,
    /// Its GPUs, in the order of their addresses.
    pub gpus: Vec<Gpu>,
    /// What bears on stutter, and nothing that names a person or the machine.
    pub facts: Vec<(String, String)>,
    /// The driver's own id and minor of each GPU.
    pub(super) driver_ids: Vec<(u32, u16)>,
    minors: Vec<(u32, u16)>,
}

impl System {
    /// Looks at the machine and asks its driver, without waking a GPU.
    pub fn survey() -> Self {
        let readiness = readiness();
        let cards = readiness.driver.as_ref().and_then(|_| Control::open().and_then(|control| control.cards()).ok());
        let (mut gpus, mut driver_ids, mut minors) = (Vec::new(), Vec::new(), Vec::new());
        for (id, address) in (0..).zip(names_in("/proc/driver/nvidia/gpus")) {
            let is_asleep = text(format!("/sys/bus/pci/devices/{address}/power/runtime_status"))
                .is_some_and(|state| state == "suspended");
            let about = (!is_asleep).then(|| text(format!("/proc/driver/nvidia/gpus/{address}/information"))).flatten();
            let firmware = about
                .as_ref()
                .map(|about| field(about, "GPU Firmware").filter(|&version| version != "N/A").unwrap_or("off"));
            if let Some(card) = cards.iter().flatten().find(|card| card.address == address) {
                driver_ids.push((card.id, id));
                minors.push((card.minor, id));
            }
            let name = about.as_ref().and_then(|about| field(about, "Model")).unwrap_or("NVIDIA GPU").into();
            let facts = Vec::from_iter(firmware.map(|version| ("GSP firmware".into(), version.into())));
            gpus.push(Gpu { id: id.into(), name, driver: "nvidia".into(), address, facts, ..Gpu::default() });
        }
        let flavour = text("/proc/driver/nvidia/version")
            .map(|line| if line.contains("Open Kernel Module") { "open" } else { "closed" });
        let firmwares = Vec::from_iter(gpus.iter().flat_map(|gpu| &gpu.facts).map(|fact| fact.1 != "off"));
        let system = text("/etc/os-release").and_then(|lines| {
            Some(lines.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="))?.trim_matches('"').into())
        });
        let facts = [
            (condition::DRIVER, readiness.driver.clone()),
            (condition::FLAVOUR, flavour.map(String::from)),
            (
                condition::GSP,
                (!firmwares.is_empty()).then(|| if firmwares.contains(&true) { "on" } else { "off" }.into()),
            ),
            ("kernel", readiness.kernel.clone()),
            ("system", system),
            ("machine", Some(std::env::consts::ARCH.into())),
        ];
        let facts = facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
        Self { readiness, gpus, facts, driver_ids, minors }
    }

    /// Why the tap of RPCs cannot work, if it cannot.
    pub(super) fn lacks_rpcs(&self) -> Option<String> {
        let driver = self.readiness.driver.as_deref()?;
        if version(driver).is_some_and(|version| version < [535, 129, 3] || version[0] == 545) {
            return Some(format!("driver {driver} keeps no times of its RPCs; 535.129.03 and those from 550 on do"));
        }
        let is_off = |gpu: &Gpu| gpu.facts.iter().any(|fact| fact.1 == "off");
        (!self.gpus.is_empty() && self.gpus.iter().all(is_off))
            .then(|| "no GPU runs the GSP firmware, so there are none".into())
    }

    /// The id of the GPU whose address begins so.
    pub(super) fn gpu_at(&self, address: &str) -> Option<u16> {
        self.gpus.iter().find(|gpu| gpu.address.starts_with(address)).map(|gpu| gpu.id as u16)
    }

    /// The driver's nodes as they are now.
    pub(super) fn nodes(&self) -> Vec<Node> {
        if self.readiness.driver.is_none() {
            return Vec::new();
        }
        let node = |major, minor, module, gpu| Node { number: number(CHARACTER_DEVICE, major, minor), module, gpu };
        let own = (0..=255).map(|minor| match minor {
            MODESET_MINOR => node(MAJOR, minor, Module::Modeset, None),
            _ => node(
                MAJOR,
                minor,
                Module::Nvidia,
                self.minors.iter().find(|known| known.0 == minor).map(|known| known.1),
            ),
        });
        let devices = text("/proc/devices").unwrap_or_default();
        let uvm = devices.lines().find_map(|line| line.strip_suffix(" nvidia-uvm")?.trim().parse().ok());
        // DRM's nodes are shared with other vendors.
        let of_drm = |name: String| {
            let folder = Path::new("/sys/class/drm").join(name);
            fs::read_link(folder.join("device/driver")).ok().filter(|driver| driver.ends_with("nvidia"))?;
            let (numbers, device) = (text(folder.join("dev"))?, fs::read_link(folder.join("device")).ok()?);
            let (major, minor) = numbers.split_once(':')?;
            Some(node(
                major.parse().ok()?,
                minor.parse().ok()?,
                Module::Drm,
                self.gpu_at(device.file_name()?.to_str()?),
            ))
        };
        own.chain(uvm.map(|major| node(major, 0, Module::Uvm, None)))
            .chain(names_in("/sys/class/drm").into_iter().filter_map(of_drm))
            .collect()
    }
}
