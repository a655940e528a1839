//! Makes samples of a longer period from those of a shorter one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Context, Kind, Reading, Readings, Sample};

/// The readings of one set so far.
struct Tally {
    gpu: Option<u32>,
    merged: Readings,
    /// For each metric, the time that its readings cover.
    weights: Vec<f64>,
}

impl Tally {
    fn add(&mut self, next: &Readings, weight: f64) {
        match (&mut self.merged.raw, &next.raw) {
            (Some(raw), Some(more)) => {
                raw.sums.iter_mut().zip(&more.sums).for_each(|(sum, more)| *sum = sum.wrapping_add(*more))
            }
            (none @ None, more) => none.clone_from(more),
            (Some(_), None) => {}
        }
        for ((sum, covered), (metric, reading)) in self.merged.values.iter_mut().zip(&mut self.weights).zip(next.iter())
        {
            let merge = |old: f64, new: f64| match metric.kind {
                Kind::Level => old + (new - old) * weight / (*covered + weight),
                Kind::Total => old + new,
                Kind::State => new,
                Kind::Flags => (old as u64 | new as u64) as f64,
            };
            match (&*sum, reading) {
                (&Ok(old), &Ok(new)) => *sum = Ok(merge(old, new)),
                (Ok(_), Err(_)) => {}
                (Err(_), reading) => *sum = Reading::clone(reading),
            }
            *covered += if reading.is_ok() { weight } else { 0.0 };
        }
    }
}

/// The contexts of periods that make these parts of a longer one.
fn blend(periods: [(&[Context], f64); 2]) -> Vec<Context> {
    let mut blended = BTreeMap::new();
    for (context, part) in
        periods.into_iter().flat_map(|(contexts, part)| contexts.iter().map(move |context| (context, part)))
    {
        let sum = blended.entry(context.id).or_insert(Context { id: context.id, share: 0.0, busy: Some(0.0) });
        sum.share += context.share * part;
        sum.busy = sum.busy.zip(context.busy).map(|(sum, busy)| sum + busy * part);
    }
    blended.into_values().collect()
}

/// Gathers samples until they fill a period. Processes are as the last of them had them.
#[derive(Default)]
pub struct Merger {
    /// When the period under way ends, and the length that it was given.
    due: Option<(i64, i64)>,
    /// The last sample, with the duration, notes and notices of all.
    last: Option<Sample>,
    is_several: bool,
    tallies: Vec<Tally>,
}

impl Merger {
    /// Adds a sample, and returns the periods that are complete: none, one, or two after a break in time.
    pub fn add(&mut self, mut sample: Sample, period_ns: i64) -> Vec<Sample> {
        let start = sample.time_ns - sample.duration_ns;
        let is_break = sample.is_gap || self.last.as_ref().is_some_and(|last| start - last.time_ns > period_ns);
        let mut complete = Vec::from_iter(is_break.then(|| self.finish()).flatten());
        if sample.is_gap || period_ns == 0 {
            complete.extend(self.finish().into_iter().chain([sample]));
            return complete;
        }

        let weight = sample.duration_ns.max(1) as f64;
        let of_gpus = sample.gpus.iter().flat_map(|gpu| gpu.sets.iter().map(|readings| (Some(gpu.gpu.id), readings)));
        for (gpu, readings) in of_gpus.chain([(None, &sample.host)]) {
            match self.tally(gpu, readings) {
                Some(tally) => tally.add(readings, weight),
                None => {
                    let weights =
                        readings.values.iter().map(|value| if value.is_ok() { weight } else { 0.0 }).collect();
                    self.tallies.push(Tally { gpu, merged: readings.clone(), weights });
                }
            }
        }

        // The sample whose end is nearest to that of the period closes it, so that jitter moves no sample to the next.
        let due = self.due.filter(|due| due.1 == period_ns).map_or(start + period_ns, |due| due.0);
        let is_whole = sample.duration_ns >= period_ns - period_ns / 10;
        let is_due = is_whole || sample.time_ns + sample.duration_ns / 2 >= due;
        if let Some(earlier) = self.last.take() {
            self.is_several = true;
            let own_share = weight / (weight + earlier.duration_ns as f64);
            sample.duration_ns += earlier.duration_ns;
            sample.notices.splice(0..0, earlier.notices);
            for (gpu, earlier) in sample.gpus.iter_mut().zip(earlier.gpus) {
                gpu.note = gpu.note.take().or(earlier.note);
                gpu.contexts = blend([(&gpu.contexts, own_share), (&earlier.contexts, 1.0 - own_share)]);
            }
        }
        let time = sample.time_ns;
        self.last = Some(sample);
        self.due = Some((due, period_ns));
        if is_due {
            complete.extend(self.finish());
            self.due = Some((if (time - due).abs() > period_ns / 2 { time } else { due } + period_ns, period_ns));
        }
        complete
    }

