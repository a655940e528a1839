//! What each thread was doing at any time, for questions that are asked in the order of time.

use gpusight_model::{Calls, Event, Events, Id, Interval, NameId, Names, Pool, ThreadId, Trace};
use rustc_hash::FxHashMap;

use super::{Activity, Cause, CauseId, Share, Shares};
use crate::stutter::Why;
use crate::sums::plain_name;
use crate::{CallKind, Job};

/// The driver's stalls, overheads, CUDA calls, OS calls and ranges: the most specific first.
const LAYERS: usize = 5;

/// Each thread's events, as their rows and causes.
pub(crate) struct Threads {
    pub causes: Pool<CauseId, Cause>,
    layers: [Vec<Vec<(u32, CauseId)>>; LAYERS],
    stalls: Calls,
}

/// The driver's stalls on the trace's threads, with their sentences. A call that is slow by itself while its thread
/// allocates or loads code is only the way in which that is done.
fn driver_stalls(trace: &Trace) -> (Calls, Names) {
    let (mut stalls, mut names) = (Calls::default(), Names::default());
    let Some(log) = &trace.driver else { return (stalls, names) };
    let threads = FxHashMap::from_iter(trace.threads.iter().map(|(id, &thread)| (thread, id)));
    let is_heavy = trace
        .names
        .map(|name| matches!(CallKind::of(plain_name(name)), CallKind::Allocate | CallKind::Free | CallKind::LoadCode));
    let (mut heavy, mut heavy_until) =
        (trace.api_calls.iter().filter(|call| is_heavy[call.what.index()]).peekable(), trace.threads.map(|_| i64::MIN));
    for stall in crate::stutter::stalls(log, log.state.warn_ns) {
        let (Some(&place), middle) =
            (threads.get(&log.caller(stall.caller).id()), stall.time.start.midpoint(stall.time.end))
        else {
            continue;
        };
        while let Some(call) = heavy.next_if(|call| call.time.start <= middle) {
            heavy_until[call.place.index()] = call.time.end;
        }
        if matches!(stall.why, Why::Blocked { .. }) || heavy_until[place.index()] < middle {
            stalls.push(Event {
                time: stall.time,
                what: names.intern(&stall.sentence(log, false)),
                place,
                correlation: 0,
            });
        }
    }
    (stalls, names)
}

impl Threads {
    pub fn of(job: &Job<'_>) -> Self {
        let trace = job.trace;
        let mut causes = Pool::default();
        for activity in [Activity::Untraced, Activity::Queued] {
            causes.intern(Cause { activity, name: "".into() });
        }
        let mut cause = |activity, name: &str| Some(causes.intern(Cause { activity, name: name.into() }));
        let (threads, names) = (trace.threads.values().len(), trace.names.count());
        let (stalls, sentences) = driver_stalls(trace);
        let layers = [
            layer(&stalls, threads, sentences.count(), NameId::index, |name| {
                cause(Activity::DriverStall, &sentences[name])
            }),
            layer(&trace.overheads, threads, names, NameId::index, |name| {
                cause(Activity::of_overhead(&trace.names[name])?, &trace.names[name])
            }),
            layer(&trace.api_calls, threads, names, NameId::index, |name| {
                let name = plain_name(&trace.names[name]);
                cause(Activity::Call(CallKind::of(name)), name)
            }),
            layer(&trace.os_calls, threads, names, NameId::index, |name| cause(Activity::OsCall, &trace.names[name])),
            layer(
                &trace.ranges,
                threads,
                job.folded.names.count(),
                |label| job.folded.id(label).index(),
                |label| cause(Activity::Range, job.folded.shown(trace, job.folded.id(label))),
            ),
        ];
        Self { causes, layers, stalls }
    }
}

