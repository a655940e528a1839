//! Steps from a range that the program repeats.
//!
//! A step begins with its range, or when the GPU has finished the step before if the host ran ahead. It ends when both
//! its range and the work launched in it have. So it is the host's time where the host waits for each step, and the
//! GPU's where it does not.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use gpusight_model::{Id, Interval, NameId, RangeStyle, ThreadId};
use rustc_hash::FxHashMap;

use super::{LEAST_STEPS, Source, Step};
use crate::folding::fold;
use crate::summary::{quantile, running_sums};
use crate::{Gpu, Job, quoted};

/// Words by which programs name their steps.
const STEP_WORDS: [&str; 8] = ["step", "iter", "frame", "batch", "tick", "cycle", "infer", "request"];
/// A range whose name does not call it a step must repeat this often. The outermost that does is preferred.
const ENOUGH_STEPS: usize = 5;

/// The launches of one process for one GPU, in the order of their calls.
#[derive(Default)]
struct Launched {
    times: Vec<i64>,
    positions: Vec<u32>,
    /// The summed duration of the work before each, and of all.
    sums: Vec<i64>,
}

/// The ranges of one folded name on one thread, and what was launched during them.
#[derive(Clone, Copy)]
struct Candidate {
    name: NameId,
    thread: ThreadId,
    count: usize,
    launches: usize,
    work_ns: i64,
    /// The first launch of the first and the one after the last, in [`Launched`].
    hull: [usize; 2],
    end: i64,
}

fn launched(job: &Job<'_>, gpu: &Gpu<'_>) -> FxHashMap<u32, Launched> {
    let trace = job.trace;
    let pids: Vec<u32> = BTreeSet::from_iter(trace.streams.map(|stream| stream.pid)).into_iter().collect();
    let of_stream = trace.streams.map(|stream| pids.partition_point(|&pid| pid < stream.pid));
    let mut calls = vec![Vec::new(); pids.len()];
    for (position, event) in gpu.work().enumerate() {
        if let Some(call) = job.launches.call_of(gpu.row(position)) {
            calls[of_stream[event.place.index()]].push((call as u32, position as u32));
        }
    }
    let of_process = |(pid, mut calls): (u32, Vec<(u32, u32)>)| {
        calls.sort();
        let times = calls.iter().map(|&(call, _)| trace.api_calls.time(call as usize).start).collect();
        let durations = calls.iter().map(|&(_, position)| gpu.get(position as usize).time.duration());
        let sums = running_sums(durations);
        (pid, Launched { times, sums, positions: calls.into_iter().map(|call| call.1).collect() })
    };
    pids.into_iter().zip(calls).map(of_process).collect()
}

impl Launched {
    /// The first launch at or after `time`, which is known not to be before `from`. Most are near it.
    #[inline]
    fn first_at(&self, time: i64, from: usize) -> usize {
        let mut reach = 4;
        while self.times.get(from + reach).is_some_and(|&other| other < time) {
            reach *= 4;
        }
        from + self.times[from..self.times.len().min(from + reach)].partition_point(|&other| other < time)
    }
}

/// Gives `each` the row, the thread and the launches of every range that has any, and that `wanted` picks.
fn each_range(
    job: &Job<'_>,
    launched: &FxHashMap<u32, Launched>,
    wanted: impl Fn(NameId, ThreadId) -> bool,
    mut each: impl FnMut(usize, &Launched, [usize; 2]),
) {
    let trace = job.trace;
    let mut of_thread = trace.threads.map(|thread| launched.get(&thread.pid).map(|launched| (launched, 0)));
    for (row, range) in trace.ranges.iter().enumerate() {
        let Some((launched, first)) = &mut of_thread[range.place.index()] else { continue };
        // nsys closes the ranges that are open when the capture ends, however long before they began.
        let was_closed = trace.about.is_of_nsys && Some(range.time.end) == trace.about.duration_ns;
        let is_on_one_thread = trace.labels[range.what].style != RangeStyle::AcrossThreads;
        if wanted(job.folded.id(range.what), range.place) && !was_closed && is_on_one_thread {
            *first = launched.first_at(range.time.start, *first);
            let last = launched.first_at(range.time.end, *first);
            if last > *first {
                each(row, launched, [*first, last]);
            }
        }
    }
}

