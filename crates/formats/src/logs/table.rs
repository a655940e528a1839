//! The readings of a log in columns, which appear as its reader meets them.

use std::sync::Arc;

use gpusight_model::live::{
    BASIC, Basic, Catalog, Gpu, GpuSample, Host, Metric, MetricSet, Origin, Readings, SECOND, Sample,
};
use gpusight_model::units::counted;
use gpusight_model::{About, Diagnostic, Severity};

use super::clock::{Clock, Stamp};
use crate::{Error, Samples};

/// A log that names ever new counters or GPUs is no log, and would fill the memory.
const MAX_COLUMNS: usize = 2048;
pub(super) const MAX_GPUS: usize = 256;

/// What a column holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Host(Host),
    Basic(usize, Basic),
    /// A GPU's metric in its second set, by the order in which they came.
    Other(usize, usize),
}

/// Readings by the number of their sample. NaN is none.
struct Column {
    metric: Option<Metric>,
    first: usize,
    values: Vec<f64>,
}

#[derive(Default)]
pub(super) struct Table {
    /// Without their sets.
    pub gpus: Vec<Gpu>,
    /// What the GPUs' second set is, without its metrics.
    pub other_set: MetricSet,
    /// What to add to the meaning of a basic metric.
    pub remarks: Vec<(Basic, String)>,
    pub driver_version: Option<String>,
    pub warnings: Vec<String>,
    /// The numbers of the lines that could not be read.
    pub skipped: Vec<usize>,
    stamps: Vec<Option<Stamp>>,
    columns: std::collections::BTreeMap<Key, Column>,
}

impl Table {
    /// Begins the next sample.
    pub fn sample(&mut self, stamp: Option<Stamp>) {
        self.stamps.push(stamp);
    }

    /// Gives the latest sample a reading. Only [`Key::Other`] needs a `metric`.
    pub fn put(&mut self, key: Key, value: f64, metric: impl FnOnce() -> Option<Metric>) {
        let Some(sample) = self.stamps.len().checked_sub(1) else { return };
        if self.columns.len() < MAX_COLUMNS || self.columns.contains_key(&key) {
            let column = self.columns.entry(key).or_insert_with(|| Column {
                metric: metric(),
                first: sample,
                values: Vec::new(),
            });
            column.values.resize(sample - column.first, f64::NAN);
            column.values.push(value);
        }
    }

    fn max(&self, key: &Key) -> Option<f64> {
        self.columns.get(key)?.values.iter().copied().reduce(f64::max)
    }

    /// A GPU's sets, each with the keys of its metrics.
    fn sets(&self, gpu: usize) -> Vec<(MetricSet, Vec<Key>)> {
        let chosen = Basic::chosen(|basic| self.columns.contains_key(&Key::Basic(gpu, basic)));
        let basic = Basic::set(&chosen, |basic, metric| {
            let limit = match basic {
                Basic::MemoryUsed => self.max(&Key::Basic(gpu, Basic::MemoryTotal)),
                Basic::Power => self.max(&Key::Basic(gpu, Basic::PowerLimit)),
                _ => None,
            };
            metric.max = limit.or(metric.max);
            self.remarks
                .iter()
                .filter(|remark| remark.0 == basic)
                .for_each(|remark| metric.meaning += &format!(" {}", remark.1));
        });
        let others = self.columns.range(Key::Other(gpu, 0)..Key::Other(gpu + 1, 0));
        let (keys, metrics): (Vec<_>, Vec<_>) =
            others.filter_map(|(key, column)| Some((key.clone(), column.metric.clone()?))).unzip();
        let other = (!keys.is_empty()).then(|| (MetricSet { metrics, ..self.other_set.clone() }, keys));
        [(basic, chosen.into_iter().map(|basic| Key::Basic(gpu, basic)).collect())].into_iter().chain(other).collect()
    }

