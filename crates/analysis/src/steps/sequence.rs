//! Steps from the order of a GPU's kernels and graphs, with no annotation at all.
//!
//! Every kernel is tried as the one that begins a step. It is a good one if the stretches between its launches hold the
//! same kernels, in whatever order: streams interleave them differently from one step to the next. A stretch's kernels
//! are compared by a sum of their names' hashes, so trying all kernels takes linear time. A graph counts as one kernel.

use std::collections::BTreeSet;

use gpusight_model::{Id, Interval, NameId, WorkKind};
use rustc_hash::FxHashMap;

use super::{LEAST_STEPS, Source, Step};
use crate::summary::{Groups, quantile};
use crate::{CallKind, Gpu, Job};

/// Graphs give the steps if they are half of all compute, or this share where no sequence of kernels repeats.
const LEAST_IN_GRAPHS: f64 = 0.25;
/// The share of the launches between the first and the last step that must be in steps that are alike.
const LEAST_PURITY: f64 = 0.7;
/// The share of all kernel and graph time that must be in steps.
const LEAST_COVER: f64 = 0.4;
/// A kernel may be launched up to so many times in the step that it begins.
const MOST_PER_STEP: usize = 4;
/// Among so many stretches, it is enough that they are about equally long, and share this much with their neighbours.
const MANY: usize = 8;
const LEAST_SHARED: f64 = 0.75;
const SAMPLE: usize = 2048;

/// A GPU's kernels and graphs in order, where the nodes of one graph launch count as one.
struct Launches {
    /// Of each, the position among the GPU's work.
    positions: Vec<u32>,
    is_graph: Vec<bool>,
    hashes: Vec<i64>,
    sums: Vec<i64>,
}

struct Candidate {
    /// The launches that begin steps.
    starts: Vec<u32>,
    /// One of the usual steps.
    example: [usize; 2],
    purity: f64,
    cover: f64,
    /// Whether it is pure enough by the stretches that hold exactly the same kernels.
    is_exact: bool,
}

fn hash(name: usize) -> i64 {
    let mixed = (name as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27) as i64
}

impl Launches {
    fn of(job: &Job<'_>, gpu: &Gpu<'_>) -> Self {
        let trace = job.trace;
        let is_graph_call = trace.names.map(|name| name.len() < 64 && CallKind::of(name) == CallKind::GraphLaunch);
        let has_graph_calls = is_graph_call.contains(&true);
        let (mut positions, mut is_graph) = (Vec::with_capacity(gpu.count()), Vec::with_capacity(gpu.count()));
        let (mut hashes, mut sums) = (Vec::with_capacity(gpu.count() + 1), Vec::with_capacity(gpu.count() + 1));
        let (mut hash_sum, mut sum) = (0i64, 0);
        let mut seen_calls = vec![false; if has_graph_calls { trace.api_calls.len() } else { 0 }];
        for (position, event) in gpu.work().enumerate() {
            let op = &trace.ops[event.what];
            if !op.kind.is_compute() {
                continue;
            }
            let call = job.launches.call_of(gpu.row(position)).filter(|_| has_graph_calls);
            let graph_call = call.filter(|&row| is_graph_call[trace.api_calls.get(row).what.index()]);
            if graph_call.is_none_or(|row| !std::mem::replace(&mut seen_calls[row], true)) {
                positions.push(position as u32);
                is_graph.push(graph_call.is_some() || op.kind == WorkKind::Graph);
                hashes.push(hash_sum);
                sums.push(sum);
            }
            hash_sum = hash_sum.wrapping_add(hash(op.name.index()));
            sum += event.time.duration();
        }
        hashes.push(hash_sum);
        sums.push(sum);
        Self { positions, is_graph, hashes, sums }
    }

    fn signature(&self, [first, last]: [usize; 2]) -> i64 {
        self.hashes[last].wrapping_sub(self.hashes[first])
    }

