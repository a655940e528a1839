//! `idle`: gaps that one cause mostly fills, and all that no other rule took.

use gpusight_model::units::{counted, duration, moment};

use super::case::Case;
use super::gap_groups::{Gaps, Group, merged};
use super::{Finding, Kind};
use crate::idle::{Activity, Cause};
use crate::{CallKind, Job};

/// Further causes are one finding.
const MOST_CAUSES: usize = 4;

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let (mut findings, mut rest) = (Vec::new(), Vec::new());
    for (group, gaps) in case.gaps.take(|_, _| true) {
        match group {
            Group::Caused(cause) if gaps.tally.ns >= case.least_ns && findings.len() < MOST_CAUSES => {
                let cause = case.job.cause(cause);
                findings.push(finding(case.job, &gaps, &cause.phrase(), advice(cause)).about(&subject(cause)));
            }
            _ => rest.push((group, gaps)),
        }
    }
    let causes = if findings.is_empty() { "various causes" } else { "other causes" };
    let advice = "No one cause stands out. `gpusight stats -r gaps` lists the gaps, each with its cause.";
    // Some idle time from many small causes is the normal state of things.
    findings
        .extend(merged(rest).map(|gaps| finding(case.job, &gaps, causes, advice).shown_from(super::finding::BINDING)));
    findings
}

/// What a finding with this cause is about.
pub(super) fn subject(cause: &Cause) -> String {
    if cause.name.is_empty() { cause.phrase() } else { cause.name.to_string() }
}

fn finding(job: &Job<'_>, gaps: &Gaps, cause: &str, advice: &str) -> Finding {
    let (tally, (longest, _)) = (gaps.tally, gaps.tally.worst);
    let title = format!("GPU idle for {}: {cause}", duration(tally.ns));
    let (length, start) = (duration(longest.duration()), moment(longest.start));
    let mut when = match tally.count {
        1 => format!("One gap of {length}, at {start}"),
        count => format!("{}, {} on average; the longest is {length}, at {start}", counted(count, "gap"), tally.mean()),
    };
    if tally.count > 2 && 10 * gaps.after_wait >= 9 * tally.count {
        when += ". The thread waits for the GPU before them, so its own work overlaps with nothing";
    }
    Finding::new(Kind::Idle, title, tally.ns, longest, advice).with([when, gaps.causes(job)])
}

fn advice(cause: &Cause) -> &'static str {
    let has = |words: &[&str]| words.iter().any(|word| cause.name.contains(word));
    match cause.activity {
        Activity::Untraced => {
            "Put ranges (NVTX, ROCTx or `record_function`) around the host's work here, or have nsys record with \
             `--trace=cuda,nvtx,osrt`, to see what it is. Then shorten it, or do it while the GPU works."
        }
        Activity::Range => "Shorten the host's work in this range, or do it ahead of time or on another thread.",
        Activity::Queued => {
            "The work was launched in time. Look for what holds it back: an event of another stream or GPU, a host \
             callback, or another process on this GPU."
        }
        Activity::OsCall if has(&["sleep"]) => "Remove the sleep, unless it paces the program: then this is headroom.",
        Activity::OsCall if has(&["pthread", "sem_", "futex", "poll", "select", "wait", "Wait"]) => {
            "The thread waits for input. If that comes from a data loader, speed it up or let it run further ahead. \
             If it comes from a sensor or from clients, this is headroom."
        }
        Activity::OsCall => "Move this I/O to another thread, so that it runs while the GPU works.",
        Activity::ModuleLoad | Activity::Call(CallKind::LoadCode) => {
            "Load code before the work that matters: run it once to warm up, or set CUDA_MODULE_LOADING=EAGER. Compile \
             for this GPU, so that nothing is compiled at run time."
        }
        Activity::DriverStall => "`gpusight analyze` of the run's driver.gpusight tells more.",
        Activity::Profiler => "This is the profiler's doing, and is gone without it. Tracing less makes it smaller.",
        Activity::Call(CallKind::Allocate | CallKind::Free) => {
            "Allocate once, before the GPU's work begins, and reuse it."
        }
        Activity::Call(CallKind::Synchronise) => {
            "The thread waits for another GPU, or for work that is not traced. Give this GPU its next work first."
        }
        Activity::Call(CallKind::BlockingCopy | CallKind::AsyncCopy) => {
            "The driver prepares a copy, which is slow for pageable memory, or copies on another GPU. Use pinned \
             memory and asynchronous copies."
        }
        Activity::Call(CallKind::Launch | CallKind::GraphLaunch) => {
            "A launch is slow when it is a kernel's or graph's first, or when another thread holds the driver. Run \
             everything once before the work that matters."
        }
        Activity::Call(CallKind::Other) => "Make this call once, at start-up, or while the GPU has work queued.",
    }
}
