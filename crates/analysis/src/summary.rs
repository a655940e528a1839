//! Exact statistics of groups of whole numbers.

use std::hash::Hash;
use std::ops::Range;

use gpusight_model::{Events, Id};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// Fewer events than this are not worth a thread of their own.
const LEAST_PART: usize = if cfg!(test) { 4 } else { 1 << 16 };

/// The statistics of one or more values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// How many there are.
    pub count: usize,
    /// Their sum.
    pub total: i64,
    /// The least.
    pub min: i64,
    /// The greatest.
    pub max: i64,
    /// The middle one, or the mean of the middle two.
    pub median: f64,
    /// The least value that at least 95% do not exceed.
    pub p95: i64,
    /// The sample standard deviation; 0 for one value.
    pub stddev: f64,
}

impl Summary {
    /// Summarises `values`, and leaves them in another order.
    pub fn of(values: &mut [i64]) -> Option<Self> {
        let (count, &first) = (values.len(), values.first()?);
        let (mut total, mut min, mut max) = (0i128, first, first);
        for &value in &*values {
            (total, min, max) = (total + i128::from(value), min.min(value), max.max(value));
        }
        let mean = total as f64 / count as f64;
        let squares: f64 = values.iter().map(|&value| (value as f64 - mean).powi(2)).sum();
        let stddev = (squares / (count - 1).max(1) as f64).sqrt();
        let median = quantile(values, 0.5);
        // The median has left the upper half at the end.
        let middle = (count - 1) / 2;
        let p95 = *values[middle..].select_nth_unstable((count * 95).div_ceil(100) - 1 - middle).1;
        Some(Self { count, total: total.clamp(i64::MIN.into(), i64::MAX.into()) as i64, min, max, median, p95, stddev })
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.total as f64 / self.count as f64
    }
}

/// The quantile `q` of one or more values, interpolated between its neighbours as NumPy and R do by default.
pub(crate) fn quantile(values: &mut [i64], q: f64) -> f64 {
    let position = q * (values.len() - 1) as f64;
    let (_, &mut below, higher) = values.select_nth_unstable(position as usize);
    let above = if position.fract() == 0.0 { None } else { higher.iter().min() };
    below as f64 + above.map_or(0.0, |above| (above - below) as f64 * position.fract())
}

/// The sum of the values before each, and then that of all. Sums wrap, so that their differences stay right.
pub(crate) fn running_sums(values: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut sum = 0i64;
    let add = |value| {
        sum = sum.wrapping_add(value);
        sum
    };
    [0].into_iter().chain(values).map(add).collect()
}

/// What a box plot shows besides the median.
#[derive(Clone, Debug, PartialEq)]
pub struct Spread {
    /// The first and the third quartile.
    pub quartiles: [f64; 2],
    /// The last values within 1.5 times the quartiles' distance, below and above them.
    pub whiskers: [f64; 2],
    /// The values beyond the whiskers, in no order.
    pub outliers: Vec<i64>,
}

impl Spread {
    /// The spread of one or more values, which it leaves in another order.
    pub(crate) fn of(values: &mut [i64]) -> Self {
        let quartiles @ [low, high] = [0.25, 0.75].map(|q| quantile(values, q));
        let reach = 1.5 * (high - low);
        let mut spread = Self { quartiles, whiskers: quartiles, outliers: Vec::new() };
        for &value in &*values {
            if (low - reach..=high + reach).contains(&(value as f64)) {
                spread.whiskers = [spread.whiskers[0].min(value as f64), spread.whiskers[1].max(value as f64)];
            } else {
                spread.outliers.push(value);
            }
        }
        spread
    }
}

/// Sorts the ids of one pool into groups, so that events are grouped by a look-up and not by hashing.
pub(crate) struct Groups<K> {
    keys: Vec<K>,
    of_id: Vec<Option<u32>>,
}

impl<K: Clone + Eq + Hash> Groups<K> {
    /// `keys` has the group of each id, or `None` to leave its events out.
    pub fn new(keys: impl IntoIterator<Item = Option<K>>) -> Self {
        let mut groups = Self { keys: Vec::new(), of_id: Vec::new() };
        let mut known = FxHashMap::default();
        for key in keys {
            groups.of_id.push(key.map(|key| {
                *known.entry(key.clone()).or_insert_with(|| {
                    groups.keys.push(key);
                    groups.keys.len() as u32 - 1
                })
            }));
        }
        groups
    }

