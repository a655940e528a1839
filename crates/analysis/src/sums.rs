//! Durations and sizes summed up by name. Every result has its largest total first.

use gpusight_model::{Calls, Event, Id, LaunchShape, NameId, OpId, RangeStyle, Thread, Trace, WorkKind};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::summary::Groups;
use crate::{Gpu, Launches, Summary};

/// GPU work of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Named {
    /// The full name.
    pub name: NameId,
    /// See [`WorkKind::noun`].
    pub noun: &'static str,
    /// The launch shape, where kernels are split by it.
    pub shape: Option<LaunchShape>,
}

fn named(trace: &Trace, by_shape: bool, wanted: impl Fn(WorkKind) -> bool) -> Groups<Named> {
    Groups::new(trace.ops.values().iter().map(|op| {
        let shape = op.kind.shape().filter(|_| by_shape);
        wanted(op.kind).then_some(Named { name: op.name, noun: op.kind.noun(), shape })
    }))
}

fn in_order(trace: &Trace, mut rows: Vec<(Named, Summary)>) -> Vec<(Named, Summary)> {
    rows.sort_by_key(|(key, summary)| (-summary.total, summary.count, &trace.names[key.name], key.shape));
    rows
}

/// The durations of all work on one GPU.
pub fn work(gpu: &Gpu<'_>, by_shape: bool) -> Vec<(Named, Summary)> {
    in_order(gpu.trace, named(gpu.trace, by_shape, |_| true).summarise(gpu.count(), |part| gpu.durations(part)))
}

fn durations(trace: &Trace, groups: &Groups<Named>) -> Vec<(Named, Summary)> {
    in_order(trace, groups.durations(&trace.work))
}

/// The durations of kernels, over all GPUs.
pub fn kernels(trace: &Trace, by_shape: bool) -> Vec<(Named, Summary)> {
    durations(trace, &named(trace, by_shape, |kind| matches!(kind, WorkKind::Kernel(_))))
}

/// The durations of copies and memsets, over all GPUs.
pub fn copy_times(trace: &Trace) -> Vec<(Named, Summary)> {
    durations(trace, &named(trace, false, |kind| !kind.is_compute()))
}

/// The sizes of copies and memsets, over all GPUs.
pub fn copy_sizes(trace: &Trace) -> Vec<(Named, Summary)> {
    let size = |event: Event<OpId, _>| (event.what.index(), trace.ops[event.what].kind.bytes().unwrap_or(0) as i64);
    let groups = named(trace, false, |kind| !kind.is_compute());
    in_order(trace, groups.summarise(trace.work.len(), |part| trace.work.rows(part).map(size)))
}

/// The durations of calls.
pub fn calls(trace: &Trace, calls: &Calls) -> Vec<(NameId, Summary)> {
    let groups = Groups::new((0..trace.names.count()).map(|index| Some(NameId::at(index))));
    groups.durations(calls)
}

/// Ranges of one name and style.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RangeName {
    /// `domain:name`.
    pub qualified: String,
    /// Whether they were pushed and popped, not started and ended.
    pub push_pop: bool,
}

pub(crate) fn range_names(trace: &Trace) -> Vec<RangeName> {
    trace.labels.map(|label| RangeName {
        qualified: label.qualified(&trace.names),
        push_pop: label.style == RangeStyle::PushPop,
    })
}

/// The durations of ranges.
pub fn ranges(trace: &Trace) -> Vec<(RangeName, Summary)> {
    let groups = Groups::new(range_names(trace).into_iter().map(Some));
    let mut rows = groups.durations(&trace.ranges);
    rows.sort_by(|(a, one), (b, other)| other.total.cmp(&one.total).then_with(|| a.cmp(b)));
    rows
}

/// The launches of one kernel, by one function, from one thread to one GPU.
#[derive(Clone, Debug)]
pub struct Latency<'a> {
    /// The launching thread.
    pub thread: Thread,
    /// Its process's number for the GPU.
    pub ordinal: u32,
    /// The launching function.
    pub call: &'a str,
    /// The kernel.
    pub kernel: NameId,
    /// From the start of the call until both it and the kernel have ended.
    pub total: Summary,
    /// The call.
    pub api: Summary,
    /// From the end of the call to the start of the kernel, for the kernels that did not start sooner.
    pub queue: Option<Summary>,
    /// The kernel.
    pub run: Summary,
}

/// How long kernels took from launch to end: the longest mean first.
pub fn latencies<'a>(trace: &'a Trace, launches: &Launches) -> Vec<Latency<'a>> {
    let mut groups: FxHashMap<_, Vec<u32>> = FxHashMap::default();
    for (row, event) in trace.work.iter().enumerate() {
        let op = &trace.ops[event.what];
        if let (WorkKind::Kernel(_), Some(call)) = (op.kind, launches.call_of(row).map(|row| trace.api_calls.get(row)))
        {
            let function = without_version(&trace.names[call.what]);
            let key = (trace.threads[call.place], trace.streams[event.place].ordinal, function, op.name);
            groups.entry(key).or_default().push(row as u32);
        }
    }
    let latency = |((thread, ordinal, call, kernel), rows): (_, Vec<u32>)| {
        let pair =
            |&row: &u32| Some((trace.api_calls.time(launches.call_of(row as usize)?), trace.work.time(row as usize)));
        let pairs = || rows.iter().filter_map(pair);
        let summary = |mut values: Vec<i64>| Summary::of(&mut values);
        Some(Latency {
            thread,
            ordinal,
            call,
            kernel,
            total: summary(pairs().map(|(call, run)| call.end.max(run.end) - call.start).collect())?,
            api: summary(pairs().map(|(call, _)| call.duration()).collect())?,
            queue: summary(pairs().map(|(call, run)| run.start - call.end).filter(|&wait| wait >= 0).collect()),
            run: summary(pairs().map(|(_, run)| run.duration()).collect())?,
        })
    };
    let mut rows: Vec<Latency<'_>> = groups.into_par_iter().filter_map(latency).collect();
    let key = |row: &Latency<'a>| (row.thread, row.ordinal, row.call, &trace.names[row.kernel]);
    rows.sort_by(|a, b| b.total.mean().total_cmp(&a.total.mean()).then_with(|| key(a).cmp(&key(b))));
    rows
}

/// A function's name as `nsys stats` prints it: without a suffix such as `_v7000`, but with one such as `_v10000`.
pub fn without_version(name: &str) -> &str {
    name.rsplit_once("_v").filter(|(_, version)| version.len() == 4).map_or(name, |(name, _)| name)
}

/// A function's name without any such suffix.
pub fn plain_name(name: &str) -> &str {
    let is_version = |version: &str| version.len() >= 4 && version.bytes().all(|byte| byte.is_ascii_digit());
    name.rsplit_once("_v").filter(|(_, version)| is_version(version)).map_or(name, |(name, _)| name)
}

/// How many graphs were launched as a whole, and their summed time.
pub fn graphs(trace: &Trace) -> (usize, i64) {
    let is_graph = trace.ops.map(|op| op.kind == WorkKind::Graph);
    if !is_graph.contains(&true) {
        return (0, 0);
    }
    let graphs = trace.work.iter().filter(|event| is_graph[event.what.index()]);
    graphs.fold((0, 0), |(count, total), event| (count + 1, total + event.time.duration()))
}
