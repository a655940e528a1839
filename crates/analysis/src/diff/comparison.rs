//! Some windows of one run's time against some of another's, and the verdict on them.

use gpusight_model::Interval;

use super::parts::{self, Contents};
use super::{KernelChange, Options, Sample, Side, Usage, significance};
use crate::breakdown;

/// The least change that matters, in percent, between steps and between whole runs. A run is one measurement, whose
/// noise no test can tell.
const LEAST_CHANGE: [f64; 2] = [2.0, 5.0];
/// A gate below those lowers them, but not into the jitter of any measurement.
const LEAST_GATED_CHANGE: f64 = 1.0;
/// Steps that are too few for a test must differ by this much.
const LEAST_UNTESTED_CHANGE: f64 = 10.0;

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

/// Why a change between steps is taken to be real.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// The confidence interval of the mean excludes no change.
    Interval,
    /// One run has several steps far longer than any of the other's.
    Tail,
    /// The steps are few, but all of one run's are longer than all of the other's.
    Apart,
    /// The rank test finds it.
    Ranks,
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
    /// The test that the change passed.
    pub test: Option<Test>,
    /// Whether filters left out work in the windows, so that a duration is only the busy time of the rest.
    pub of_selected_work: bool,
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
    pub(super) fn of(
        sides: [Side<'_>; 2],
        gpus: [usize; 2],
        basis: Basis,
        windows: [Vec<Interval>; 2],
        options: Options,
    ) -> Self {
        let is_run = matches!(basis, Basis::Run(_));
        let gate = options.gate_percent.map_or(f64::MAX, |gate| gate.max(LEAST_GATED_CHANGE));
        let least_percent = options.least_percent.unwrap_or(LEAST_CHANGE[usize::from(is_run)].min(gate));
        let gpu = |at: usize| &sides[at].gpus[gpus[at]];
        let of_selected_work = (0..2).any(|at| {
            let (trace, time) = (sides[at].job.trace, windows[at][0].hull(windows[at][windows[at].len() - 1]));
            let mut left_out =
                trace.left_out.rows(trace.left_out.first_at(time.start)..trace.left_out.first_at(time.end));
            left_out.any(|event| trace.streams[event.place].device == gpu(at).device.id)
        });
        let breakdowns =
            [0, 1].map(|at| breakdown::within(gpu(at), &sides[at].job.classes, windows[at].iter().copied()));
        let length = |part: &breakdown::Breakdown| if of_selected_work { part.busy_ns() } else { part.total_ns() };
        let durations = breakdowns.each_ref().map(|parts| parts.iter().map(length).collect::<Vec<_>>());
        let samples @ [before, after] = durations.each_ref().map(|durations| Sample::of(durations));
        let (mean, median) =
            (percent(after.mean - before.mean, before.mean), percent(after.median - before.median, before.median));
        let interval = (!is_run).then(|| significance::mean_interval(before, after).map(|ns| percent(ns, before.mean)));
        let matters = |change: f64| change.abs() >= least_percent && change != 0.0;

        // The mean is what a run's length follows, but one hiccup widens its interval, and then the ranks still tell.
        let [shorter, longer] =
            if mean > 0.0 { [&durations[0], &durations[1]] } else { [&durations[1], &durations[0]] };
        let test = interval.and_then(|[low, high]| match () {
            () if matters(mean) && (low > 0.0 || high < 0.0) => Some(Test::Interval),
            () if matters(mean) && significance::has_new_tail(shorter, longer) => Some(Test::Tail),
            () if matters(median) && significance::ranks_agree(&durations[0], &durations[1], median) => {
                Some(Test::Ranks)
            }
            () if matters(mean)
                && median.abs() >= LEAST_UNTESTED_CHANGE
                && significance::are_apart(shorter, longer) =>
            {
                Some(Test::Apart)
            }
            () => None,
        });
        let by_median = test.map_or(matters(mean) && median.abs() < mean.abs(), |test| test == Test::Ranks);
        let change_percent = if by_median { median } else { mean };
        let verdict = match test.is_some() || is_run && matters(mean) {
            false => Verdict::Same,
            true if change_percent > 0.0 => Verdict::Slower,
            true => Verdict::Faster,
        };
        let [old, new] = [0, 1].map(|at| Contents::of(gpu(at), &windows[at], breakdowns[at].iter().copied().sum()));
        Self {
            gpus,
            basis,
            verdict,
            change_percent,
            by_median,
            test,
            of_selected_work,
            least_percent,
            interval,
            durations,
            samples,
            kernels: parts::kernel_changes(&old, &new),
            copy_ns: [old.copy_ns, new.copy_ns],
            idle_ns: if of_selected_work { [0.0; 2] } else { [old.idle_ns, new.idle_ns] },
            overlap_ns: [old.overlap_ns, new.overlap_ns],
        }
    }

    /// Steps that were found from the kernels could be a layer in one run and a whole pass in the other, or a batch in
    /// one and a quarter of it in the other. Then the runs have different numbers of steps, and most kernels that both
    /// have are launched a different number of times in a step, or with a different number of threads.
    pub(super) fn has_like_steps(&self) -> bool {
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
