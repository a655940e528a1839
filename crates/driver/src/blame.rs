//! Finds who held a lock while another waited. The probes send a hold before the wait that it ends.

use std::collections::VecDeque;

use gpusight_model::Interval;

/// A hold that is sent lasts 100 µs or more, so these cover any wait under a second.
const MOST_HOLDS: usize = 16_384;

/// A time for which a thread held a lock.
#[derive(Clone, Debug)]
pub(crate) struct Hold<T> {
    pub lock: u64,
    pub time: Interval,
    pub tid: u32,
    pub holder: T,
}

pub(crate) struct Holds<T>(VecDeque<Hold<T>>);

impl<T> Default for Holds<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Holds<T> {
    /// A GPU's lock has one holder at a time, and only the end of a hold is seen exactly.
    pub fn add(&mut self, mut hold: Hold<T>, is_exclusive: bool) {
        let earlier =
            self.0.iter().rev().take(if is_exclusive { 256 } else { 0 }).find(|other| other.lock == hold.lock);
        hold.time.start = earlier.map_or(hold.time.start, |other| other.time.end.clamp(hold.time.start, hold.time.end));
        if self.0.len() == MOST_HOLDS {
            self.0.pop_front();
        }
        self.0.push_back(hold);
    }

    /// The thread that held the lock for the most of a wait, by its longest hold, and for how long. A wait that holds
    /// do not cover half of has another cause, such as many short ones, or a waiter that was not scheduled.
    ///
    /// Readers count too: a reader that waits for a reader does so behind a writer that waits for that one.
    pub fn blame(&self, lock: u64, wait: Interval, waiter: u32) -> Option<(&T, i64)> {
        let recent = self.0.iter().rev().take_while(|hold| hold.time.end >= wait.start);
        let others = recent.filter(|hold| hold.lock == lock && hold.tid != waiter);
        let mut parts = Vec::from_iter(others.filter_map(|hold| Some((hold, hold.time.intersection(wait)?))));
        parts.sort_by_key(|part| part.1.start);
        let mut covered = gpusight_model::Union::default();
        parts.iter().for_each(|part| _ = covered.add(part.1));
        parts.sort_by_key(|part| (part.0.tid, -part.1.duration()));
        let threads = parts.chunk_by(|a, b| a.0.tid == b.0.tid);
        let sums = threads
            .map(|own| (&own[0].0.holder, own.iter().map(|part| part.1.duration()).sum::<i64>().min(wait.duration())));
        sums.max_by_key(|sum| sum.1).filter(|_| 2 * covered.covered() >= wait.duration())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_blamed_thread_holds_the_lock_for_most_instants(
            turns in prop::collection::vec((0..2u64, 0..4u32, 0..4i64, 1..9i64), 0..16), start in 0..60i64, length in 1..60i64,
        ) {
            let (mut holds, mut all, mut now) = (Holds::default(), Vec::new(), 0);
            for (lock, tid, pause, length) in turns {
                all.push(Hold { lock, time: Interval::new(now + pause, now + pause + length), tid, holder: tid });
                holds.add(all[all.len() - 1].clone(), false);
                now += pause + length;
            }
            let holder_at = |t| all.iter().find(|hold| hold.lock == 0 && (hold.time.start..hold.time.end).contains(&t));
            let held = |tid| (start..start + length).filter(|&t| holder_at(t).is_some_and(|hold| hold.tid == tid)).count() as i64;
            match holds.blame(0, Interval::new(start, start + length), 0) {
                Some((&tid, ns)) => prop_assert!(ns == held(tid) && (1..4).all(|other| held(other) <= ns) && tid != 0),
                None => prop_assert!(2 * (1..4).map(held).sum::<i64>() < length),
            }
        }
    }
}
