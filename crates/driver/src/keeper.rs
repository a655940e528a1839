//! Decides what of a capture is kept, and counts all of it. Neither its memory nor its output grows beyond a limit.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use gpusight_formats::driver_text::Line;
use gpusight_model::Interval;
use gpusight_model::driver::{Call, Caller, DriverLog, Holder, Marker, Message, Request, State, Total, Trigger, Wait};
use rustc_hash::FxHashMap;

use crate::Options;

const SECOND: i64 = 1_000_000_000;
/// All calls are kept from so long before a marker, since a hand is slow, until so long after it.
const BEFORE_NS: i64 = 2 * SECOND;
const AFTER_NS: i64 = SECOND / 2;
/// A marker is known only at the second tap.
const HELD_BACK_NS: i64 = BEFORE_NS + SECOND / 2;
const MOST_HELD_BACK: usize = 500_000;
/// Further names share one total.
const MOST_NAMES: usize = 4096;
/// A terminal draws through the driver too, so what it is shown must not feed on itself.
const MOST_SHOWN_A_SECOND: u32 = 20;

/// No row takes more of the file than this, beside its texts.
const CALL_BYTES: u64 = 36;
const ROW_BYTES: u64 = 64;
/// For the empty tables, the totals, and so many of the user's markers after the recording is full.
const RESERVED_BYTES: u64 = 800_000;
const MOST_LATE_MARKERS: u32 = 1000;

/// Something to show as it happens.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly all are lines")]
pub enum Shown {
    /// An event, and whether it is slow or grave.
    Line(Line<Caller, Request>, bool),
    /// So many were not shown.
    Skipped(u32),
}

/// A value that gets its id when the first row that refers to it is kept.
#[derive(Debug)]
pub(crate) struct Lazy<T> {
    pub value: T,
    id: Cell<Option<u32>>,
    /// The positions of a request's totals: that of others, and of our own calls.
    totals: [Cell<Option<usize>>; 2],
}

pub(crate) type Shared<T> = Rc<Lazy<T>>;

pub(crate) fn shared<T>(value: T) -> Shared<T> {
    Rc::new(Lazy { value, id: Cell::default(), totals: Default::default() })
}

/// A thread, and the call that it is in.
pub(crate) type Party = (Shared<Caller>, Option<Shared<Request>>);

pub(crate) struct Seen {
    pub time: Interval,
    pub caller: Shared<Caller>,
    pub request: Shared<Request>,
    pub gpu: Option<u16>,
}

pub(crate) struct Keeper {
    pub state: State,
    /// What has been kept since it was last taken.
    pub part: DriverLog,
    pub shown: Vec<Shown>,
    show_ns: i64,
    /// The second that is being shown, and its lines.
    showing: (i64, u32),
    counts: [u32; 2],
    names: FxHashMap<(String, String, bool, bool), usize>,
    held_back: VecDeque<Seen>,
    /// After a marker, all calls are kept up to this time, or until the recording has so many bytes.
    keep_all_until: (i64, u64),
    last_automatic: i64,
    late_markers: u32,
    /// The latest time at which anything was written.
    now: i64,
    bytes: u64,
    max_bytes: u64,
}

impl Keeper {
    pub fn new(options: &Options) -> Self {
        let (part, shown, showing, counts, names, held_back) = Default::default();
        Self {
            state: State { min_ns: options.min_ns, warn_ns: options.warn_ns, lost: Some(0), ..State::default() },
            part,
            shown,
            show_ns: options.show_ns,
            showing,
            counts,
            names,
            held_back,
            keep_all_until: (i64::MIN, 0),
            late_markers: 0,
            now: 0,
            last_automatic: i64::MIN,
            bytes: 0,
            max_bytes: options.max_bytes.saturating_sub(RESERVED_BYTES),
        }
    }

    /// Whether so many bytes more may be written at this time.
    pub fn spend(&mut self, bytes: u64, time: i64) -> bool {
        (self.bytes, self.now) = (self.bytes + bytes, self.now.max(time));
        if self.bytes > self.max_bytes / 2 {
            self.state.thinned_from.get_or_insert(self.now);
        }
        if self.bytes > self.max_bytes {
            self.state.full_from.get_or_insert(self.now);
        }
        self.state.full_from.is_none()
    }

    fn caller_id(&mut self, caller: &Lazy<Caller>) -> u32 {
        caller.id.get().unwrap_or_else(|| {
            self.bytes += ROW_BYTES + (caller.value.process.len() + caller.value.thread.len()) as u64;
            self.part.callers.push(caller.value.clone());
            caller.id.set(Some(self.counts[0]));
            self.counts[0] += 1;
            self.counts[0] - 1
        })
    }

    fn request_id(&mut self, request: &Lazy<Request>) -> u32 {
        request.id.get().unwrap_or_else(|| {
            let Request { module, entry, name, parameters, .. } = &request.value;
            self.bytes +=
                ROW_BYTES + [module, entry, name, parameters].map(|text| text.len() as u64).iter().sum::<u64>();
            self.part.requests.push(request.value.clone());
            request.id.set(Some(self.counts[1]));
            self.counts[1] += 1;
            self.counts[1] - 1
        })
    }

    fn total_of(&mut self, request: &Request, is_own: bool) -> usize {
        let mut total = Total::of(request, is_own);
        let key = |total: &Total| (total.module.clone(), total.name.clone(), total.is_wait, is_own);
        if self.names.len() >= MOST_NAMES && !self.names.contains_key(&key(&total)) {
            total.name = "(others)".into();
        }
        *self.names.entry(key(&total)).or_insert_with(|| {
            self.state.totals.push(total);
            self.state.totals.len() - 1
        })
    }

