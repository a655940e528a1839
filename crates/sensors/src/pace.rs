//! When to take the next sample.

use std::time::{Duration, Instant};

use gpusight_model::live::{Control, SECOND, Wish};

/// Loads are differences between two readings, which say nothing if they are too close.
const LEAST_HURRIED_NS: i64 = SECOND / 10;
/// Samples that are late by no more than this are still all taken.
const MOST_BEHIND_NS: i64 = SECOND / 10;

/// Keeps samples on the multiples of their period, so that they do not drift.
pub(crate) struct Pacer {
    start: Instant,
    /// When the last sample was taken, and when it was due.
    last_ns: i64,
    due_ns: i64,
    /// By how much it was late.
    pub late_ns: i64,
}

impl Pacer {
    pub fn start() -> Self {
        Self { start: Instant::now(), last_ns: 0, due_ns: 0, late_ns: 0 }
    }

    pub fn now_ns(&self) -> i64 {
        self.start.elapsed().as_nanos() as i64
    }

    /// Waits until this time, or until the wish is no longer `known`. Returns whether the time came.
    pub fn sleep(&self, control: &Control, known: &Wish, until_ns: i64) -> bool {
        control.wait(known, self.start + Duration::from_nanos(until_ns.max(0) as u64))
    }

    /// Waits for the next sample, which is due at once if other sets than `sets` are wanted. Returns the wish and the
    /// times of the last sample and of this one, or `None` if told to stop.
    pub fn wait(&mut self, control: &Control, sets: &[String]) -> Option<(Wish, i64, i64)> {
        loop {
            let wish = Some(control.wish()).filter(|wish| !wish.stop)?;
            let period = wish.period_ns.max(1);
            let behind = self.due_ns.max(self.now_ns() - MOST_BEHIND_NS);
            let regular = (behind / period + 1) * period;
            let is_urgent = wish.hurry || wish.sets != sets;
            let due = if is_urgent { regular.min(self.last_ns + LEAST_HURRIED_NS) } else { regular };
            if self.sleep(control, &wish, due.max(self.last_ns + LEAST_HURRIED_NS.min(period / 2))) {
                if wish.hurry {
                    control.change(|wish| wish.hurry = false);
                }
                let since = self.last_ns;
                self.last_ns = self.now_ns();
                self.late_ns = self.last_ns - due.max(self.due_ns);
                self.due_ns = if due == regular { due } else { self.last_ns };
                return Some((wish, since, self.last_ns));
            }
            // What was due under the old period is not owed under a new one.
            self.due_ns = self.due_ns.max(self.now_ns());
        }
    }
}
