//! What happened in a GPU's kernel driver: its calls, its RPCs to the GPU's firmware, and the waits for its locks.

use std::collections::BTreeMap;

use crate::timeline::Role;
use crate::{Event, Interval, Process, SpanTrack, Thread, Trace};

/// The [`Request::module`] of RPCs to the firmware.
pub const RPC: &str = "gsp";
/// That of the firmware's own messages, which a thread handles but has not caused.
pub const RPC_EVENT: &str = "gsp-event";

/// A thread that calls the driver. Its names are untrusted text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Caller {
    /// Its process.
    pub pid: u32,
    /// Its own number.
    pub tid: u32,
    /// The name of its process.
    pub process: String,
    /// Its own name.
    pub thread: String,
    /// Whether it is gpusight's.
    pub is_own: bool,
}

impl Caller {
    /// Its numbers.
    pub fn id(&self) -> Thread {
        Thread { pid: self.pid, tid: self.tid }
    }

    /// Such as `game` or `game/render`.
    pub fn name(&self) -> String {
        match self {
            Self { is_own: true, .. } => "gpusight (own call)".into(),
            Self { process, thread, .. } if process == thread => process.clone(),
            Self { process, thread, .. } => format!("{process}/{thread}"),
        }
    }
}

/// What was asked of the driver, and its answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// The kernel module, the path of a device node, [`RPC`] or [`RPC_EVENT`].
    pub module: String,
    /// The way in: an ioctl's name, `open`, `close` or `mmap`, or an RPC's function.
    pub entry: String,
    /// The number of that.
    pub number: u32,
    /// Its most telling name, such as that of a control command.
    pub name: String,
    /// Its fields, such as `hClient=0x1, cmd=0x2`, without pointers.
    pub parameters: String,
    /// The name of its status, if it has ended and tells one.
    pub status: Option<String>,
    /// Whether it is long by design, as a wait for a vertical blank is.
    pub is_wait: bool,
}

impl Request {
    /// Whether it is between the driver and the firmware, and no call of a program.
    pub fn is_rpc(&self) -> bool {
        self.module == RPC || self.module == RPC_EVENT
    }

    /// Whether its status is an error.
    pub fn has_failed(&self) -> bool {
        self.status.as_deref().is_some_and(|status| !matches!(status, "OK" | "NV_OK"))
    }
}

/// A call or an RPC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// When.
    pub time: Interval,
    /// A position in [`DriverLog::callers`].
    pub caller: u32,
    /// A position in [`DriverLog::requests`].
    pub request: u32,
    /// The id of its GPU, if that is known.
    pub gpu: Option<u16>,
}

/// Who had a lock while another waited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// A position in [`DriverLog::callers`].
    pub caller: u32,
    /// The call that it was in.
    pub request: Option<u32>,
    /// For how much of the wait.
    pub ns: i64,
}

/// A wait for one of the driver's locks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// When.
    pub time: Interval,
    /// Who waited.
    pub caller: u32,
    /// The call that it was in.
    pub request: Option<u32>,
    /// Whether it is a GPU's own lock, whose holder is inferred, and not one of the whole driver.
    pub is_gpu_lock: bool,
    /// Who had the lock for most of the time.
    pub holder: Option<Holder>,
}

/// What set a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// A double tap.
    Key,
    /// SIGUSR1.
    Signal,
    /// A slow call.
    Automatic,
}

impl Trigger {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Key, Self::Signal, Self::Automatic];

    /// Its name in files.
    pub fn key(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Signal => "signal",
            Self::Automatic => "automatic",
        }
    }
}

/// A moment just after a hitch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    /// When.
    pub time: i64,
    /// What set it.
    pub trigger: Trigger,
}

impl Marker {
    /// The time in which its hitch is looked for.
    pub fn window(self) -> Interval {
        Interval::new(self.time - 1_000_000_000, self.time)
    }
}