    fn keep(&mut self, seen: &Seen) {
        if self.spend(CALL_BYTES, seen.time.end) {
            let (caller, request) = (self.caller_id(&seen.caller), self.request_id(&seen.request));
            self.part.calls.push(Call { time: seen.time, caller, request, gpu: seen.gpu });
        }
    }

    /// Ends the second that is being shown, if it is over.
    pub fn tick(&mut self, time: i64) {
        if time / SECOND > self.showing.0 {
            let skipped = self.showing.1.saturating_sub(MOST_SHOWN_A_SECOND);
            self.shown.extend((skipped > 0).then_some(Shown::Skipped(skipped)));
            self.showing = (time / SECOND, 0);
        }
    }

    fn show(&mut self, time: i64, is_grave: bool, line: impl FnOnce() -> Line<Caller, Request>) {
        self.tick(time);
        // Quick calls leave half of the lines to slow ones.
        let has_room = self.showing.1 < MOST_SHOWN_A_SECOND / if is_grave { 1 } else { 2 };
        self.shown.extend(has_room.then(|| Shown::Line(line(), is_grave)));
        self.showing.1 += u32::from(has_room || is_grave);
    }

    fn mark_by_itself(&mut self, time: i64) {
        if time >= self.last_automatic.saturating_add(SECOND) {
            self.last_automatic = time;
            self.mark(Marker { time, trigger: Trigger::Automatic });
        }
    }

    pub fn call(&mut self, seen: Seen) {
        let (ns, request, is_own) = (seen.time.duration(), &seen.request.value, seen.caller.value.is_own);
        let known = &seen.request.totals[usize::from(is_own)];
        let total = known.get().unwrap_or_else(|| self.total_of(request, is_own));
        known.set(Some(total));
        self.state.totals[total].add(ns, request.has_failed());
        self.state.events += 1;

        let is_long = ns >= self.state.warn_ns;
        let is_slow = is_long && !request.is_wait && !is_own && !request.is_rpc();
        if is_slow || ns >= self.show_ns && self.show_ns < self.state.warn_ns && !request.is_rpc() {
            self.show(seen.time.end, is_slow, || {
                Line::Call(seen.time, seen.caller.value.clone(), request.clone(), seen.gpu)
            });
        }
        if is_slow {
            self.mark_by_itself(seen.time.end);
        }
        let is_wanted = if self.state.thinned_from.is_some() {
            is_long && !request.is_wait
        } else {
            is_long || ns >= self.state.min_ns
        };
        if is_wanted || seen.time.start <= self.keep_all_until.0 && self.bytes < self.keep_all_until.1 {
            return self.keep(&seen);
        }
        let is_full = self.held_back.len() >= MOST_HELD_BACK;
        self.held_back.pop_front_if(|_| is_full);
        while self.held_back.pop_front_if(|old| old.time.end < seen.time.end - HELD_BACK_NS).is_some() {}
        self.held_back.push_back(seen);
    }

    pub fn wait(&mut self, time: Interval, waiter: &Party, is_gpu_lock: bool, holder: Option<(&Party, i64)>) {
        self.state.events += 1;
        let is_slow = time.duration() >= self.state.warn_ns && !waiter.0.value.is_own;
        if is_slow {
            self.show(time.end, true, || {
                Line::Wait(time, waiter.0.value.clone(), holder.map(|holder| holder.0.0.value.clone()))
            });
            self.mark_by_itself(time.end);
        }
        if (is_slow || self.state.thinned_from.is_none()) && self.spend(ROW_BYTES, time.end) {
            let mut ids =
                |party: &Party| (self.caller_id(&party.0), party.1.as_ref().map(|request| self.request_id(request)));
            let (caller, request) = ids(waiter);
            let holder = holder.map(|(party, ns)| (ids(party), ns)).map(|((caller, request), ns)| Holder {
                caller,
                request,
                ns,
            });
            self.part.waits.push(Wait { time, caller, request, is_gpu_lock, holder });
        }
    }

    pub fn mark(&mut self, marker: Marker) {
        let is_users = marker.trigger != Trigger::Automatic;
        self.shown.extend(is_users.then_some(Shown::Line(Line::Marker(marker), true)));
        let has_room = self.spend(ROW_BYTES, marker.time);
        self.late_markers += u32::from(is_users && !has_room);
        self.part.markers.extend((has_room || is_users && self.late_markers <= MOST_LATE_MARKERS).then_some(marker));
        // The last tenth of the file is for slow calls, and its second half is not for what nobody has marked.
        let room = (self.max_bytes / 10 * 9).saturating_sub(self.bytes);
        if room == 0 || !is_users && self.state.thinned_from.is_some() {
            return;
        }
        // A marker takes half of the room at most, and the calls nearest to it first.
        let [before, after] = [room * 2 / 5, room / 2].map(|share| self.bytes + share);
        let around = std::mem::take(&mut self.held_back);
        for seen in around.iter().rev().filter(|seen| seen.time.end >= marker.time - BEFORE_NS) {
            if self.bytes >= before {
                break;
            }
            self.keep(seen);
        }
        self.keep_all_until = (self.keep_all_until.0.max(marker.time + AFTER_NS), after);
    }

    pub fn message(&mut self, message: Message) {
        if message.xid.is_some() {
            self.show(message.time, true, || Line::Message(message.clone()));
            self.mark_by_itself(message.time);
        }
        if (message.xid.is_some() || self.state.thinned_from.is_none())
            && self.spend(ROW_BYTES + 2 * message.text.len() as u64, message.time)
        {
            self.part.messages.push(message);
        }
    }
}
