//! What gives samples, and how it is steered from another thread.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use super::{Catalog, Sample};

/// Why a source cannot go on.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Gives samples, one after another.
pub trait Source: Send {
    /// What it can measure now.
    fn catalog(&self) -> Arc<Catalog>;

    /// Waits for the next sample. There is none once the source has ended, or was told to stop.
    fn next(&mut self, control: &Control) -> Result<Option<Sample>, Failure>;
}

/// What is asked of a source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wish {
    /// The time between samples; 0 for as many as a file or a server has.
    pub period_ns: i64,
    /// The sets wanted. A GPU samples the first of them that it has.
    pub sets: Vec<String>,
    /// Whether the next sample is wanted now, rather than at the end of its period.
    pub hurry: bool,
    /// Whether no more are wanted.
    pub stop: bool,
}

/// A [`Wish`] that other threads may change, which wakes a source that waits.
#[derive(Debug)]
pub struct Control {
    wish: Mutex<Wish>,
    changed: Condvar,
}

impl Control {
    /// With this as the first wish.
    pub fn new(wish: Wish) -> Arc<Self> {
        Arc::new(Self { wish: Mutex::new(wish), changed: Condvar::new() })
    }

    /// The wish as it is now.
    pub fn wish(&self) -> Wish {
        self.wish.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Changes the wish.
    pub fn change(&self, change: impl FnOnce(&mut Wish)) {
        change(&mut self.wish.lock().unwrap_or_else(PoisonError::into_inner));
        self.changed.notify_all();
    }

    /// Waits until `deadline`, or until the wish is no longer `known`. Returns whether the deadline came.
    pub fn wait(&self, known: &Wish, deadline: Instant) -> bool {
        let wish = self.wish.lock().unwrap_or_else(PoisonError::into_inner);
        let time = deadline.saturating_duration_since(Instant::now());
        let waited = self.changed.wait_timeout_while(wish, time, |wish| wish == known);
        waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}