/// Of ranges of one name inside each other, the outermost counts.
fn candidates(job: &Job<'_>, launched: &FxHashMap<u32, Launched>) -> Vec<Candidate> {
    let mut found: FxHashMap<_, Candidate> = FxHashMap::default();
    let add = |row, launched: &Launched, [first, last]: [usize; 2]| {
        let range = job.trace.ranges.get(row);
        let (name, thread) = (job.folded.id(range.what), range.place);
        let empty = Candidate { name, thread, count: 0, launches: 0, work_ns: 0, hull: [first; 2], end: i64::MIN };
        let candidate = found.entry((name, thread)).or_insert(empty);
        if range.time.end > candidate.end {
            let first = first.max(candidate.hull[1]);
            candidate.count += 1;
            candidate.launches += last - first;
            candidate.work_ns += launched.sums[last] - launched.sums[first];
            (candidate.hull[1], candidate.end) = (last, range.time.end);
        }
    };
    each_range(job, launched, |_, _| true, add);
    let mut found: Vec<_> = found.into_values().collect();
    found.sort_by_key(|candidate| (Reverse(candidate.work_ns), candidate.name, candidate.thread));
    found
}

/// The steps of a candidate, and how many launches each has.
fn steps(
    job: &Job<'_>,
    gpu: &Gpu<'_>,
    launched: &FxHashMap<u32, Launched>,
    chosen: &Candidate,
    all: &[Candidate],
) -> (Vec<Step>, Vec<i64>) {
    let trace = job.trace;
    // Helper threads launch for the range's own, but a thread with such ranges of its own has its own steps.
    let mut is_rival = trace.threads.map(|_| false);
    all.iter()
        .filter(|other| other.name == chosen.name)
        .for_each(|other| is_rival[other.thread.index()] = other.thread != chosen.thread);
    let has_rivals = is_rival.contains(&true);
    let is_own = |position: &usize| {
        let call = || job.launches.call_of(gpu.row(*position));
        !has_rivals || call().is_some_and(|call| !is_rival[trace.api_calls.get(call).place.index()])
    };
    let (mut steps, mut counts, mut host_end) = (Vec::<Step>::new(), Vec::new(), i64::MIN);
    let mut previous_end = None;
    let add = |row, launched: &Launched, [first, last]: [usize; 2]| {
        let range = trace.ranges.get(row);
        let positions = launched.positions[first..last].iter().map(|&position| position as usize).filter(is_own);
        if range.time.end <= host_end {
            return;
        }
        let Some(work) = positions.map(|position| gpu.get(position).time).reduce(Interval::hull) else { return };
        // The first step may have to wait for work that was launched before it.
        let earlier_work =
            || gpu.work().take_while(|event| event.time.start < work.start).map(|event| event.time.end).max();
        let free_from = previous_end.or_else(|| Some(earlier_work()?.min(work.start))).unwrap_or(i64::MIN);
        let time = Interval::new(range.time.start.max(free_from), range.time.end.max(work.end).max(free_from));
        (host_end, previous_end) = (range.time.end, Some(time.end));
        steps.push(Step { time, label: Some(range.what) });
        counts.push((last - first) as i64);
    };
    each_range(job, launched, |name, thread| (name, thread) == (chosen.name, chosen.thread), add);
    // A step that the user's window cuts has lost some of its work.
    let window = trace.window.unwrap_or(Interval::ALL);
    steps.into_iter().zip(counts).filter(|(step, _)| window.contains(step.time)).unzip()
}

fn source(job: &Job<'_>, candidate: &Candidate) -> Source {
    Source::Ranges(job.folded.shown(job.trace, candidate.name).into())
}

