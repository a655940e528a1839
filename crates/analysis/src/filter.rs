//! Narrows a trace to what the user asked about. Events are kept whole or left out, never cut.

use std::collections::BTreeMap;

use gpusight_model::text::truncate;
use gpusight_model::{Diagnostic, Event, Events, Id, Interval, Needs, Severity, ThreadId, Trace};
use regex::Regex;

use crate::folding::fold;
use crate::{Launches, sums};

/// What to keep. Every condition must hold; an empty list is no condition.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Events that overlap this time.
    pub window: Option<Interval>,
    /// What happened on these GPUs.
    pub devices: Vec<u32>,
    /// What these processes did.
    pub pids: Vec<u32>,
    /// Of all GPU work, only the kernels and graphs whose full name this matches.
    pub kernel: Option<Regex>,
    /// What was launched or called inside ranges of this name, given as `name`, `domain:name` or `step #`.
    pub range: Option<String>,
}

/// A condition that nothing in the trace can meet, which is most likely a slip.
#[derive(Debug, thiserror::Error)]
#[error("{option} matches nothing; {}", if .choices.is_empty() { format!("the trace has no {what}") } else { format!("the {what} include {}", .choices.join(", ")) })]
pub struct FilterError {
    option: String,
    what: &'static str,
    choices: Vec<String>,
}

fn no_match(option: String, what: &'static str, choices: impl Iterator<Item = String>) -> Result<(), FilterError> {
    Err(FilterError { option, what, choices: choices.take(8).map(|choice| truncate(&choice, 60).into()).collect() })
}

impl Filter {
    /// What must be loaded for this filter to work.
    pub fn needs(&self) -> Needs {
        let when = |wanted: bool, needs| if wanted { needs } else { Needs::default() };
        when(self.selects_gpu_work_only(), Needs::WORK)
            | when(!self.pids.is_empty(), Needs::WORK)
            | when(self.range.is_some(), Needs::ANNOTATIONS | Needs::API_CALLS)
    }

    /// Whether it has a condition that says nothing about events of the host.
    pub fn selects_gpu_work_only(&self) -> bool {
        self.kernel.is_some() || !self.devices.is_empty()
    }

    /// Whether it has any condition.
    pub fn is_set(&self) -> bool {
        self.window.is_some() || self.selects_gpu_work_only() || !self.pids.is_empty() || self.range.is_some()
    }

    /// Narrows GPU work, allocations and counters. The host's events stay, since they explain that work.
    pub fn narrow_gpu(&self, trace: &mut Trace) -> Result<(), FilterError> {
        if !self.is_set() {
            return Ok(());
        }
        self.check(trace)?;
        let window = self.window.unwrap_or(Interval::ALL);
        let owner = |device, pid| allows(&self.devices, device) && allows(&self.pids, pid);
        let streams = trace.streams.map(|stream| owner(stream.device, stream.pid));
        let names = self.kernel.as_ref().map(|pattern| trace.names.map(|name| pattern.is_match(name)));
        let ops = trace.ops.map(|op| names.as_ref().is_none_or(|names| op.kind.is_compute() && names[op.name.index()]));
        if let (Some(pattern), false) = (&self.kernel, ops.contains(&true)) {
            let labels = crate::labels::of_work(trace, |_| false);
            let kernels = sums::kernels(trace, false).into_iter().map(|(kernel, _)| labels[&kernel.name].clone());
            return no_match(format!("--kernel {pattern}"), "kernels", kernels);
        }

        let scope = self.scope(trace).map(|scope| (scope, Launches::link(trace)));
        let calls = &trace.api_calls;
        trace.work.retain(|row, event| {
            let in_scope = |(scope, launches): &(Scope, Launches)| {
                launches.call_of(row).is_some_and(|call| scope.holds(calls.get(call).place, calls.time(call).start))
            };
            let is_shown = overlaps(event.time, window) && allows(&self.devices, trace.streams[event.place].device);
            let is_chosen =
                streams[event.place.index()] && ops[event.what.index()] && scope.as_ref().is_none_or(in_scope);
            if is_shown && !is_chosen {
                trace.left_out.push(event);
            }
            is_shown && is_chosen
        });
        // Earlier allocations are still in use in the window.
        trace.memory.retain(|event| owner(event.device, event.pid) && event.time <= window.end);
        trace
            .counters
            .retain(|counter| self.devices.is_empty() || counter.device.is_some_and(|id| self.devices.contains(&id)));
        for counter in &mut trace.counters {
            if trace.about.counters_only || trace.about.has_telemetry {
                counter.clip(window);
                continue;
            }
            let kept = counter.times.partition_point(|&t| t < window.start)
                ..counter.times.partition_point(|&t| t <= window.end);
            (counter.times, counter.values) = (counter.times[kept.clone()].into(), counter.values[kept].into());
        }
        trace.window = self.window;
        if trace.about.counters_only {
            self.narrow_driver(trace);
        }
        Ok(())
    }

