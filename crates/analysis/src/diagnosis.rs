//! The whole answer for one trace: where each GPU's time went, its steps, and the findings.

use gpusight_model::units::duration;
use gpusight_model::{Device, Interval, Needs};
use rayon::prelude::*;

use crate::breakdown::{self, Breakdown};
use crate::findings::{self, Finding};
use crate::idle::{self, Shares};
use crate::steps::{self, StepError, Steps};
use crate::{Gpu, Job};

/// What must be loaded to find steps.
pub const STEP_NEEDS: Needs = Needs::WORK.and(Needs::SHAPES).and(Needs::API_CALLS).and(Needs::ANNOTATIONS);
/// What must be loaded to explain gaps.
pub const GAP_NEEDS: Needs =
    Needs::WORK.and(Needs::API_CALLS).and(Needs::ANNOTATIONS).and(Needs::OS_CALLS).and(Needs::OVERHEADS);
/// What must be loaded for a diagnosis.
pub const NEEDS: Needs = STEP_NEEDS.and(GAP_NEEDS).and(Needs::MEMORY);

/// How one GPU spent its time.
#[derive(Clone, Debug)]
pub struct GpuTime {
    /// Which GPU.
    pub device: Device,
    /// From its first work to its last.
    pub span: Interval,
    /// The parts of that.
    pub breakdown: Breakdown,
    /// Its steps, if it repeats itself.
    pub steps: Option<Steps>,
    /// The parts of each of them, warm-up included.
    pub step_breakdowns: Vec<Breakdown>,
}

impl GpuTime {
    /// For each of `gpus`. `step` is the name by which the user chose steps.
    pub fn of(job: &Job<'_>, gpus: &[Gpu<'_>], step: Option<&str>) -> Result<Vec<Self>, StepError> {
        let whole = |gpu: &Gpu<'_>| {
            let span = gpu.busy().hull().unwrap_or(Interval::new(0, 0));
            (span, breakdown::within(gpu, &job.classes, [span])[0])
        };
        let (steps, wholes) =
            rayon::join(|| steps::find(job, gpus, step), || gpus.par_iter().map(whole).collect::<Vec<_>>());
        let time = |((gpu, steps), (span, breakdown)): ((&Gpu<'_>, Option<Steps>), _)| {
            let windows = steps.iter().flat_map(|steps| &steps.all).map(|step| step.time);
            let step_breakdowns = breakdown::within(gpu, &job.classes, windows);
            Self { device: gpu.device.clone(), span, breakdown, steps, step_breakdowns }
        };
        Ok(gpus.par_iter().zip(steps?).zip(wholes).map(time).collect())
    }
}

/// Why the GPUs of a trace were slow.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The GPUs that did any work, by id.
    pub gpus: Vec<GpuTime>,
    /// The time before any did, and what took it.
    pub startup: Option<(Interval, Shares)>,
    /// The costliest first.
    pub findings: Vec<Finding>,
}

impl Diagnosis {
    /// `all` keeps the findings that cost too little to matter.
    pub fn of(job: &Job<'_>, gpus: &[Gpu<'_>], step: Option<&str>, all: bool) -> Result<Self, StepError> {
        let (times, startup) = rayon::join(|| GpuTime::of(job, gpus, step), || idle::startup(job));
        let times = times?;
        // A GPU that is hardly used is weighed against the others, or any trifle on it would be a finding.
        let span_ns = times.iter().map(|time| time.span.duration()).max().unwrap_or(0);
        let of_gpus =
            gpus.par_iter().zip(&times).flat_map_iter(|(gpu, time)| findings::of_gpu(job, gpu, time, span_ns, all));
        let findings = findings::rank(job, of_gpus.collect());
        Ok(Self { gpus: times, startup, findings })
    }

    /// The steps that stand for the trace: those of the GPU with the most work, of the GPUs that have any.
    pub fn steps(&self) -> Option<(&GpuTime, &Steps)> {
        let with_steps = self.gpus.iter().filter_map(|gpu| Some((gpu, gpu.steps.as_ref()?)));
        let most = with_steps.clone().map(|(gpu, _)| gpu.breakdown.busy_ns()).max()?;
        with_steps.into_iter().find(|(gpu, _)| gpu.breakdown.busy_ns() >= most - most / 10)
    }

    /// What took most of the start-up, in words.
    pub fn startup_causes(&self, job: &Job<'_>) -> Option<String> {
        let (time, shares) = self.startup.as_ref()?;
        let large = shares.ranked().into_iter().take(3).filter(|share| share.ns >= time.duration() / 10);
        large
            .map(|share| format!("{} {}", duration(share.ns), job.cause(share.cause).phrase()))
            .reduce(|a, b| format!("{a}; {b}"))
    }

    /// The span of a GPU, against which a cost on it is a share.
    pub fn span_of(&self, device: u32) -> i64 {
        self.gpus.iter().find(|gpu| gpu.device.id == device).map_or(0, |gpu| gpu.span.duration())
    }
}
