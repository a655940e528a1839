//! GPM, the hardware counters that NVML has from Hopper on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gpusight_model::Unit::{self, BytesPerSecond, Percent};
use gpusight_model::live::{Metric, MetricSet, Readings, Reason};

use super::nvml::{Device, GpmSample};

/// NVML wants its two samples more than 100 ms apart.
const LEAST_PERIOD: Duration = Duration::from_millis(101);

const METRICS: [(u32, &str, Unit, &str); 18] = [
    (1, "GraphicsBusy", Percent, "The share of time in which any compute or graphics work ran."),
    (
        2,
        "SmBusy",
        Percent,
        "The share of the multiprocessors that had work. Far below GpuBusy, the kernels are too small for the GPU.",
    ),
    (3, "SmOccupancy", Percent, "The warps that were resident, as a share of the most that fit."),
    (4, "IntegerBusy", Percent, "The share of time in which the multiprocessors did integer arithmetic."),
    (5, "TensorBusy", Percent, "The share of time in which any tensor core had work."),
    (6, "TensorFp64Busy", Percent, "The share of time in which the tensor cores worked on doubles (DFMA)."),
    (7, "TensorFp16Busy", Percent, "The share of time in which the tensor cores worked on half precision (HMMA)."),
    (
        8,
        "TensorDmmaBusy",
        Percent,
        "The share of time in which the tensor cores multiplied matrices of doubles (DMMA).",
    ),
    (9, "TensorIntegerBusy", Percent, "The share of time in which the tensor cores worked on integers (IMMA)."),
    (10, "MemoryBandwidth", Percent, "The memory's traffic, as a share of the most that it can carry."),
    (11, "Fp64Busy", Percent, "The share of time in double-precision arithmetic, without the tensor cores."),
    (12, "Fp32Busy", Percent, "The share of time in single-precision arithmetic, without the tensor cores."),
    (13, "Fp16Busy", Percent, "The share of time in half-precision arithmetic, without the tensor cores."),
    (20, "PcieSent", BytesPerSecond, "The traffic from the GPU over PCIe."),
    (21, "PcieReceived", BytesPerSecond, "The traffic to the GPU over PCIe."),
    (30, "FirstDecoderBusy", Percent, "The share of time in which the first video decoder had work."),
    (60, "NvlinkReceived", BytesPerSecond, "The traffic to the GPU over all its NVLinks."),
    (61, "NvlinkSent", BytesPerSecond, "The traffic from the GPU over all its NVLinks."),
];

pub(super) struct Gpm {
    pub set: Arc<MetricSet>,
    /// The whole GPU, and the instance of it that is meant.
    device: Device,
    instance: Option<u32>,
    /// While it runs: the last sample with its time, and the last readings.
    running: Option<(Option<(GpmSample, Instant)>, Readings)>,
}

impl Gpm {
    pub fn of(device: &Device, instance: Option<u32>) -> Option<Self> {
        let metrics = METRICS.iter().map(|&(_, name, unit, meaning)| Metric::new(name, unit, meaning)).collect();
        let meaning = "How much of the multiprocessors, tensor cores, memory and links the work uses".into();
        let set = Arc::new(MetricSet { name: "Gpm".into(), meaning, on_request: true, guid: None, metrics });
        device.has_gpm().then(|| Self { set, device: device.clone(), instance, running: None })
    }

    fn take(&mut self) {
        let before = self.running.take().and_then(|running| running.0);
        let (sample, time) = (self.device.gpm_sample(self.instance), Instant::now());
        let values = || -> Result<_, Reason> {
            let sample = sample.as_ref().map_err(|&error| error)?;
            Ok(sample
                .since(&before.as_ref().ok_or("it takes two readings")?.0, METRICS.iter().map(|metric| metric.0))?)
        };
        // NVML gives traffic in MiB a second.
        let scale = |unit| if unit == BytesPerSecond { 1_048_576.0 } else { 1.0 };
        let readings = match values() {
            Ok(values) => Readings::new(
                &self.set,
                values.into_iter().zip(METRICS).map(|(value, metric)| Ok(value? * scale(metric.2))),
            ),
            Err(reason) => Readings::missing(&self.set, &reason),
        };
        self.running = Some((sample.ok().map(|sample| (sample, time)), readings));
    }

    /// The readings since the last call, if it ran. It runs from now on if it `is_wanted`.
    pub fn read(&mut self, is_wanted: bool) -> Option<Readings> {
        if self
            .running
            .as_ref()
            .is_some_and(|(last, _)| last.as_ref().is_none_or(|last| last.1.elapsed() >= LEAST_PERIOD))
        {
            self.take();
        }
        let readings = self.running.as_ref().map(|running| running.1.clone());
        if !is_wanted {
            self.running = None;
        } else if self.running.is_none() {
            // So that there are readings even if the next are asked for at once.
            self.take();
            std::thread::sleep(LEAST_PERIOD);
            self.take();
        }
        readings
    }
}
