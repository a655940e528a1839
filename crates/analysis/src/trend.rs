//! Whether a series keeps rising, or jumps up for good, as opposed to being noisy or periodic.

use crate::summary::quantile;

/// A series is cut into this many stretches, whose medians are compared.
const STRETCHES: usize = 6;
const LEAST_PER_STRETCH: usize = 3;
/// The last stretch must be this many times the first.
const LEAST_RISE: f64 = 1.1;
/// Or this many times, if it rose all at once.
const LEAST_JUMP: f64 = 1.25;

/// A lasting rise.
#[derive(Clone, Debug)]
pub(crate) struct Trend {
    medians: [f64; STRETCHES],
    count: usize,
    /// Whether it rose little by little.
    pub is_steady: bool,
}

impl Trend {
    /// The rise in `values`, if there is one. It reorders them.
    pub fn of(values: &mut [i64]) -> Option<Self> {
        let count = Some(values.len()).filter(|&count| count >= STRETCHES * LEAST_PER_STRETCH)?;
        let mut median = |at: usize| quantile(&mut values[at * count / STRETCHES..(at + 1) * count / STRETCHES], 0.5);
        let (first, last) = (median(0), median(STRETCHES - 1));
        if last < LEAST_RISE * first || first <= 0.0 {
            return None;
        }
        let medians: [f64; STRETCHES] = std::array::from_fn(median);
        // Each stretch's part of the whole rise.
        let parts = || medians.windows(2).map(|pair| (pair[1] - pair[0]) / (last - first));
        let is_steady = parts().filter(|&part| part > 0.05).count() >= 3 && parts().all(|part| part < 0.65);
        let has_jumped = last >= LEAST_JUMP * first && medians[STRETCHES - 2] >= (first + last) / 2.0;
        ((is_steady || has_jumped) && parts().all(|part| part >= -0.05)).then_some(Self { medians, count, is_steady })
    }

    pub fn first(&self) -> i64 {
        self.medians[0] as i64
    }

    pub fn last(&self) -> i64 {
        self.medians[STRETCHES - 1] as i64
    }

    /// How far the series has risen by its value at `position`.
    pub fn rise_at(&self, position: usize) -> i64 {
        (self.medians[((position + 1) * STRETCHES - 1) / self.count] - self.medians[0]) as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lasting_rise_is_a_trend() {
        let trend = |value: fn(i64) -> i64| Trend::of(&mut (0..60).map(value).collect::<Vec<_>>());
        let rising = trend(|n| 1000 + 10 * n).unwrap();
        assert_eq!((rising.first(), rising.last()), (1045, 1545));
        assert_eq!([0, 9, 10, 59].map(|position| rising.rise_at(position)), [0, 0, 100, 500]);
        assert!(trend(|n| 1000 + n).is_none(), "too slight");
        assert!(trend(|n| 2000 - 10 * n).is_none(), "falling");
        assert!(rising.is_steady && !trend(|n| if n < 35 { 1000 } else { 2000 }).unwrap().is_steady);
        assert!(trend(|n| if n < 35 { 1000 } else { 1200 }).is_none(), "a small jump");
        assert!(trend(|n| if (20..40).contains(&n) { 2000 } else { 1000 }).is_none(), "a slow spell");
        assert!(trend(|n| 1000 + n % 30 * 30).is_none(), "a sawtooth");
    }
}
