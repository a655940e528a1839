//! `suspect-data`: reasons to doubt the trace itself.

use gpusight_model::units::{bytes, counted, duration, share};
use gpusight_model::{Id, Interval, Severity, Trace};

use super::finding::NOTICEABLE;
use super::{Finding, Kind};
use crate::overview::{Coverage, GRAPH_NODES_OPTION, diagnostics, hidden_in_graphs};
use crate::transfers::bandwidth;
use crate::{Job, quoted, sums};

pub(super) fn rule(job: &Job<'_>) -> Vec<Finding> {
    let trace = job.trace;
    let whole = trace.work.extent().or(trace.api_calls.extent()).unwrap_or(Interval::new(0, 0));
    let suspect = |title: String, advice: &str| Finding::new(Kind::SuspectData, title, 0, whole, advice);
    let mut findings = Vec::new();

    let coverage = Coverage::of(trace);
    if let (Coverage::LaunchesLost(_), Some(explanation)) = (coverage, coverage.explanation(trace)) {
        let advice = "Record it again: without the kernels, nothing here says how busy the GPU was.";
        findings.push(suspect("Kernels were launched, but none is in the trace".into(), advice).with([explanation]));
    }
    let doubts =
        [Severity::GpuDataSuspect, Severity::HostDataSuspect].map(|severity| diagnostics(trace, severity)).concat();
    if !doubts.is_empty() {
        let advice = "Missing work looks like idle time. Let the program exit by itself or call `cudaProfilerStop`, and \
                      record a shorter run.";
        findings.push(suspect("Events may be missing or wrong".into(), advice).with(doubts.into_iter().take(5)));
    }
    findings.extend(closed_at_the_end(trace));
    findings.extend(too_quick(trace));

    let graphs_ns = sums::graphs(trace).1;
    if let Some(amount) = hidden_in_graphs(trace).filter(|_| share(graphs_ns, whole.duration()) >= NOTICEABLE) {
        let advice = format!("Record with `{GRAPH_NODES_OPTION}` to see the kernels in them.");
        let evidence =
            "Each counts as compute from its start to its end, with any gaps, copies and communication in it";
        findings
            .push(suspect(format!("The trace does not show the kernels of {amount}"), &advice).with([evidence.into()]));
    }
    findings
}

fn closed_at_the_end(trace: &Trace) -> Option<Finding> {
    let end = trace.about.duration_ns.filter(|_| trace.about.is_of_nsys)?;
    let mut closed = trace.ranges.iter().filter(|range| range.time.end == end);
    let first = closed.next()?;
    let title = format!("nsys closed {} at the end of the capture", counted(1 + closed.count(), "NVTX range"));
    let evidence = format!("The first is {}", quoted(&trace.names[trace.labels[first.what].name]));
    let advice = "Their durations mean nothing. Pop every range that is pushed, on the same thread.";
    Some(Finding::new(Kind::SuspectData, title, 0, first.time, advice).with([evidence]))
}

fn too_quick(trace: &Trace) -> Option<Finding> {
    const LEAST_BYTES: u64 = 1_000_000;
    let sizes = trace.ops.map(|op| op.kind.bytes().filter(|&size| size >= LEAST_BYTES).map(|size| size as f64));
    let transfers = trace.work.iter().filter_map(|event| Some((event.time, sizes[event.what.index()]?)));
    let mut impossible = transfers.filter(|&(time, size)| bandwidth(size, time.duration()).is_none());
    let (time, size) = impossible.next()?;
    let title = format!("The trace gives {} an impossible duration", counted(1 + impossible.count(), "transfer"));
    let evidence = format!("The first copies or sets {} in {}", bytes(size), duration(time.duration()));
    let advice = "The driver recorded too short a time, so some of what looks idle after them is not.";
    Some(Finding::new(Kind::SuspectData, title, 0, time, advice).with([evidence]))
}
