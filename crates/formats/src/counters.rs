//! Files of counters, read as samples for a replay or as a trace.

use std::path::Path;
use std::sync::Arc;

use gpusight_model::live::{BASIC, Basic, Catalog, Kind, MetricSet, Sample};
use gpusight_model::{About, Counter, Device, Diagnostic, Progress, Severity, Trace, Unit, condition};
use rustc_hash::FxHashMap;

use crate::{Error, FileKind, logs, recording};

/// The samples of a file, from first to last.
pub struct Samples {
    /// The kind of file, and what wrote it.
    pub about: About,
    /// All that was measured at any time.
    pub catalog: Arc<Catalog>,
    /// What a reader of them should know.
    pub diagnostics: Vec<Diagnostic>,
    /// How many there are.
    pub count: u64,
    /// The samples.
    pub rest: Box<dyn Iterator<Item = Result<Sample, Error>> + Send>,
}

impl Samples {
    /// Opens a file of this kind, which users know by `name`. `interval_ns` is the time between the lines of a log
    /// that has no times.
    pub fn open(path: &Path, kind: FileKind, name: &str, interval_ns: Option<i64>) -> Result<Self, Error> {
        match kind {
            FileKind::Recording => recording::read(path, name),
            FileKind::Log(format) => logs::read(path, format, name, interval_ns),
            FileKind::IntelReports => Err(Error::RawReports),
            FileKind::Nvtrace => Err(Error::Unreadable(
                "this is a log of nvtrace, which cannot be replayed; `gpusight view` shows it".into(),
            )),
            _ => Err(Error::NoCounters),
        }
    }

    /// A trace with a counter for each metric that was ever read. A reading is put at the start of its period, since
    /// a counter's value holds from its time on; and a total becomes a rate, since periods differ in length.
    pub fn into_trace(self, progress: &dyn Progress) -> Result<Trace, Error> {
        let mut trace = Trace { about: self.about, diagnostics: self.diagnostics, ..Trace::default() };
        (trace.about.made_up, trace.about.counters_only) = (self.catalog.origin.simulated, true);
        trace.about.conditions = condition::among(&self.catalog.facts);
        let mut firsts = FxHashMap::default();
        let sets = self.catalog.gpus.iter().flat_map(|gpu| gpu.sets.iter().map(|set| (Some(gpu.id), set)));
        for (device, set) in sets.chain([(None, &self.catalog.host)]) {
            firsts.insert((device, Arc::as_ptr(set)), trace.counters.len());
            trace.counters.extend(counters(device, set));
        }
        let device = |gpu: &Arc<gpusight_model::live::Gpu>| Device {
            id: gpu.id,
            name: Some(gpu.name.clone()),
            address: Some(gpu.address.clone()),
            ..Device::default()
        };
        trace.devices = self.catalog.gpus.iter().map(device).collect();

        progress.begin("reading", Some(self.count));
        // Where each counter's last reading ends.
        let mut ends = vec![i64::MIN; trace.counters.len()];
        for sample in self.rest {
            let sample = sample?;
            progress.advance(1);
            let of_gpus = sample.gpus.iter().flat_map(|gpu| gpu.sets.iter().map(|set| (Some(gpu.gpu.id), set)));
            for (device, readings) in of_gpus.chain([(None, &sample.host)]) {
                let Some(&first) = firsts.get(&(device, Arc::as_ptr(&readings.set))) else { continue };
                for ((counter, end), (metric, reading)) in
                    trace.counters[first..].iter_mut().zip(&mut ends[first..]).zip(readings.iter())
                {
                    if let Ok(value) = *reading {
                        let start = (sample.time_ns - sample.duration_ns).max(*end);
                        if start > *end {
                            close(counter, *end);
                        }
                        counter.times.push(start);
                        let periods =
                            if metric.kind == Kind::Total { 1e9 / sample.duration_ns.max(1) as f64 } else { 1.0 };
                        counter.values.push(value * periods);
                        *end = sample.time_ns;
                    }
                }
            }
            trace.about.start_utc_ns = trace.about.start_utc_ns.or(sample.utc_ns.map(|utc| utc - sample.time_ns));
            trace.about.duration_ns = Some(sample.time_ns);
        }
        trace.counters.iter_mut().zip(ends).for_each(|(counter, end)| close(counter, end));
        trace.counters.retain(|counter| !counter.times.is_empty());
        if trace.counters.is_empty() {
            let text = "the file holds no readings".into();
            trace.diagnostics.push(Diagnostic { severity: Severity::GpuDataSuspect, text, pid: None });
        }
        Ok(trace)
    }
}

fn counters(device: Option<u32>, set: &MetricSet) -> impl Iterator<Item = Counter> {
    // Hardware sets have a `GpuBusy` of their own.
    let prefix =
        if device.is_some() && set.name != BASIC && set.on_request { format!("{}.", set.name) } else { String::new() };
    set.metrics.iter().map(move |metric| Counter {
        name: format!("{prefix}{}{}", metric.name, if metric.kind == Kind::Total { "/s" } else { "" }),
        unit: match (metric.kind, metric.unit) {
            (Kind::Total, Unit::Bytes) => Unit::BytesPerSecond,
            (Kind::Total, Unit::Count(_)) => Unit::None,
            (_, unit) => unit,
        },
        device,
        labels: metric.labels.clone(),
        remark: Basic::ALL
            .iter()
            .find_map(|basic| Some(metric.meaning.strip_prefix(&basic.metric().meaning)?.strip_prefix(' ')?.into())),
        ..Counter::default()
    })
}

/// Ends the last reading, if there is one.
fn close(counter: &mut Counter, time: i64) {
    if !counter.times.is_empty() {
        counter.times.push(time);
        counter.values.push(f64::NAN);
    }
}
