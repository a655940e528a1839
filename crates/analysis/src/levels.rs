//! What a counter's samples come to.

use std::collections::BTreeSet;

use gpusight_model::Counter;
use gpusight_model::live::Labels;

/// The readings of one counter. Each counts the same, however long it held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    /// How many there are.
    pub count: usize,
    /// The least.
    pub min: f64,
    /// Their mean.
    pub mean: f64,
    /// The greatest.
    pub max: f64,
}

impl Levels {
    /// `None` if it has no readings.
    pub fn of(counter: &Counter) -> Option<Self> {
        let values = || counter.readings().map(|reading| reading.1);
        let (count, min, max) = (values().count(), values().reduce(f64::min)?, values().reduce(f64::max)?);
        Some(Self { count, min, mean: (values().sum::<f64>() / count as f64).clamp(min, max), max })
    }
}

/// The states that a counter was in, or the flags that it ever had, each with its name. An amount has none.
pub fn states(counter: &Counter) -> Vec<(u64, String)> {
    let values = counter.readings().map(|reading| reading.1 as u64);
    let seen: BTreeSet<u64> = match counter.labels {
        Labels::None => return Vec::new(),
        Labels::States(_) => values.collect(),
        Labels::Flags(_) => {
            let all = values.fold(0, |all, flags| all | flags);
            (0..64).map(|bit| all & 1 << bit).filter(|&bit| bit != 0).collect()
        }
    };
    seen.into_iter().filter_map(|value| Some((value, counter.labels.show(value as f64)?))).collect()
}
