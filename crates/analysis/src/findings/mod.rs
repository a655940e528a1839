//! Why a GPU was slow: small rules, whose findings are ranked by what they cost.
//!
//! Each nanosecond is charged once. Every gap belongs to one group of [`gap_groups`], and each group to one rule; exposed
//! time belongs to the rule for its class; and compute time is handed out by [`case::Case::charge`], in the rules' order.
//! A finding about time that is already another's nests under that one.

mod allocation_churn;
mod blocking_sync;
mod case;
mod copy_bound;
mod drift;
mod driver_stall;
mod excess;
mod exposed_communication;
mod finding;
mod gap_groups;
mod idle;
mod launch_bound;
mod memory_growth;
mod pageable_copies;
mod slow_launches;
mod slow_step;
mod small_grids;
mod suspect_data;
mod throttling;
mod unified_memory;

use std::cmp::Reverse;

use case::Case;
pub use finding::{Finding, Kind};
use gpusight_model::units::share;

use crate::diagnosis::GpuTime;
use crate::{Gpu, Job};

/// Where two could be charged the same time, the earlier is the better explanation.
const RULES: [fn(&mut Case<'_>) -> Vec<Finding>; 15] = [
    driver_stall::rule,
    unified_memory::rule,
    allocation_churn::rule,
    blocking_sync::rule,
    launch_bound::rule,
    idle::rule,
    exposed_communication::rule,
    copy_bound::rule,
    pageable_copies::rule,
    throttling::rule,
    slow_launches::rule,
    drift::rule,
    slow_step::rule,
    small_grids::rule,
    memory_growth::rule,
];

/// The findings on one GPU. They are weighed against `span_ns`, unless `all` are wanted.
pub(crate) fn of_gpu(job: &Job<'_>, gpu: &Gpu<'_>, time: &GpuTime, span_ns: i64, all: bool) -> Vec<Finding> {
    let least_ns = if all { 1 } else { (span_ns as f64 * finding::NOTICEABLE / 100.0).ceil() as i64 };
    let mut case = Case::new(job, gpu, time, least_ns);
    let is_worth_showing = |finding: &Finding| {
        !finding.kind.has_cost()
            || finding.cost_ns > 0 && (all || share(finding.cost_ns, span_ns) >= finding.least_percent)
    };
    let mut shown: Vec<Finding> = Vec::new();
    for mut finding in RULES.iter().flat_map(|rule| rule(&mut case)).filter(is_worth_showing) {
        let position = |(kind, subject): &finding::Owner| {
            shown.iter().position(|other| other.kind == *kind && (subject.is_none() || other.subject == *subject))
        };
        let owner = finding.part_of.iter().find_map(position);
        finding.cost_ns = owner.map_or(finding.cost_ns, |owner| finding.cost_ns.min(shown[owner].cost_ns));
        finding.devices = vec![(gpu.device.id, finding.cost_ns)];
        match owner {
            Some(owner) => shown[owner].includes.push(finding),
            None => shown.push(finding),
        }
    }
    shown
}

/// The findings of all GPUs and of the trace itself, the costliest first. What several GPUs share is said once.
pub(crate) fn rank(job: &Job<'_>, mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| (Reverse(finding.cost_ns), finding.kind));
    let mut ranked: Vec<Finding> = Vec::new();
    for finding in findings {
        let is_same = |other: &&mut Finding| {
            (other.kind, &other.subject) == (finding.kind, &finding.subject)
                && other.devices.iter().all(|device| device.0 != finding.devices[0].0)
        };
        match ranked.iter_mut().find(is_same) {
            Some(same) => same.devices.extend(finding.devices),
            None => ranked.push(finding),
        }
    }
    ranked.extend(suspect_data::rule(job));
    ranked
}
