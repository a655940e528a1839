//! Puts the ranks on one clock: by UTC, and then by their collectives, which end together on all ranks.

use std::collections::BTreeMap;

use gpusight_model::Interval;
use rayon::prelude::*;

use super::{Rank, Timing};

/// Ends that are further apart than this are not together, nor those over a quarter of the way to the next.
const MOST_SPREAD_NS: i64 = 1_000_000;
const LEAST_SPREAD_NS: i64 = 5_000;
/// A clock that is off by more is believed only if three or more collectives show it, and never beyond the second.
const LIKELY_ERROR_NS: i64 = 100_000_000;
const MOST_ERROR_NS: i64 = 10_000_000_000;
/// So many of a rank's collectives are each tried against so many of another's, the nearest.
const MOST_TRIED: usize = 24;
const MOST_PARTNERS: usize = 1000;
/// Of the shifts that many of those agree on, so many of the smallest are compared.
const MOST_SHIFTS: usize = 16;
/// A rank that shares no collective with the first, as in a pipeline, is tried against so many before it.
const MOST_NEIGHBOURS: usize = 8;

/// How a rank's times become the job's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    /// What is added to them.
    pub offset_ns: i64,
    /// The part of that which the collectives have shown.
    pub correction_ns: i64,
    /// By how much the ends of nine in ten of its collectives still differ from another rank's, if any match. With
    /// under three matches an error of the clock cannot be told from such a difference, so it is the correction.
    pub uncertainty_ns: Option<i64>,
}

impl Clock {
    /// A time of the rank on the job's clock. It is held within decades, so that no difference overflows.
    pub fn moved(self, time: Interval) -> Interval {
        let start = time.start.saturating_add(self.offset_ns).clamp(-Interval::LIMIT / 2, Interval::LIMIT / 2);
        Interval::new(start, start + time.duration())
    }
}

/// The ends of a rank's collectives in order, by kernel and group.
type Ends<'a> = BTreeMap<(&'a str, &'a str), Vec<i64>>;

fn ends(timing: &Timing, clock: Clock) -> Ends<'_> {
    let mut ends = Ends::new();
    let most = timing.gpus.iter().rev().max_by_key(|gpu| gpu.collectives.len());
    most.iter()
        .flat_map(|gpu| &gpu.collectives)
        .for_each(|one| ends.entry(timing.key(one)).or_default().push(clock.moved(one.time).end));
    ends.values_mut().for_each(|ends| ends.sort_unstable());
    ends
}

fn median(values: &mut [i64]) -> Option<i64> {
    (!values.is_empty()).then(|| *values.select_nth_unstable((values.len() - 1) / 2).1)
}

/// A shift, how many ends meet another's with it, and by how much nine in ten of those still differ.
struct Fit {
    ns: i64,
    matches: usize,
    rest: i64,
}

impl Fit {
    /// The best within `spread` of `rough`. Each end comes with the others that it may meet.
    fn of(all: &[(i64, &Vec<i64>)], rough: i64, spread: i64) -> Option<Self> {
        let nearest = |&(end, others): &(i64, &Vec<i64>)| {
            let at = others.partition_point(|&other| other < end.saturating_add(rough));
            let around = &others[at.saturating_sub(1)..others.len().min(at + 1)];
            around.iter().map(|other| other - end).min_by_key(|ns| ns.abs_diff(rough))
        };
        let mut matched =
            Vec::from_iter(all.iter().filter_map(nearest).filter(|ns| ns.abs_diff(rough) <= spread as u64));
        let ns = median(&mut matched)?;
        let mut rests = Vec::from_iter(matched.iter().map(|own| (own - ns).abs()));
        rests.sort_unstable();
        Some(Self { ns, matches: rests.len(), rest: rests[(9 * rests.len()).div_ceil(10) - 1] })
    }
}

