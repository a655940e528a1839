//! Plays a file's samples back.

use std::iter::Peekable;
use std::sync::Arc;

use gpusight_formats::{Error, Samples};
use gpusight_model::live::{Catalog, Control, Failure, SECOND, Sample, Source};

use crate::pace::Pacer;

/// Where a file has no samples for longer than this, a paced replay skips ahead.
const LONGEST_PAUSE_NS: i64 = 2 * SECOND;

/// Gives each sample of a file, whatever period is wished.
pub struct Replay {
    catalog: Arc<Catalog>,
    samples: Peekable<Box<dyn Iterator<Item = Result<Sample, Error>> + Send>>,
    /// If it keeps the file's pace: a clock, and the last sample's time on it and in the file.
    pace: Option<(Pacer, Option<(i64, i64)>)>,
}

impl Replay {
    /// At the pace at which they were taken, or else as fast as they are wanted.
    pub fn new(samples: Samples, is_paced: bool) -> Self {
        Self {
            catalog: samples.catalog,
            samples: samples.rest.peekable(),
            pace: is_paced.then(|| (Pacer::start(), None)),
        }
    }
}

impl Source for Replay {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    fn next(&mut self, control: &Control) -> Result<Option<Sample>, Failure> {
        let mut wish = control.wish();
        if let (Some((pacer, last)), Some(Ok(sample))) = (&mut self.pace, self.samples.peek()) {
            let longest = sample.duration_ns + LONGEST_PAUSE_NS;
            let due = last.map_or(pacer.now_ns(), |(due, time)| due + (sample.time_ns - time).min(longest));
            while !wish.stop && !pacer.sleep(control, &wish, due) {
                wish = control.wish();
            }
            *last = Some((due, sample.time_ns));
        }
        Ok(self.samples.next_if(|_| !wish.stop).transpose()?)
    }
}
