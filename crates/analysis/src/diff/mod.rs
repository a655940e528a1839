//! What changed between two runs: step against step where both have comparable steps, else run against run.

mod parts;
mod significance;

use gpusight_model::Interval;
use gpusight_model::units::counted;
use parts::Contents;
pub use parts::{KernelChange, Usage};
pub use significance::Sample;

use crate::diagnosis::GpuTime;
use crate::steps::{Source, Steps};
use crate::{Gpu, Job};

/// The least change that matters, in percent, between steps and between whole runs. A run is one measurement, whose
/// noise no test can tell.
const LEAST_CHANGE: [f64; 2] = [2.0, 5.0];
const LEAST_STEPS: usize = 3;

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

/// The answer, from the best for the later run to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No change that matters could be shown.
    Same,
    /// The later run takes less time.
    Faster,
    /// It takes more.
    Slower,
}

impl Verdict {
    /// A fixed word.
    pub fn key(self) -> &'static str {
        ["same", "faster", "slower"][self as usize]
    }
}

/// What was compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The durations of steps.
    Step,
    /// The time from each step's start to the next's, since the change lies between the steps.
    Period,
    /// The two spans, for this reason.
    Run(String),
}

/// One GPU's work in one run against one's in the other. Pairs are before and after.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The positions of the GPUs in their [`Side`]s.
    pub gpus: [usize; 2],
    /// What was compared.
    pub basis: Basis,
    /// The answer.
    pub verdict: Verdict,
    /// The change that it rests on, in percent.
    pub change_percent: f64,
    /// Whether that is of the median, because odd steps blur the mean.
    pub by_median: bool,
    /// The least change that was taken to matter.
    pub least_percent: f64,
    /// The 99% confidence interval of the change in the mean, in percent; `None` for whole runs.
    pub interval: Option<[f64; 2]>,
    /// The durations compared.
    pub durations: [Vec<i64>; 2],
    /// Their statistics.
    pub samples: [Sample; 2],
    /// All kernels and graphs. With the next three, their changes add up to the change in the mean.
    pub kernels: Vec<KernelChange>,
    /// Copies and memsets.
    pub copy_ns: [f64; 2],
    /// Idle time.
    pub idle_ns: [f64; 2],
    /// Less the time that the others count twice because work overlaps.
    pub overlap_ns: [f64; 2],
}

fn percent(change: f64, base: f64) -> f64 {
    100.0 * change / base.max(1.0)
}