    /// Sorts `(id, value)` pairs into the groups, and gives `each` the values of every group that has any, in order.
    /// There are `count` pairs, and `items` gives those at a range of positions.
    pub fn map<I: Iterator<Item = (usize, i64)>, T: Send>(
        &self,
        count: usize,
        items: impl Fn(Range<usize>) -> I + Sync,
        each: impl Fn(&mut [i64]) -> Option<T> + Sync,
    ) -> Vec<(K, T)> {
        let (of_id, groups) = (&self.of_id[..], self.keys.len());
        let length = count.div_ceil(rayon::current_num_threads()).max(LEAST_PART.max(8 * groups));
        let parts: Vec<_> = (0..count).step_by(length).map(|start| start..count.min(start + length)).collect();
        let grouped = |part: &Range<usize>| items(part.clone()).filter_map(|(id, value)| Some((of_id[id]?, value)));
        let count_part = |part| {
            let mut counts = vec![0; groups];
            grouped(part).for_each(|(group, _)| counts[group as usize] += 1);
            counts
        };
        let counts: Vec<Vec<usize>> = parts.par_iter().map(count_part).collect();

        // All values go into one buffer: group after group, and within a group part after part.
        let mut values = vec![0; counts.iter().flatten().sum()];
        let mut places: Vec<Vec<_>> = parts.iter().map(|_| Vec::new()).collect();
        let mut rest = &mut values[..];
        for group in 0..groups {
            for (places, counts) in places.iter_mut().zip(&counts) {
                places.extend(rest.split_off_mut(..counts[group]).map(|stretch| stretch.iter_mut()));
            }
        }
        places.into_par_iter().zip(&parts).for_each(|(mut places, part)| {
            grouped(part)
                .for_each(|(group, value)| places[group as usize].next().into_iter().for_each(|at| *at = value));
        });

        let mut rest = &mut values[..];
        let sizes = (0..groups).map(|group| counts.iter().map(|counts| counts[group]).sum::<usize>());
        let stretches: Vec<_> = sizes.filter_map(|size| rest.split_off_mut(..size)).collect();
        let results: Vec<_> =
            stretches.into_par_iter().map(|values| if values.is_empty() { None } else { each(values) }).collect();
        self.keys.iter().zip(results).filter_map(|(key, result)| Some((key.clone(), result?))).collect()
    }

    /// The summary of the durations of `events`, grouped by what they are.
    pub fn durations<W: Id + Sync, P: Copy + Sync>(&self, events: &Events<W, P>) -> Vec<(K, Summary)> {
        self.summarise(events.len(), |part| events.rows(part).map(|event| (event.what.index(), event.time.duration())))
    }

    /// The summary of every group that has values: the largest total first, and of equal ones the fewest values.
    pub fn summarise<I: Iterator<Item = (usize, i64)>>(
        &self,
        count: usize,
        items: impl Fn(Range<usize>) -> I + Sync,
    ) -> Vec<(K, Summary)> {
        let mut rows = self.map(count, items, Summary::of);
        rows.sort_by_key(|(_, summary)| (-summary.total, summary.count));
        rows
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn summary_equals_that_of_the_sorted_values(mut values in prop::collection::vec(0..1000i64, 1..200)) {
            let summary = Summary::of(&mut values.clone()).unwrap();
            values.sort();
            let n = values.len();
            prop_assert_eq!((summary.min, summary.max, summary.total), (values[0], values[n - 1], values.iter().sum()));
            prop_assert_eq!(summary.median, (values[n / 2] + values[(n - 1) / 2]) as f64 / 2.0);
            let covers = |limit: &&i64| values.iter().filter(|value| value <= limit).count() * 100 >= n * 95;
            prop_assert_eq!(Some(&summary.p95), values.iter().find(covers));
        }
    }

    #[test]
    fn groups_keep_their_values_in_order() {
        let groups = Groups::new([Some("a"), None, Some("b"), Some("a"), Some("unused")]);
        let found = groups.map(99, |part| part.map(|n| (n % 4, n as i64)), |values| Some(values.to_vec()));
        let with = |ids: &[i64]| (0..99).filter(|n| ids.contains(&(n % 4))).collect::<Vec<i64>>();
        assert_eq!(found, [("a", with(&[0, 3])), ("b", with(&[2]))]);
    }

    #[test]
    fn spread_of_a_worked_example() {
        // Quartiles at positions 1.75 and 5.25 of the sorted values; the fences are at -1.5 and 12.5.
        let spread = Spread::of(&mut [40, 1, 3, 4, 5, 6, 7, 8]);
        assert_eq!(spread, Spread { quartiles: [3.75, 7.25], whiskers: [1.0, 8.0], outliers: vec![40] });
    }
}
