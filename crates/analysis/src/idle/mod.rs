//! The gaps in a GPU's work, and what the thread that launched the next work was doing in each.
//!
//! Each moment of a gap has one cause. Once the launching call has returned, the work is queued. Before that, the cause
//! is the most specific thing on that thread: a stall of the kernel driver, else an overhead, else a CUDA call, else an OS call, else its innermost range.

mod causes;
mod threads;

pub use causes::{Activity, Cause, CauseId};
use gpusight_model::{Id, Interval, ThreadId};
pub(crate) use threads::Threads;
use threads::Watcher;

use crate::breakdown::Class;
use crate::{CallKind, Gpu, Job};

/// Where no calls were traced, a gap this short is taken to be between queued work: no host launches so quickly.
const UNTRACED_HANDOVER_NS: i64 = 5_000;

/// The time that one cause took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// The cause.
    pub cause: CauseId,
    /// The innermost range around the first of that time, unless the cause is that range.
    pub range: Option<CauseId>,
    /// The time.
    pub ns: i64,
}

/// Time summed by cause.
#[derive(Clone, Debug, Default)]
pub struct Shares {
    shares: Vec<Share>,
    /// Where each cause is in `shares`, once there are too many to search.
    places: rustc_hash::FxHashMap<CauseId, usize>,
}

impl Shares {
    /// Adds to a cause's time.
    #[inline]
    pub fn add(&mut self, share: Share) {
        const SEARCHED: usize = 12;
        let next = self.shares.len();
        let place = match self.shares.iter().take(SEARCHED).position(|known| known.cause == share.cause) {
            Some(place) => place,
            None if next < SEARCHED => next,
            None => *self.places.entry(share.cause).or_insert(next),
        };
        if place == next { self.shares.push(share) } else { self.shares[place].ns += share.ns }
    }

    fn clear(&mut self) {
        self.shares.clear();
        if !self.places.is_empty() {
            self.places = Default::default();
        }
    }

    /// The causes, in the order in which they were first added.
    pub fn iter(&self) -> impl Iterator<Item = Share> + '_ {
        self.shares.iter().copied()
    }

    /// The causes, the longest first.
    pub fn ranked(&self) -> Vec<Share> {
        let mut ranked = self.shares.clone();
        ranked.sort_by_key(|share| -share.ns);
        ranked
    }
}

impl Extend<Share> for Shares {
    fn extend<I: IntoIterator<Item = Share>>(&mut self, shares: I) {
        shares.into_iter().for_each(|share| self.add(share));
    }
}

/// A time in which a GPU ran nothing, between two in which it did.
pub struct Gap<'a> {
    /// When.
    pub time: Interval,
    /// The position of the work that ends it, among its GPU's.
    pub next: usize,
    /// Its causes, which add up to it.
    pub shares: &'a Shares,
    /// The largest of those.
    pub main: Share,
    /// The call in which the thread had waited for the GPU to run out of work, if it did.
    pub wait: Option<Share>,
    /// Whether the next work had been launched before the gap began, or before the capture did.
    pub was_queued: bool,
    /// Whether unified memory migrates just before or after it.
    pub at_migration: bool,
    /// Whether work that a filter left out ran in it, so that the GPU was not really idle.
    pub filtered: bool,
}