    fn total_ns(&self) -> i64 {
        self.sums[self.positions.len()]
    }

    /// Judges steps that begin at every `stride`th of these launches.
    fn judge(&self, launches: &[i64], stride: usize) -> Option<Candidate> {
        let count = (launches.len() - 1) / stride;
        let start = |step: usize| launches[step * stride] as usize;
        let (first, last) = (start(0), start(count));
        let cover = (self.sums[last] - self.sums[first]) as f64 / self.total_ns().max(1) as f64;
        if count + 1 < LEAST_STEPS || cover < LEAST_COVER {
            return None;
        }
        // Of very many stretches, a sample tells. It is scattered, so that no period of the program's can match it.
        let chosen = (0..count.min(SAMPLE)).map(|n| if count <= SAMPLE { n } else { hash(n) as usize % count });
        let stretches: Vec<[usize; 2]> = chosen.map(|step| [start(step), start(step + 1)]).collect();
        let signatures: Vec<i64> = stretches.iter().map(|&stretch| self.signature(stretch)).collect();
        let length = |at: usize| (stretches[at][1] - stretches[at][0]) as f64;
        let usual = quantile(&mut (0..stretches.len()).map(|at| length(at) as i64).collect::<Vec<_>>(), 0.5);
        // Boyer and Moore's vote finds the stretch that most are like, if there is one.
        let (mut example, mut lead) = (0, 0);
        for at in (0..stretches.len()).filter(|&at| (length(at) - usual).abs() <= usual / 2.0) {
            if lead == 0 {
                example = at;
            }
            lead += if signatures[at] == signatures[example] { 1 } else { -1 };
        }
        let is_same = |at: &usize| signatures[*at] == signatures[example];
        let is_near = |at: &usize| count >= MANY && usual >= 10.0 && (length(*at) - usual).abs() <= 0.1 * usual;
        let scale = count as f64 / stretches.len() as f64 / (last - first) as f64;
        let same = || (0..stretches.len()).filter(is_same);
        let near = || (0..stretches.len()).filter(|at| !is_same(at) && is_near(at));
        let exact = same().map(length).sum::<f64>() * scale;
        let purity = exact + 0.9 * near().map(length).sum::<f64>() * scale;
        // A kernel that is launched twice in a step makes long stretches that hold nearly everything, and short ones.
        let alike = same().count() + near().count();
        (purity >= LEAST_PURITY && alike >= 2 && 3 * alike >= 2 * stretches.len()).then(|| Candidate {
            starts: (0..=count).map(|step| start(step) as u32).collect(),
            example: stretches[example],
            purity,
            cover,
            is_exact: exact >= LEAST_PURITY,
        })
    }

    /// The good candidates among launches grouped by `key`, which is below `keys`.
    fn candidates(&self, keys: usize, key: impl Fn(usize) -> usize + Sync, stride: usize) -> Vec<Candidate> {
        let groups = Groups::new((0..=keys).map(|id| (id < keys).then_some(id)));
        let items = |part: std::ops::Range<usize>| part.map(|launch| (key(launch), launch as i64));
        groups
            .map(self.positions.len(), items, |launches| self.judge(launches, stride))
            .into_iter()
            .map(|found| found.1)
            .collect()
    }

    /// The steps from each start to the next. The last has no next, and counts if it is whole and about as long.
    fn steps(&self, gpu: &Gpu<'_>, starts: &[u32], example: [usize; 2]) -> Vec<Step> {
        let start = |launch: u32| gpu.get(self.positions[launch as usize] as usize).time.start;
        let step = |start, end| Step { time: Interval::new(start, end), label: None };
        let mut steps: Vec<Step> = starts.windows(2).map(|pair| step(start(pair[0]), start(pair[1]))).collect();
        let (first, length) = (starts[starts.len() - 1] as usize, example[1] - example[0]);
        if first + length <= self.positions.len() && self.signature([first, first + length]) == self.signature(example)
        {
            let after = self.positions.get(first + length).map_or(gpu.count(), |&position| position as usize);
            let work = gpu.part(self.positions[first] as usize..after);
            let end =
                work.filter(|event| gpu.trace.ops[event.what].kind.is_compute()).map(|event| event.time.end).max();
            let last = step(start(first as u32), end.unwrap_or(i64::MIN));
            let mut recent: Vec<i64> = steps.iter().rev().take(9).map(|step| step.time.duration()).collect();
            if last.time.duration() as f64 >= 0.9 * quantile(&mut recent, 0.5) {
                steps.push(last);
            }
        }
        steps
    }
}

