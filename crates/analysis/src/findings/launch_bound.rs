//! `launch-bound`: many short gaps, because work is launched more slowly than the GPU does it.

use gpusight_model::units::{counted, duration, share};

use super::case::Case;
use super::finding::BINDING;
use super::gap_groups::{Group, merged};
use super::{Finding, Kind};

/// Fewer gaps than this are no pattern.
const LEAST_GAPS: usize = 10;
/// A microsecond or two between queued kernels is as good as it gets, unless the kernels are hardly longer.
const HANDOVER_PERCENT: f64 = 15.0;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let [late, queued] = [Group::LateLaunch, Group::Handover]
        .map(|wanted| merged(case.gaps.take(|group, gaps| group == wanted && gaps.tally.count >= LEAST_GAPS)));
    let [late_ns, queued_ns] = [&late, &queued].map(|gaps| gaps.as_ref().map_or(0, |gaps| gaps.tally.ns));
    let Some(tally) = [&late, &queued].into_iter().flatten().map(|gaps| gaps.tally).reduce(|a, b| a.and(b)) else {
        return Vec::new();
    };

    let mean_work = case.time.breakdown.busy_ns() / case.gpu.count() as i64;
    let mut evidence = vec![format!(
        "{} of {} on average, between pieces of work of {}",
        counted(tally.count, "gap"),
        tally.mean(),
        duration(mean_work)
    )];
    evidence.extend(late.filter(|_| 10 * late_ns >= tally.ns).map(|gaps| gaps.causes(case.job)));
    if 10 * queued_ns >= tally.ns {
        evidence.push(format!("{} of it lies between work that was already queued", duration(queued_ns)));
    }
    let (what, advice) = if late_ns >= queued_ns {
        (
            "the host launches work more slowly than the GPU does it",
            "Launch less often: capture the sequence in a CUDA graph, fuse small kernels, or use larger batches. Faster \
             kernels would not help. Tracing slows each launch by a few microseconds, so this is smaller without it.",
        )
    } else {
        (
            "its kernels are so short that starting them matters",
            "Fuse small kernels, or give each more work. Independent ones can overlap on several streams.",
        )
    };
    let title = format!("GPU idle for {} between launches: {what}", duration(tally.ns));
    let is_late = share(late_ns, case.time.span.duration()) >= BINDING;
    let finding = Finding::new(Kind::LaunchBound, title, tally.ns, tally.hull, advice).with(evidence);
    vec![finding.shown_from(if is_late { BINDING } else { HANDOVER_PERCENT })]
}
