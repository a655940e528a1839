//! `blocking-sync`: short gaps, because the host keeps waiting for the GPU before it launches more.
//!
//! The wait itself costs nothing, since the GPU is busy. The cost is from the GPU running dry to its next work.

use gpusight_model::units::{counted, duration};

use super::case::Case;
use super::gap_groups::{Group, merged};
use super::{Finding, Kind};
use crate::idle::Activity;
use crate::{CallKind, quoted};

const LEAST_WAITS: usize = 10;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let groups = case.gaps.take(|group, gaps| matches!(group, Group::AfterWait(_)) && gaps.tally.count >= LEAST_WAITS);
    let calls: Vec<_> =
        groups
            .iter()
            .filter_map(|(group, gaps)| {
                if let Group::AfterWait(call) = group { Some((case.job.cause(*call), gaps.tally)) } else { None }
            })
            .collect();
    let (Some(&(main, _)), Some(gaps)) = (calls.first(), merged(groups)) else { return Vec::new() };
    let (what, advice) = if main.activity == Activity::Call(CallKind::Synchronise) {
        (
            "repeated waits",
            "Wait only where the host needs a result: work on one stream runs in order without it. In PyTorch, look for \
             `.item()`, `.cpu()` and printing of tensors.",
        )
    } else {
        (
            "blocking copies",
            "Copy less often: keep flags and partial results on the GPU, and gather small copies into one. Otherwise \
             use asynchronous copies of pinned memory, and read their results a step later.",
        )
    };
    let most = if calls.len() > 1 { "mostly " } else { "" };
    let title = format!("GPU idle for {} around {what}, {most}{}", duration(gaps.tally.ns), quoted(&main.name));
    let each = calls.iter().take(3).map(|(call, tally)| {
        format!("{}: {} of {} on average", quoted(&call.name), counted(tally.count, "gap"), tally.mean())
    });
    let finding = Finding::new(Kind::BlockingSync, title, gaps.tally.ns, gaps.tally.hull, advice);
    vec![finding.with([each.collect::<Vec<_>>().join("; "), gaps.causes(case.job)])]
}
