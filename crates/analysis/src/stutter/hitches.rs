//! What happened in the second before each marker.

use gpusight_model::driver::{Call, DriverLog, Marker, Message, RPC, Trigger, Wait};
use gpusight_model::live::Basic;
use gpusight_model::units::{counted, duration, moment};
use gpusight_model::{Interval, Trace};

use super::{Stall, stalls};
use crate::quoted;
use crate::telemetry::reading_at;

/// That one thread blocked another says more than that a call was slow, unless the call is so many times as long.
const BLOCKING_WEIGHT: i64 = 3;
/// A hitch lists so many of each kind of thing.
const MOST_LISTED: usize = 5;

/// A stall or an Xid.
#[derive(Clone, Debug)]
pub struct Cause {
    /// When.
    pub time: Interval,
    /// `lock`, `firmware`, `call` or `xid`.
    pub kind: &'static str,
    /// What happened.
    pub sentence: String,
    /// Who was in which call.
    pub details: Vec<String>,
    /// What to do.
    pub advice: &'static str,
    /// The stall, unless it is an Xid.
    pub stall: Option<Stall>,
    /// What all that are alike share.
    pub(super) key: String,
    /// Xids come before all else, and a slow call that blocked another thread after all else, since that tells of it.
    pub(super) rank: i8,
}

/// In the order of their starts.
pub(super) fn causes(log: &DriverLog) -> Vec<Cause> {
    let stalls = stalls(log, log.state.warn_ns);
    let mut holds = Vec::from_iter(
        stalls.iter().filter_map(|stall| Some((stall.holder()?.caller, stall.time.end, stall.time.start))),
    );
    holds.sort_unstable();
    let of_stall = |stall: &Stall| {
        let next = holds.get(holds.partition_point(|hold| (hold.0, hold.1) <= (stall.caller, stall.time.start)));
        let has_blocked =
            stall.holder().is_none() && next.is_some_and(|hold| hold.0 == stall.caller && hold.2 < stall.time.end);
        let (sentence, key, rank) = (stall.sentence(log, true), stall.sentence(log, false), -i8::from(has_blocked));
        Cause {
            time: stall.time,
            kind: stall.key(),
            sentence,
            details: stall.details(log),
            advice: stall.advice(log),
            stall: Some(*stall),
            key,
            rank,
        }
    };
    let of_xid = |message: &Message| {
        let gpu = message.gpu.map_or("a GPU".into(), |gpu| format!("GPU {gpu}"));
        let (time, sentence) =
            (Interval::new(message.time, message.time), format!("the driver reported Xid {} on {gpu}", message.xid?));
        let advice = "Look the number up in NVIDIA's list of Xid errors: it tells whether the program, the driver or the hardware is at fault.";
        let details = vec![format!("`{}`", message.text.replace('`', "'"))];
        Some(Cause { time, kind: "xid", key: sentence.clone(), sentence, details, advice, stall: None, rank: 1 })
    };
    let mut causes = Vec::from_iter(stalls.iter().map(of_stall).chain(log.messages.iter().filter_map(of_xid)));
    causes.sort_by_key(|cause| cause.time.start);
    causes
}

/// A GPU's state at a marker.
#[derive(Clone, Debug)]
pub struct Change {
    /// Which GPU.
    pub gpu: u32,
    /// `PState` or `ThrottleReasons`.
    pub name: &'static str,
    /// Each value that it had in that second.
    pub values: Vec<String>,
}

/// A marker, and the second before it.
#[derive(Clone, Debug)]
pub struct Hitch {
    /// Its place among the user's markers, or among the automatic ones.
    pub number: usize,
    /// The marker.
    pub marker: Marker,
    /// Whether the recording still had room for what happened.
    pub is_kept: bool,
    /// What best explains it.
    pub cause: Option<Cause>,
    /// The slow calls, the longest first.
    pub slow_calls: Vec<Call>,
    /// The waits for locks, the longest first.
    pub waits: Vec<Wait>,
    /// The RPCs that were kept, the longest first.
    pub rpcs: Vec<Call>,
    /// The GPUs' states.
    pub states: Vec<Change>,
    /// The driver's lines in the kernel's log.
    pub messages: Vec<Message>,
}

/// Rows in the order of their starts, to be asked for windows in the order of time.
struct Sweep<'a, T> {
    rest: std::iter::Peekable<Box<dyn Iterator<Item = &'a T> + 'a>>,
    open: Vec<&'a T>,
    time: fn(&T) -> Interval,
}

impl<'a, T> Sweep<'a, T> {
    fn new(rows: impl Iterator<Item = &'a T> + 'a, time: fn(&T) -> Interval) -> Self {
        Self { rest: (Box::new(rows) as Box<dyn Iterator<Item = _>>).peekable(), open: Vec::new(), time }
    }

    /// Those that touch the window, the longest first.
    fn touching(&mut self, window: Interval) -> Vec<&'a T> {
        let time = self.time;
        self.open.retain(|row| time(row).end >= window.start);
        let begun = std::iter::from_fn(|| self.rest.next_if(|row| time(row).start <= window.end));
        self.open.extend(begun.filter(|row| time(row).end >= window.start));
        let mut rows = self.open.clone();
        rows.sort_by_key(|row| -time(row).duration());
        rows
    }
}