    /// The totals are then those of the calls that were kept.
    fn narrow_driver(&self, trace: &mut Trace) {
        let (Some(log), window) = (&mut trace.driver, self.window.unwrap_or(Interval::ALL)) else { return };
        let callers = Vec::from_iter(log.callers.iter().map(|caller| allows(&self.pids, caller.pid)));
        let is_on_gpu =
            |gpu: Option<u16>| self.devices.is_empty() || gpu.is_some_and(|gpu| self.devices.contains(&gpu.into()));
        let is_within = |time| (window.start..=window.end).contains(&time);
        let is_whole =
            log.state.totals.iter().fold(0u64, |sum, total| sum.saturating_add(total.count)) <= log.calls.len() as u64;
        log.calls.retain(|call| callers[call.caller as usize] && is_on_gpu(call.gpu) && overlaps(call.time, window));
        log.waits.retain(|wait| callers[wait.caller as usize] && overlaps(wait.time, window));
        log.markers.retain(|marker| is_within(marker.time));
        log.messages.retain(|message| is_within(message.time));
        (log.state.totals, log.state.events) = (log.kept_totals(), (log.calls.len() + log.waits.len()) as u64);
        if trace.about.counters_only {
            log.state.duration_ns =
                window.intersection(Interval::new(0, log.state.duration_ns)).map_or(0, Interval::duration);
        }
        log.sort();
        let text = "with a filter, the driver's totals are of the calls that were kept, and lack the quick ones that were only counted".into();
        trace.diagnostics.extend((!is_whole).then_some(Diagnostic {
            severity: Severity::GpuDataSuspect,
            text,
            pid: None,
        }));
    }

    /// Narrows calls, ranges and marks. Launches cannot be linked afterwards, so this comes last.
    pub fn narrow_host(&self, trace: &mut Trace) {
        fn retain<W: Copy>(events: &mut Events<W, ThreadId>, keep: &impl Fn(ThreadId, Interval) -> bool) {
            events.retain(|_, Event { place, time, .. }| keep(place, time));
        }
        if !self.is_set() {
            return;
        }
        let (window, scope) = (self.window.unwrap_or(Interval::ALL), self.scope(trace));
        let threads = trace.threads.map(|thread| allows(&self.pids, thread.pid));
        let keep = |thread: ThreadId, time: Interval| {
            threads[thread.index()]
                && overlaps(time, window)
                && scope.as_ref().is_none_or(|scope| scope.holds(thread, time.start))
        };
        retain(&mut trace.api_calls, &keep);
        retain(&mut trace.os_calls, &keep);
        retain(&mut trace.overheads, &keep);
        retain(&mut trace.ranges, &keep);
        retain(&mut trace.marks, &keep);
        if !trace.about.counters_only {
            self.narrow_driver(trace);
        }
        trace.processes.retain(|process| allows(&self.pids, process.pid));
    }

    fn check(&self, trace: &Trace) -> Result<(), FilterError> {
        let (devices, pids) = (trace.devices.iter().map(|device| device.id), trace.processes.iter().map(|p| p.pid));
        if let Some(id) = self.devices.iter().find(|&&id| !devices.clone().any(|other| other == id)) {
            return no_match(format!("--device {id}"), "GPUs with work", devices.map(|id| id.to_string()));
        }
        if let Some(pid) = self.pids.iter().find(|&&pid| !pids.clone().any(|other| other == pid)) {
            return no_match(format!("--pid {pid}"), "processes with events", pids.map(|pid| pid.to_string()));
        }
        match (&self.range, self.scope(trace)) {
            (Some(name), Some(scope)) if scope.of_thread.iter().all(Option::is_none) => {
                let names = sums::ranges(trace).into_iter().map(|(range, _)| range.qualified);
                no_match(
                    format!("--range {name}"),
                    "NVTX ranges",
                    names.map(|name| format!("\"{}\"", name.trim_start_matches(':'))),
                )
            }
            _ => Ok(()),
        }
    }

    fn scope(&self, trace: &Trace) -> Option<Scope> {
        let name = self.range.as_deref()?;
        let is_folded = name.contains('#');
        let chosen = trace.labels.map(|label| {
            let own = &trace.names[label.name];
            own == name || label.qualified(&trace.names) == name || is_folded && fold(own) == name
        });
        let mut unions: Vec<Vec<Interval>> = Vec::new();
        let mut owners = BTreeMap::new();
        for range in trace.ranges.iter().filter(|range| chosen[range.what.index()]) {
            for owner in [(trace.threads[range.place].pid, Some(range.place)), (trace.threads[range.place].pid, None)] {
                let union = *owners.entry(owner).or_insert_with(|| {
                    unions.push(Vec::new());
                    unions.len() - 1
                });
                match unions[union].last_mut() {
                    Some(last) if range.time.start <= last.end => *last = last.hull(range.time),
                    _ => unions[union].push(range.time),
                }
            }
        }
        let owner = |(id, thread): (ThreadId, &gpusight_model::Thread)| {
            owners.get(&(thread.pid, Some(id))).or(owners.get(&(thread.pid, None))).copied()
        };
        Some(Scope { of_thread: trace.threads.iter().map(owner).collect(), unions })
    }
}

fn allows(list: &[u32], id: u32) -> bool {
    list.is_empty() || list.contains(&id)
}

/// An event that only touches the window's edge is outside, unless it has no length.
fn overlaps(time: Interval, window: Interval) -> bool {
    time.start < window.end && (time.end > window.start || time.start >= window.start)
}

/// When each thread is inside the chosen ranges.
///
/// A thread that has such ranges goes by its own. Any other goes by those of its process: PyTorch, for one, launches
/// the backward pass from a helper thread while the range is open on the main one.
struct Scope {
    unions: Vec<Vec<Interval>>,
    of_thread: Vec<Option<usize>>,
}

impl Scope {
    fn holds(&self, thread: ThreadId, time: i64) -> bool {
        let Some(union) = self.of_thread[thread.index()].map(|union| &self.unions[union]) else { return false };
        union[..union.partition_point(|range| range.start <= time)]
            .last()
            .is_some_and(|range| time < range.end || time == range.start)
    }
}
