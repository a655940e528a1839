//! Ranges projected onto the GPU: from the start of the first work that a range launched to the end of the last.
//!
//! The definitions are those of nsys's `nvtx_gpu_proj_sum`. A launch belongs to every range of its thread that holds
//! its whole call, and a range's parent is the shortest other range of its thread that holds it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpusight_model::{Id, Interval, LabelId, RangeStyle, Trace, WorkKind};
use rayon::prelude::*;

use crate::sums::{RangeName, range_names};
use crate::{Launches, Summary};

/// The ranges of one name that launched GPU work.
#[derive(Clone, Debug)]
pub struct Projection {
    /// Their name.
    pub name: RangeName,
    /// Their durations on the GPU.
    pub on_gpu: Summary,
    /// Their summed duration on the host.
    pub on_host_ns: i64,
    /// The launching calls in them.
    pub launches: usize,
    /// The sum of their depths, where the outermost range has 0.
    pub depths: usize,
    /// Their children that launched GPU work.
    pub children: usize,
}

/// One range that launched work.
struct Projected {
    label: LabelId,
    on_gpu_ns: i64,
    on_host_ns: i64,
    launches: usize,
    depth: usize,
    children: usize,
}

#[derive(Clone, Default)]
struct OfThread {
    ranges: Vec<(Interval, LabelId)>,
    calls: Vec<Interval>,
    /// For each of `calls`, the hull of the work that it launched.
    work: Vec<Interval>,
}

/// The projections of kernels, copies and memsets, but not of whole graphs: the longest total first.
pub fn project(trace: &Trace, launches: &Launches) -> Vec<Projection> {
    let mut launched: Vec<Option<Interval>> = vec![None; trace.api_calls.len()];
    for (row, event) in trace.work.iter().enumerate().filter(|(_, event)| trace.ops[event.what].kind != WorkKind::Graph)
    {
        if let Some(call) = launches.call_of(row) {
            launched[call] = Some(launched[call].map_or(event.time, |hull| hull.hull(event.time)));
        }
    }
    let mut threads = vec![OfThread::default(); trace.threads.values().len()];
    for (call, work) in trace.api_calls.iter().zip(launched).filter_map(|(call, work)| Some((call, work?))) {
        threads[call.place.index()].calls.push(call.time);
        threads[call.place.index()].work.push(work);
    }
    for range in trace.ranges.iter().filter(|range| trace.labels[range.what].style != RangeStyle::AcrossThreads) {
        threads[range.place.index()].ranges.push((range.time, range.what));
    }

    let mut by_label: Vec<Vec<Projected>> = trace.labels.map(|_| Vec::new());
    for range in threads.into_par_iter().map(project_thread).collect::<Vec<_>>().into_iter().flatten() {
        by_label[range.label.index()].push(range);
    }
    let mut by_name: BTreeMap<RangeName, Vec<Projected>> = BTreeMap::new();
    for (name, ranges) in range_names(trace).into_iter().zip(by_label) {
        by_name.entry(name).or_default().extend(ranges);
    }
    let summarise = |(name, ranges): (RangeName, Vec<Projected>)| {
        Some(Projection {
            name,
            on_gpu: Summary::of(&mut ranges.iter().map(|range| range.on_gpu_ns).collect::<Vec<_>>())?,
            on_host_ns: ranges.iter().map(|range| range.on_host_ns).sum(),
            launches: ranges.iter().map(|range| range.launches).sum(),
            depths: ranges.iter().map(|range| range.depth).sum(),
            children: ranges.iter().map(|range| range.children).sum(),
        })
    };
    let mut rows: Vec<_> = by_name.into_iter().filter_map(summarise).collect();
    rows.sort_by_key(|row| -row.on_gpu.total);
    rows
}