/// Gives `each` the gaps of at least `least_ns`, in order.
pub fn gaps(job: &Job<'_>, gpu: &Gpu<'_>, least_ns: i64, mut each: impl FnMut(&Gap<'_>)) {
    let (trace, threads) = (job.trace, job.threads());
    let mut watcher = Watcher::new(job);
    let mut launchers = Launchers { job, gpu, searched: 0, thread: None };
    let mut left_out =
        trace.left_out.iter().filter(|event| trace.streams[event.place].device == gpu.device.id).peekable();
    let (mut left_out_until, mut shares) = (i64::MIN, Shares::default());
    // When the work so far ends, and the position of the work that ends then.
    let mut last: Option<(i64, usize)> = None;
    for (next, event) in gpu.work().enumerate() {
        if let Some((end, previous)) = last.filter(|&(end, _)| event.time.start - end >= least_ns.max(1)) {
            let time = Interval::new(end, event.time.start);
            let call = job.launches.call_of(gpu.row(next)).map(|row| trace.api_calls.get(row));
            let queued_from = call.map_or(time.end, |call| call.time.end.clamp(time.start, time.end));
            shares.clear();
            let thread = call.map(|call| call.place).or_else(|| launchers.near(next));
            watcher.attribute(thread, Interval::new(time.start, queued_from), &mut shares);
            if queued_from < time.end {
                shares.add(Share { cause: CauseId::QUEUED, range: None, ns: time.end - queued_from });
            }
            while let Some(event) = left_out.next_if(|event| event.time.start < time.end) {
                left_out_until = left_out_until.max(event.time.end);
            }
            let class = |position| job.classes[gpu.get(position).what.index()];
            // An asynchronous copy of pageable memory that is still in its call when it ends has blocked its thread.
            let blocked_in_copy = || {
                let call = job.launches.call_of(gpu.row(previous));
                class(previous) == Class::PageableCopy && call.is_some_and(|row| trace.api_calls.time(row).end > end)
            };
            let waits = |share: &Share| match threads.causes[share.cause].activity {
                Activity::Call(CallKind::Synchronise | CallKind::BlockingCopy) => true,
                Activity::Call(CallKind::AsyncCopy) => blocked_in_copy(),
                _ => false,
            };
            let Some(main) = shares.iter().max_by_key(|share| share.ns) else { continue };
            each(&Gap {
                time,
                next,
                shares: &shares,
                main,
                wait: shares.iter().find(waits),
                was_queued: call
                    .map_or(!trace.api_calls.is_empty() || time.duration() < UNTRACED_HANDOVER_NS, |call| {
                        call.time.end <= end
                    }),
                at_migration: [previous, next].map(class).contains(&Class::Migration),
                filtered: left_out_until > time.start,
            });
        }
        last = last.max(Some((event.time.end, next)));
    }
}

/// For work without a launching call, the thread that launches the next work that has one, or else the last.
struct Launchers<'a> {
    job: &'a Job<'a>,
    gpu: &'a Gpu<'a>,
    searched: usize,
    thread: Option<ThreadId>,
}

impl Launchers<'_> {
    fn near(&mut self, position: usize) -> Option<ThreadId> {
        let thread =
            |position| Some(self.job.trace.api_calls.get(self.job.launches.call_of(self.gpu.row(position))?).place);
        if position >= self.searched {
            let ahead = (position..self.gpu.count()).find_map(|position| Some((position, thread(position)?)));
            self.searched = ahead.map_or(usize::MAX, |found| found.0);
            self.thread = ahead.map(|found| found.1).or_else(|| (0..position).rev().find_map(thread));
        }
        self.thread
    }
}

/// The time before the first GPU work, and what its thread did then; `None` if the capture began later than that.
pub fn startup(job: &Job<'_>) -> Option<(Interval, Shares)> {
    let trace = job.trace;
    let first = trace.work.iter().next().filter(|_| trace.window.is_none() && trace.left_out.is_empty())?;
    // A migration has no call, and may come a little before the launch that it belongs to.
    let is_migration = |row| job.classes[trace.work.get(row).what.index()] == Class::Migration;
    let launched = (0..trace.work.len()).find(|&row| !is_migration(row))?;
    let call = trace.api_calls.get(job.launches.call_of(launched)?);
    let time = Interval::new(0, first.time.start);
    // A file that was cut to a window has nothing at all from its first stretch.
    let tables = [&trace.api_calls, &trace.os_calls, &trace.overheads];
    let earliest = tables.iter().filter_map(|calls| calls.iter().next()).map(|call| call.time.start).min()?;
    let is_cut = time.end - earliest < time.end / 100;
    if time.end <= 0 || is_cut {
        return None;
    }
    let mut shares = Shares::default();
    Watcher::new(job).attribute(Some(call.place), time, &mut shares);
    Some((time, shares))
}
