//! As much of a trace as it takes to compare its rank with others. Summaries store this, so only add to it.

use gpusight_model::{Id, Interval, NameId, Names, Union};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::breakdown::Class;
use crate::diagnosis::GpuTime;
use crate::idle::{self, CauseId};
use crate::{Gpu, Job};

/// Of a GPU's collectives and of its steps, the first so many are kept.
const MOST_KEPT: usize = 20_000;
/// No trace is a year long, and within this no sum over ranks overflows.
const LONGEST_NS: i64 = 1 << 55;

/// A kernel that communicates, and what its GPU did since the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
pub struct Collective {
    /// When it ran.
    pub time: Interval,
    /// Its kernel's label, as a position in [`Timing::names`].
    pub name: u32,
    /// The name of its group of ranks, if that is known.
    pub group: Option<u32>,
    /// For how long other work ran before it.
    pub busy_ns: i64,
    /// For how long none did.
    pub idle_ns: i64,
    /// The work that took most of that first time.
    pub work: Option<u32>,
    /// What took most of the second.
    pub cause: Option<u32>,
}

type Row = (i64, i64, u32, Option<u32>, i64, i64, Option<u32>, Option<u32>);

impl From<Row> for Collective {
    fn from((start, end, name, group, busy_ns, idle_ns, work, cause): Row) -> Self {
        Self { time: Interval::new(start, end), name, group, busy_ns, idle_ns, work, cause }
    }
}

impl From<Collective> for Row {
    fn from(Collective { time, name, group, busy_ns, idle_ns, work, cause }: Collective) -> Self {
        (time.start, time.end, name, group, busy_ns, idle_ns, work, cause)
    }
}

/// That of one GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuTiming {
    /// Its id in its trace.
    pub device: u32,
    /// From its first work to its last.
    pub span: Interval,
    /// In order.
    pub steps: Vec<Interval>,
    /// In the order of their starts.
    pub collectives: Vec<Collective>,
    /// How many more of those it has.
    pub left_out: usize,
}

/// That of one trace, on its own clock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    /// Time zero, if the trace has a date.
    pub start_utc_ns: Option<i64>,
    /// Or else that since its machine's boot, if that is known.
    pub start_boot_ns: Option<i64>,
    /// From its first call or work to its last work.
    pub traced: Interval,
    /// The texts that collectives refer to.
    pub names: Vec<String>,
    /// The GPUs that did any work.
    pub gpus: Vec<GpuTiming>,
}

fn largest<K: Copy + Ord>(sums: &mut FxHashMap<K, i64>) -> Option<K> {
    sums.drain().max_by_key(|&(key, ns)| (ns, key)).map(|sum| sum.0)
}

fn collectives(job: &Job<'_>, gpu: &Gpu<'_>, names: &mut Names) -> Vec<Collective> {
    let trace = job.trace;
    let communicates = |what: gpusight_model::OpId| job.classes[what.index()] == Class::Communication;
    if !gpu.work().any(|event| communicates(event.what)) {
        return Vec::new();
    }
    let mut gaps = Vec::new();
    idle::gaps(job, gpu, 1, |gap| gaps.push((gap.next, gap.time.duration(), gap.main.cause)));
    let (mut gaps, mut all) = (gaps.into_iter().peekable(), Vec::new());
    let (mut works, mut causes) = (FxHashMap::<NameId, i64>::default(), FxHashMap::<CauseId, i64>::default());
    let (mut busy, mut busy_before, mut kernels) = (Union::default(), 0, FxHashMap::default());
    for (position, event) in gpu.work().enumerate() {
        gaps.next_if(|gap| gap.0 == position).inspect(|gap| *causes.entry(gap.2).or_default() += gap.1);
        let name = trace.ops[event.what].name;
        if !communicates(event.what) {
            *works.entry(name).or_default() += busy.add(event.time).duration();
            continue;
        }
        let mut id = |text: &str| names.intern(text).index() as u32;
        let busy_until_now = busy.covered() - busy.hull().map_or(0, |hull| (hull.end - event.time.start).max(0));
        all.push(Collective {
            time: event.time,
            name: *kernels.entry(name).or_insert_with(|| id(&crate::labels::essence(&trace.names[name]))),
            group: trace.communicators.get(&event.correlation).map(|&group| id(&trace.names[group])),
            busy_ns: busy_until_now - std::mem::replace(&mut busy_before, busy_until_now),
            idle_ns: causes.values().sum(),
            work: largest(&mut works).map(|work| id(job.label(work))),
            cause: largest(&mut causes).map(|cause| id(&job.cause(cause).phrase())),
        });
    }
    all
}

impl Timing {
    /// `times` are those of `gpus`.
    pub fn of(job: &Job<'_>, gpus: &[Gpu<'_>], times: &[GpuTime]) -> Self {
        let mut names = Names::default();
        let of_gpu = |(gpu, time): (&Gpu<'_>, &GpuTime)| {
            let mut collectives = collectives(job, gpu, &mut names);
            let left_out = collectives.split_off(collectives.len().min(MOST_KEPT)).len();
            let steps = time.steps.iter().flat_map(|steps| &steps.all).map(|step| step.time).take(MOST_KEPT).collect();
            GpuTiming { device: time.device.id, span: time.span, steps, collectives, left_out }
        };
        let gpus = Vec::from_iter(gpus.iter().zip(times).map(of_gpu));
        let first_call = job.trace.api_calls.iter().next().map(|call| Interval::new(call.time.start, call.time.start));
        let traced =
            gpus.iter().map(|gpu| gpu.span).chain(first_call).reduce(Interval::hull).unwrap_or(Interval::new(0, 0));
        let start_utc_ns = job.trace.about.start_utc_ns.filter(|utc| (0..Interval::LIMIT).contains(utc));
        Self {
            start_utc_ns,
            start_boot_ns: job.trace.about.start_boot_ns,
            traced,
            names: names.map(|name| name.into()),
            gpus,
        }
    }

    /// Whether it holds together, as one from a file may not.
    pub fn is_sound(&self) -> bool {
        let is_span = |time: Interval| Interval::ALL.contains(time) && (0..LONGEST_NS).contains(&time.duration());
        let is_near = |time: Interval| is_span(time) && time.start.abs_diff(self.traced.start) < LONGEST_NS as u64;
        let is_whole = |one: &Collective| {
            let has_names = [Some(one.name), one.group, one.work, one.cause]
                .iter()
                .flatten()
                .all(|&name| (name as usize) < self.names.len());
            has_names && is_near(one.time) && [one.busy_ns, one.idle_ns].iter().all(|ns| (0..LONGEST_NS).contains(ns))
        };
        let is_gpu = |gpu: &GpuTiming| {
            is_near(gpu.span)
                && gpu.steps.iter().all(|&step| is_near(step))
                && gpu.collectives.iter().all(is_whole)
                && gpu.collectives.iter().map(|one| i128::from(one.time.duration())).sum::<i128>()
                    < i128::from(Interval::LIMIT)
        };
        is_span(self.traced)
            && self.start_utc_ns.is_none_or(|utc| (0..Interval::LIMIT).contains(&utc))
            && self.gpus.iter().all(is_gpu)
    }

    /// The text at this position.
    pub fn name(&self, at: u32) -> &str {
        &self.names[at as usize]
    }

    /// What collectives share if they can be the same one.
    pub(super) fn key(&self, collective: &Collective) -> (&str, &str) {
        (self.name(collective.name), collective.group.map_or("", |group| self.name(group)))
    }
}
