//! The machine itself: its CPUs' load and its memory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpusight_model::live::{Host, MetricSet, Reading, Readings, SECOND};

use crate::sensor::Held;
use crate::sysfs;

/// The kernel counts CPU time in hundredths of a second, so a shorter time has only a few possible loads.
const LEAST_PERIOD_NS: i64 = SECOND / 10;

/// The used and the total bytes of the machine's memory.
pub(crate) fn memory(root: &Path) -> [Reading; 2] {
    let text = sysfs::text(root.join("proc/meminfo")).unwrap_or_default();
    let bytes = |key| {
        let kibibytes = sysfs::field(&text, key).and_then(|value| value.strip_suffix("kB")?.trim().parse::<u64>().ok());
        kibibytes.map(|size| size as f64 * 1024.0).ok_or_else(|| format!("/proc/meminfo does not give {key}").into())
    };
    let total: Reading = bytes("MemTotal");
    [total.clone().and_then(|total| Ok(total - bytes("MemAvailable")?)), total]
}

pub(crate) fn facts(root: &Path) -> Vec<(String, String)> {
    let kernel = |name| sysfs::text(root.join("proc/sys/kernel").join(name)).ok();
    let model =
        sysfs::text(root.join("proc/cpuinfo")).ok().and_then(|text| Some(sysfs::field(&text, "model name")?.into()));
    let cores = Some(times(root).len().saturating_sub(1)).filter(|&cores| cores > 0).map(|cores| cores.to_string());
    let facts = [
        ("Kernel release", kernel("osrelease")),
        ("Kernel build", kernel("version")),
        ("CPU model", model),
        ("CPU cores", cores),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
}

/// For all CPUs together and then for each: its name, and its busy and its whole time.
fn times(root: &Path) -> Vec<(String, [f64; 2])> {
    let of_line = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.next().filter(|name| name.starts_with("cpu"))?;
        // Guests' time comes after these eight, and is in the first two as well.
        let ticks =
            words.take(8).map(|word| word.parse::<u64>().ok().map(|ticks| ticks as f64)).collect::<Option<Vec<_>>>()?;
        let (all, idle) = (ticks.iter().sum::<f64>(), ticks.get(3)? + ticks.get(4).unwrap_or(&0.0));
        Some((name.into(), [all - idle, all]))
    };
    sysfs::text(root.join("proc/stat")).unwrap_or_default().lines().map_while(of_line).collect()
}

pub(crate) struct HostSensor {
    pub set: Arc<MetricSet>,
    root: PathBuf,
    before: Vec<(String, [f64; 2])>,
    held: Held<Readings>,
}

impl HostSensor {
    pub fn new(root: &Path) -> Self {
        Self {
            set: Arc::new(Host::set(Host::ALL)),
            root: root.into(),
            before: Vec::new(),
            held: Held::new(LEAST_PERIOD_NS),
        }
    }

    pub fn read(&mut self, time_ns: i64) -> Readings {
        let read = || {
            let now = times(&self.root);
            let load = |(at, (name, [busy, all])): (usize, &(String, [f64; 2]))| {
                let (_, [busy_before, all_before]) = self.before.get(at).filter(|before| before.0 == *name)?;
                (all > all_before).then(|| (100.0 * (busy - busy_before) / (all - all_before)).clamp(0.0, 100.0))
            };
            let loads: Vec<_> = now.iter().enumerate().map(load).collect();
            // The first line is rounded on its own, and so may be above every CPU.
            let busiest =
                loads.iter().skip(1).flatten().copied().reduce(f64::max).map(|most| most.max(loads[0].unwrap_or(0.0)));
            let why = if now.is_empty() { "/proc/stat cannot be read" } else { "the CPUs' clocks have not moved" };
            self.before = now;
            let reading = |host: &Host| match host {
                Host::CpuBusy => loads.first().copied().flatten().ok_or(why.into()),
                Host::CpuBusiest => busiest.ok_or(why.into()),
                Host::HostMemoryUsed => memory(&self.root)[0].clone(),
            };
            Readings::new(&self.set, Host::ALL.iter().map(reading))
        };
        self.held.get(time_ns, read).clone()
    }
}