/// `cause` is asked once for each `key`, of which there are `keys`.
fn layer<W: Copy>(
    events: &Events<W, ThreadId>,
    threads: usize,
    keys: usize,
    key: impl Fn(W) -> usize,
    mut cause: impl FnMut(W) -> Option<CauseId>,
) -> Vec<Vec<(u32, CauseId)>> {
    let mut counts = vec![0; threads];
    events.iter().for_each(|event| counts[event.place.index()] += 1);
    let mut layer: Vec<Vec<_>> = counts.into_iter().map(Vec::with_capacity).collect();
    let mut known = vec![None; if events.is_empty() { 0 } else { keys }];
    for (row, event) in events.iter().enumerate() {
        if let Some(cause) = *known[key(event.what)].get_or_insert_with(|| cause(event.what)) {
            layer[event.place.index()].push((row as u32, cause));
        }
    }
    layer
}

/// How far one layer of one thread has been read.
#[derive(Clone, Default)]
struct Cursor {
    next: usize,
    /// The events that have begun, with their ends: the latest on top.
    open: Vec<(i64, CauseId)>,
    /// The answer for the last time asked about, and until when it holds.
    current: Option<(Option<CauseId>, i64)>,
}

impl Cursor {
    /// The innermost event at `now`, and until when it is that.
    #[inline]
    fn at(&mut self, now: i64, rows: &[(u32, CauseId)], time: impl Fn(usize) -> Interval) -> (Option<CauseId>, i64) {
        if let Some(current) = self.current.filter(|&(_, until)| now < until) {
            return current;
        }
        while self.open.pop_if(|top| top.0 <= now).is_some() {}
        let mut until = i64::MAX;
        while let Some(&(row, cause)) = rows.get(self.next) {
            let time = time(row as usize);
            if time.start > now {
                until = time.start;
                break;
            }
            if time.end > now {
                self.open.push((time.end, cause));
            }
            self.next += 1;
        }
        *self.current.insert(self.open.last().map_or((None, until), |&(end, cause)| (Some(cause), until.min(end))))
    }
}

pub(super) struct Watcher<'a> {
    job: &'a Job<'a>,
    threads: &'a Threads,
    cursors: Vec<[Cursor; LAYERS]>,
}

impl<'a> Watcher<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        Self { job, threads: job.threads(), cursors: job.trace.threads.map(|_| Default::default()) }
    }

    /// Adds what `thread` did during `time` to `shares`. That is no earlier than any time asked about before.
    pub fn attribute(&mut self, thread: Option<ThreadId>, time: Interval, shares: &mut Shares) {
        let trace = self.job.trace;
        let mut now = time.start;
        while now < time.end {
            let found = thread.map_or([(None, i64::MAX); LAYERS], |thread| {
                let [stalls, overheads, api_calls, os_calls, ranges] = &mut self.cursors[thread.index()];
                let rows = |layer: usize| &self.threads.layers[layer][thread.index()][..];
                [
                    stalls.at(now, rows(0), |row| self.threads.stalls.time(row)),
                    overheads.at(now, rows(1), |row| trace.overheads.time(row)),
                    api_calls.at(now, rows(2), |row| trace.api_calls.time(row)),
                    os_calls.at(now, rows(3), |row| trace.os_calls.time(row)),
                    ranges.at(now, rows(4), |row| trace.ranges.time(row)),
                ]
            });
            let until = found.iter().fold(time.end, |until, layer| until.min(layer.1));
            let cause = found.iter().find_map(|layer| layer.0).unwrap_or(CauseId::UNTRACED);
            shares.add(Share { cause, range: found[LAYERS - 1].0.filter(|&range| range != cause), ns: until - now });
            now = until;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_cursor_finds_the_open_event_that_began_last(
            mut spans in prop::collection::vec((0..60i64, 0..30i64), 0..20),
            times in prop::collection::btree_set(0..100i64, 0..40),
        ) {
            spans.sort_by_key(|span| span.0);
            let rows: Vec<_> = (0..spans.len()).map(|row| (row as u32, CauseId::at(row))).collect();
            let time = |row: usize| Interval::new(spans[row].0, spans[row].0 + spans[row].1);
            let open = |t| (0..spans.len()).rev().find(|&row| time(row).start <= t && t < time(row).end).map(CauseId::at);
            let mut cursor = Cursor::default();
            for now in times {
                let (found, until) = cursor.at(now, &rows, time);
                prop_assert!(until > now && (now..until.min(100)).all(|t| open(t) == found));
            }
        }
    }
}