fn states(trace: &Trace, window: Interval) -> Vec<Change> {
    let change = |counter: &gpusight_model::Counter| {
        let name =
            [Basic::PState, Basic::ThrottleReasons].map(Basic::name).into_iter().find(|name| *name == counter.name)?;
        let [first, last] = [window.start, window.end].map(|edge| counter.times.partition_point(|&time| time <= edge));
        let readings = reading_at(counter, window.start).into_iter().chain(counter.values[first..last].iter().copied());
        let mut values =
            Vec::from_iter(readings.filter(|value| !value.is_nan()).filter_map(|value| counter.labels.show(value)));
        values.dedup();
        Some(Change { gpu: counter.device?, name, values }).filter(|change| !change.values.is_empty())
    };
    trace.counters.iter().filter_map(change).collect()
}

pub(super) fn of(trace: &Trace, log: &DriverLog, causes: &[Cause]) -> Vec<Hitch> {
    let is_slow = |call: &&Call| {
        let request = log.request(call.request);
        call.time.duration() >= log.state.warn_ns && !request.is_wait && !request.is_rpc()
    };
    let mut slow_calls = Sweep::new(log.calls.iter().filter(is_slow), |call| call.time);
    let mut rpcs =
        Sweep::new(log.calls.iter().filter(|call| log.request(call.request).module == RPC), |call| call.time);
    let (mut causes, mut waits) =
        (Sweep::new(causes.iter(), |cause| cause.time), Sweep::new(log.waits.iter(), |wait| wait.time));
    let mut messages = Sweep::new(log.messages.iter(), |message| Interval::new(message.time, message.time));
    let hitch = |(number, marker): (usize, Marker)| {
        let window = marker.window();
        let weight = |cause: &&Cause| {
            let is_blocking = cause.stall.is_some_and(|stall| stall.holder().is_some());
            (cause.rank, cause.time.duration() * if is_blocking { BLOCKING_WEIGHT } else { 1 })
        };
        Hitch {
            number,
            marker,
            is_kept: log.state.full_from.is_none_or(|full| marker.time < full),
            cause: causes.touching(window).into_iter().max_by_key(weight).cloned(),
            slow_calls: slow_calls.touching(window).into_iter().copied().collect(),
            waits: waits.touching(window).into_iter().copied().collect(),
            rpcs: rpcs.touching(window).into_iter().copied().collect(),
            states: states(trace, window),
            messages: messages.touching(window).into_iter().cloned().collect(),
        }
    };
    log.numbered_markers().map(hitch).collect()
}

impl Hitch {
    /// Whether the user has set its marker.
    pub fn is_marked(&self) -> bool {
        self.marker.trigger != Trigger::Automatic
    }

    /// In a line.
    pub fn title(&self) -> String {
        let nothing = if self.is_kept { "no stall in the driver" } else { "unknown, since the recording was full" };
        let cause = self.cause.as_ref().map_or(nothing, |cause| &cause.sentence);
        let lead = if self.is_marked() { "Marker" } else { "Automatic marker" };
        format!("{lead} {} at {}: {cause}", self.number, moment(self.marker.time))
    }

    /// What happened, a thing in a line.
    pub fn evidence(&self, log: &DriverLog) -> Vec<String> {
        fn listed(lines: impl ExactSizeIterator<Item = String>, noun: &str) -> impl Iterator<Item = String> {
            let more = lines
                .len()
                .checked_sub(MOST_LISTED)
                .filter(|&more| more > 0)
                .map(|more| format!("and {}", counted(more, noun)));
            lines.take(MOST_LISTED).chain(more)
        }
        let (who, name) = (|caller| quoted(&log.caller(caller).name()), |request| quoted(&log.request(request).name));
        let when = |time: Interval| format!("{} at {}", duration(time.duration()), moment(time.start));
        let call = |call: &Call| {
            let request = log.request(call.request);
            let gpu = call.gpu.map_or("an unknown GPU".into(), |gpu| format!("GPU {gpu}"));
            let failure = request
                .status
                .as_ref()
                .filter(|_| request.has_failed())
                .map_or(String::new(), |status| format!(", with {status}"));
            format!("{}: {} in {}, on {gpu}{failure}", when(call.time), who(call.caller), name(call.request))
        };
        let wait = |wait: &Wait| {
            let within = wait
                .holder
                .and_then(|holder| holder.request)
                .map_or(String::new(), |request| format!(" in {}", name(request)));
            let holder = wait.holder.map_or("an unknown holder".into(), |holder| who(holder.caller));
            format!("{}: {} blocked by {holder}{within}", when(wait.time), who(wait.caller))
        };
        let rpcs = self.rpcs.first().map(|longest| {
            let (all, total) =
                (counted(self.rpcs.len(), "RPC"), duration(self.rpcs.iter().map(|rpc| rpc.time.duration()).sum()));
            format!(
                "{all} of {total} in all; the longest is {}: {} for {}",
                duration(longest.time.duration()),
                name(longest.request),
                who(longest.caller)
            )
        });
        let is_telling = |change: &&Change| change.name == Basic::PState.name() || change.values != ["none"];
        let states = self.states.iter().filter(is_telling).map(|Change { gpu, name, values }| {
            let what = if *name == Basic::PState.name() { "p-state" } else { "throttle reasons" };
            format!("GPU {gpu}'s {what}: {}", values.join(" → "))
        });
        let messages = self.messages.iter().map(|message| format!("kernel log: `{}`", message.text.replace('`', "'")));
        let long_waits =
            &self.waits[..self.waits.partition_point(|wait| 4 * wait.time.duration() >= log.state.warn_ns)];
        listed(self.slow_calls.iter().map(call), "more slow call")
            .chain(listed(long_waits.iter().map(wait), "more wait"))
            .chain(rpcs)
            .chain(states.reduce(|a, b| format!("{a}; {b}")))
            .chain(listed(messages, "more line"))
            .collect()
    }
}
