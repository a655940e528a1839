//! What was measured in one period.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Catalog, Gpu, Metric, MetricSet};

/// Why there is no reading, as a clause.
pub type Reason = Cow<'static, str>;

/// A finite value, or why there is none.
pub type Reading = Result<f64, Reason>;

/// What makes a set's readings from the sums of raw counters.
pub trait Formula: std::fmt::Debug + Send + Sync {
    /// A reading for each of the set's metrics.
    fn evaluate(&self, sums: &[u64]) -> Vec<Reading>;
}

/// What readings were made from. A longer period's are made from the sum of these, since a mean of ratios is not the
/// ratio of their sums.
#[derive(Clone, Debug)]
pub struct Raw {
    /// What each raw counter has counted.
    pub sums: Vec<u64>,
    /// What makes readings of that.
    pub formula: Arc<dyn Formula>,
}

/// A reading for each metric of a set.
#[derive(Clone, Debug, Default)]
pub struct Readings {
    /// The set.
    pub set: Arc<MetricSet>,
    /// The readings, in the order of its metrics.
    pub values: Vec<Reading>,
    /// What they were made from, if they are computed.
    pub raw: Option<Raw>,
}

impl Readings {
    /// Takes them. Whatever is not a number becomes unavailable.
    pub fn new(set: &Arc<MetricSet>, values: impl IntoIterator<Item = Reading>) -> Self {
        let finite = |value: f64| if value.is_finite() { Ok(value) } else { Err("the reading is not a number".into()) };
        Self { set: set.clone(), values: values.into_iter().map(|value| value.and_then(finite)).collect(), raw: None }
    }

    /// None, all for the same reason.
    pub fn missing(set: &Arc<MetricSet>, reason: &Reason) -> Self {
        Self::new(set, set.metrics.iter().map(|_| Err(reason.clone())))
    }

    /// Each metric with its reading.
    pub fn iter(&self) -> impl Iterator<Item = (&Metric, &Reading)> {
        self.set.metrics.iter().zip(&self.values)
    }

    /// The metric with this name, and its reading.
    pub fn get(&self, name: &str) -> Option<(&Metric, &Reading)> {
        self.iter().find(|(metric, _)| metric.name == name)
    }
}

/// A process that uses a GPU.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Client {
    /// Its id.
    pub pid: u32,
    /// Its name, which is untrusted text.
    pub name: Option<String>,
    /// The percentage of the time in which its work ran on `engine`.
    pub busy: Option<f64>,
    /// The part of the GPU that it used most.
    pub engine: Option<String>,
    /// The GPU's memory that it holds.
    pub memory_bytes: Option<u64>,
    /// Whether it belongs to the command that the user gave.
    pub followed: bool,
}

/// A context of the GPU's hardware. The kernel does not tell whose it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Context {
    /// The hardware's id for it.
    pub id: u32,
    /// The percentage of the period in which the GPU was in it.
    pub share: f64,
    /// The percentage of the period in which the GPU was in it and busy.
    pub busy: Option<f64>,
}

/// What was measured of one GPU.
#[derive(Clone, Debug)]
pub struct GpuSample {
    /// The GPU.
    pub gpu: Arc<Gpu>,
    /// Those of its sets that were sampled.
    pub sets: Vec<Readings>,
    /// The processes that use it, by pid.
    pub processes: Result<Vec<Client>, Reason>,
    /// The contexts that the hardware counters have seen, by id.
    pub contexts: Vec<Context>,
    /// What is amiss with these readings, such as that data was lost.
    pub note: Option<Reason>,
}

impl GpuSample {
    /// No readings, all for the same reason, of the sets that are sampled while `wanted` are asked for.
    pub fn missing(gpu: &Arc<Gpu>, wanted: &[String], reason: &Reason) -> Self {
        let sets = gpu.sets.iter().filter(|set| !set.on_request).chain(gpu.choose(wanted));
        let sets = sets.map(|set| Readings::missing(set, reason)).collect();
        Self {
            gpu: gpu.clone(),
            sets,
            processes: Err(reason.clone()),
            contexts: Vec::new(),
            note: Some(reason.clone()),
        }
    }

    /// The readings of the set with this name.
    pub fn set(&self, name: &str) -> Option<&Readings> {
        self.sets.iter().find(|readings| readings.set.name == name)
    }
}

/// What was measured in one period.
#[derive(Clone, Debug)]
pub struct Sample {
    /// What could be measured then.
    pub catalog: Arc<Catalog>,
    /// The end of the period, when the sensors were read, counted from the source's start.
    pub time_ns: i64,
    /// The same, in nanoseconds since 1970 (UTC).
    pub utc_ns: Option<i64>,
    /// The length of the period.
    pub duration_ns: i64,
    /// The machine's readings.
    pub host: Readings,
    /// The GPUs' readings, by id.
    pub gpus: Vec<GpuSample>,
    /// Whether it only marks that samples are missing from here on.
    pub is_gap: bool,
    /// What the user should be told, once.
    pub notices: Vec<String>,
}

impl Sample {
    /// The mark that samples are missing after this one.
    pub fn gap_after(&self, reason: String) -> Self {
        let why = Reason::from(reason.clone());
        let missing = |gpu: &GpuSample| GpuSample {
            sets: gpu.sets.iter().map(|readings| Readings::missing(&readings.set, &why)).collect(),
            ..GpuSample::missing(&gpu.gpu, &[], &why)
        };
        Self {
            catalog: self.catalog.clone(),
            // Between this sample and the next that can come, so that time never stands still.
            time_ns: self.time_ns + self.duration_ns / 4 + 1,
            utc_ns: self.utc_ns.map(|utc| utc + self.duration_ns / 4 + 1),
            duration_ns: 0,
            host: Readings::missing(&self.host.set, &why),
            gpus: self.gpus.iter().map(missing).collect(),
            is_gap: true,
            notices: vec![reason],
        }
    }
}
