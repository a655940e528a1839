//! The last readings of each counter.

use std::collections::{BTreeMap, VecDeque};

use gpusight_model::live::{Readings, Sample};

/// No terminal has more columns.
const KEPT: usize = 512;

/// For each GPU, or the host, and each of its sets: a row of readings for each sample, the newest last.
#[derive(Default)]
pub struct History(BTreeMap<(Option<u32>, String), VecDeque<Option<Readings>>>);

impl History {
    pub fn add(&mut self, sample: &Sample) {
        self.0.values_mut().for_each(|rows| {
            rows.drain(..(rows.len() + 1).saturating_sub(KEPT));
            rows.push_back(None);
        });
        let of_gpus = sample.gpus.iter().flat_map(|gpu| gpu.sets.iter().map(|readings| (Some(gpu.gpu.id), readings)));
        for (gpu, readings) in of_gpus.chain([(None, &sample.host)]) {
            let rows = self.0.entry((gpu, readings.set.name.clone())).or_default();
            rows.pop_back();
            rows.push_back(Some(readings.clone()));
        }
        self.0.retain(|_, rows| rows.iter().rev().any(Option::is_some));
    }

    /// The last `count` readings of a counter, the newest last.
    pub fn of(&self, gpu: Option<u32>, set: &str, counter: &str, count: usize) -> Vec<Option<f64>> {
        let rows = self
            .0
            .get(&(gpu, set.into()))
            .into_iter()
            .flat_map(|rows| rows.iter().skip(rows.len().saturating_sub(count)));
        rows.map(|row| row.as_ref()?.get(counter)?.1.clone().ok()).collect()
    }
}
