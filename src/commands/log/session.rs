//! Takes samples until one of a log's ends is reached.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use gpusight_model::live::{GpuSample, SECOND, Sample};

use super::sink::Sink;
use crate::live::child::Child;
use crate::live::feed::{Event, Feed};
use crate::output::console;

/// How long a source may take to start, or a server to close a period, beyond the period itself.
const START_NS: i64 = 4 * SECOND;
const GRACE_NS: i64 = SECOND / 2;

pub struct Session {
    pub period_ns: i64,
    /// The set that was asked for.
    pub set: String,
    /// The GPUs to log, and all that there were at the start.
    pub devices: Vec<u32>,
    pub known: Vec<u32>,
    /// Whether a GPU that comes later is logged too, which takes a column that tells it from the others.
    pub takes_new_gpus: bool,
    /// Whether the source can close its period early.
    pub can_hurry: bool,
    pub duration_ns: Option<i64>,
    pub samples: Option<u64>,
    /// How long to wait for a last row once the command has ended.
    pub linger_ns: i64,
    /// Whether samples come as time passes, and not from a file.
    pub is_live: bool,
}

fn after(ns: i64) -> Instant {
    Instant::now() + Duration::from_nanos(ns.max(0) as u64)
}

impl Session {
    /// Fails if every GPU is awake and refuses the set.
    fn check_first(&self, sample: &Sample) -> Result<()> {
        let refusal = |gpu: &GpuSample| {
            let readings = gpu.set(&self.set).filter(|readings| readings.set.on_request && gpu.note.is_none())?;
            readings.values.iter().all(Result::is_err).then(|| readings.values.first()?.clone().err())?
        };
        match sample.gpus.iter().map(refusal).collect::<Option<Vec<_>>>().as_deref() {
            Some([why, ..]) if self.is_live => bail!("{} cannot be sampled: {why}", self.set),
            _ => Ok(()),
        }
    }

    fn choose_gpus(&mut self, sample: &mut Sample) {
        for gpu in sample.gpus.iter().map(|measured| &measured.gpu).filter(|gpu| gpu.set(&self.set).is_some()) {
            if !self.known.contains(&gpu.id) {
                self.known.push(gpu.id);
                self.devices.extend(self.takes_new_gpus.then_some(gpu.id));
                console::note(&format!(
                    "{} has appeared, and is {}logged",
                    gpu.title(),
                    if self.takes_new_gpus { "" } else { "not " }
                ));
            }
        }
        sample.gpus.retain(|measured| self.devices.contains(&measured.gpu.id));
    }

    /// Notes in each row that has nothing of its hardware set why that is.
    fn note_absence(&self, sample: &mut Sample) {
        let lacks_note =
            |gpu: &&mut GpuSample| gpu.note.is_none() && gpu.gpu.set(&self.set).is_some_and(|set| set.on_request);
        for gpu in sample.gpus.iter_mut().filter(lacks_note) {
            gpu.note = match gpu.set(&self.set).map(|readings| &readings.values) {
                Some(values) if values.iter().any(Result::is_ok) => None,
                Some(values) => values.first().and_then(|reading| reading.clone().err()),
                None => Some(format!("{} was not sampled", self.set).into()),
            };
        }
    }

    /// Returns how many samples it has taken.
    pub fn run(&mut self, feed: &Feed, sink: &mut dyn Sink, mut child: Option<&mut Child>) -> Result<u64> {
        let mut end = self.duration_ns.filter(|_| self.is_live).map(|duration| after(duration + START_NS));
        let (mut taken, mut start_ns, mut is_last) = (0, None, false);
        loop {
            if sink.due().is_some_and(|due| due <= Instant::now()) {
                sink.flush()?;
            }
            let Some(event) = feed.next(end.into_iter().chain(sink.due()).min()) else {
                if end.is_some_and(|end| end <= Instant::now()) {
                    console::warning("the last samples did not come in time, so the log ends early");
                    return Ok(taken);
                }
                continue;
            };
            child.iter_mut().for_each(|child| child.take(&event));
            match event {
                Event::Sample(mut sample) => {
                    sample.notices.iter().for_each(|notice| console::warning(notice));
                    self.choose_gpus(&mut sample);
                    if taken == 0 {
                        self.check_first(&sample)?;
                    }
                    self.note_absence(&mut sample);
                    let elapsed = sample.time_ns - *start_ns.get_or_insert(sample.time_ns - sample.duration_ns);
                    // A row counts if most of it lies within the duration.
                    let left = self.duration_ns.map(|duration| duration - elapsed);
                    if left.is_some_and(|left| taken > 0 && left < -sample.duration_ns / 2) || !sink.add(&sample)? {
                        return Ok(taken);
                    }
                    taken += u64::from(!sample.is_gap);
                    if is_last
                        || self.samples == Some(taken)
                        || left.is_some_and(|left| left < self.period_ns.max(1) / 2)
                    {
                        return Ok(taken);
                    }
                    if !sample.is_gap {
                        end = left.filter(|_| self.is_live).map(|left| after(left + self.period_ns / 2 + GRACE_NS));
                    }
                }
                Event::Ended(result) => return result.map(|()| taken),
                Event::Exited(_) => {
                    feed.control.change(|wish| wish.hurry = true);
                    let start = if taken == 0 { START_NS } else { 0 };
                    (is_last, end) = (true, Some(after(self.linger_ns.max(self.period_ns) + GRACE_NS + start)));
                }
                // A command that is told to end may take its time, which is worth logging.
                Event::Signal(_) if child.as_ref().is_some_and(|child| child.is_running()) => {}
                Event::Signal(_) if self.can_hurry && !is_last => {
                    feed.control.change(|wish| wish.hurry = true);
                    (is_last, end) = (true, Some(after(START_NS)));
                }
                Event::Signal(_) => return Ok(taken),
                Event::Input(_) => {}
            }
        }
    }
}
