//! `pageable-copies`: exposed copies of ordinary host memory, which are slower and hold up their thread.

use gpusight_model::HostMemory;
use gpusight_model::units::{bytes, duration};

use super::case::Case;
use super::copy_bound::{SMALL_BYTES, Use, describe, hull, routes};
use super::{Finding, Kind};
use crate::breakdown::Class;
use crate::transfers::Route;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let cost = case.time.breakdown.of_class(Class::PageableCopy);
    if cost < case.least_ns {
        return Vec::new();
    }
    let pageable = routes(case, |route| matches!(route, Route::Copy(_, Some(HostMemory::Pageable))));
    let (Some(&Use { route: Route::Copy(direction, _), traffic: main, .. }), Some(window)) =
        (pageable.first(), hull(case, &[Class::PageableCopy]))
    else {
        return Vec::new();
    };
    // Pinning does not speed up a copy of a few bytes.
    if main.bytes < SMALL_BYTES / 16.0 * main.count as f64 {
        return Vec::new();
    }
    let pinned = routes(case, |route| route == Route::Copy(direction, Some(HostMemory::Pinned)));
    let faster =
        pinned.first().and_then(|route| route.traffic.bandwidth()).filter(|&rate| Some(rate) > main.bandwidth());
    let title = format!("Copies of pageable memory take {} in which nothing is computed", duration(cost));
    let advice = "Pin the host's buffers (`cudaMallocHost`, `cudaHostRegister`, or `pin_memory=True` in PyTorch). Pinned \
                  copies are faster, and can run beside kernels.";
    let finding = Finding::new(Kind::PageableCopies, title, cost, window, advice)
        .with(describe(&pageable))
        .with(faster.map(|rate| format!("Pinned copies that way reach {}/s in this trace", bytes(rate))));
    vec![Finding { part_of: vec![(Kind::CopyBound, None)], ..finding }]
}