/// Whether a few neighbouring steps from the middle of the run have most of their kernels in common.
fn share_kernels(candidate: &Candidate, name: impl Fn(usize) -> NameId) -> bool {
    let starts = &candidate.starts[candidate.starts.len() / 2..];
    let share = |edges: &[u32]| {
        let mut balance: FxHashMap<NameId, i64> = FxHashMap::default();
        for launch in edges[0]..edges[2] {
            *balance.entry(name(launch as usize)).or_default() += if launch < edges[1] { 1 } else { -1 };
        }
        1.0 - balance.values().map(|count| count.abs()).sum::<i64>() as f64 / f64::from(edges[2] - edges[0])
    };
    starts.windows(3).take(3).filter(|edges| share(edges) >= LEAST_SHARED).count() >= 2
}

/// Loops nest, as layers do in a training step. An outer one is the step if it does much that the inner one does not;
/// if it adds only a kernel or two and little time, as logging every tenth step does, the inner one is.
fn best(launches: &Launches, gpu: &Gpu<'_>, mut candidates: Vec<Candidate>) -> Option<Candidate> {
    let event = |launch: usize| gpu.get(launches.positions[launch] as usize);
    let name = |launch| gpu.trace.ops[event(launch).what].name;
    // The time from one step to the next, by some from the middle of the run.
    let period = |candidate: &Candidate| {
        let starts = candidate.starts[(candidate.starts.len() / 2).saturating_sub(8)..].iter().take(16);
        let times: Vec<i64> = starts.map(|&start| event(start as usize).time.start).collect();
        quantile(&mut times.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>(), 0.5)
    };
    let length = |candidate: &Candidate| candidate.example[1] - candidate.example[0];
    let names = |candidate: &Candidate| (candidate.example[0]..candidate.example[1]).map(name).collect::<BTreeSet<_>>();
    // For each length of step, the purest; of equally pure ones, the first to be launched.
    candidates
        .sort_by_key(|candidate| (length(candidate), -(candidate.purity * 25.0).round() as i64, candidate.starts[0]));
    candidates.dedup_by_key(|candidate| length(candidate));
    candidates.retain(|candidate| candidate.is_exact || share_kernels(candidate, name));
    candidates.into_iter().reduce(|inner, outer| {
        let [before, until] = outer.example.map(|edge| inner.starts.partition_point(|&start| (start as usize) < edge));
        let inner_steps = until - before;
        let adds_much = || {
            // Steps may take turns between two or three variants, as sweeps in alternating directions do.
            let has_variants = inner_steps <= 3 && inner_steps * length(&inner) * 20 >= 19 * length(&outer);
            !has_variants && names(&outer).difference(&names(&inner)).count() >= 3
                || (inner_steps * length(&inner)) as f64 <= 0.9 * length(&outer) as f64
                || outer.starts.len() > 5 && inner_steps as f64 * period(&inner) <= 0.85 * period(&outer)
        };
        let is_better = match inner_steps {
            0 | 1 => outer.purity * outer.cover > 1.04 * inner.purity * inner.cover,
            _ => outer.starts.len() > LEAST_STEPS && outer.cover >= 0.6 * inner.cover && adds_much(),
        };
        if is_better { outer } else { inner }
    })
}

