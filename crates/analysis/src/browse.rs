//! What someone who looks at a timeline asks of it: its steps and memory use, where a name occurs, and what a time holds.

use std::borrow::Cow;

use gpusight_model::timeline::{Content, Kind, Owner, Role, Timeline};
use gpusight_model::{Counter, Event, Interval, SpanTrack, Unit};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::diagnosis::GpuTime;
use crate::folding::fold;
use crate::memory;

/// Beyond so many, steps share one name.
const MOST_NUMBERED_STEPS: usize = 100_000;

/// Adds the tracks that are worked out from a trace, and not in it.
pub fn add_derived_tracks(timeline: &mut Timeline<'_>, gpus: &[GpuTime]) {
    for (gpu, steps) in gpus.iter().filter_map(|gpu| Some((gpu, gpu.steps.as_ref()?))) {
        let mut track = SpanTrack { name: "Steps".into(), device: Some(gpu.device.id), ..SpanTrack::default() };
        for (at, step) in steps.all.iter().enumerate() {
            let word = if at < steps.warm_up { "warm-up step" } else { "step" };
            let name = match steps.own_name(timeline.trace, at) {
                _ if steps.all.len() > MOST_NUMBERED_STEPS => word.into(),
                Some(own) if at < steps.warm_up => format!("warm-up: {own}"),
                Some(own) => own.into(),
                None => format!("{word} {}", at + 1),
            };
            track.spans.push(Event { time: step.time, what: track.names.intern(&name), place: (), correlation: 0 });
        }
        timeline.add_spans(Cow::Owned(track), true);
    }
    let end = timeline.extent().map_or(i64::MIN, |extent| extent.end);
    for usage in memory::usage(timeline.trace) {
        let last = usage.levels.last().filter(|last| last.0 < end).map(|last| (end, last.1));
        let (times, values) =
            usage.levels.iter().copied().chain(last).map(|(time, bytes)| (time, bytes as f64)).unzip();
        let mut name = usage.kind.phrase().to_owned();
        name[..1].make_ascii_uppercase();
        let counter =
            Counter { name, unit: Unit::Bytes, device: Some(usage.device), times, values, ..Counter::default() };
        timeline.add_counter(Owner::Gpu(usage.device), Cow::Owned(counter));
    }
}

/// A span, by its start and its lane. Spans are in the order of these.
pub type Place = (i64, usize);

/// The spans that have some text in their name.
#[derive(Clone, Debug, Default)]
pub struct Matches {
    /// Their kinds.
    pub kinds: Vec<usize>,
    /// How many there are.
    pub count: usize,
    /// The one asked for, with its row and its position among all.
    pub found: Option<(Place, u32, usize)>,
}

/// The name that a range shares with those that differ from it only in a counter, if it has a counter.
pub fn family(kind: &Kind<'_>) -> Option<String> {
    (kind.role == Role::Range).then(|| fold(&kind.name)).filter(|folded| *folded != kind.name)
}

/// Finds the spans of the kinds that are `wanted`, and the first after `from` or the last before it, wrapping around.
pub fn search(
    timeline: &Timeline<'_>,
    wanted: impl Fn(usize) -> bool + Sync + Send,
    from: Place,
    backwards: bool,
) -> Matches {
    let lanes = || (0..timeline.lane_count()).into_par_iter().map(|lane| (lane, timeline.lane(lane)));
    let is_match: Vec<bool> = (0..timeline.kind_count()).into_par_iter().map(wanted).collect();
    let matching = |spans: gpusight_model::timeline::Spans<'_>| {
        spans.rows().iter().copied().filter(|&row| is_match[spans.kind(row)]).collect::<Vec<_>>()
    };
    let rows: Vec<Vec<u32>> = lanes().map(|(_, spans)| matching(spans)).collect();
    let place = |lane: usize, row: u32| (timeline.lane(lane).time(row).start, lane);
    let before = |lane: usize, limit: Place| rows[lane].partition_point(|&row| place(lane, row) < limit);
    let next = |from: Place| {
        let after =
            |lane: usize| rows[lane].get(before(lane, (from.0, from.1 + 1))).map(|&row| (place(lane, row), row));
        let earlier =
            |lane: usize| before(lane, from).checked_sub(1).map(|at| (place(lane, rows[lane][at]), rows[lane][at]));
        if backwards { (0..rows.len()).filter_map(earlier).max() } else { (0..rows.len()).filter_map(after).min() }
    };
    let found = next(from).or_else(|| next((if backwards { i64::MAX } else { i64::MIN }, 0)));
    Matches {
        kinds: (0..is_match.len()).filter(|&kind| is_match[kind]).collect(),
        count: rows.iter().map(Vec::len).sum(),
        found: found.map(|(place, row)| (place, row, (0..rows.len()).map(|lane| before(lane, place)).sum())),
    }
}

/// The spans of one name in one group, within some time.
#[derive(Clone, Debug, PartialEq)]
pub struct Sum {
    /// The group.
    pub owner: Owner,
    /// One of their kinds.
    pub kind: usize,
    /// How many touch the time.
    pub count: usize,
    /// How much of them lies in it.
    pub inside_ns: i64,
    /// The whole duration of the longest.
    pub longest_ns: i64,
}

/// What `window` holds, by group and name, the largest first.
pub fn sums(timeline: &Timeline<'_>, window: Interval) -> Vec<Sum> {
    let of_group = |(&owner, tracks): (&Owner, &Vec<gpusight_model::timeline::Track>)| {
        let mut by_kind: FxHashMap<usize, Sum> = FxHashMap::default();
        let lanes = tracks.iter().flat_map(|track| match &track.content {
            Content::Spans(role, lanes) if *role != Role::Other => lanes.clone(),
            _ => 0..0,
        });
        for spans in lanes.map(|lane| timeline.lane(lane)) {
            for &row in &spans.rows()[spans.touching(window)] {
                let (time, kind) = (spans.time(row), spans.kind(row));
                let sum = by_kind.entry(kind).or_insert(Sum { owner, kind, count: 0, inside_ns: 0, longest_ns: 0 });
                sum.count += 1;
                sum.inside_ns += time.intersection(window).map_or(0, Interval::duration);
                sum.longest_ns = sum.longest_ns.max(time.duration());
            }
        }
        let mut by_name: FxHashMap<_, Sum> = FxHashMap::default();
        for sum in by_kind.into_values() {
            let add = |all: &mut Sum| {
                (all.count, all.inside_ns) = (all.count + sum.count, all.inside_ns + sum.inside_ns);
                (all.kind, all.longest_ns) = (all.kind.min(sum.kind), all.longest_ns.max(sum.longest_ns));
            };
            let kind = timeline.kind(sum.kind);
            by_name.entry(family(&kind).map_or(kind.name, Cow::from)).and_modify(add).or_insert(sum.clone());
        }
        let mut sums = Vec::from_iter(by_name.into_values());
        sums.sort_by_key(|sum| (-sum.inside_ns, sum.kind));
        sums
    };
    timeline.groups.par_iter().flat_map_iter(of_group).collect()
}
