//! Chooses what of two runs to compare.

use gpusight_model::Interval;

use super::{Basis, Comparison, Options, Side, Verdict};
use crate::diagnosis::GpuTime;
use crate::steps::{Source, Steps};

const LEAST_STEPS: usize = 3;

/// The GPU's busy time that is in no steady step.
fn outside_steps(time: &GpuTime, steps: &Steps) -> i64 {
    time.breakdown.busy_ns() - time.step_breakdowns[steps.warm_up..].iter().map(|step| step.busy_ns()).sum::<i64>()
}

/// The run at `short` has a fraction of the other's launches, and no kernel of its own: it is the same program, cut off.
fn is_cut_short(whole: &Comparison, short: usize) -> bool {
    let calls = |side: usize| whole.kernels.iter().map(|kernel| kernel.usage[side].calls).sum::<f64>();
    let is_as_in_other = |usage: [super::Usage; 2]| {
        usage[short].per_call().is_none_or(|ns| usage[1 - short].per_call().is_some_and(|other| ns < 2.0 * other))
    };
    4.0 * calls(short) <= calls(1 - short) && whole.kernels.iter().all(|kernel| is_as_in_other(kernel.usage))
}

/// Compares the GPUs at these positions, or says why they cannot be.
pub(super) fn compare(sides: [Side<'_>; 2], gpus: [usize; 2], options: Options) -> Result<Comparison, String> {
    let times = [0, 1].map(|at| &sides[at].times[gpus[at]]);
    let compare = |basis, windows| Comparison::of(sides, gpus, basis, windows, options);
    let whole = |reason: &str| compare(Basis::Run(reason.into()), times.map(|time| vec![time.span]));
    let steps = match times.map(|time| time.steps.as_ref().filter(|steps| steps.summary.count >= LEAST_STEPS)) {
        _ if options.per_run => return Ok(whole("--per-run asks for that")),
        [Some(before), Some(after)] => [before, after],
        [None, None] => return Ok(whole("neither run repeats enough steps")),
        [before, _] => {
            let (whole, short) = (whole("only one of the runs repeats enough steps"), usize::from(before.is_some()));
            let side = ["before", "after"][short];
            let cut = format!(
                "the trace from {side} has only a few of the other's launches, as if its run was cut short; --per-run compares them all the same"
            );
            return if is_cut_short(&whole, short) { Err(cut) } else { Ok(whole) };
        }
    };
    let own = compare(Basis::Step, steps.map(|steps| steps.steady().iter().map(|step| step.time).collect()));
    let is_named_alike =
        matches!((&steps[0].source, &steps[1].source), (Source::Ranges(a), Source::Ranges(b)) if a == b);
    if !is_named_alike && !own.has_like_steps() {
        return Ok(whole("the steps of the two runs hold different work"));
    }

    // Ranges leave time between them, in which a change must not hide. Where the loop is paced, only they show one.
    let has_ranges = steps.iter().any(|steps| matches!(steps.source, Source::Ranges(_)));
    let periods = |steps: &Steps| {
        steps.steady().windows(2).map(|pair| Interval::new(pair[0].time.start, pair[1].time.start)).collect()
    };
    let period = (has_ranges && steps.iter().all(|steps| steps.summary.count > LEAST_STEPS))
        .then(|| compare(Basis::Period, steps.map(periods)));
    let says_more = |period: &Comparison| {
        let is_worse = period.change_percent > own.change_percent + period.least_percent;
        !is_named_alike
            || period.verdict != Verdict::Same
                && (period.verdict != own.verdict || is_worse && period.verdict == Verdict::Slower)
    };
    let chosen = period.filter(says_more).unwrap_or(own);

    let [before, after] = [0, 1].map(|at| outside_steps(times[at], steps[at]));
    let counts = steps.map(|steps| steps.all.len());
    let is_same_job = counts[0].abs_diff(counts[1]) <= 1 + counts[0] / 20;
    if is_same_job
        && chosen.verdict == Verdict::Same
        && (after - before).abs() > times[0].span.duration() / 10 + 2 * steps[0].summary.median as i64
    {
        return Ok(whole("the steps are the same, but the GPU's work outside them is not"));
    }
    Ok(chosen)
}
