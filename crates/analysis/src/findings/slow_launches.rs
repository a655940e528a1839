//! `slow-launches`: launches far slower than others of the same kernel and shape.

use gpusight_model::NameId;
use gpusight_model::units::{count, counted, duration, moment};

use super::case::{ByName, Case, Tally, total};
use super::{Finding, Kind};

/// Further kernels are one finding.
const MOST_KERNELS: usize = 3;

const ADVICE: &str = "See what is different about these launches: their arguments or data, which a trace does not hold; \
    other work on the GPU at that time; or another process or a display taking turns with it.";

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let mut kernels = ByName::default();
    for position in case.habits.slow_launches(case.gpu, case.time.steps.as_ref()) {
        let event = case.gpu.get(position);
        let excess = event.time.duration() - case.habits.get(event.what).map_or(0, |habit| habit.median_ns);
        kernels.add(case.job.trace.ops[event.what].name, event.time, case.charge(position, excess));
    }
    let kernels = kernels.ranked();
    let (large, rest) =
        kernels.split_at(kernels.partition_point(|kernel| kernel.1.ns >= case.least_ns).min(MOST_KERNELS));

    let mut findings = Vec::new();
    for &(name, tally) in large {
        let (launches, label) = (counted(tally.count, "launch"), case.label(name));
        let title = format!("{launches} of {label} took {} longer than usual", duration(tally.ns));
        let finding = Finding::new(Kind::SlowLaunches, title, tally.ns, tally.worst.0, ADVICE);
        findings.push(finding.with(worst(case, name, tally)).about(&case.job.trace.names[name]));
    }
    if let (Some(tally), Some(&(name, largest))) = (total(rest), rest.first()) {
        let (launches, kernels) = (counted(tally.count, "launch"), counted(rest.len(), "kernel"));
        let title = format!("{launches} of {kernels} took {} longer than usual", duration(tally.ns));
        let most = format!("Most is in {}: {}", case.label(name), duration(largest.ns));
        let finding = Finding::new(Kind::SlowLaunches, title, tally.ns, largest.worst.0, ADVICE);
        findings.push(finding.with([most]).with(worst(case, name, largest)));
    }
    findings
}

fn worst(case: &Case<'_>, name: NameId, tally: Tally) -> Option<String> {
    let (time, trace) = (tally.worst.0, case.job.trace);
    let (_, event) =
        case.gpu.starting_in(time).find(|(_, event)| event.time == time && trace.ops[event.what].name == name)?;
    let habit = case.habits.get(event.what)?;
    Some(format!(
        "The worst, at {}, took {}: {:.0} times the median of {} like it, {}",
        moment(time.start),
        duration(time.duration()),
        time.duration() as f64 / habit.median_ns.max(1) as f64,
        count(habit.count),
        duration(habit.median_ns)
    ))
}