/// What to add to `own` for its ends to meet those of `other`, and the uncertainty of that.
fn correction(own: &Ends<'_>, other: &Ends<'_>, is_dated: bool) -> Option<(i64, i64)> {
    let shared = Vec::from_iter(own.iter().filter_map(|(key, ends)| Some((ends, other.get(key)?))));
    let mut spacings = Vec::from_iter(shared.iter().flat_map(|pair| pair.1.windows(2)).map(|ends| ends[1] - ends[0]));
    let spread =
        median(&mut spacings).map_or(MOST_SPREAD_NS, |spacing| (spacing / 4).clamp(LEAST_SPREAD_NS, MOST_SPREAD_NS));
    let all = Vec::from_iter(shared.iter().flat_map(|&(ends, others)| ends.iter().map(move |&end| (end, others))));
    let tried = all.len().min(MOST_TRIED);
    let mut differences = Vec::new();
    for &(end, others) in (0..tried).map(|turn| &all[turn * (all.len() - 1) / (tried - 1).max(1)]) {
        let first = others.partition_point(|&other| other < end).saturating_sub(MOST_PARTNERS / 2);
        let near = others[first..].iter().take(MOST_PARTNERS).map(|other| other - end);
        differences.extend(near.filter(|difference| !is_dated || difference.abs() <= MOST_ERROR_NS));
    }
    differences.sort_unstable();
    let together = |at: usize| {
        &differences[at..differences.partition_point(|&other| other <= differences[at].saturating_add(spread))]
    };
    let candidates =
        (0..differences.len()).map(together).map(|together| (together.len(), together[together.len() / 2]));
    let candidates = Vec::from_iter(
        candidates.filter(|&(votes, ns)| !is_dated || ns.abs() <= LIKELY_ERROR_NS || votes >= 3.max(tried / 2)),
    );
    let most = candidates.iter().map(|candidate| candidate.0).max()?;
    let mut shifts = Vec::from_iter(candidates.iter().filter(|one| 10 * one.0 >= 8 * most).map(|one| one.1));
    shifts.dedup_by(|next, last| next.abs_diff(*last) <= spread as u64);
    shifts.sort_by_key(|ns| ns.abs());
    // Among many that do not match, one or two will by chance.
    let least = all.len().min(shared.iter().map(|pair| pair.1.len()).sum()).div_ceil(5);
    let fits = shifts.iter().take(MOST_SHIFTS).filter_map(|&rough| Fit::of(&all, rough, spread));
    // In a job whose steps are all alike, a shift by whole steps fits nearly as well, and then UTC is believed.
    let Fit { ns, rest, matches } = fits.filter(|fit| fit.matches >= least).reduce(|nearer, fit| {
        if fit.matches >= 5 && 3 * fit.rest + LEAST_SPREAD_NS < nearer.rest { fit } else { nearer }
    })?;
    Some((ns, if matches < 3 && is_dated { rest.max(ns.abs()) } else { rest }))
}

pub(super) fn of(ranks: &[Rank<'_>]) -> Vec<Clock> {
    let Some(first) = ranks.first().map(|rank| rank.timing) else { return Vec::new() };
    // Without a date, the traces are taken to begin together.
    let by_date = |rank: &Rank<'_>| Some(rank.timing.start_utc_ns? - first.start_utc_ns?);
    let offset = |rank| by_date(rank).unwrap_or(first.traced.start - rank.timing.traced.start);
    let mut clocks = Vec::from_iter(ranks.iter().map(|rank| Clock { offset_ns: offset(rank), ..Clock::default() }));
    let corrected = |at: usize, clock: Clock, other: &Ends<'_>, doubt: Option<i64>| {
        let (correction_ns, own) = correction(&ends(ranks[at].timing, clock), other, by_date(&ranks[at]).is_some())?;
        Some(Clock {
            offset_ns: clock.offset_ns.saturating_add(correction_ns),
            correction_ns,
            uncertainty_ns: Some(own.saturating_add(doubt.unwrap_or(0))),
        })
    };
    let of_first = ends(first, clocks[0]);
    clocks[1..]
        .par_iter_mut()
        .enumerate()
        .for_each(|(at, clock)| *clock = corrected(at + 1, *clock, &of_first, None).unwrap_or(*clock));
    for at in 2..ranks.len() {
        let mut earlier = (1..at).rev().take(if clocks[at].uncertainty_ns.is_none() { MOST_NEIGHBOURS } else { 0 });
        let found = earlier.find_map(|other| {
            corrected(at, clocks[at], &ends(ranks[other].timing, clocks[other]), clocks[other].uncertainty_ns)
        });
        clocks[at] = found.unwrap_or(clocks[at]);
    }
    clocks
}
