//! What changed between two runs: step against step where both have comparable steps, else run against run.

mod basis;
mod comparison;
mod parts;
pub(crate) mod significance;

pub use comparison::{Basis, Comparison, Test, Verdict};
use gpusight_model::condition::{CLOCKS, POWER_MODE};
use gpusight_model::units::{count, counted, duration};
pub use parts::{KernelChange, Usage};
pub use significance::Sample;

use crate::diagnosis::GpuTime;
use crate::{Gpu, Job};

/// What the user says about the comparison.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The least change that matters, in percent.
    pub least_percent: Option<f64>,
    /// The change above which a gate trips.
    pub gate_percent: Option<f64>,
    /// Compare whole runs, even if they have steps.
    pub per_run: bool,
}

/// One of the two runs.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// Its trace.
    pub job: &'a Job<'a>,
    /// The GPUs that did any work.
    pub gpus: &'a [Gpu<'a>],
    /// How each spent its time.
    pub times: &'a [GpuTime],
}

/// The comparison of two runs.
#[derive(Clone, Debug)]
pub struct Diff {
    /// For each pair of GPUs, the one that decides the verdict first; none if the runs cannot be compared.
    pub comparisons: Vec<Comparison>,
    /// Why not, or what else the reader should know.
    pub warnings: Vec<String>,
}

impl Diff {
    /// GPUs are paired by id where one run has all of the other's, and else in order.
    pub fn of(sides: [Side<'_>; 2], options: Options) -> Self {
        let computes = |side: Side<'_>| -> Vec<usize> {
            let has_compute =
                |&at: &usize| side.gpus[at].work().any(|event| side.job.trace.ops[event.what].kind.is_compute());
            (0..side.gpus.len()).filter(has_compute).collect()
        };
        let mut used = sides.map(computes);
        // A benchmark of copies has no kernels on either side, and no launches either.
        let only_copies =
            |side: &Side<'_>| crate::overview::Coverage::of(side.job.trace) == crate::overview::Coverage::CopiesOnly;
        if sides.iter().all(only_copies) {
            used = sides.map(|side| (0..side.gpus.len()).collect());
        }
        let empty = ["before", "after"].into_iter().zip(&used).filter(|(_, gpus)| gpus.is_empty());
        let mut warnings: Vec<_> =
            empty.map(|(side, _)| format!("the trace from {side} has no kernels or graphs")).collect();
        let id = |side: usize, at: usize| sides[side].gpus[at].device.id;
        let with_same_id =
            |&before: &usize| Some([before, *used[1].iter().find(|&&after| id(1, after) == id(0, before))?]);
        let mut pairs: Vec<_> = used[0].iter().filter_map(with_same_id).collect();
        if pairs.len() < used[0].len().min(used[1].len()) {
            pairs = used[0].iter().zip(&used[1]).map(|(&before, &after)| [before, after]).collect();
        }
        let comparisons: Result<Vec<_>, _> =
            pairs.into_iter().map(|gpus| basis::compare(sides, gpus, options)).collect();
        let mut comparisons = comparisons.map_err(|reason| warnings.push(reason)).unwrap_or_default();
        // A GPU that is hardly used decides nothing.
        let work = |c: &Comparison| {
            [0, 1].map(|at| sides[at].times[c.gpus[at]].breakdown.busy_ns()).into_iter().max().unwrap_or(0)
        };
        let most = comparisons.iter().map(work).max().unwrap_or(0);
        comparisons.sort_by_key(|c| {
            let size = if c.verdict == Verdict::Same { 0 } else { (c.change_percent * 100.0) as i64 };
            std::cmp::Reverse((work(c) >= most / 20, c.verdict, size))
        });
        if let Some(main) = comparisons.first() {
            warnings.extend(differences(sides, main, used.map(|gpus| gpus.len())));
        }
        Self { comparisons, warnings }
    }
}

/// What differs between the runs besides their speed.
fn differences(sides: [Side<'_>; 2], main: &Comparison, gpus: [usize; 2]) -> Vec<String> {
    let times = [0, 1].map(|at| &sides[at].times[main.gpus[at]]);
    let about = sides.map(|side| &side.job.trace.about);
    let condition = |name| about.map(|about| gpusight_model::condition::get(&about.conditions, name).cloned());
    let [modes, clocks] = [POWER_MODE, CLOCKS].map(condition);
    let facts = [
        ("power mode", modes.each_ref()),
        ("pinning of the clocks", clocks.each_ref()),
        ("GPU", times.map(|time| &time.device.name)),
        ("driver", about.map(|about| &about.driver_version)),
        ("CUDA version", about.map(|about| &about.cuda_version)),
    ];
    let mut warnings = Vec::new();
    for (what, values) in facts {
        if let [Some(before), Some(after)] = values
            && before != after
        {
            warnings.push(format!("the {what} differs: {before} before, {after} after"));
        }
    }
    if gpus[0] != gpus[1] {
        let [before, after] = gpus.map(|count| counted(count, "GPU"));
        warnings.push(format!("the runs use {before} and {after}; those without a counterpart are left out"));
    }
    if !main.kernels.is_empty() && main.kernels.iter().all(|kernel| kernel.status() != "kept") {
        warnings.push("the runs have no kernel in common".into());
    }
    let spans = times.map(|time| time.span.duration());
    let of_runs = match spans[1] as f64 / spans[0] as f64 {
        ratio if ratio > 1.1 => Verdict::Slower,
        ratio if ratio < 0.9 => Verdict::Faster,
        _ => main.verdict,
    };
    if of_runs != main.verdict && !matches!(main.basis, Basis::Run(_)) && !main.of_selected_work {
        let ([before, after], [earlier, later]) = (spans.map(duration), main.samples.map(|sample| count(sample.count)));
        warnings.push(format!(
            "the whole run goes from {before} to {after}, with {earlier} and {later} steps; if both runs do the same \
             job, --per-run judges by that"
        ));
    }
    if main.of_selected_work {
        warnings.push("the filters leave out some of the GPU's work, so only the time of the rest is compared".into());
    }
    if matches!(main.basis, Basis::Run(_)) {
        warnings.push(
            "each run is one measurement, so noise cannot be told from change, and both must do the same work".into(),
        );
    }
    warnings
}
