//! A union of intervals that can be asked how much of any time it covers.

use gpusight_model::Interval;

pub(crate) struct Cover(Vec<Interval>);

impl Cover {
    /// `intervals` come in the order of their starts.
    pub fn of(intervals: impl Iterator<Item = Interval>) -> Self {
        let mut union: Vec<Interval> = Vec::new();
        for next in intervals {
            match union.last_mut() {
                Some(last) if next.start <= last.end => *last = last.hull(next),
                _ => union.push(next),
            }
        }
        Self(union)
    }

    pub fn within(&self, time: Interval) -> i64 {
        if time.duration() == 0 {
            return 0;
        }
        let later = &self.0[self.0.partition_point(|part| part.end <= time.start)..];
        later.iter().map_while(|part| part.intersection(time)).map(Interval::duration).sum()
    }
}
