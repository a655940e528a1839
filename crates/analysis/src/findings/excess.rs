//! What took the extra time in steps that are longer than others.

use gpusight_model::units::{counted, duration};
use gpusight_model::{Id, Interval, NameId};
use rustc_hash::FxHashMap;

use super::case::Case;
use super::finding::Owner;
use super::{Finding, Kind, idle};
use crate::breakdown::{Breakdown, Class};
use crate::steps::Steps;

/// So many usual steps are enough to compare with.
const MOST_USUAL: usize = 200;

/// The time and the number of launches of each kernel.
type Kernels = FxHashMap<NameId, (f64, f64)>;

/// Per step, of these steps.
fn kernels(case: &Case<'_>, steps: &Steps, chosen: &[usize]) -> Kernels {
    let mut kernels = Kernels::default();
    for (_, event) in chosen.iter().flat_map(|&step| case.gpu.starting_in(steps.all[step].time)) {
        if case.job.classes[event.what.index()] == Class::Compute {
            let (ns, launches) = kernels.entry(case.job.trace.ops[event.what].name).or_default();
            *ns += event.time.duration() as f64 / chosen.len() as f64;
            *launches += 1.0 / chosen.len() as f64;
        }
    }
    kernels
}

/// The compute time in a step that no finding has been charged.
fn uncharged(case: &Case<'_>, time: Interval) -> i64 {
    case.gpu.starting_in(time).map(|(position, _)| case.uncharged(position)).sum()
}

/// Completes a `finding` whose cost is the time by which the `long` steps exceed the `usual` ones.
///
/// Mostly that time is already another finding's, and then this one nests under it. Only extra compute that nothing has
/// explained is charged here, and where that is enough to show, it is the finding's whole cost.
pub(super) fn explain(
    case: &mut Case<'_>,
    steps: &Steps,
    long: &[usize],
    usual: &[usize],
    mut finding: Finding,
) -> Finding {
    let usual: Vec<usize> = usual.iter().copied().step_by(usual.len().div_ceil(MOST_USUAL)).collect();
    let mean = |chosen: &[usize]| {
        let sum: Breakdown = chosen.iter().map(|&step| case.time.step_breakdowns[step]).sum();
        sum.parts().map(|ns| ns / chosen.len() as i64)
    };
    let (long_parts, usual_parts) = (mean(long), mean(&usual));
    let mut extras: Vec<(usize, i64)> = (0..4).map(|part| (part, long_parts[part] - usual_parts[part])).collect();
    extras.sort_by_key(|extra| -extra.1);

    let (in_long, in_usual) = (kernels(case, steps, long), kernels(case, steps, &usual));
    let before = |name| in_usual.get(name).copied().unwrap_or_default();
    let kernel = in_long.iter().max_by_key(|&(name, now)| ((now.0 - before(name).0) as i64, *name));
    let gap = long.iter().filter_map(|&step| case.gaps.longest_in(steps.all[step].time)).max_by_key(|gap| gap.1);
    let gap = gap.filter(|gap| 4 * gap.1 >= long_parts[3] - usual_parts[3]).map(|gap| case.job.cause(gap.0));
    let phrase = |&(part, ns): &(usize, i64)| {
        let what = match (part, kernel, gap) {
            (0, Some((name, now)), _) => {
                let more = (now.1 - before(name).1).round() as usize;
                let launches = if more > 0 { format!(" with {} more", counted(more, "launch")) } else { String::new() };
                format!("compute, most of all {}{launches}", case.label(*name))
            }
            (3, _, Some(cause)) => format!("idle ({})", cause.phrase()),
            _ => ["compute", "communication", "copies", "idle"][part].into(),
        };
        format!("{} {what}", duration(ns))
    };
    let large = extras.iter().filter(|extra| extra.1 > 0 && 5 * extra.1 >= extras[0].1);
    let each = if long.len() > 1 { "Extra time in each" } else { "Extra time" };
    finding.evidence.push(format!("{each}: {}", large.map(phrase).collect::<Vec<_>>().join("; ")));

    let subject = kernel.map(|(name, _)| case.job.trace.names[*name].to_owned());
    let any = |kinds: &[Kind]| kinds.iter().map(|&kind| (kind, None)).collect::<Vec<Owner>>();
    let owners = |&(part, _): &(usize, i64)| match (part, gap) {
        (0, _) => {
            [vec![(Kind::SlowLaunches, subject.clone())], any(&[Kind::SlowLaunches, Kind::Drift, Kind::UnifiedMemory])]
                .concat()
        }
        (1, _) => any(&[Kind::ExposedCommunication]),
        (2, _) => any(&[Kind::CopyBound, Kind::PageableCopies, Kind::UnifiedMemory]),
        (_, Some(cause)) => {
            [vec![(Kind::Idle, Some(idle::subject(cause)))], any(&[Kind::AllocationChurn, Kind::Idle])].concat()
        }
        _ => any(&[Kind::LaunchBound, Kind::BlockingSync, Kind::AllocationChurn, Kind::UnifiedMemory, Kind::Idle]),
    };
    let part_of = extras.iter().filter(|extra| extra.1 > 0).flat_map(owners).collect();

    let usual_compute =
        usual.iter().map(|&step| uncharged(case, steps.all[step].time)).sum::<i64>() / usual.len() as i64;
    let mut charged = 0;
    for time in long.iter().map(|&step| steps.all[step].time) {
        let mut extra = (uncharged(case, time) - usual_compute).min(finding.cost_ns - charged);
        for (position, _) in case.gpu.starting_in(time) {
            let taken = case.charge(position, extra);
            (extra, charged) = (extra - taken, charged + taken);
        }
    }
    if charged >= case.least_ns && 4 * charged >= finding.cost_ns {
        Finding { cost_ns: charged, ..finding }
    } else {
        Finding { part_of, ..finding }
    }
}
