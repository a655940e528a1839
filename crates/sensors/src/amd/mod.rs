//! AMD's GPUs, through amdgpu's files in sysfs.
//!
//! A reading comes from hwmon or from a file of its own where there is one. `gpu_metrics` fills in the rest: its units
//! differ from chip to chip.

mod gpu_metrics;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gpusight_model::live::{Basic, Gpu, Reading, Reason};

use self::gpu_metrics::GpuMetrics;
use crate::drm::Card;
use crate::hwmon::{Gauge, Hwmon};
use crate::sensor::{Ask, BasicSet, Found, Measured, NOT_REPORTED, Sensor, remark};
use crate::sysfs;

struct Files {
    device: PathBuf,
    gauges: BTreeMap<Basic, Gauge>,
}

/// The clocks in lines such as `1: 789Mhz *`, each with whether it is the current one.
fn levels(path: &Path) -> Vec<(f64, bool)> {
    let level = |line: &str| {
        Some((line.split_once(':')?.1.to_lowercase().split_once("mhz")?.0.trim().parse().ok()?, line.contains('*')))
    };
    sysfs::text(path).unwrap_or_default().lines().filter_map(level).collect()
}

impl Files {
    fn of(device: &Path) -> Self {
        let (hwmon, file) = (Hwmon::of(device), |name| Gauge::at(device.join(name), 1.0));
        let power = |ending| hwmon.find("power", ending, &["PPT", "slowPPT", ""]);
        let gauges = [
            (Basic::GpuBusy, file("gpu_busy_percent")),
            (Basic::MemoryBusy, file("mem_busy_percent")),
            (Basic::VideoBusy, file("vcn_busy_percent")),
            (Basic::MemoryUsed, file("mem_info_vram_used")),
            (Basic::MemoryTotal, file("mem_info_vram_total")),
            (Basic::SharedMemoryUsed, file("mem_info_gtt_used")),
            (Basic::Power, power("_average").or_else(|| power("_input"))),
            (Basic::PowerLimit, power("_cap")),
            (Basic::Temperature, hwmon.find("temp", "_input", &["edge", "", "junction"])),
            (Basic::HotspotTemperature, hwmon.find("temp", "_input", &["junction"])),
            (Basic::MemoryTemperature, hwmon.find("temp", "_input", &["mem"])),
            (Basic::CoreClock, hwmon.find("freq", "_input", &["sclk", ""])),
            (Basic::MemoryClock, hwmon.find("freq", "_input", &["mclk"])),
            (Basic::FanSpeed, hwmon.fans().into_iter().next()),
            (Basic::Voltage, hwmon.find("in", "_input", &["vddgfx"])),
        ];
        Self {
            device: device.into(),
            gauges: gauges.into_iter().filter_map(|(basic, gauge)| Some((basic, gauge?))).collect(),
        }
    }

    fn metrics(&self) -> Result<GpuMetrics, Reason> {
        let path = self.device.join("gpu_metrics");
        match sysfs::bytes(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(NOT_REPORTED),
            bytes => GpuMetrics::decode(bytes.map_err(|error| sysfs::reason(&path, &error))?),
        }
    }

    fn levels(&self, basic: Basic) -> Vec<(f64, bool)> {
        match basic {
            Basic::CoreClock => levels(&self.device.join("pp_dpm_sclk")),
            Basic::MemoryClock => levels(&self.device.join("pp_dpm_mclk")),
            _ => Vec::new(),
        }
    }

    /// Reads one metric after another, and `gpu_metrics` once at most.
    fn reader(&self) -> impl Fn(Basic) -> Reading {
        let metrics = LazyCell::new(|| self.metrics());
        move |basic| {
            let own = self.gauges.get(&basic).map(Gauge::read);
            let packed = || metrics.as_ref().map_err(Reason::clone)?.get(basic);
            let level = |why| self.levels(basic).iter().find(|level| level.1).map(|level| level.0).ok_or(why);
            match own {
                // Chips without the sensor have the file all the same.
                Some(Ok(0.0)) if basic == Basic::Voltage => Err("the driver gives 0 V".into()),
                Some(own) => own.or_else(|why| packed().or_else(|_| level(why))),
                None => packed().or_else(level),
            }
        }
    }
}

struct Amd {
    basic: BasicSet,
    files: Files,
}

impl Sensor for Amd {
    fn read(&mut self, _: &Ask) -> Measured {
        self.basic.read(self.files.reader()).into()
    }
}

pub(crate) fn found(root: &Path, card: &Card) -> Found {
    let files = Files::of(&card.device);
    let basic = {
        let reader = files.reader();
        let probe = |basic| card.is_awake.then(|| reader(basic).ok()).flatten();
        let is_apu = Hwmon::of(&card.device).find("in", "_input", &["vddnb"]).is_some()
            || card.is_awake && files.metrics().is_ok_and(|metrics| metrics.is_apu());
        // Only what has no file of its own must be read to know that it is there.
        let has = |basic| files.gauges.contains_key(&basic) || probe(basic).is_some();
        BasicSet::new(has, |basic, metric| match basic {
            Basic::MemoryUsed => metric.max = probe(Basic::MemoryTotal),
            Basic::MemoryTotal if is_apu => remark(
                metric,
                "On this APU it is the part of the RAM that is set aside; it uses more as shared memory.",
            ),
            Basic::Power if is_apu => remark(metric, "On this APU it includes the CPU."),
            Basic::Power => metric.max = probe(Basic::PowerLimit),
            _ if card.is_awake => {
                metric.max = files.levels(basic).iter().map(|level| level.0).reduce(f64::max).or(metric.max)
            }
            _ => {}
        })
    };
    card.found(Gpu { sets: vec![basic.set.clone()], ..card.gpu(root) }, Amd { basic, files })
}