    fn readings(&self, set: &Arc<MetricSet>, keys: &[Key], sample: usize) -> Readings {
        let reading = |key: &Key| match self.columns.get(key) {
            None if set.name == BASIC => Err("the log does not have it".into()),
            column => {
                let value = column.and_then(|column| column.values.get(sample.checked_sub(column.first)?));
                value.copied().filter(|value| !value.is_nan()).ok_or("this line of the log does not have it".into())
            }
        };
        Readings::new(set, keys.iter().map(reading))
    }

    fn diagnostics(&self, clock: &Clock) -> Vec<Diagnostic> {
        let skipped = self.skipped.first().map(|first| {
            format!(
                "skipped {} that could not be read, the first being line {first}",
                counted(self.skipped.len(), "line")
            )
        });
        let crowded =
            (self.columns.len() == MAX_COLUMNS).then(|| format!("only the first {MAX_COLUMNS} counters are read"));
        let warnings = skipped.iter().chain(&crowded).chain(&self.warnings).chain(&clock.warnings);
        let all = warnings
            .map(|text| (Severity::GpuDataSuspect, text))
            .chain(clock.notices.iter().map(|text| (Severity::Notice, text)));
        all.map(|(severity, text)| Diagnostic { severity, text: text.clone(), pid: None }).collect()
    }

    pub fn into_samples(self, producer: &'static str, name: &str, interval_ns: Option<i64>) -> Result<Samples, Error> {
        if self.stamps.is_empty() {
            let why = self
                .skipped
                .first()
                .map_or("it ends after its header".into(), |line| format!("line {line} does not fit its header"));
            return Err(Error::Unreadable(format!("this log of {producer} has no samples: {why}")));
        }
        let clock = Clock::of(&self.stamps, interval_ns);
        let of_host =
            Vec::from_iter(Host::ALL.iter().copied().filter(|&host| self.columns.contains_key(&Key::Host(host))));
        let host_keys: Vec<_> = of_host.iter().map(|&host| Key::Host(host)).collect();
        let describe = |(at, gpu): (usize, &Gpu)| {
            let (sets, keys): (Vec<_>, Vec<_>) =
                self.sets(at).into_iter().map(|(set, keys)| (Arc::new(set), keys)).unzip();
            (Arc::new(Gpu { sets, ..gpu.clone() }), keys)
        };
        let mut gpus: Vec<_> = self.gpus.iter().enumerate().map(describe).collect();
        gpus.sort_by_key(|gpu| gpu.0.id);
        let catalog = Arc::new(Catalog {
            origin: Origin { replay: Some(name.into()), ..Origin::default() },
            facts: Vec::new(),
            host: Arc::new(Host::set(&of_host)),
            gpus: gpus.iter().map(|gpu| gpu.0.clone()).collect(),
        });
        let about = About {
            format: "Counter log",
            producer: Some(producer.into()),
            driver_version: self.driver_version.clone(),
            ..About::default()
        };
        let (diagnostics, count, shared) = (self.diagnostics(&clock), self.stamps.len(), catalog.clone());
        let sample = move |at: usize| {
            let time_ns = clock.times[at];
            // A sample tells of the time since the one before, unless the logger had stopped in between.
            let since = at.checked_sub(1).map(|before| time_ns - clock.times[before]);
            let duration_ns =
                since.filter(|&since| since <= (5 * clock.interval_ns).max(2 * SECOND)).unwrap_or(clock.interval_ns);
            let measured = |(gpu, keys): &(Arc<Gpu>, Vec<Vec<Key>>)| GpuSample {
                gpu: gpu.clone(),
                sets: gpu.sets.iter().zip(keys).map(|(set, keys)| self.readings(set, keys, at)).collect(),
                processes: Err("the log lists no processes".into()),
                contexts: Vec::new(),
                note: None,
            };
            Ok(Sample {
                catalog: shared.clone(),
                time_ns,
                utc_ns: clock.utcs[at],
                duration_ns,
                host: self.readings(&shared.host, &host_keys, at),
                gpus: gpus.iter().map(measured).collect(),
                is_gap: false,
                notices: Vec::new(),
            })
        };
        Ok(Samples { about, catalog, diagnostics, count: count as u64, rest: Box::new((0..count).map(sample)) })
    }
}
