//! The GPUs' states beside the probes. Asking NVML can itself cause stutter, so little is asked, and seldom.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Instant;

use gpusight_driver::live::{NO_DRIVER, System};
use gpusight_model::live::{Control, Gpu, GpuSample, SECOND, Sample, Source, Wish};
use gpusight_sensors::{Library, Machine, Search};

use crate::live::source::nvml;

pub const DETAIL: &str = "p-state, throttle reasons, load and BAR1, twice a second";

pub struct Readings {
    control: Arc<Control>,
    samples: Receiver<(Instant, Sample)>,
}

impl Readings {
    pub fn start(system: &System) -> Result<Self, String> {
        if system.gpus.is_empty() {
            return Err(if system.readiness.driver.is_none() { NO_DRIVER } else { "the driver has no GPU" }.into());
        }
        let search =
            Search { root: "/".into(), nvml: nvml(), library: Library::default(), may_upload: false, is_gentle: true };
        let mut machine = Machine::open(search).map_err(|none| none.nvml)?;
        let control = Control::new(Wish { period_ns: SECOND / 2, ..Wish::default() });
        let ((sender, samples), own) = (mpsc::sync_channel(64), control.clone());
        let gpus = Vec::from_iter(system.gpus.iter().cloned().map(Arc::new));
        thread::spawn(move || {
            // The recording numbers and describes its GPUs as the driver does.
            let renamed = |sample: GpuSample| {
                let gpu: &Arc<Gpu> = gpus.iter().find(|gpu| gpu.address == sample.gpu.address)?;
                Some(GpuSample { gpu: gpu.clone(), ..sample })
            };
            while let Ok(Some(mut sample)) = machine.next(&own) {
                sample.gpus = sample.gpus.into_iter().filter_map(renamed).collect();
                let _ = sender.try_send((Instant::now(), sample));
            }
        });
        Ok(Self { control, samples })
    }

    /// The new samples, on the clock of a capture that has run for `now`.
    pub fn take(&self, now: i64) -> impl Iterator<Item = Sample> {
        let timed = self
            .samples
            .try_iter()
            .map(move |(taken, sample)| Sample { time_ns: now - taken.elapsed().as_nanos() as i64, ..sample });
        timed
            .filter(|sample| sample.time_ns > 0)
            .map(|sample| Sample { duration_ns: sample.duration_ns.min(sample.time_ns), ..sample })
    }
}

impl Drop for Readings {
    fn drop(&mut self) {
        self.control.change(|wish| wish.stop = true);
    }
}
