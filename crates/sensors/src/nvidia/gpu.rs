//! Reads one NVIDIA GPU, or one MIG instance of it.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpusight_formats::jetson::SHARED_MEMORY;
use gpusight_model::live::{Basic, Gpu, MetricSet, Readings, Reason};

use super::gpm::Gpm;
use super::nvml::{Device, Error};
use super::processes::Processes;
use crate::host;
use crate::sensor::{Ask, BasicSet, Found, Measured, Sensor, remark};

/// NVML's number for a performance state that it does not know.
const UNKNOWN_STATE: f64 = 32.0;

/// Reads one metric after another, and each of NVML's pairs of them once.
fn reader(device: &Device) -> impl Fn(Basic) -> Result<f64, Error> {
    let (utilization, memory) = (LazyCell::new(|| device.utilization()), LazyCell::new(|| device.memory()));
    move |basic| match basic {
        Basic::GpuBusy => utilization.map(|pair| pair[0]),
        Basic::MemoryBusy => utilization.map(|pair| pair[1]),
        Basic::MemoryUsed => memory.map(|pair| pair[0]),
        Basic::MemoryTotal => memory.map(|pair| pair[1]),
        Basic::Power => Ok(device.milliwatts()? / 1e3),
        Basic::PowerLimit => Ok(device.limit_milliwatts()? / 1e3),
        Basic::Temperature => device.celsius(),
        Basic::MemoryTemperature => device.memory_celsius(),
        Basic::CoreClock => device.core_megahertz(),
        Basic::MemoryClock => device.memory_megahertz(),
        Basic::FanDuty => device.fan_percent(),
        Basic::EncoderBusy => device.encoder_percent(),
        Basic::DecoderBusy => device.decoder_percent(),
        Basic::PState => {
            Some(device.performance_state()?).filter(|&state| state < UNKNOWN_STATE).ok_or(Error::NOT_SUPPORTED)
        }
        Basic::ThrottleReasons => Ok(f64::from(device.throttle_reasons()? as u32)),
        Basic::Bar1Free => device.bar1_free(),
        _ => Err(Error::NOT_SUPPORTED),
    }
}

/// What a device is.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Whole,
    /// A GPU that is split by MIG.
    Split,
    /// An instance of this GPU.
    Instance(&'a Device),
}

struct NvidiaGpu {
    device: Device,
    basic: BasicSet,
    gpm: Option<Gpm>,
    processes: Processes,
    /// Where to read the memory, if the GPU has the machine's.
    shared_root: Option<PathBuf>,
    is_split: bool,
    is_instance: bool,
}

impl Sensor for NvidiaGpu {
    fn read(&mut self, ask: &Ask) -> Measured {
        let read = reader(&self.device);
        let readings = self.basic.read(|basic| match (basic, &self.shared_root) {
            (Basic::MemoryUsed, Some(root)) => host::memory(root)[0].clone(),
            (Basic::MemoryTotal, Some(root)) => host::memory(root)[1].clone(),
            (Basic::Power | Basic::Temperature | Basic::CoreClock, _) if self.is_instance => {
                Err("it is measured only for the whole GPU".into())
            }
            _ => read(basic).map_err(|error| match basic {
                Basic::GpuBusy if (self.is_split || self.is_instance) && error.is_lasting() => {
                    "NVML has no load under MIG; from Hopper on, the set Gpm has each instance's".into()
                }
                _ => Reason::from(error),
            }),
        });
        let gpm = self.gpm.as_mut().and_then(|gpm| gpm.read(ask.set.is_some()));
        let processes = match self.is_split {
            true => Err("they are listed with the MIG instances".into()),
            false => self.processes.read(&self.device, ask.time_ns),
        };
        let note = read(Basic::GpuBusy).err().filter(|&error| error == Error::LOST).map(Reason::from);
        Measured {
            note,
            sets: [readings].into_iter().chain(gpm).collect(),
            processes: Some(processes),
            ..Measured::default()
        }
    }
}

/// Asks for little, and never for processes, which takes the driver's lock for milliseconds.
struct Gentle(Device, Arc<MetricSet>);

impl Gentle {
    const METRICS: [Basic; 5] =
        [Basic::PState, Basic::ThrottleReasons, Basic::GpuBusy, Basic::MemoryBusy, Basic::Bar1Free];
}

impl Sensor for Gentle {
    fn read(&mut self, _: &Ask) -> Measured {
        let read = reader(&self.0);
        let readings = Readings::new(&self.1, Self::METRICS.map(|basic| Ok(read(basic)?)));
        Measured { processes: Some(Err("asking for them causes stutter".into())), ..readings.into() }
    }
}

/// The same as [`found`], for a GPU that must not be disturbed.
pub(super) fn found_gently(device: &Device, gpu: Gpu) -> Found {
    let set = Arc::new(Basic::set(&Gentle::METRICS, |_, _| {}));
    Found::new(Gpu { sets: vec![set.clone()], ..gpu }, Some(Box::new(Gentle(device.clone(), set))))
}

/// `gpu` describes it but for its sets.
pub(super) fn found(root: &Path, device: &Device, role: Role<'_>, gpu: Gpu) -> Found {
    let read = reader(device);
    let is_instance = matches!(role, Role::Instance(_));
    let is_shared = gpu.name.contains("GB10") && read(Basic::MemoryTotal).is_err();
    let has = |basic| !is_instance && !read(basic).is_err_and(Error::is_lasting);
    let basic = BasicSet::new(has, |basic, metric| match basic {
        Basic::GpuBusy => {
            remark(metric, "The driver averages it over its own window, of a sixth of a second to a second.")
        }
        Basic::MemoryUsed | Basic::MemoryTotal if is_shared => remark(metric, SHARED_MEMORY),
        Basic::MemoryUsed => metric.max = read(Basic::MemoryTotal).ok(),
        _ if is_instance => {}
        Basic::Power => {
            metric.max = read(Basic::PowerLimit).ok();
            remark(metric, "It is the whole card's, and from Ampere on mostly a mean over the last second.");
        }
        Basic::CoreClock => metric.max = device.top_core_megahertz().ok(),
        Basic::MemoryClock => metric.max = device.top_memory_megahertz().ok(),
        _ => {}
    });
    let gpm = match role {
        Role::Whole => Gpm::of(device, None),
        Role::Split => None,
        Role::Instance(whole) => device.instance().ok().and_then(|instance| Gpm::of(whole, Some(instance))),
    };
    let sets = [basic.set.clone()].into_iter().chain(gpm.iter().map(|gpm| gpm.set.clone())).collect();
    let (processes, shared_root, is_split) =
        (Processes::new(root), is_shared.then(|| root.into()), matches!(role, Role::Split));
    let sensor = NvidiaGpu { device: device.clone(), basic, gpm, processes, shared_root, is_split, is_instance };
    Found::new(Gpu { sets, ..gpu }, Some(Box::new(sensor)))
}
