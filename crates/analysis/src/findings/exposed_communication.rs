//! `exposed-communication`: communication kernels during which nothing is computed.

use gpusight_model::units::{counted, duration, percent, share};
use gpusight_model::{Id, Union};

use super::case::{ByName, Case, total};
use super::{Finding, Kind};
use crate::breakdown::Class;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let cost = case.time.breakdown.of_class(Class::Communication);
    if cost < case.least_ns {
        return Vec::new();
    }
    let (mut kernels, mut union) = (ByName::default(), Union::default());
    for event in case.gpu.work().filter(|event| case.job.classes[event.what.index()] == Class::Communication) {
        kernels.add(case.job.trace.ops[event.what].name, event.time, event.time.duration());
        union.add(event.time);
    }
    let kernels = kernels.ranked();
    let Some(all) = total(&kernels) else { return Vec::new() };
    let lines = kernels.iter().take(2).map(|&(name, tally)| {
        let (sum, launches) = (duration(tally.ns), counted(tally.count, "launch"));
        let longest =
            if tally.count > 1 { format!(", the longest {}", duration(tally.worst.1)) } else { String::new() };
        format!("{}: {sum} in {launches}{longest}", case.label(name))
    });
    let hidden =
        format!("Compute hides {} of all communication", percent(share(union.covered() - cost, union.covered())));
    let title = format!("Communication takes {} in which nothing is computed", duration(cost));
    let advice = "Start collectives earlier, on a stream of their own, so that compute hides them. A collective also \
                  waits for the slowest rank: if it is short on another GPU, that one is late.";
    vec![Finding::new(Kind::ExposedCommunication, title, cost, all.hull, advice).with(lines).with([hidden])]
}
