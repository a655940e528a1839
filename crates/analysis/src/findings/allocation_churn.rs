//! `allocation-churn`: the GPU waits while memory is allocated and freed again and again.

use gpusight_model::units::{counted, duration};

use super::case::Case;
use super::gap_groups::{Gaps, Group};
use super::{Finding, Kind};
use crate::CallKind;
use crate::idle::Activity;

/// Memory must be allocated in so many gaps, and freed in so many. Setting up allocates often too, but frees little.
const LEAST_GAPS: usize = 8;
/// Of the gaps with allocations, at least one in so many must have its counterpart with a release.
const MOST_ALLOCATIONS_PER_RELEASE: usize = 4;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let (job, allocations, releases) = (case.job, case.gaps.with_allocations, case.gaps.with_releases);
    if allocations < LEAST_GAPS || releases < LEAST_GAPS.max(allocations / MOST_ALLOCATIONS_PER_RELEASE) {
        return Vec::new();
    }
    let is_churn = |cause| matches!(job.cause(cause).activity, Activity::Call(CallKind::Allocate | CallKind::Free));
    let whole = case.gaps.take(|group, _| matches!(group, Group::Caused(cause) if is_churn(cause)));
    let parts = case.gaps.take_causes(is_churn);
    let Some(gaps) = whole.into_iter().map(|group| group.1).chain(parts).reduce(Gaps::and) else { return Vec::new() };
    let title = format!("GPU idle for {} while memory is allocated and freed again and again", duration(gaps.tally.ns));
    let advice = "Allocate once and reuse the buffers, or use a pool such as `cudaMallocAsync`'s. `cudaFree` also waits \
                  for all work on the GPU. In PyTorch, avoid `empty_cache()`.";
    let counts =
        format!("Memory is allocated in {}, and freed in {}", counted(allocations, "gap"), counted(releases, "gap"));
    vec![
        Finding::new(Kind::AllocationChurn, title, gaps.tally.ns, gaps.tally.hull, advice)
            .with([counts, gaps.causes(job)]),
    ]
}