/// A line of the driver in the kernel's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// When it was read.
    pub time: i64,
    /// The id of the GPU that it names.
    pub gpu: Option<u16>,
    /// The number of the error, if it is an Xid.
    pub xid: Option<u32>,
    /// The line.
    pub text: String,
}

/// All calls of one name, also those that were not kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Total {
    /// As [`Request::module`].
    pub module: String,
    /// As [`Request::name`].
    pub name: String,
    /// Whether they are gpusight's own.
    pub is_own: bool,
    /// Whether they are long by design.
    pub is_wait: bool,
    /// How many there were.
    pub count: u64,
    /// How many of them failed.
    pub failed: u64,
    /// Their time.
    pub total_ns: i64,
    /// The longest.
    pub max_ns: i64,
}

impl Total {
    /// None yet of such calls.
    pub fn of(request: &Request, is_own: bool) -> Self {
        Self {
            module: request.module.clone(),
            name: request.name.clone(),
            is_own,
            is_wait: request.is_wait,
            ..Self::default()
        }
    }

    /// Adds a call.
    pub fn add(&mut self, ns: i64, has_failed: bool) {
        self.count += 1;
        self.failed += u64::from(has_failed);
        self.total_ns = self.total_ns.saturating_add(ns);
        self.max_ns = self.max_ns.max(ns);
    }

    /// As [`Request::is_rpc`].
    pub fn is_rpc(&self) -> bool {
        self.module == RPC || self.module == RPC_EVENT
    }
}

/// A part of a capture, which may be missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    /// Its name.
    pub name: String,
    /// Whether it was recorded.
    pub is_active: bool,
    /// How, or why not.
    pub detail: String,
}

/// A capture as a whole, so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// Time zero, in nanoseconds since 1970.
    pub start_utc_ns: Option<i64>,
    /// How long it ran.
    pub duration_ns: i64,
    /// The calls, RPCs and lock waits that were seen.
    pub events: u64,
    /// Those that were missed, if that is known.
    pub lost: Option<u64>,
    /// Shorter calls were only kept around markers.
    pub min_ns: i64,
    /// Calls from this length on are slow.
    pub warn_ns: i64,
    /// From when on quick calls were not kept, since the file neared its limit.
    pub thinned_from: Option<i64>,
    /// From when on only totals were kept.
    pub full_from: Option<i64>,
    /// Its layers.
    pub layers: Vec<Layer>,
    /// Its calls and RPCs by name.
    pub totals: Vec<Total>,
}

/// A capture, with its lists in the order of time; or a part of one as it is made, which goes on from the callers and
/// requests of the parts before it, and whose state is empty unless it has changed.
#[derive(Clone, Debug, Default)]
pub struct DriverLog {
    /// The capture as a whole.
    pub state: State,
    /// The threads.
    pub callers: Vec<Caller>,
    /// What they asked.
    pub requests: Vec<Request>,
    /// The calls and RPCs that were kept.
    pub calls: Vec<Call>,
    /// Waits for locks.
    pub waits: Vec<Wait>,
    /// Markers.
    pub markers: Vec<Marker>,
    /// The driver's lines in the kernel's log.
    pub messages: Vec<Message>,
}

impl DriverLog {
    /// The caller at this position.
    pub fn caller(&self, at: u32) -> &Caller {
        &self.callers[at as usize]
    }

    /// The request at this position.
    pub fn request(&self, at: u32) -> &Request {
        &self.requests[at as usize]
    }

    /// Whether it is a part with nothing new.
    pub fn is_empty(&self) -> bool {
        self.calls.len() + self.waits.len() + self.markers.len() + self.messages.len() + self.state.layers.len() == 0
    }

    /// Orders the lists by time, a call before those within it, and the totals by size.
    pub fn sort(&mut self) {
        self.calls.sort_by_key(|call| (call.time.start, -call.time.end));
        self.waits.sort_by_key(|wait| wait.time.start);
        self.markers.sort_by_key(|marker| marker.time);
        self.messages.sort_by_key(|message| message.time);
        self.state.totals.sort_by(|a, b| (b.total_ns, &a.name).cmp(&(a.total_ns, &b.name)));
    }

