//! One GPU of a machine, as it comes, sleeps, hangs and goes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use gpusight_model::live::{Basic, Gpu, GpuSample, Reason};

use crate::drm::Usage;
use crate::sensor::{Ask, Found, Measured};
use crate::sysfs;
use crate::worker::Worker;

const SUSPENDED: Reason = Reason::Borrowed("the GPU is suspended, and reading it would wake it");
const GONE: Reason = Reason::Borrowed("the GPU is gone");
const WAKING: Reason = Reason::Borrowed("the GPU is back, but cannot be read yet");
pub(super) const HANGS: Reason = Reason::Borrowed("the driver does not answer");

pub(super) struct Slot {
    pub gpu: Arc<Gpu>,
    pub nodes: Vec<String>,
    device: Option<PathBuf>,
    is_load_summed: bool,
    worker: Option<Worker<Ask, Measured>>,
    refusal: Option<Reason>,
    /// Why it is left alone just now.
    pub absence: Option<Reason>,
}

impl Slot {
    pub fn new(found: Found, id: u32, parent: Option<u32>) -> Self {
        let Found { gpu, device, nodes, sensor, refusal, is_load_summed, .. } = found;
        let worker = sensor.map(|mut sensor| Worker::start(move |ask| sensor.read(&ask)));
        let absence = worker.is_none().then(|| refusal.clone().unwrap_or(SUSPENDED));
        Self { gpu: Arc::new(Gpu { id, parent, ..gpu }), nodes, device, is_load_summed, worker, refusal, absence }
    }

    /// Looks whether it is there and awake.
    pub fn check(&mut self) {
        self.absence = match &self.device {
            Some(device) if sysfs::is_suspended(device) => Some(SUSPENDED),
            Some(device) if !device.exists() => {
                // If it comes back, its files will have other names.
                self.worker = None;
                Some(GONE)
            }
            _ => self.worker.is_none().then(|| self.refusal.clone().unwrap_or(WAKING)),
        };
    }

    /// Whether it must be found anew.
    pub fn is_back(&self) -> bool {
        self.absence == Some(WAKING) || self.absence.is_some() && self.absence == self.refusal
    }

    pub fn ask(&mut self, time_ns: i64, since_ns: i64, wanted: &[String]) {
        if let (Some(worker), None) = (&mut self.worker, &self.absence) {
            worker.ask(Ask { time_ns, since_ns, set: self.gpu.choose(wanted).cloned() });
        }
    }

    /// `usage` is what DRM tells of its processes.
    pub fn answer(&mut self, deadline: Instant, wanted: &[String], usage: Result<Usage, Reason>) -> GpuSample {
        let Some(Measured { mut sets, processes, contexts, note }) =
            self.worker.as_mut().and_then(|worker| worker.answer(deadline))
        else {
            return GpuSample::missing(&self.gpu, wanted, self.absence.as_ref().unwrap_or(&HANGS));
        };
        if let Some(basic) = sets.first_mut().filter(|_| self.is_load_summed) {
            basic.values[Basic::GpuBusy as usize] =
                usage.as_ref().map_err(Reason::clone).and_then(|usage| usage.busy.clone());
        }
        let processes = processes.unwrap_or_else(|| usage.map(|usage| usage.clients));
        GpuSample { gpu: self.gpu.clone(), sets, processes, contexts, note }
    }
}
