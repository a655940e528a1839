//! The one table shape that GPU work, calls and ranges share: parallel columns, sorted by start.

use std::ops::Range;

use crate::Interval;

/// One row of [`Events`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event<W, P> {
    /// When it happened.
    pub time: Interval,
    /// What happened.
    pub what: W,
    /// The stream or thread where it happened.
    pub place: P,
    /// Ties a launching call to its GPU work, within one process. 0 is none.
    pub correlation: u32,
}

/// Timed events in columns.
///
/// A source pushes rows in any order and then calls [`Events::sort`]; everything downstream relies on that order.
/// Sources also promise that the durations of one table add up to less than [`Interval::LIMIT`].
#[derive(Clone, Debug)]
pub struct Events<W, P> {
    start: Vec<i64>,
    end: Vec<i64>,
    what: Vec<W>,
    place: Vec<P>,
    /// Stays empty while all are 0, so that a command which does not follow launches does not pay for it.
    correlation: Vec<u32>,
}

impl<W, P> Default for Events<W, P> {
    fn default() -> Self {
        Self { start: Vec::new(), end: Vec::new(), what: Vec::new(), place: Vec::new(), correlation: Vec::new() }
    }
}

impl<W: Copy, P: Copy> Events<W, P> {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.start.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.start.is_empty()
    }

    /// Makes room for so many more rows, if it can be had.
    pub fn reserve(&mut self, rows: usize) {
        let _ = self.start.try_reserve(rows);
        let _ = self.end.try_reserve(rows);
        let _ = self.what.try_reserve(rows);
        let _ = self.place.try_reserve(rows);
    }

    /// Appends a row.
    #[inline(always)]
    pub fn push(&mut self, event: Event<W, P>) {
        if event.correlation != 0 || !self.correlation.is_empty() {
            if self.correlation.is_empty() {
                self.correlation.reserve(self.start.capacity());
                self.correlation.resize(self.start.len(), 0);
            }
            self.correlation.push(event.correlation);
        }
        self.start.push(event.time.start);
        self.end.push(event.time.end);
        self.what.push(event.what);
        self.place.push(event.place);
    }

    /// The row at this position.
    #[inline(always)]
    pub fn get(&self, row: usize) -> Event<W, P> {
        Event {
            time: self.time(row),
            what: self.what[row],
            place: self.place[row],
            correlation: self.correlation.get(row).copied().unwrap_or(0),
        }
    }

    /// When the row at this position happened.
    #[inline(always)]
    pub fn time(&self, row: usize) -> Interval {
        Interval::new(self.start[row], self.end[row])
    }

    /// What the row at this position is.
    #[inline(always)]
    pub fn what(&self, row: usize) -> W {
        self.what[row]
    }

    /// The starts and the ends of all rows.
    pub fn times(&self) -> [&[i64]; 2] {
        [&self.start, &self.end]
    }

    /// All rows, in order.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Event<W, P>> + ExactSizeIterator + Clone + '_ {
        self.rows(0..self.len())
    }

    /// The rows at these positions.
    #[inline]
    pub fn rows(
        &self,
        rows: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Event<W, P>> + ExactSizeIterator + Clone + '_ {
        // Zipped slices need no checks of bounds, and a column that the caller ignores is never touched.
        let times = self.start[rows.clone()].iter().zip(&self.end[rows.clone()]);
        let facts = self.what[rows.clone()].iter().zip(&self.place[rows.clone()]);
        times.zip(facts).zip(rows).map(|(((&start, &end), (&what, &place)), row)| Event {
            time: Interval::new(start, end),
            what,
            place,
            correlation: self.correlation.get(row).copied().unwrap_or(0),
        })
    }

    /// The position of the first row that starts at or after `time`.
    pub fn first_at(&self, time: i64) -> usize {
        self.start.partition_point(|&start| start < time)
    }

    /// From the first start to the last end.
    pub fn extent(&self) -> Option<Interval> {
        Some(Interval::new(*self.start.first()?, *self.end.iter().max()?))
    }

    /// Moves every row by so many nanoseconds.
    pub fn shift(&mut self, ns: i64) {
        self.start.iter_mut().chain(&mut self.end).for_each(|time| *time = Interval::moved(*time, ns));
    }

    /// Sorts by start, and rows that start together by their ends, the latest first.
    pub fn sort_outer_first(&mut self) {
        let mut rows = Vec::from_iter(std::mem::take(self).iter());
        rows.sort_by_key(|row| (row.time.start, -row.time.end));
        self.reserve(rows.len());
        rows.into_iter().for_each(|row| self.push(row));
    }

    /// Replaces the `what` of every row.
    pub fn rename(&mut self, mut new: impl FnMut(W) -> W) {
        self.what.iter_mut().for_each(|what| *what = new(*what));
    }

    /// Keeps the rows that `keep` accepts. It is given each row's position and the row.
    pub fn retain(&mut self, mut keep: impl FnMut(usize, Event<W, P>) -> bool) {
        fn retain<T>(column: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            column.retain(|_| kept.next() == Some(&true));
        }
        let kept: Vec<bool> = self.iter().enumerate().map(|(row, event)| keep(row, event)).collect();
        retain(&mut self.start, &kept);
        retain(&mut self.end, &kept);
        retain(&mut self.what, &kept);
        retain(&mut self.place, &kept);
        retain(&mut self.correlation, &kept);
    }

    /// Sorts by start, keeping the order of rows that start together.
    ///
    /// Rows mostly arrive in sorted runs (the kernels, then the copies). Each run is merged in from the back, so the rows
    /// before it are never copied to a second buffer. If that would move rows too often, all the rest become one run.
    pub fn sort(&mut self) {
        let end_of_run = |start: &[i64], from: usize| {
            start[from..].windows(2).position(|pair| pair[0] > pair[1]).map_or(start.len(), |last| from + last + 1)
        };
        let (mut sorted, mut moves) = (end_of_run(&self.start, 0), 4 * self.len());
        let (mut run, mut slots) = (Vec::new(), Vec::new());
        while sorted < self.len() {
            let mut end = end_of_run(&self.start, sorted);
            let mut before = self.start[..sorted].partition_point(|&start| start <= self.start[sorted]);
            run.clear();
            if let Some(left) = moves.checked_sub(end - before) {
                run.extend(sorted as u32..end as u32);
                moves = left;
            } else {
                (before, end) = (0, self.len());
                run.extend(sorted as u32..end as u32);
                run.sort_by_key(|&row| self.start[row as usize]);
            }
            slots.clear();
            slots.extend(run.iter().map(|&row| {
                let start = self.start[row as usize];
                before += self.start[before..sorted].iter().take_while(|&&other| other <= start).count();
                before as u32
            }));
            merge(&mut self.start[..end], &run, &slots);
            merge(&mut self.end[..end], &run, &slots);
            merge(&mut self.what[..end], &run, &slots);
            merge(&mut self.place[..end], &run, &slots);
            self.correlation.get_mut(..end).into_iter().for_each(|column| merge(column, &run, &slots));
            sorted = end;
        }
    }
}

