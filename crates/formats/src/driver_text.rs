//! The driver's log as lines of text for people, in our layout or in nvtrace's.

use std::io::{self, Write};

use gpusight_model::Interval;
use gpusight_model::driver::{Caller, DriverLog, Marker, Message, RPC, RPC_EVENT, Request, Trigger};
use gpusight_model::text::printable;
use gpusight_model::units::{duration, moment};

/// A text has so many calls at most, the longest, so that it stays under 50 MB.
const MOST_CALLS: usize = 200_000;

/// One thing that happened.
#[derive(Clone, Debug)]
pub enum Line<C, R> {
    /// A call or an RPC, with its GPU.
    Call(Interval, C, R, Option<u16>),
    /// A wait for a lock, with its holder.
    Wait(Interval, C, Option<C>),
    /// A marker.
    Marker(Marker),
    /// A line of the kernel's log.
    Message(Message),
}

/// How lines are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A line for each event.
    Own,
    /// As nvtrace does it, as far as it has lines for them.
    Nvtrace,
}

impl<C: std::borrow::Borrow<Caller>, R: std::borrow::Borrow<Request>> Line<C, R> {
    fn end(&self) -> i64 {
        match self {
            Self::Call(time, ..) | Self::Wait(time, ..) => time.end,
            Self::Marker(Marker { time, .. }) | Self::Message(Message { time, .. }) => *time,
        }
    }

    fn own(&self) -> String {
        let who = |caller: &C| format!("{}:{}", caller.borrow().name(), caller.borrow().pid);
        let lead = |time: &Interval, caller| {
            format!("{:>12} {:>8}  {}", moment(time.start), duration(time.duration()), who(caller))
        };
        match self {
            Self::Call(time, caller, request, gpu) => {
                let Request { module, name, parameters, status, is_wait, .. } = request.borrow();
                let gpu = gpu.map_or("GPU unknown".into(), |gpu| format!("GPU {gpu}"));
                let design = if *is_wait { " (a wait by design)" } else { "" };
                let status = status.as_ref().map_or(String::new(), |status| format!(" = {status}"));
                format!("{}  {gpu}  {module}  {name}{status}{design}  {parameters}", lead(time, caller))
            }
            Self::Wait(time, caller, holder) => {
                format!(
                    "{}  waits for a lock of {}",
                    lead(time, caller),
                    holder.as_ref().map_or("an unknown holder".into(), who)
                )
            }
            Self::Marker(marker) => format!("{:>12}   MARKER  {}", moment(marker.time), marker.trigger.key()),
            Self::Message(message) => format!("{:>12}   kernel  {}", moment(message.time), message.text),
        }
    }

    fn nvtrace(&self) -> Vec<String> {
        match self {
            Self::Call(time, caller, request, _) if !request.borrow().is_rpc() => {
                let (Caller { thread, pid, .. }, request) = (caller.borrow(), request.borrow());
                let (Request { entry, number, parameters, .. }, us) = (request, time.duration() / 1000);
                let entry = if entry.chars().all(char::is_lowercase) { &request.name } else { entry };
                let head = format!(
                    "[{}][{thread}:{pid}] {entry} ({number:#x}) {us}us",
                    moment(time.end).trim_end_matches('s')
                );
                [head].into_iter().chain((!parameters.is_empty()).then(|| format!("    {parameters}"))).collect()
            }
            Self::Marker(marker) if marker.trigger != Trigger::Automatic => vec![crate::nvtrace::MARKER.into()],
            // These have no layout of nvtrace's, whose dumps of RPCs need the wall clock.
            _ => vec![format!("[gpusight] {}", self.own().trim_start())],
        }
    }

    /// Its lines, with no control character.
    pub fn text(&self, layout: Layout) -> Vec<String> {
        let lines = if layout == Layout::Own { vec![self.own()] } else { self.nvtrace() };
        lines.iter().map(|line| printable(line.trim_end()).into()).collect()
    }
}

/// Writes the events of `log` in the order of their ends.
pub fn write(log: &DriverLog, layout: Layout, output: &mut dyn Write) -> io::Result<()> {
    let mut lengths = Vec::from_iter(log.calls.iter().map(|call| call.time.duration()));
    let beyond = lengths.len().checked_sub(MOST_CALLS + 1).map(|at| *lengths.select_nth_unstable(at).1);
    if let Some(ns) = beyond {
        writeln!(output, "Calls of up to {} are left out here. The recording has them.", duration(ns))?;
    }
    let calls = log.calls.iter().filter(|call| Some(call.time.duration()) > beyond);
    let calls = calls.map(|call| Line::Call(call.time, log.caller(call.caller), log.request(call.request), call.gpu));
    let waits = log.waits.iter().take(MOST_CALLS).map(|wait| {
        Line::Wait(wait.time, log.caller(wait.caller), wait.holder.map(|holder| log.caller(holder.caller)))
    });
    let instants = log.markers.iter().copied().map(Line::Marker).chain(log.messages.iter().cloned().map(Line::Message));
    let mut lines = Vec::from_iter(calls.chain(waits).chain(instants));
    lines.sort_by_key(Line::end);
    lines.iter().flat_map(|line| line.text(layout)).try_for_each(|line| writeln!(output, "{line}"))?;
    if layout == Layout::Nvtrace {
        writeln!(output, "\n{:>48} | {:>9} | {:>12} | {:>10} |", "call", "count", "total us", "max us")?;
        for total in log.state.totals.iter().filter(|total| ![RPC, RPC_EVENT].contains(&&*total.module)) {
            let (name, [all, longest]) = (printable(&total.name), [total.total_ns, total.max_ns].map(|ns| ns / 1000));
            writeln!(output, "{name:>48} | {:>9} | {all:>12} | {longest:>10} |", total.count)?;
        }
    }
    Ok(())
}
