//! Plays a file's samples back.

use std::path::Path;
use std::sync::Arc;

use gpusight_formats::Samples;
use gpusight_model::live::{Catalog, Control, Failure, SECOND, Sample, Source};

use crate::oa::{Library, Recording};
use crate::pace::Pacer;

/// Where a file has no samples for longer than this, a paced replay skips ahead.
const LONGEST_PAUSE_NS: i64 = 2 * SECOND;

/// Gives the next sample. It is told the period that is wished, and may ignore it.
type Reel = Box<dyn FnMut(i64) -> Option<Result<Sample, Failure>> + Send>;

/// Gives a file's samples as fast as they are wanted. They may be of a shorter period than is wished.
pub struct Replay {
    catalog: Arc<Catalog>,
    reel: Reel,
    /// If it keeps the file's pace: a clock, and the last sample's time on it and in the file.
    pace: Option<(Pacer, Option<(i64, i64)>)>,
}

impl Replay {
    /// Of a recording of ours, or a log.
    pub fn of_samples(mut samples: Samples) -> Self {
        Self {
            catalog: samples.catalog.clone(),
            reel: Box::new(move |_| Some(samples.rest.next()?.map_err(Failure::from))),
            pace: None,
        }
    }

    /// Of a recording of Intel's reports, which users know by `name`.
    pub fn of_reports(path: &Path, name: &str, library: &Library) -> Result<Self, Failure> {
        let mut recording = Recording::open(path, name, library)?;
        Ok(Self {
            catalog: recording.catalog.clone(),
            reel: Box::new(move |period_ns| recording.next(period_ns)),
            pace: None,
        })
    }

    /// The same, at the pace at which the samples were taken.
    pub fn paced(self) -> Self {
        Self { pace: Some((Pacer::start(), None)), ..self }
    }
}

impl Source for Replay {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    fn next(&mut self, control: &Control) -> Result<Option<Sample>, Failure> {
        let mut wish = control.wish();
        let Some(sample) = (!wish.stop).then(|| (self.reel)(wish.period_ns)).flatten().transpose()? else {
            return Ok(None);
        };
        if let Some((pacer, last)) = &mut self.pace {
            let longest = sample.duration_ns + LONGEST_PAUSE_NS;
            let due = last.map_or(pacer.now_ns(), |(due, time)| due + (sample.time_ns - time).min(longest));
            while !wish.stop && !pacer.sleep(control, &wish, due) {
                wish = control.wish();
            }
            *last = Some((due, sample.time_ns));
        }
        Ok(Some(sample).filter(|_| !wish.stop))
    }
}