    /// The markers, each with its number among the user's or among the automatic ones.
    pub fn numbered_markers(&self) -> impl Iterator<Item = (usize, Marker)> {
        self.markers.iter().scan([0; 2], |counts, &marker| {
            let count = &mut counts[usize::from(marker.trigger == Trigger::Automatic)];
            *count += 1;
            Some((*count, marker))
        })
    }

    /// The totals of the calls that were kept.
    pub fn kept_totals(&self) -> Vec<Total> {
        let mut totals = BTreeMap::new();
        for call in &self.calls {
            let (request, is_own) = (self.request(call.request), self.caller(call.caller).is_own);
            let key = (&request.module, &request.name, request.is_wait, is_own);
            totals
                .entry(key)
                .or_insert_with(|| Total::of(request, is_own))
                .add(call.time.duration(), request.has_failed());
        }
        totals.into_values().collect()
    }

    /// Makes it a part of `trace`, on whose clock its own zero is at `shift`.
    pub fn put_into(mut self, trace: &mut Trace, shift: i64) {
        let moved = |time: &mut i64| *time = time.saturating_add(shift).clamp(-Interval::LIMIT / 2, Interval::LIMIT);
        let spans =
            self.calls.iter_mut().map(|call| &mut call.time).chain(self.waits.iter_mut().map(|wait| &mut wait.time));
        spans.flat_map(|time| [&mut time.start, &mut time.end]).for_each(moved);
        self.markers.iter_mut().for_each(|marker| moved(&mut marker.time));
        self.messages.iter_mut().for_each(|message| moved(&mut message.time));
        let mut processes: BTreeMap<_, _> =
            trace.processes.drain(..).map(|process| (process.pid, process.name)).collect();
        for caller in &self.callers {
            trace.thread_names.entry(caller.id()).or_insert_with(|| caller.name());
            if trace.about.counters_only {
                processes.insert(caller.pid, Some(caller.process.clone()));
            }
        }
        trace.processes = processes.into_iter().map(|(pid, name)| Process { pid, name }).collect();
        trace.driver = Some(self);
    }

    /// For each thread a track of its calls, one of its RPCs and one of its waits; and the markers and messages.
    pub fn tracks(&self) -> Vec<SpanTrack> {
        let mut tracks: BTreeMap<_, SpanTrack> = BTreeMap::new();
        let mut add = |caller: Option<u32>, track: &'static str, role, time, name: &str| {
            let thread = caller.map(|caller| self.caller(caller).id());
            let empty = || SpanTrack { name: track.into(), thread, role, ..SpanTrack::default() };
            let track = tracks.entry((thread, track)).or_insert_with(empty);
            track.spans.push(Event { time, what: track.names.intern(name), place: (), correlation: 0 });
        };
        for call in &self.calls {
            let request = self.request(call.request);
            let track = if request.is_rpc() { "Firmware RPCs" } else { "Driver calls" };
            add(Some(call.caller), track, Role::Driver, call.time, &request.name);
        }
        for wait in &self.waits {
            let holder = wait.holder.map_or("an unknown holder".into(), |holder| self.caller(holder.caller).name());
            add(Some(wait.caller), "Lock waits", Role::LockWait, wait.time, &format!("waits for {holder}"));
        }
        let instant = |time| Interval::new(time, time);
        for (number, marker) in self.numbered_markers() {
            let track = if marker.trigger == Trigger::Automatic { "Automatic markers" } else { "Marked hitches" };
            add(None, track, Role::Mark, instant(marker.time), &format!("marker {number}"));
        }
        for message in &self.messages {
            add(None, "Kernel log", Role::Mark, instant(message.time), &message.text);
        }
        tracks.into_values().collect()
    }
}
