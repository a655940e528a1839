//! What a step or a run consists of, in parts that add up to its mean length, and how each of them changed.

use std::collections::{BTreeMap, BTreeSet};

use gpusight_model::{Id, Interval};

use crate::breakdown::Breakdown;
use crate::{Gpu, labels};

/// How often a kernel ran, per step or run, and for how long in all.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Its launches.
    pub calls: f64,
    /// Their summed time.
    pub ns: f64,
    /// The threads that they launched; 0 where that is not known.
    pub threads: f64,
    /// Its summed time in the whole run, warm-up and all.
    pub run_ns: i64,
}

impl Usage {
    /// The mean time of a launch, if there is any.
    pub fn per_call(self) -> Option<f64> {
        (self.calls > 0.0).then(|| self.ns / self.calls)
    }
}

/// The mean contents of some windows of one GPU's time.
#[derive(Default)]
pub(super) struct Contents {
    pub kernels: BTreeMap<String, Usage>,
    pub copy_ns: f64,
    pub idle_ns: f64,
    /// Busy time less the summed durations: negative where work overlaps.
    pub overlap_ns: f64,
}

impl Contents {
    /// Work counts whole in the window where it starts. What it runs beyond that is part of the term for overlap.
    pub fn of(gpu: &Gpu<'_>, windows: &[Interval], whole: Breakdown) -> Self {
        let (trace, count) = (gpu.trace, windows.len() as f64);
        let mut of_op = trace.ops.map(|_| (0usize, 0i64));
        let mut in_run = trace.ops.map(|_| 0);
        gpu.work().for_each(|event| in_run[event.what.index()] += event.time.duration());
        let mut work = gpu.work().peekable();
        for window in windows {
            while let Some(event) = work.next_if(|event| event.time.start < window.end) {
                let (calls, ns) = &mut of_op[event.what.index()];
                if event.time.start >= window.start {
                    (*calls, *ns) = (*calls + 1, *ns + event.time.duration());
                }
            }
        }
        let summed: i64 = of_op.iter().map(|op| op.1).sum();
        let overlap_ns = (whole.busy_ns() - summed) as f64 / count;
        let mut contents = Self { idle_ns: whole.idle_ns as f64 / count, overlap_ns, ..Self::default() };
        for ((op, (calls, ns)), run_ns) in trace.ops.values().iter().zip(of_op).zip(in_run).filter(|used| used.1 > 0) {
            if op.kind.is_compute() {
                let sides = op.kind.shape().map_or([[0; 3]; 2], |shape| [shape.grid, shape.block]);
                let threads: f64 = sides.as_flattened().iter().map(|&side| f64::from(side)).product();
                let usage = contents.kernels.entry(trace.names[op.name].into()).or_default();
                usage.calls += calls as f64 / count;
                usage.ns += ns as f64 / count;
                usage.threads += threads * calls as f64 / count;
                usage.run_ns += run_ns;
            } else {
                contents.copy_ns += ns as f64 / count;
            }
        }
        contents.kernels.retain(|_, usage| usage.calls > 0.0);
        contents
    }
}

/// How one kernel or graph changed.
#[derive(Clone, Debug)]
pub struct KernelChange {
    /// Its full name.
    pub name: String,
    /// Its short one.
    pub label: String,
    /// Before and after. A new or vanished kernel has no calls on one side.
    pub usage: [Usage; 2],
}

impl KernelChange {
    /// The change in its time.
    pub fn ns(&self) -> f64 {
        self.usage[1].ns - self.usage[0].ns
    }

    /// The part of that from the time per call, at the mean number of calls. The rest is from the number of calls.
    pub fn per_call_ns(&self) -> f64 {
        let [before, after] = self.usage;
        before
            .per_call()
            .zip(after.per_call())
            .map_or(0.0, |(old, new)| (new - old) * (before.calls + after.calls) / 2.0)
    }

    /// `new`, `vanished` or `kept`.
    pub fn status(&self) -> &'static str {
        match self.usage.map(|usage| usage.calls > 0.0) {
            [false, _] => "new",
            [_, false] => "vanished",
            _ => "kept",
        }
    }
}

/// Every kernel of either side, the largest change first.
pub(super) fn kernel_changes(before: &Contents, after: &Contents) -> Vec<KernelChange> {
    // Where a kernel is on one side only, the other may have it in another profiler's spelling.
    let mut strays: BTreeMap<String, [Vec<&str>; 2]> = BTreeMap::new();
    for (side, [own, other]) in [[before, after], [after, before]].into_iter().enumerate() {
        for name in own.kernels.keys().filter(|name| !other.kernels.contains_key(*name)) {
            strays.entry(labels::essence(name)).or_default()[side].push(name);
        }
    }
    let pairs = strays.values().filter(|names| names.iter().all(|names| names.len() == 1));
    let earlier = BTreeMap::from_iter(pairs.map(|[before, after]| (after[0], before[0])));
    let mut names = BTreeSet::from_iter(before.kernels.keys().chain(after.kernels.keys()).map(String::as_str));
    earlier.values().for_each(|name| _ = names.remove(name));
    let change = |(name, label): (&&str, String)| {
        let spellings = [(before, earlier.get(name).unwrap_or(name)), (after, name)];
        let usage = spellings.map(|(side, name)| side.kernels.get(*name).copied().unwrap_or_default());
        KernelChange { name: (*name).into(), label, usage }
    };
    let mut changes: Vec<_> = names.iter().zip(labels::of_kernels(names.iter().copied())).map(change).collect();
    changes.sort_by(|a, b| b.ns().abs().total_cmp(&a.ns().abs()).then(b.usage[1].ns.total_cmp(&a.usage[1].ns)));
    changes
}
