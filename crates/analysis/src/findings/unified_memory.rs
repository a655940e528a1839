//! `unified-memory`: managed memory that moves on demand.
//!
//! A kernel that touches a page which is elsewhere waits for it, so a migration during a kernel is not hidden as a copy
//! would be. The trace does not say how much of the kernel stood still, so all of that time is a possible stall.

use gpusight_model::units::duration;
use gpusight_model::{Id, Interval, WorkKind};

use super::case::{ByName, Case, total};
use super::copy_bound::{Use, hull, routes};
use super::gap_groups::{Group, merged};
use super::{Finding, Kind};
use crate::breakdown::Class;
use crate::cover::Cover;
use crate::transfers::Route;

/// Charges the compute time during migrations that the program did not ask for.
fn stalls(case: &mut Case<'_>) -> ByName {
    let (gpu, job) = (case.gpu, case.job);
    let on_demand = job
        .trace
        .ops
        .map(|op| matches!(op.kind, WorkKind::Copy { direction, prefetch: false, .. } if direction.is_migration()));
    let migrations = Cover::of(gpu.work().filter(|event| on_demand[event.what.index()]).map(|event| event.time));
    let mut stalls = ByName::default();
    for (position, event) in gpu.work().enumerate() {
        let ns = migrations.within(Interval::new(event.time.end - case.uncharged(position), event.time.end));
        if ns > 0 {
            stalls.add(job.trace.ops[event.what].name, event.time, case.charge(position, ns));
        }
    }
    stalls
}

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    if !case.job.classes.contains(&Class::Migration) {
        return Vec::new();
    }
    let Some(window) = hull(case, &[Class::Migration]) else { return Vec::new() };
    let stalls = stalls(case).ranked();
    let stall_ns = total(&stalls).map_or(0, |tally| tally.ns);
    let exposed_ns = case.time.breakdown.of_class(Class::Migration);
    let idle_ns = merged(case.gaps.take(|group, _| group == Group::Migration)).map_or(0, |gaps| gaps.tally.ns);
    let cost = stall_ns + exposed_ns + idle_ns;

    let mut evidence = Vec::from_iter(stalls.first().map(|&(name, _)| {
        format!(
            "{} of migration during kernels, mostly {}: a possible stall, counted as compute above",
            duration(stall_ns),
            case.label(name)
        )
    }));
    if exposed_ns + idle_ns > 0 {
        evidence.push(format!(
            "{} of migration outside kernels, and {} idle in between",
            duration(exposed_ns),
            duration(idle_ns)
        ));
    }
    let routes = routes(case, |route| matches!(route, Route::Copy(direction, _) if direction.is_migration()));
    evidence.extend(routes.into_iter().map(|route| Use { exposed_ns: route.traffic.total_ns, ..route }.describe()));
    let title = format!("Migration of unified memory costs up to {}", duration(cost));
    let advice = "Move the data before it is needed with `cudaMemPrefetchAsync`, and keep the host from touching it \
                  between kernels. `cudaMemAdvise` keeps read-only data on both sides.";
    vec![Finding::new(Kind::UnifiedMemory, title, cost, window, advice).with(evidence)]
}
