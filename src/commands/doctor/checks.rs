//! Judges what a machine says of itself.

use gpusight_capture::{Link, Places, Target};
use gpusight_driver::Readiness;
use gpusight_model::condition;
use gpusight_model::units::bytes;

use crate::live::source::SourceArgs;

/// With less room than this, a capture of some minutes may be stopped early.
const AMPLE_BYTES: u64 = 2_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok,
    Warning,
    /// `record` cannot work.
    Failed,
}

impl Status {
    pub fn key(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failed => "failed",
        }
    }
}

pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Check {
    pub fn new(name: &'static str, status: Status, detail: impl Into<String>) -> Self {
        Self { name, status, detail: detail.into(), remedy: None }
    }

    fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self::new(name, Status::Ok, detail)
    }

    fn warning(name: &'static str, detail: impl Into<String>, remedy: &str) -> Self {
        Self { remedy: Some(remedy.into()), ..Self::new(name, Status::Warning, detail) }
    }
}

fn listed<'a>(items: impl Iterator<Item = &'a str>) -> Option<String> {
    items.map(String::from).reduce(|a, b| format!("{a}; {b}"))
}

fn board(target: &Target) -> Check {
    let system = target.get("system").unwrap_or("an unknown system");
    let unknown = if target.l4t().is_some() && target.jetpack().is_none() {
        "; the JetPack of this L4T is not known"
    } else {
        ""
    };
    match condition::line(&target.conditions()) {
        Some(line) => Check::ok("board", format!("{line}{unknown}")),
        None => Check::ok("board", format!("{system}, and no Jetson")),
    }
}

fn gpu(target: &Target) -> Check {
    match (target.get("closed-node"), target.get("node")) {
        (Some(node), _) => Check::warning(
            "gpu",
            format!("this user may not open {node}"),
            "Run `sudo usermod -aG video $USER`, and log in again",
        ),
        (None, Some(node)) => {
            Check::ok("gpu", listed(target.all("gpu")).unwrap_or_else(|| format!("{node} can be opened")))
        }
        (None, None) if target.get("container").is_some() => Check::warning(
            "gpu",
            "the container has no NVIDIA GPU",
            "Start it with `--runtime=nvidia` on a Jetson, and with `--gpus all` elsewhere",
        ),
        (None, None) => Check::warning(
            "gpu",
            "there is no NVIDIA GPU, so only the host can be traced",
            "If it has one, load its driver",
        ),
    }
}

fn nsys(target: &Target, named: Option<&str>) -> Vec<Check> {
    let used = match target.nsys(named) {
        Ok(used) => used,
        Err(why) => return vec![Check::new("nsys", Status::Failed, why)],
    };
    let describe = |nsys: &gpusight_capture::Nsys| match &nsys.version {
        Some(version) => Check::ok(
            "nsys",
            format!("{} is {version}{}", nsys.path, if nsys.path == used.path { ", and is used" } else { "" }),
        ),
        None => Check::new("nsys", Status::Warning, format!("{} does not run", nsys.path)),
    };
    let importer = match used.has_importer {
        true => Check::ok("importer", "QdstrmImporter is beside it"),
        false => Check::warning(
            "importer",
            "no QdstrmImporter is beside it, without which most versions write no report",
            &format!("If the trial fails, {}", target.nsys_remedy()),
        ),
    };
    target.installations.iter().map(describe).chain([importer]).collect()
}

fn permissions(target: &Target) -> Check {
    let user = target.get("user").unwrap_or("this user");
    let is_debugger = target.get("groups").is_some_and(|groups| groups.split(' ').any(|group| group == "debug"));
    let paranoid = target.get("paranoid").and_then(|level| level.parse::<i32>().ok());
    let needs = [
        ("--gpu-metrics", target.get("admin-only") != Some("0")),
        ("--soc-metrics", target.l4t().is_some() && !is_debugger),
        ("--accelerators", target.l4t().is_some()),
        ("samples of the CPU", paranoid.is_some_and(|level| level > 2)),
    ];
    match listed(needs.iter().filter(|need| need.1 && !target.is_root()).map(|need| need.0)) {
        Some(needs) => Check::ok("permissions", format!("{user} needs --sudo for: {needs}")),
        None => Check::ok("permissions", format!("{user} needs no --sudo")),
    }
}