impl Comparison {
    fn of(
        sides: [Side<'_>; 2],
        gpus: [usize; 2],
        basis: Basis,
        windows: [Vec<Interval>; 2],
        least: Option<f64>,
    ) -> Self {
        let is_run = matches!(basis, Basis::Run(_));
        let least_percent = least.unwrap_or(LEAST_CHANGE[usize::from(is_run)]);
        let durations =
            windows.each_ref().map(|windows| windows.iter().map(|window| window.duration()).collect::<Vec<_>>());
        let samples @ [before, after] = durations.each_ref().map(|durations| Sample::of(durations));
        let (mean, median) =
            (percent(after.mean - before.mean, before.mean), percent(after.median - before.median, before.median));
        let interval = (!is_run).then(|| significance::mean_interval(before, after).map(|ns| percent(ns, before.mean)));
        let matters = |change: f64| change.abs() >= least_percent && change != 0.0;

        // The mean is what a run's length follows, but one hiccup widens its interval, and then the ranks still tell.
        let by_mean = matters(mean) && interval.is_none_or(|[low, high]| low > 0.0 || high < 0.0);
        let by_ranks =
            !by_mean && !is_run && matters(median) && significance::ranks_agree(&durations[0], &durations[1], median);
        let by_median = by_ranks || !by_mean && median.abs() < mean.abs() && matters(mean);
        let change_percent = if by_median { median } else { mean };
        let verdict = match by_mean || by_ranks {
            false => Verdict::Same,
            true if change_percent > 0.0 => Verdict::Slower,
            true => Verdict::Faster,
        };
        let [old, new] = [0, 1].map(|at| Contents::of(sides[at].job, &sides[at].gpus[gpus[at]], &windows[at]));
        Self {
            gpus,
            basis,
            verdict,
            change_percent,
            by_median,
            least_percent,
            interval,
            durations,
            samples,
            kernels: parts::kernel_changes(&old, &new),
            copy_ns: [old.copy_ns, new.copy_ns],
            idle_ns: [old.idle_ns, new.idle_ns],
            overlap_ns: [old.overlap_ns, new.overlap_ns],
        }
    }

    /// Steps that were found from the kernels could be a layer in one run and a whole pass in the other, or a batch in
    /// one and a quarter of it in the other. Then the runs have different numbers of steps, and most kernels that both
    /// have are launched a different number of times in a step, or with a different number of threads.
    fn has_like_steps(&self) -> bool {
        let usages = || self.kernels.iter().map(|kernel| kernel.usage);
        let shared = || usages().filter(|usage| usage.iter().all(|side| side.calls >= 0.5));
        let is_near = |before: f64, after: f64| after <= 1.4 * before && before <= 1.4 * after;
        let is_alike = |[a, b]: &[Usage; 2]| is_near(a.calls, b.calls) && is_near(a.threads, b.threads);
        let share = |side: usize| {
            shared().map(|usage| usage[side].ns).sum::<f64>() / usages().map(|usage| usage[side].ns).sum::<f64>()
        };
        self.has_as_many_steps()
            || 2 * shared().filter(is_alike).count() > shared().count() && (share(0) >= 0.25 || share(1) >= 0.25)
    }

    /// Whether the runs repeat about equally often, so that a step is the same share of each.
    pub fn has_as_many_steps(&self) -> bool {
        let [before, after] = self.samples.map(|sample| sample.count);
        before.abs_diff(after) <= 1 + before / 20
    }
}

fn compare_gpus(sides: [Side<'_>; 2], gpus: [usize; 2], least: Option<f64>) -> Comparison {
    let times = [0, 1].map(|at| &sides[at].times[gpus[at]]);
    let compare = |basis, windows| Comparison::of(sides, gpus, basis, windows, least);
    let whole = |reason: &str| compare(Basis::Run(reason.into()), times.map(|time| vec![time.span]));
    let steps: [&Steps; 2] =
        match times.map(|time| time.steps.as_ref().filter(|steps| steps.summary.count >= LEAST_STEPS)) {
            [Some(before), Some(after)] => [before, after],
            [None, None] => return whole("neither run repeats enough steps"),
            _ => return whole("only one of the runs repeats enough steps"),
        };
    let own = compare(Basis::Step, steps.map(|steps| steps.steady().iter().map(|step| step.time).collect()));
    let is_named_alike =
        matches!((&steps[0].source, &steps[1].source), (Source::Ranges(a), Source::Ranges(b)) if a == b);
    if !is_named_alike && !own.has_like_steps() {
        return whole("the steps of the two runs hold different work");
    }
    let has_ranges = steps.iter().any(|steps| matches!(steps.source, Source::Ranges(_)));
    if !has_ranges || steps.iter().any(|steps| steps.summary.count <= LEAST_STEPS) {
        return own;
    }
    // Ranges leave time between them, in which a regression must not hide.
    let periods = |steps: &Steps| {
        steps.steady().windows(2).map(|pair| Interval::new(pair[0].time.start, pair[1].time.start)).collect()
    };
    let period = compare(Basis::Period, steps.map(periods));
    let adds_more =
        period.verdict == Verdict::Slower && period.change_percent > own.change_percent + period.least_percent;
    if period.verdict > own.verdict || adds_more || !is_named_alike { period } else { own }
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
    /// GPUs are paired in the order of their ids. `least` overrides the least change that matters, in percent.
    pub fn of(sides: [Side<'_>; 2], least: Option<f64>) -> Self {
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
        let pairs = used[0].iter().zip(&used[1]).map(|(&before, &after)| [before, after]);
        let mut comparisons: Vec<_> = pairs.map(|gpus| compare_gpus(sides, gpus, least)).collect();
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
    let facts = [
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
        warnings.push(format!("the runs use {before} and {after}; they are paired in order, and the rest left out"));
    }
    if !main.kernels.is_empty() && main.kernels.iter().all(|kernel| kernel.status() != "kept") {
        warnings.push("the runs have no kernel in common".into());
    }
    if matches!(main.basis, Basis::Run(_)) {
        warnings.push(
            "each run is one measurement, so noise cannot be told from change, and both must do the same work".into(),
        );
    }
    warnings
}