/// Moves row `run[i]`, from the column's tail, to just after the first `slots[i]` rows of its head.
fn merge<T: Copy>(column: &mut [T], run: &[u32], slots: &[u32]) {
    let moved: Vec<T> = run.iter().map(|&row| column[row as usize]).collect();
    let mut head = column.len() - run.len();
    for (earlier, (&value, &slot)) in moved.iter().zip(slots).enumerate().rev() {
        let slot = slot as usize;
        if slot < head {
            column.copy_within(slot..head, slot + earlier + 1);
        }
        column[slot + earlier] = value;
        head = slot;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn sort_and_retain_equal_those_of_a_vec(
            mut head in prop::collection::vec((0..40i64, 0..3u32), 0..40),
            tail in prop::collection::vec((0..40i64, 0..3u32), 0..40),
        ) {
            head.sort();
            let mut rows: Vec<_> = head.iter().chain(&tail).enumerate()
                .map(|(n, &(start, correlation))| {
                    Event { time: Interval::new(start, start + n as i64), what: n, place: n * 2, correlation }
                })
                .collect();
            let mut events = Events::default();
            rows.iter().for_each(|&row| events.push(row));

            events.sort();
            rows.sort_by_key(|row| row.time.start);
            prop_assert_eq!(&events.iter().collect::<Vec<_>>(), &rows);

            events.retain(|_, row| row.what % 3 != 0);
            rows.retain(|row| row.what % 3 != 0);
            prop_assert_eq!(events.iter().collect::<Vec<_>>(), rows);
        }
    }
}