fn disk(target: &Target) -> Check {
    match target.scratch() {
        Ok((folder, free @ AMPLE_BYTES..)) => Check::ok("disk", format!("{} are free in {folder}", bytes(free as f64))),
        Ok((folder, free)) => Check::warning(
            "disk",
            format!("only {} are free in {folder}", bytes(free as f64)),
            "For a long capture, name another folder with --scratch",
        ),
        Err(why) => Check::new("disk", Status::Failed, why),
    }
}

/// Here the sensors are tried. Of another machine, only what they would read is known.
fn live(link: &Link, target: &Target, root: Option<&str>) -> Check {
    let found = if link.host().is_none() {
        let catalog = SourceArgs::under(root).open(true).ok().map(|machine| machine.catalog());
        let titles = Vec::from_iter(catalog.iter().flat_map(|catalog| &catalog.gpus).map(|gpu| gpu.title()));
        listed(titles.iter().map(String::as_str))
    } else {
        let drivers = target.all("drm").filter(|driver| ["amdgpu", "i915", "xe"].contains(driver));
        let nvidia = [
            target.l4t().map(|_| "the Jetson's sysfs"),
            target.get("gpu").filter(|_| target.l4t().is_none()).map(|_| "NVML"),
        ];
        listed(nvidia.into_iter().flatten().chain(drivers))
            .map(|sources| format!("{sources}, with gpusight installed there"))
    };
    match found {
        Some(found) => Check::ok("live", format!("`top`, `serve` and `log` can read {found}")),
        None => Check::warning(
            "live",
            "`top`, `serve` and `log` find no GPU",
            "`gpusight top` there says what it looks for",
        ),
    }
}

/// `stutter` runs only on the machine itself, so of another this tells whether it would.
fn stutter(target: &Target) -> Check {
    let is_supported = target.get("system").is_some_and(|system| ["Linux x86_64", "Linux aarch64"].contains(&system));
    let readiness = Readiness {
        kernel: target.get("kernel").filter(|_| is_supported).map(String::from),
        has_btf: target.get("btf").is_some(),
        has_kprobes: target.get("kprobes").is_some(),
        lockdown: target.get("lockdown").map(String::from),
        driver: target.get("nvidia-module").map(String::from),
        is_privileged: true,
    };
    let (lacks, rights) = (readiness.lacks(false), if target.is_root() { "" } else { " under sudo" });
    match (listed(lacks.iter().map(|lack| &*lack.what)), &readiness.driver) {
        (None, Some(driver)) if readiness.has_kprobes => {
            Check::ok("stutter", format!("`stutter` and `record --driver` can probe driver {driver}{rights}"))
        }
        (None, _) => Check::warning(
            "stutter",
            format!("the kernel has no kprobes, so `stutter`{rights} times only ioctls, without RPCs or locks"),
            "Boot a kernel with CONFIG_KPROBE_EVENTS",
        ),
        (Some(what), _) => Check::warning(
            "stutter",
            what,
            &format!("For `stutter`, {}", listed(lacks.iter().map(|lack| lack.remedy)).unwrap_or_default()),
        ),
    }
}

pub fn all(link: &Link, target: &Target, places: Places<'_>) -> Vec<Check> {
    let mut checks =
        Vec::from_iter(link.host().map(|host| Check::ok("connection", format!("ssh reaches {}", host.name))));
    checks.push(board(target));
    checks.extend(target.get("container").map(|_| {
        Check::warning(
            "container",
            "this is a container: its release may be the image's, and the power mode and tegrastats may be hidden",
            "Hardware counters need `--cap-add SYS_ADMIN`",
        )
    }));
    checks.push(gpu(target));
    checks.push(Check::ok(
        "cuda",
        target.get("cuda").map_or("no toolkit in /usr/local/cuda; recording needs none".into(), |version| {
            format!("toolkit {version}")
        }),
    ));
    checks.extend(nsys(target, places.nsys));
    checks.extend([permissions(target), disk(target), live(link, target, places.root), stutter(target)]);
    checks.extend(link.host().map(|_| match target.sampler() {
        Some(sampler) => Check::ok("telemetry", format!("{sampler} gives power, clocks and heat")),
        None => Check::warning(
            "telemetry",
            "there is no tegrastats, and nvidia-smi finds no GPU",
            "Traces will lack power, clocks and heat",
        ),
    }));
    checks
}
