//! Intervals of time, and the length of their union.

/// The time from `start` to `end`, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(from = "[i64; 2]", into = "[i64; 2]")]
pub struct Interval {
    /// When it begins.
    pub start: i64,
    /// When it ends; not before `start`.
    pub end: i64,
}

impl Interval {
    /// No timestamp in a trace is further from zero than this, so the difference of any two fits an `i64`.
    /// Counted from 1970, it is the year 2116.
    pub const LIMIT: i64 = (1 << 62) - 1;

    /// All of time.
    pub const ALL: Self = Self { start: -Self::LIMIT, end: Self::LIMIT };

    /// The interval between two times.
    #[inline]
    pub fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    /// A time that is `ns` later, as far as times go.
    pub fn moved(time: i64, ns: i64) -> i64 {
        time.saturating_add(ns).clamp(-Self::LIMIT, Self::LIMIT)
    }

    /// Its length in nanoseconds.
    #[inline]
    pub fn duration(self) -> i64 {
        self.end - self.start
    }

    /// The smallest interval that holds both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    /// The time that both cover; `None` if they do not even touch.
    #[inline]
    pub fn intersection(self, other: Self) -> Option<Self> {
        let shared = Self::new(self.start.max(other.start), self.end.min(other.end));
        (shared.start <= shared.end).then_some(shared)
    }

    /// Whether `other` lies wholly inside.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

impl From<[i64; 2]> for Interval {
    fn from([start, end]: [i64; 2]) -> Self {
        Self { start, end }
    }
}

impl From<Interval> for [i64; 2] {
    fn from(time: Interval) -> Self {
        [time.start, time.end]
    }
}

/// The union of intervals that arrive in the order of their starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Union {
    hull: Option<Interval>,
    covered: i64,
}

impl Union {
    /// Adds an interval, and returns the part of it that nothing covered before.
    #[inline]
    pub fn add(&mut self, next: Interval) -> Interval {
        let hull = self.hull.get_or_insert(Interval::new(next.start, next.start));
        let fresh = Interval::new(next.start.max(hull.end), next.end.max(hull.end));
        hull.end = fresh.end;
        self.covered += fresh.duration();
        fresh
    }

    /// The time that at least one interval covers.
    pub fn covered(&self) -> i64 {
        self.covered
    }

    /// From the first start to the last end.
    pub fn hull(&self) -> Option<Interval> {
        self.hull
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn union_equals_counting_every_nanosecond(mut spans in prop::collection::vec((-50..50i64, 0..20i64), 0..30)) {
            spans.sort();
            let mut union = Union::default();
            for &(start, length) in &spans {
                union.add(Interval::new(start, start + length));
            }
            let covered = (-50..70).filter(|t| spans.iter().any(|&(start, length)| (start..start + length).contains(t)));
            prop_assert_eq!(union.covered(), covered.count() as i64);
            prop_assert_eq!(union.hull().map(|hull| hull.end), spans.iter().map(|(start, length)| start + length).max());
        }
    }
}
