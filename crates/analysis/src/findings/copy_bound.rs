//! `copy-bound`: copies and memsets during which nothing is computed.

use gpusight_model::units::{bytes, counted, duration, percent, share};
use gpusight_model::{Direction, HostMemory, Id, Interval};

use super::case::Case;
use super::finding::BINDING;
use super::{Finding, Kind};
use crate::breakdown::Class;
use crate::transfers::{Route, Traffic, traffic};

/// Copies below this size take about as long as empty ones.
pub(super) const SMALL_BYTES: f64 = 64_000.0;

/// The routes that `wanted` picks, the longest first.
pub(super) fn routes(case: &Case<'_>, wanted: impl Fn(Route) -> bool) -> Vec<(Route, Traffic)> {
    let mut routes: Vec<_> = traffic(case.gpu).into_iter().filter(|route| wanted(route.0)).collect();
    routes.sort_by_key(|route| -route.1.total_ns);
    routes
}

/// A line for each of the routes that take most of the time.
pub(super) fn describe(routes: &[(Route, Traffic)]) -> Vec<String> {
    let total_ns: i64 = routes.iter().map(|route| route.1.total_ns).sum();
    let line = |(route, traffic): &(Route, Traffic)| {
        let (size, time) = (bytes(traffic.bytes), duration(traffic.total_ns));
        let rate = traffic.bandwidth().map_or(String::new(), |rate| format!(", at {}/s", bytes(rate)));
        let mut phrase = route.phrase();
        phrase[..1].make_ascii_uppercase();
        format!("{phrase}: {size} in {}, {time}{rate}", counted(traffic.count, "transfer"))
    };
    routes.iter().take(3).filter(|route| 20 * route.1.total_ns >= total_ns).map(line).collect()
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
    let (Some(&(route, main)), Some(window)) = (routes.first(), hull(case, &CLASSES)) else { return Vec::new() };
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