fn project_thread(OfThread { mut ranges, calls, work }: OfThread) -> Vec<Projected> {
    ranges.sort_by_key(|(time, _)| (time.start, Reverse(time.end)));
    let hulls = Hulls::new(work);
    let mut projected: Vec<Projected> = Vec::new();
    // The ranges that may yet be a parent, as (end, position in `projected`). Both ends and durations fall along it.
    // Whatever holds a range that launched work has launched that work too, so the others can be left out.
    let mut open: Vec<(i64, usize)> = Vec::new();
    let mut first = 0;
    for (time, label) in ranges {
        first += calls[first..].iter().take_while(|call| call.start < time.start).count();
        let mut last = first + calls[first..].partition_point(|call| call.start <= time.end);
        while last > first && calls[last - 1].end > time.end {
            last -= 1;
        }
        let Some(on_gpu) = hulls.of(first, last) else { continue };

        open.truncate(open.partition_point(|&(end, _)| end >= time.start));
        let holders = open.partition_point(|&(end, _)| end >= time.end);
        let depth = holders.checked_sub(1).map_or(0, |tightest| {
            let parent = &mut projected[open[tightest].1];
            parent.children += 1;
            parent.depth + 1
        });
        let beaten = open[holders..].partition_point(|&(_, other)| projected[other].on_host_ns >= time.duration());
        open.splice(holders..holders + beaten, [(time.end, projected.len())]);
        let (on_gpu_ns, on_host_ns) = (on_gpu.duration(), time.duration());
        projected.push(Projected { label, on_gpu_ns, on_host_ns, launches: last - first, depth, children: 0 });
    }
    projected
}

/// The hull of any run of intervals, in logarithmic time: a segment tree whose leaves are its second half.
struct Hulls(Vec<Interval>);

impl Hulls {
    fn new(leaves: Vec<Interval>) -> Self {
        let mut tree = leaves.repeat(2);
        for node in (1..leaves.len()).rev() {
            tree[node] = tree[2 * node].hull(tree[2 * node + 1]);
        }
        Self(tree)
    }

    fn of(&self, first: usize, last: usize) -> Option<Interval> {
        let (mut left, mut right) = (first + self.0.len() / 2, last + self.0.len() / 2);
        let mut hull = *self.0[left..right].first()?;
        while left < right {
            if left % 2 == 1 {
                hull = hull.hull(self.0[left]);
            }
            if right % 2 == 1 {
                hull = hull.hull(self.0[right - 1]);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
        Some(hull)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn equals_comparing_every_range_with_every_other(
            // Distinct lengths leave no doubt about which parent is the tightest.
            spans in prop::collection::btree_map(1..120i64, 0..150i64, 0..25),
            launches in prop::collection::btree_map(0..50i64, (0..500i64, 0..50i64), 0..25),
        ) {
            let ranges: Vec<_> = spans.iter().map(|(length, &start)| Interval::new(start, start + length)).collect();
            let calls: Vec<_> = launches.keys().map(|slot| Interval::new(slot * 5, slot * 5 + 3)).collect();
            let work: Vec<_> = launches.values().map(|&(start, length)| Interval::new(start, start + length)).collect();
            let labelled = ranges.iter().enumerate().map(|(n, &time)| (time, LabelId::at(n))).collect();
            let mut found = project_thread(OfThread { ranges: labelled, calls: calls.clone(), work: work.clone() });
            found.sort_by_key(|range| range.label);

            let inside = |n: usize| calls.iter().zip(&work).filter(|(call, _)| ranges[n].contains(**call)).map(|(_, work)| *work).collect::<Vec<_>>();
            let parent = |n: usize| (n + 1..ranges.len()).find(|&other| ranges[other].contains(ranges[n]));
            let expected: Vec<_> = (0..ranges.len())
                .filter_map(|n| {
                    let depth = std::iter::successors(parent(n), |&n| parent(n)).count();
                    let children = (0..n).filter(|&child| parent(child) == Some(n) && !inside(child).is_empty()).count();
                    Some((n, inside(n).into_iter().reduce(Interval::hull)?.duration(), inside(n).len(), depth, children))
                })
                .collect();
            let found: Vec<_> = found.iter().map(|r| (r.label.index(), r.on_gpu_ns, r.launches, r.depth, r.children)).collect();
            prop_assert_eq!(found, expected);
        }
    }
}
