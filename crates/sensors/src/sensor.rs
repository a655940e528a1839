//! What reads one GPU.

use std::path::PathBuf;
use std::sync::Arc;

use gpusight_model::live::{Basic, Client, Context, Gpu, Metric, MetricSet, Reading, Readings, Reason};

/// The reason for a basic metric that a kind of GPU never has.
pub(crate) const NOT_REPORTED: Reason = Reason::Borrowed("the driver does not report it");

/// When a GPU is read, and what is wanted of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ask {
    /// Now, and the time of the reading before, on the source's clock.
    pub time_ns: i64,
    pub since_ns: i64,
    /// The set to sample from now on, of those that are sampled on request. This reading is still of the one before.
    pub set: Option<Arc<MetricSet>>,
}

/// What a sensor read.
#[derive(Debug, Default)]
pub(crate) struct Measured {
    pub sets: Vec<Readings>,
    /// `None` leaves the processes to DRM's fdinfo.
    pub processes: Option<Result<Vec<Client>, Reason>>,
    pub contexts: Vec<Context>,
    pub note: Option<Reason>,
}

impl From<Readings> for Measured {
    fn from(readings: Readings) -> Self {
        Self { sets: vec![readings], ..Self::default() }
    }
}

/// Reads one GPU. It is called on a thread of its own, and only while the GPU is awake.
pub(crate) trait Sensor: Send {
    fn read(&mut self, ask: &Ask) -> Measured;
}

/// A GPU that was found.
pub(crate) struct Found {
    /// Without its id.
    pub gpu: Gpu,
    /// The address of the GPU that it is a part of.
    pub parent: Option<String>,
    /// The folder in sysfs that tells whether it is there and awake.
    pub device: Option<PathBuf>,
    /// The names of its nodes in `/dev/dri`.
    pub nodes: Vec<String>,
    /// `None` if it was suspended. It is then described as far as that can be done, and found again when it wakes.
    pub sensor: Option<Box<dyn Sensor>>,
    /// Why there is no sensor, if it is awake. It is then tried again and again.
    pub refusal: Option<Reason>,
    /// Whether its load is known only as the sum of its processes'.
    pub is_load_summed: bool,
}

impl Found {
    pub fn new(gpu: Gpu, sensor: Option<Box<dyn Sensor>>) -> Self {
        Self { gpu, parent: None, device: None, nodes: Vec::new(), sensor, refusal: None, is_load_summed: false }
    }
}

/// The set `Basic` of one GPU.
pub(crate) struct BasicSet {
    pub set: Arc<MetricSet>,
    chosen: Vec<Basic>,
}

impl BasicSet {
    /// The metrics that all GPUs have and those that `has` picks, each as `adjust` leaves it.
    pub fn new(has: impl FnMut(Basic) -> bool, adjust: impl FnMut(Basic, &mut Metric)) -> Self {
        let chosen = Basic::chosen(has);
        Self { set: Arc::new(Basic::set(&chosen, adjust)), chosen }
    }

    pub fn read(&self, read: impl FnMut(Basic) -> Reading) -> Readings {
        Readings::new(&self.set, self.chosen.iter().copied().map(read))
    }
}

/// Adds a sentence to a metric's meaning.
pub(crate) fn remark(metric: &mut Metric, sentence: &str) {
    metric.meaning = format!("{} {sentence}", metric.meaning);
}

/// How fast a total grows.
#[derive(Debug, Default)]
pub(crate) struct Growth {
    last: Option<(i64, f64)>,
}

impl Growth {
    /// By how much a second, since the reading before.
    pub fn per_second(&mut self, ask: &Ask, total: Reading) -> Reading {
        let before = std::mem::replace(&mut self.last, total.as_ref().ok().map(|&total| (ask.time_ns, total)));
        match (before, total?) {
            (Some((_, before)), total) if total < before => Err("its counter began again".into()),
            (Some((time, before)), total) if time == ask.since_ns && time < ask.time_ns => {
                Ok((total - before) * 1e9 / (ask.time_ns - time) as f64)
            }
            _ => Err("it takes two readings".into()),
        }
    }
}

/// A result that is too costly or too coarse to take anew for every sample.
#[derive(Debug)]
pub(crate) struct Held<T> {
    least_ns: i64,
    last: Option<(i64, T)>,
}

impl<T> Held<T> {
    /// One that is taken about once in this time, at most.
    pub fn new(period_ns: i64) -> Self {
        Self { least_ns: period_ns - period_ns / 20, last: None }
    }

    /// The result, from `take` if it is due. The first only primes `take`, so the second is always due.
    pub fn get(&mut self, time_ns: i64, take: impl FnOnce() -> T) -> &T {
        let since = if self.last.is_some() { time_ns } else { time_ns - self.least_ns };
        self.last.take_if(|(time, _)| time_ns - *time >= self.least_ns);
        &self.last.get_or_insert_with(|| (since, take())).1
    }
}
