//! `slow-step`: the odd step that takes much longer than the rest.

use gpusight_model::units::{count, duration, moment};

use super::case::Case;
use super::{Finding, Kind, excess};
use crate::summary::quantile;

const LEAST_STEPS: usize = 5;
/// A slow step takes this many times the median, and lies this many times the quartiles' distance above the third.
const SLOW_FACTOR: f64 = 1.3;
const FENCE: f64 = 3.0;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let Some(steps) = case.time.steps.as_ref().filter(|steps| steps.summary.count >= LEAST_STEPS) else {
        return Vec::new();
    };
    let length = |step: usize| steps.all[step].time.duration();
    let steady = steps.warm_up..steps.all.len();
    let mut lengths: Vec<i64> = steady.clone().map(length).collect();
    let ([low, high], median) = ([0.25, 0.75].map(|q| quantile(&mut lengths, q)), steps.summary.median);
    let limit = (SLOW_FACTOR * median).max(high + FENCE * (high - low));
    let (slow, usual): (Vec<_>, Vec<_>) = steady.partition(|&step| length(step) as f64 > limit);
    let extra: i64 = slow.iter().map(|&step| length(step) - median as i64).sum();
    if extra < case.least_ns {
        return Vec::new();
    }

    let (worst, usual_time) = (steps.worst(), duration(median as i64));
    let (name, time) = (steps.name(case.job, worst), steps.all[worst].time);
    let (took, at) = (duration(time.duration()), moment(time.start));
    let (title, evidence) = match slow.len() {
        1 => (format!("One step took {took}, against a median of {usual_time}"), format!("It is {name}, at {at}")),
        several => (
            format!(
                "{} of {} steps took {} longer than the median of {usual_time}",
                count(several),
                count(steps.summary.count),
                duration(extra)
            ),
            format!("The worst is {name}, at {at}, with {took}"),
        ),
    };
    let advice = "Compare it with a usual step. Look for what runs only now and then, such as logging, checkpoints or \
                  garbage collection, and for larger inputs.";
    let finding = Finding::new(Kind::SlowStep, title, extra, time, advice).with([evidence]);
    vec![excess::explain(case, steps, &slow, &usual, finding)]
}
