//! A counter, reduced to what a row of pixels can show.

use std::borrow::Cow;

use crate::{Counter, Interval};

/// The least and greatest of every so many samples are kept.
const BLOCK: usize = if cfg!(test) { 3 } else { 128 };

/// The samples in one pixel. A value holds until the next sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// The time of the first.
    pub time: i64,
    /// The least and the greatest, so that no spike is lost. They are infinite if none is a reading.
    pub range: [f64; 2],
    /// The last.
    pub last: f64,
}

/// A counter with its index.
pub struct Series<'a> {
    /// The samples.
    pub counter: Cow<'a, Counter>,
    blocks: Vec<[f64; 2]>,
}

fn hull(ranges: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    ranges.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], next| [low.min(next[0]), high.max(next[1])])
}

impl<'a> Series<'a> {
    pub(super) fn new(counter: Cow<'a, Counter>) -> Self {
        let blocks = counter.values.chunks(BLOCK).map(|values| hull(values.iter().map(|&value| [value; 2]))).collect();
        Self { counter, blocks }
    }

    /// The least and the greatest of all samples.
    pub fn range(&self) -> [f64; 2] {
        hull(self.blocks.iter().copied())
    }

    /// A point for each pixel of `window` that has samples, with the samples just before and after it.
    pub fn points(&self, window: Interval, pixel_ns: i64) -> Vec<Point> {
        let Counter { times, values, .. } = &*self.counter;
        let mut first = times.partition_point(|&time| time < window.start).saturating_sub(1);
        let until = times.len().min(times.partition_point(|&time| time <= window.end) + 1);
        let (pixel_ns, mut points) = (pixel_ns.max(1), Vec::new());
        while first < until {
            let pixel_end = times[first] - times[first].rem_euclid(pixel_ns) + pixel_ns;
            let end = first + times[first..until].partition_point(|&time| time < pixel_end);
            let inner = (first.next_multiple_of(BLOCK).min(end), end - end % BLOCK);
            let whole = inner.0..inner.1.max(inner.0);
            let loose = values[first..whole.start].iter().chain(&values[whole.end..end]).map(|&value| [value; 2]);
            let range = hull(loose.chain(self.blocks[whole.start / BLOCK..whole.end / BLOCK].iter().copied()));
            points.push(Point { time: times[first], range, last: values[end - 1] });
            first = end;
        }
        points
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn points_equal_a_plain_scan(mut samples in prop::collection::vec((-200..200i64, 0..99u8), 0..120), pixel in 1..150i64) {
            samples.sort();
            let (times, values) = samples.iter().map(|&(time, value)| (time, f64::from(value))).unzip();
            let series = Series::new(Cow::Owned(Counter { times, values, ..Counter::default() }));
            let point = |run: &[(i64, u8)]| {
                let values = || run.iter().map(|sample| sample.1);
                let range = [values().min(), values().max()].map(|value| f64::from(value.unwrap()));
                Point { time: run[0].0, range, last: run[run.len() - 1].1.into() }
            };
            let expected: Vec<_> = samples.chunk_by(|a, b| a.0.div_euclid(pixel) == b.0.div_euclid(pixel)).map(point).collect();
            prop_assert_eq!(series.points(Interval::ALL, pixel), expected);
        }
    }
}
