//! What a trace holds, and what a reader of its numbers should know.

use std::collections::BTreeSet;

use gpusight_model::units::{counted, duration};
use gpusight_model::{Device, Id, Interval, Severity, Trace, WorkKind};

use crate::{CallKind, Gpu, sums};

/// What one GPU did.
#[derive(Clone, Debug, PartialEq)]
pub struct Activity {
    /// Which GPU.
    pub device: Device,
    /// Kernels launched.
    pub kernels: usize,
    /// Graphs launched as a whole.
    pub graphs: usize,
    /// Copies, with migrations.
    pub copies: usize,
    /// Memsets.
    pub memsets: usize,
    /// The time during which any of these ran.
    pub busy_ns: i64,
    /// From the first to the last.
    pub span: Interval,
}

impl Activity {
    /// Counts the work of `gpu`.
    pub fn of(gpu: &Gpu<'_>) -> Self {
        let busy = gpu.busy();
        let span = busy.hull().unwrap_or(Interval::new(0, 0));
        let mut launches = gpu.trace.ops.map(|_| 0);
        gpu.work().for_each(|event| launches[event.what.index()] += 1);
        let count = |wanted: fn(WorkKind) -> bool| {
            gpu.trace.ops.values().iter().zip(&launches).filter(|(op, _)| wanted(op.kind)).map(|(_, n)| n).sum()
        };
        Self {
            device: gpu.device.clone(),
            kernels: count(|kind| matches!(kind, WorkKind::Kernel(_))),
            graphs: count(|kind| kind == WorkKind::Graph),
            copies: count(|kind| matches!(kind, WorkKind::Copy { .. })),
            memsets: count(|kind| matches!(kind, WorkKind::Memset { .. })),
            busy_ns: busy.covered(),
            span,
        }
    }
}

/// How much of CUDA a trace has caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Kernels or graphs.
    Compute,
    /// So many calls launched kernels or graphs, yet none is in the trace.
    LaunchesLost(usize),
    /// Copies or memsets, and no launches.
    CopiesOnly,
    /// So many API calls, none of which gave the GPU work.
    CallsOnly(usize),
    /// Nothing of CUDA.
    NoCuda,
    /// Sampled counters, from a tool that does not trace.
    CountersOnly,
}

impl Coverage {
    /// Judges a trace that is not filtered. Unless it has kernels or graphs, all work and API calls must be loaded.
    pub fn of(trace: &Trace) -> Self {
        if trace.ops.values().iter().any(|op| op.kind.is_compute()) {
            return Self::Compute;
        }
        if trace.about.counters_only {
            return Self::CountersOnly;
        }
        let launching = trace.names.map(|name| CallKind::of(name).launches());
        match trace.api_calls.iter().filter(|call| launching[call.what.index()]).count() {
            0 if !trace.work.is_empty() => Self::CopiesOnly,
            0 if trace.api_calls.is_empty() => Self::NoCuda,
            0 => Self::CallsOnly(trace.api_calls.len()),
            launches => Self::LaunchesLost(launches),
        }
    }

    /// A fixed word for scripts.
    pub fn key(self) -> &'static str {
        match self {
            Self::Compute => "compute",
            Self::LaunchesLost(_) => "launches-without-work",
            Self::CopiesOnly => "copies-only",
            Self::CallsOnly(_) => "calls-only",
            Self::NoCuda => "no-cuda",
            Self::CountersOnly => "counters-only",
        }
    }

    /// Why there are no kernels, and what to do about it.
    pub fn explanation(self, trace: &Trace) -> Option<String> {
        Some(match self {
            Self::Compute => return None,
            Self::LaunchesLost(launches) if !trace.about.is_of_nsys => format!(
                "the program made {}, but no GPU work was captured for them; the profiler may be older than the GPU or \
                 its driver, or was not asked for kernels",
                counted(launches, "launch call")
            ),
            Self::NoCuda if !trace.about.is_of_nsys => {
                "the trace has no GPU calls and no GPU work; have the profiler record \
                them, in PyTorch with `ProfilerActivity.CUDA`"
                    .into()
            }
            Self::LaunchesLost(launches) => format!(
                "the program made {}, but no GPU work was captured for them. Usually nsys is older than the GPU or \
                 its driver, the launches failed, or the program was killed before nsys saved its buffers: update \
                 nsys, and let the program exit by itself",
                counted(launches, "launch call")
            ),
            Self::CopiesOnly => "the program copied or set memory, but launched no kernel".into(),
            Self::CallsOnly(calls) => {
                format!(
                    "the program made {}, but launched no GPU work",
                    counted(calls, trace.about.api.calls().trim_end_matches('s'))
                )
            }
            Self::CountersOnly => {
                "this file has sampled counters, and no kernels; `gpusight plot`, `stats` and `view` show them".into()
            }
            Self::NoCuda => "the trace has no CUDA at all: no calls and no GPU work. If the program does use CUDA, \
                             check that --trace included cuda, and any --delay or --capture-range"
                .into(),
        })
    }
}

/// The trace's diagnostics of one severity, each once.
pub fn diagnostics(trace: &Trace, severity: Severity) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let chosen = trace.diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity);
    chosen.filter(|diagnostic| seen.insert(&diagnostic.text)).map(|diagnostic| diagnostic.text.clone()).collect()
}

/// The nsys option that records the kernels inside graphs.
pub const GRAPH_NODES_OPTION: &str = "--cuda-graph-trace=node";

/// Says how much time is in graphs whose kernels the trace does not show, such as `2.10 s in 127 CUDA graph launches`.
pub fn hidden_in_graphs(trace: &Trace) -> Option<String> {
    let (count, total_ns) = sums::graphs(trace);
    (count > 0).then(|| format!("{} in {}", duration(total_ns), counted(count, "CUDA graph launch")))
}