    /// What there is of the period under way.
    pub fn finish(&mut self) -> Option<Sample> {
        self.due = None;
        let (mut sample, is_several) = (self.last.take()?, std::mem::take(&mut self.is_several));
        let of_gpus = sample.gpus.iter_mut().flat_map(|gpu| {
            let id = gpu.gpu.id;
            gpu.sets.iter_mut().map(move |readings| (Some(id), readings))
        });
        for (gpu, readings) in of_gpus.chain([(None, &mut sample.host)]) {
            if let Some(tally) = self.tally(gpu, readings) {
                *readings = std::mem::take(&mut tally.merged);
                if let Some(raw) = readings.raw.as_ref().filter(|_| is_several) {
                    readings.values = Readings::new(&readings.set, raw.formula.evaluate(&raw.sums)).values;
                }
            }
        }
        self.tallies.clear();
        Some(sample)
    }

    fn tally(&mut self, gpu: Option<u32>, readings: &Readings) -> Option<&mut Tally> {
        self.tallies.iter_mut().find(|tally| tally.gpu == gpu && Arc::ptr_eq(&tally.merged.set, &readings.set))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::{Metric, MetricSet};

    /// Each sample's time, duration and value, read as a level, a total, a state and flags.
    fn merged(samples: &[(i64, i64, Option<f64>)], period: i64) -> Vec<(i64, i64, Vec<Option<f64>>)> {
        let kinds = [Kind::Level, Kind::Total, Kind::State, Kind::Flags];
        let metrics = kinds.map(|kind| Metric { kind, ..Metric::default() }).into();
        let set = Arc::new(MetricSet { metrics, ..MetricSet::default() });
        let (mut merger, mut rows) = (Merger::default(), Vec::new());
        for &(time_ns, duration_ns, value) in samples {
            let host = Readings::new(&set, kinds.map(|_| value.ok_or("lacking".into())));
            let (catalog, gpus, notices) = Default::default();
            let sample = Sample { catalog, time_ns, utc_ns: None, duration_ns, host, gpus, is_gap: false, notices };
            rows.extend(merger.add(sample, period));
        }
        rows.extend(merger.finish());
        let values = |row: Sample| row.host.values.into_iter().map(Result::ok).collect();
        rows.into_iter().map(|row| (row.time_ns, row.duration_ns, values(row))).collect()
    }

    #[test]
    fn each_kind_adds_up_in_its_own_way_and_what_is_missing_is_no_zero() {
        let rows =
            merged(&[(10, 10, Some(8.0)), (40, 30, None), (70, 30, None), (100, 30, Some(4.0)), (200, 100, None)], 100);
        assert_eq!(rows, [(100, 100, [5.0, 12.0, 4.0, 12.0].map(Some).into()), (200, 100, vec![None; 4])]);
    }

    #[test]
    fn jitter_and_drift_neither_join_nor_split_samples_of_the_same_period() {
        for step in [97, 100, 103] {
            let samples: Vec<_> = (1..200).map(|n| (n * step + n % 3, step, Some(1.0))).collect();
            assert_eq!(merged(&samples, 100).len(), samples.len(), "every {step}");
        }
    }

    #[test]
    fn a_period_does_not_span_a_break() {
        let rows = merged(&[(10, 10, Some(1.0)), (5000, 10, Some(3.0)), (5010, 10, Some(5.0))], 100);
        assert_eq!(rows.iter().map(|row| (row.0, row.2[0])).collect::<Vec<_>>(), [(10, Some(1.0)), (5010, Some(4.0))]);
    }
}
