//! The zoom index: spans that do not overlap, in order, under a tree of summaries.
//!
//! A query takes a whole branch where that falls within one pixel, and opens only those that cross a pixel's edge. So
//! its work grows with the pixels and the tree's depth, and not with the spans.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::Interval;

const FANOUT: usize = if cfg!(test) { 3 } else { 32 };
/// So many lanes are searched from the top, so that nested spans lie under each other. Further ones are in a heap.
const ORDERED_LANES: usize = if cfg!(test) { 2 } else { 64 };

/// The starts and ends of a table's rows.
pub(super) type Times<'a> = [&'a [i64]; 2];

/// One span, or several neighbours that are too short to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    /// From the first start to the last end.
    pub time: Interval,
    /// The spans' summed time.
    pub busy_ns: i64,
    /// The duration of the longest.
    pub longest_ns: i64,
    /// Its row in its table.
    pub row: u32,
    /// How many spans there are.
    pub count: u32,
}

impl Item {
    #[inline(always)]
    fn of([start, end]: Times<'_>, row: u32) -> Self {
        let time = Interval::new(start[row as usize], end[row as usize]);
        Self { time, busy_ns: time.duration(), longest_ns: time.duration(), row, count: 1 }
    }

    #[inline(always)]
    fn then(self, next: Self) -> Self {
        let longer = if next.longest_ns > self.longest_ns { next } else { self };
        let time = Interval::new(self.time.start, next.time.end);
        Self { time, busy_ns: self.busy_ns + next.busy_ns, count: self.count + next.count, ..longer }
    }
}

pub(super) struct Lane {
    pub rows: Vec<u32>,
    /// Each level sums up [`FANOUT`] of the one below.
    levels: Vec<Vec<Item>>,
}

/// Puts `rows`, which are in the order of their starts, into as few lanes as their overlaps allow.
pub(super) fn pack(times @ [start, end]: Times<'_>, rows: &[u32]) -> Vec<Lane> {
    let (mut lanes, mut ends) = (Vec::<Vec<u32>>::new(), Vec::new());
    let mut deep = BinaryHeap::new();
    for &row in rows {
        let (start, end) = (start[row as usize], end[row as usize]);
        let free = ends.iter().position(|&busy_until| busy_until <= start).or_else(|| {
            let &Reverse((_, lane)) = deep.peek().filter(|&&Reverse((busy_until, _))| busy_until <= start)?;
            deep.pop().map(|_| lane)
        });
        let lane = free.unwrap_or_else(|| {
            lanes.push(Vec::new());
            ends.resize(lanes.len().min(ORDERED_LANES), 0);
            lanes.len() - 1
        });
        lanes[lane].push(row);
        if lane < ORDERED_LANES { ends[lane] = end } else { deep.push(Reverse((end, lane))) }
    }
    lanes.into_iter().map(|rows| Lane::new(times, rows)).collect()
}

impl Lane {
    fn new(times: Times<'_>, mut rows: Vec<u32>) -> Self {
        rows.shrink_to_fit();
        let leaves =
            rows.chunks(FANOUT).filter_map(|rows| rows.iter().map(|&row| Item::of(times, row)).reduce(Item::then));
        let mut levels = vec![leaves.collect::<Vec<_>>()];
        while let Some(top) = levels.last().filter(|top| top.len() > 1) {
            levels.push(top.chunks(FANOUT).filter_map(|items| items.iter().copied().reduce(Item::then)).collect());
        }
        Self { rows, levels }
    }

    /// The positions in `rows` of the spans that touch `window`.
    pub fn touching(&self, [start, end]: Times<'_>, window: Interval) -> Range<usize> {
        let first = self.rows.partition_point(|&row| end[row as usize] < window.start);
        first..first + self.rows[first..].partition_point(|&row| start[row as usize] <= window.end)
    }

