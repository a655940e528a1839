//! Whether two sets of durations differ by more than chance.

use crate::summary::quantile;

/// The normal quantile for 99%, two-sided.
pub(crate) const Z: f64 = 2.5758;

/// The durations of one run's steps.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// How many there are.
    pub count: usize,
    /// Their mean.
    pub mean: f64,
    /// Their median.
    pub median: f64,
    /// The variance of that mean.
    error: f64,
}

impl Sample {
    pub(super) fn of(values: &[i64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().map(|&value| value as f64).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|&value| (value as f64 - mean).powi(2)).sum();
        let median = quantile(&mut values.to_vec(), 0.5);
        Self { count: values.len(), mean, median, error: squares / (count - 1.0).max(1.0) / count }
    }
}

/// The quantile of Student's t that matches [`Z`], by the series of Abramowitz and Stegun, 26.7.5.
fn student(freedom: f64) -> f64 {
    let terms = [
        (Z.powi(3) + Z) / 4.0,
        (5.0 * Z.powi(5) + 16.0 * Z.powi(3) + 3.0 * Z) / 96.0,
        (3.0 * Z.powi(7) + 19.0 * Z.powi(5) + 17.0 * Z.powi(3) - 15.0 * Z) / 384.0,
        (79.0 * Z.powi(9) + 776.0 * Z.powi(7) + 1482.0 * Z.powi(5) - 1920.0 * Z.powi(3) - 945.0 * Z) / 92160.0,
    ];
    Z + (1..).zip(terms).map(|(power, term)| term / freedom.powi(power)).sum::<f64>()
}

/// Welch's 99% confidence interval for the change in the mean. Both samples have several values.
pub(super) fn mean_interval(before: Sample, after: Sample) -> [f64; 2] {
    let error = before.error + after.error;
    let part = |sample: Sample| sample.error.powi(2) / (sample.count - 1) as f64;
    let reach = if error > 0.0 { student(error.powi(2) / (part(before) + part(after))) * error.sqrt() } else { 0.0 };
    [after.mean - before.mean - reach, after.mean - before.mean + reach]
}

/// Mann and Whitney's statistic as a normal score, corrected for ties: positive where `after` tends to be longer.
fn rank_score(before: &[i64], after: &[i64]) -> f64 {
    let mut all: Vec<(i64, bool)> =
        before.iter().map(|&ns| (ns, false)).chain(after.iter().map(|&ns| (ns, true))).collect();
    all.sort_unstable();
    let (mut below, mut ranks, mut ties) = (0.0, 0.0, 0.0);
    for equal in all.chunk_by(|a, b| a.0 == b.0) {
        let count = equal.len() as f64;
        ranks += (below + (count + 1.0) / 2.0) * equal.iter().filter(|value| value.1).count() as f64;
        ties += count.powi(3) - count;
        below += count;
    }
    let (m, n, total) = (before.len() as f64, after.len() as f64, all.len() as f64);
    let variance = m * n / 12.0 * (total + 1.0 - ties / (total * (total - 1.0)));
    if variance > 0.0 { (ranks - n * (total + 1.0) / 2.0) / variance.sqrt() } else { 0.0 }
}

/// Whether the rank test finds, at the 1% level, that the steps moved the way of `change`.
pub(super) fn ranks_agree(before: &[i64], after: &[i64], change: f64) -> bool {
    rank_score(before, after) * change.signum() > Z
}

/// Whether `longer` has a few steps far beyond all of `shorter`. One would be a hiccup; these recur.
pub(super) fn has_new_tail(shorter: &[i64], longer: &[i64]) -> bool {
    let limit = shorter.iter().max().map_or(f64::MAX, |&most| 1.25 * most as f64);
    longer.iter().filter(|&&ns| ns as f64 > limit).count() >= 3
}

/// Whether every step of `longer` exceeds every one of `shorter`. Of a handful of steps, no more can be asked.
pub(super) fn are_apart(shorter: &[i64], longer: &[i64]) -> bool {
    longer.iter().min() > shorter.iter().max()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn student_equals_the_printed_table() {
        for (freedom, printed) in [(4.0, 4.604), (10.0, 3.169), (30.0, 2.750), (120.0, 2.617)] {
            assert!((student(freedom) / printed - 1.0).abs() < 0.005, "{freedom}");
        }
    }

    #[test]
    fn welch_of_a_worked_example() {
        // Both have a variance of 2.5, so the standard error is 1, with 8 degrees of freedom, where t is 3.355.
        let [low, high] = mean_interval(Sample::of(&[1, 2, 3, 4, 5]), Sample::of(&[11, 12, 13, 14, 15]));
        assert!((low - 6.645).abs() < 0.002 && (high - 13.355).abs() < 0.002);
    }

    proptest! {
        /// The score's mean and variance are those over all ways to deal the same values to the two runs.
        #[test]
        fn rank_score_is_standardised(values in prop::collection::vec(0..6i64, 4..10), size in 1..4u32) {
            prop_assume!(values.iter().any(|&value| value != values[0]));
            let scores: Vec<f64> = (0..1u32 << values.len()).filter(|deal| deal.count_ones() == size).map(|deal| {
                let side = |bit| (0..values.len()).filter(|at| deal >> at & 1 == bit).map(|at| values[at]).collect::<Vec<_>>();
                let (before, after) = (side(0), side(1));
                let wins: i64 = before.iter().flat_map(|a| after.iter().map(move |b| (b - a).signum())).sum();
                let score = rank_score(&before, &after);
                assert!(score * wins as f64 > 0.0 || wins == 0 && score == 0.0);
                score
            }).collect();
            let mean_square = scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64;
            prop_assert!((mean_square - 1.0).abs() < 1e-9);
        }
    }
}
