//! What a counter's samples come to.

use std::collections::BTreeSet;

use gpusight_model::Counter;
use gpusight_model::live::Labels;

/// The readings of one counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    /// How many there are.
    pub count: usize,
    /// The least.
    pub min: f64,
    /// Their mean over time.
    pub mean: f64,
    /// The greatest.
    pub max: f64,
}

impl Levels {
    /// `None` if it has no readings.
    pub fn of(counter: &Counter) -> Option<Self> {
        let values = || counter.readings().map(|reading| reading.1);
        let (count, min, max) = (values().count(), values().reduce(f64::min)?, values().reduce(f64::max)?);
        // A last reading that nothing ends holds as long as the one before it.
        let step = |at: usize| counter.times.get(at..at + 2).map(|pair| pair[1] - pair[0]);
        let held = |at: usize| step(at).or_else(|| step(at.checked_sub(1)?)).unwrap_or(0).max(1) as f64;
        let weighted = counter
            .values
            .iter()
            .enumerate()
            .filter(|reading| !reading.1.is_nan())
            .map(|(at, value)| (value * held(at), held(at)));
        let (sum, time) = weighted.fold((0.0, 0.0), |all, next| (all.0 + next.0, all.1 + next.1));
        Some(Self { count, min, mean: (sum / time).clamp(min, max), max })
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