pub(super) fn find(job: &Job<'_>, gpu: &Gpu<'_>) -> Option<(Source, Vec<Step>)> {
    let trace = job.trace;
    let launches = Launches::of(job, gpu);
    let op = |launch: usize| gpu.get(launches.positions[launch] as usize).what;
    let name = |launch| trace.ops[op(launch)].name;
    let graph_times = launches.is_graph.iter().zip(launches.sums.windows(2)).filter(|(is_graph, _)| **is_graph);
    let in_graphs = graph_times.map(|(_, sums)| sums[1] - sums[0]).sum::<i64>() as f64 / launches.total_ns() as f64;
    let by_graphs = in_graphs > 0.5;

    let (ops, names) = (trace.ops.values().len(), trace.names.count());
    let of_kind = |launch: usize, key, none| if launches.is_graph[launch] || !by_graphs { key } else { none };
    let by_op = |stride| launches.candidates(ops, |launch| of_kind(launch, op(launch).index(), ops), stride);
    let by_name = |stride| launches.candidates(names, |launch| of_kind(launch, name(launch).index(), names), stride);
    let any_graph = || launches.candidates(1, |launch| usize::from(!launches.is_graph[launch]), 1);
    // Where shapes change from step to step, only a name is launched in each.
    let mut first_tries = by_op(1);
    if first_tries.iter().all(|candidate| candidate.purity * candidate.cover < 0.9) {
        first_tries.extend(by_name(1));
    }
    let choose = |candidates| best(&launches, gpu, candidates);
    let chosen = choose(first_tries)
        .or_else(|| choose(any_graph()))
        .or_else(|| choose((2..=MOST_PER_STEP).flat_map(by_op).filter(|candidate| candidate.purity > 0.9).collect()));
    let (starts, example) = match chosen {
        Some(chosen) => (chosen.starts, chosen.example),
        // A server keeps a graph for each batch size, so its steps differ, yet each is one launch.
        None if in_graphs >= LEAST_IN_GRAPHS => {
            let starts: Vec<u32> =
                (0..).zip(&launches.is_graph).filter(|graph| *graph.1).map(|graph| graph.0).collect();
            starts.get(MANY)?;
            let example = [starts[0] as usize, starts[1] as usize];
            (starts, example)
        }
        None => return None,
    };
    // Launches that run side by side, on several streams, are not one step after another.
    let time = |launch: u32| gpu.get(launches.positions[launch as usize] as usize).time;
    let overlaps = |pair: &&[u32]| time(pair[0]).duration() / 2 > time(pair[1]).start - time(pair[0]).start;
    if 2 * starts.windows(2).filter(overlaps).count() >= starts.len() {
        return None;
    }
    let first = starts[0] as usize;
    let source = if launches.is_graph[first] { Source::Graphs } else { Source::Sequence(name(first)) };
    Some((source, launches.steps(gpu, &starts, example))).filter(|(_, steps)| steps.len() >= LEAST_STEPS)
}

/// Steps from each launch to the next of the kernel that has this name or label, or else has it in its name.
pub(super) fn named(job: &Job<'_>, gpu: &Gpu<'_>, wanted: &str) -> Option<(Source, Vec<Step>)> {
    let trace = job.trace;
    let launches = Launches::of(job, gpu);
    let names = || launches.positions.iter().map(|&position| trace.ops[gpu.get(position as usize).what].name);
    let distinct: BTreeSet<NameId> = names().collect();
    let exact = distinct.iter().find(|&&name| &trace.names[name] == wanted || job.label(name) == wanted);
    let &kernel = exact.or_else(|| distinct.iter().find(|&&name| trace.names[name].contains(wanted)))?;
    let starts: Vec<u32> = (0..).zip(names()).filter(|&(_, name)| name == kernel).map(|launch| launch.0).collect();
    let example = [*starts.first()? as usize, *starts.get(1)? as usize];
    Some((Source::Sequence(kernel), launches.steps(gpu, &starts, example)))
}