/// The best range that repeats, holds most of the GPU's work, and holds about as much each time.
pub(super) fn find(job: &Job<'_>, gpu: &Gpu<'_>) -> Option<(Source, Vec<Step>)> {
    let marked = job.trace.about.step_range;
    job.trace.ranges.iter().nth(if marked.is_some() { 0 } else { LEAST_STEPS - 1 })?;
    let launched = launched(job, gpu);
    let total_ns: i64 = launched.values().filter_map(|launched| launched.sums.last()).sum();
    let all = candidates(job, &launched);
    // The profiler's own steps count however few they are.
    if let Some(own) = all.iter().find(|candidate| Some(&job.folded.names[candidate.name]) == marked) {
        return Some((source(job, own), steps(job, gpu, &launched, own, &all).0));
    }
    let is_named_so = |candidate: &Candidate| {
        let name = job.folded.names[candidate.name].to_lowercase();
        name.split(|c: char| !c.is_alphabetic()).any(|word| {
            STEP_WORDS.iter().any(|step| word.ends_with(step) || word.starts_with(step) && word != "batched")
        })
    };
    let holds_most = |candidate: &&Candidate| {
        let (sums, [first, last]) = (&launched[&job.trace.threads[candidate.thread].pid].sums, candidate.hull);
        let least = if is_named_so(candidate) { 0.6 } else { 0.85 };
        let with_rivals = all.iter().filter(|other| other.name == candidate.name).map(|other| other.work_ns);
        candidate.work_ns as f64 >= least * (sums[last] - sums[first]) as f64
            && candidate.launches as f64 >= 0.6 * (last - first) as f64
            && with_rivals.fold(0, i64::saturating_add) as f64 >= 0.4 * total_ns as f64
    };
    let repeats = |candidate: &&Candidate| candidate.count >= LEAST_STEPS;
    let mut good: Vec<_> = all.iter().filter(repeats).take(64).filter(holds_most).collect();
    good.sort_by_key(|candidate| {
        (!is_named_so(candidate), ENOUGH_STEPS.saturating_sub(candidate.count), candidate.count)
    });
    good.into_iter().find_map(|candidate| {
        let (steps, mut counts) = steps(job, gpu, &launched, candidate, &all);
        steps.get(LEAST_STEPS - 1)?;
        (is_named_so(candidate) || is_regular(job, gpu, &steps, &mut counts)).then(|| (source(job, candidate), steps))
    })
}

/// Numbered phases fold to one name too, but launch different amounts of work, and each begins with another kernel.
fn is_regular(job: &Job<'_>, gpu: &Gpu<'_>, steps: &[Step], launches: &mut [i64]) -> bool {
    let usual = quantile(launches, 0.5);
    let alike = launches.iter().filter(|&&count| (count as f64 - usual).abs() <= 0.2 * usual).count();
    let first_kernel = |step: &Step| {
        let mut ops = gpu.starting_in(step.time).map(|(_, event)| job.trace.ops[event.what]);
        ops.find(|op| op.kind.is_compute()).map(|op| op.name)
    };
    let sample = &steps[..steps.len().min(100)];
    let firsts: BTreeSet<_> = sample.iter().map(first_kernel).collect();
    steps.len() >= ENOUGH_STEPS && 3 * alike >= 2 * steps.len() && 3 * firsts.len() <= 2 * sample.len()
}

/// The ranges called `name`, counters aside; else those whose names begin so; else those that have it in their names.
pub(super) fn named(job: &Job<'_>, gpu: &Gpu<'_>, name: &str) -> Option<(Source, Vec<Step>)> {
    let launched = launched(job, gpu);
    let all = candidates(job, &launched);
    let folded = fold(name);
    let stem = |name: &str| name.trim_end_matches(|c: char| !c.is_alphabetic()).to_owned();
    let tests: [&dyn Fn(&str) -> bool; 4] =
        [&|other| other == folded, &|other| stem(other) == folded, &|other| other.starts_with(&folded), &|other| {
            other.contains(&folded)
        }];
    let matching = |test: &&dyn Fn(&str) -> bool| all.iter().find(|candidate| test(&job.folded.names[candidate.name]));
    let chosen = tests.iter().find_map(matching)?;
    Some((source(job, chosen), steps(job, gpu, &launched, chosen, &all).0))
}

/// The names of the ranges that hold most work.
pub(super) fn choices(job: &Job<'_>, gpus: &[Gpu<'_>]) -> Vec<String> {
    let mut names = Vec::new();
    for candidate in gpus.iter().take(1).flat_map(|gpu| candidates(job, &launched(job, gpu))) {
        let name = quoted(job.folded.shown(job.trace, candidate.name));
        if !names.contains(&name) && names.len() < 8 {
            names.push(name);
        }
    }
    names
}