    /// Appends the spans at `positions`. Those shorter than `pixel_ns` that begin in one pixel are one item.
    pub fn items(&self, times: Times<'_>, positions: Range<usize>, pixel_ns: i64, items: &mut Vec<Item>) {
        let mut query = Query { lane: self, times, positions, pixel_ns, items, open_until: i64::MIN };
        query.visit(self.levels.len() - 1, 0);
    }
}

struct Query<'a> {
    lane: &'a Lane,
    times: Times<'a>,
    positions: Range<usize>,
    pixel_ns: i64,
    items: &'a mut Vec<Item>,
    /// The end of the pixel of the last item, if more may join that.
    open_until: i64,
}

impl Query<'_> {
    fn pixel_end(&self, time: i64) -> i64 {
        time - time.rem_euclid(self.pixel_ns) + self.pixel_ns
    }

    #[inline(always)]
    fn add(&mut self, item: Item) {
        let is_short = item.longest_ns < self.pixel_ns;
        match self.items.last_mut() {
            Some(last) if is_short && item.time.start < self.open_until => *last = last.then(item),
            _ => {
                self.open_until = if is_short { self.pixel_end(item.time.start) } else { i64::MIN };
                self.items.push(item);
            }
        }
    }

    fn visit(&mut self, level: usize, node: usize) {
        let width = FANOUT.pow(level as u32 + 1);
        let own = node * width..self.lane.rows.len().min((node + 1) * width);
        let wanted = own.start.max(self.positions.start)..own.end.min(self.positions.end);
        if wanted.is_empty() {
            return;
        }
        let item = self.lane.levels[level][node];
        let is_in_one_pixel = || item.time.end < self.open_until || item.time.end < self.pixel_end(item.time.start);
        if wanted == own && item.longest_ns < self.pixel_ns && is_in_one_pixel() {
            self.add(item);
        } else if level == 0 {
            wanted.for_each(|position| self.add(Item::of(self.times, self.lane.rows[position])));
        } else {
            let below = width / FANOUT;
            (wanted.start / below..wanted.end.div_ceil(below)).for_each(|child| self.visit(level - 1, child));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn lanes_hold_every_span_and_queries_equal_a_plain_scan(
            mut spans in prop::collection::vec((-300..300i64, prop_oneof![9 => 0..4i64, 1 => 0..200i64]), 1..200),
            (from, length, pixel) in (-320..320i64, 0..640i64, 0..90i64),
        ) {
            spans.sort();
            let (start, end): (Vec<_>, Vec<_>) = spans.iter().map(|&(start, length)| (start, start + length)).unzip();
            let (times, window) = ([&start[..], &end[..]], Interval::new(from, from + length));
            let all: Vec<u32> = (0..spans.len() as u32).collect();
            let lanes = pack(times, &all);
            let mut packed = lanes.iter().flat_map(|lane| lane.rows.clone()).collect::<Vec<_>>();
            packed.sort();
            prop_assert_eq!(packed, all);
            let depth = |row: usize| (0..row).filter(|&earlier| end[earlier] > start[row]).count() + 1;
            prop_assert_eq!(Some(lanes.len()), (0..spans.len()).map(depth).max());

            for lane in lanes {
                let each: Vec<_> = lane.rows.iter().map(|&row| Item::of(times, row)).collect();
                prop_assert!(each.windows(2).all(|pair| pair[0].time.end <= pair[1].time.start));
                let seen: Vec<_> = each.into_iter().filter(|item| item.time.intersection(window).is_some()).collect();
                let together = |a: &Item, b: &Item| {
                    a.busy_ns < pixel && b.busy_ns < pixel && a.time.start.div_euclid(pixel) == b.time.start.div_euclid(pixel)
                };
                let expected: Vec<_> = seen.chunk_by(together).filter_map(|run| run.iter().copied().reduce(Item::then)).collect();
                let mut found = Vec::new();
                lane.items(times, lane.touching(times, window), pixel, &mut found);
                prop_assert_eq!(found, expected);
            }
        }
    }
}
