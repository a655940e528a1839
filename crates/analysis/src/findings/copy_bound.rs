//! `copy-bound`: copies and memsets during which nothing is computed.

use std::collections::BTreeMap;

use gpusight_model::units::{bytes, counted, duration, percent, share};
use gpusight_model::{Direction, HostMemory, Id, Interval, Union};

use super::case::Case;
use super::finding::BINDING;
use super::{Finding, Kind};
use crate::breakdown::Class;
use crate::cover::Cover;
use crate::transfers::{Route, Traffic};

/// Copies below this size take about as long as empty ones.
pub(super) const SMALL_BYTES: f64 = 64_000.0;

/// What went over one route, and for how long of that nothing was computed or communicated.
pub(super) struct Use {
    pub route: Route,
    pub traffic: Traffic,
    pub exposed_ns: i64,
}

/// The routes that `wanted` picks, the most exposed first.
pub(super) fn routes(case: &Case<'_>, wanted: impl Fn(Route) -> bool) -> Vec<Use> {
    let (gpu, job) = (case.gpu, case.job);
    let kernels = gpu.work().filter(|event| job.classes[event.what.index()] <= Class::Communication);
    let cover = Cover::of(kernels.map(|event| event.time));
    let of_op = job.trace.ops.map(|op| Route::of(op.kind).filter(|&route| wanted(route)).zip(op.kind.bytes()));
    let mut routes: BTreeMap<Route, (Use, Union)> = BTreeMap::new();
    for event in gpu.work() {
        let Some((route, bytes)) = of_op[event.what.index()] else { continue };
        let unused = || (Use { route, traffic: Traffic::default(), exposed_ns: 0 }, Union::default());
        let (used, union) = routes.entry(route).or_insert_with(unused);
        used.traffic.add(bytes, event.time.duration());
        let fresh = union.add(event.time);
        used.exposed_ns += fresh.duration() - cover.within(fresh);
    }
    let mut routes: Vec<_> = routes.into_values().map(|route| route.0).collect();
    routes.sort_by_key(|route| -route.exposed_ns);
    routes
}

impl Use {
    /// A line of evidence.
    pub fn describe(&self) -> String {
        let Self { route, traffic, exposed_ns } = self;
        let (size, time) = (bytes(traffic.bytes), duration(traffic.total_ns));
        let rate = traffic.bandwidth().map_or(String::new(), |rate| format!(", at {}/s", bytes(rate)));
        let is_partly = share(*exposed_ns, traffic.total_ns) < 90.0;
        let exposed = if is_partly { format!("; {} of it exposed", duration(*exposed_ns)) } else { String::new() };
        let mut phrase = route.phrase();
        phrase[..1].make_ascii_uppercase();
        format!("{phrase}: {size} in {}, {time}{rate}{exposed}", counted(traffic.count, "transfer"))
    }
}

/// A line for each of the routes that are exposed most.
pub(super) fn describe(routes: &[Use]) -> Vec<String> {
    let exposed_ns: i64 = routes.iter().map(|route| route.exposed_ns).sum();
    routes.iter().take(3).filter(|route| route.exposed_ns >= exposed_ns / 10).map(Use::describe).collect()
}

/// From the first to the last work of these classes.
pub(super) fn hull(case: &Case<'_>, classes: &[Class]) -> Option<Interval> {
    let work = case.gpu.work().filter(|event| classes.contains(&case.job.classes[event.what.index()]));
    work.map(|event| event.time).reduce(Interval::hull)
}

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    const CLASSES: [Class; 2] = [Class::PageableCopy, Class::Copy];
    let [pageable_ns, other_ns] = CLASSES.map(|class| case.time.breakdown.of_class(class));
    let cost = pageable_ns + other_ns;
    if cost < case.least_ns {
        return Vec::new();
    }
    let routes = routes(case, |route| !matches!(route, Route::Copy(direction, _) if direction.is_migration()));
    let (Some(&Use { route, traffic: main, .. }), Some(window)) = (routes.first(), hull(case, &CLASSES)) else {
        return Vec::new();
    };
    let compute_ns = case.time.breakdown.of_class(Class::Compute);
    let advice = match route {
        Route::Memset => "Clear less memory, or let the kernel that first uses it write all of it.",
        Route::Copy(Direction::DeviceToDevice, _) => "Work in place, or swap pointers, where the GPU now copies.",
        _ if main.bytes < SMALL_BYTES * main.count as f64 => {
            "Most are small, so their number matters and not their size. Gather them into fewer, or keep the data on \
             the GPU."
        }
        Route::Copy(_, host) if host != Some(HostMemory::Pageable) && compute_ns < cost => {
            "There is too little compute to hide them behind, so move fewer bytes: keep data on the GPU, or use \
             smaller types."
        }
        _ => "Keep data on the GPU, or copy the next batch on another stream while this one is computed.",
    };
    let what = if route == Route::Memset { "Memsets and copies" } else { "Copies" };
    let source = if 2 * pageable_ns > cost { ", mostly of pageable memory," } else { "" };
    let title = format!("{what}{source} take {} in which nothing is computed", duration(cost));
    let mut evidence = describe(&routes);
    evidence.push(format!(
        "Compute takes {}, {} of the span",
        duration(compute_ns),
        percent(share(compute_ns, case.time.span.duration()))
    ));
    vec![Finding::new(Kind::CopyBound, title, cost, window, advice).with(evidence).shown_from(BINDING)]
}
