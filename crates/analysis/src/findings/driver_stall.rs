//! `driver-stall`: the GPU waits while the thread that feeds it is held up in the kernel driver.

use gpusight_model::units::{counted, duration, moment};

use super::case::Case;
use super::gap_groups::{Gaps, Group};
use super::{Finding, Kind};
use crate::idle::Activity;
use crate::stutter::stalls;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let (job, Some(log)) = (case.job, &case.job.trace.driver) else { return Vec::new() };
    let is_stall = |cause| job.cause(cause).activity == Activity::DriverStall;
    let whole = case.gaps.take(|group, _| matches!(group, Group::Caused(cause) if is_stall(cause)));
    let longest = whole.iter().map(|group| group.1.tally.worst).max_by_key(|worst| worst.1);
    let Some(gaps) = whole.into_iter().map(|group| group.1).chain(case.gaps.take_causes(is_stall)).reduce(Gaps::and)
    else {
        return Vec::new();
    };
    let Some(main) = gaps.shares.ranked().into_iter().find(|share| is_stall(share.cause)) else { return Vec::new() };
    let sentence = &*job.cause(main.cause).name;
    let alike = stalls(log, log.state.warn_ns).into_iter().filter(|stall| stall.sentence(log, false) == sentence);
    let Some(worst) = alike.max_by_key(|stall| stall.time.duration()) else { return Vec::new() };
    let title = format!("GPU idle for {} in the kernel driver: {sentence}", duration(gaps.tally.ns));
    let when = longest.map(|(gap, ns)| {
        format!(
            "It fills {}; the longest is {}, at {}",
            counted(gaps.tally.count, "gap"),
            duration(ns),
            moment(gap.start)
        )
    });
    let finding = Finding::new(
        Kind::DriverStall,
        title,
        gaps.tally.ns,
        longest.map_or(worst.time, |worst| worst.0),
        worst.advice(log),
    );
    vec![finding.with(when).with(worst.details(log)).with([gaps.causes(job)])]
}
