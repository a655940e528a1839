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
/// Of the shifts that many of those agree on, so many of the smallest are compared, without dates and with them, on so
/// many ends.
const MOST_SHIFTS: [usize; 2] = [1000, 64];
const MOST_COMPARED: usize = 128;
/// A rank may share no collective with the first, as in a pipeline, and so is tried against so many before it.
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

/// A shift, and how many ends meet another's with it.
#[derive(Clone, Copy)]
struct Fit {
    ns: i64,
    matches: usize,
    /// Whether those are nearly all.
    is_whole: bool,
    /// By how much half of them still differ, and nine in ten.
    usual: i64,
    rest: i64,
}

impl Fit {
    fn is_closer_than(self, other: Self) -> bool {
        // A few ends are close by chance more easily.
        let factor = 3 + 40 / self.matches as i64;
        self.matches >= 5 && 3 * self.matches >= other.matches && factor * self.usual + LEAST_SPREAD_NS < other.usual
    }

    /// Where steps or a pipeline's stages are all alike, a shift by one of them fits nearly as well. So the larger of two
    /// shifts must fit much more closely, or twice as often, or somewhat better in both ways.
    fn better(self, other: Self) -> Self {
        let (small, large) = if self.ns.abs() <= other.ns.abs() { (self, other) } else { (other, self) };
        let is_fuller = large.matches >= 2 * small.matches && !small.is_closer_than(large);
        let is_both = large.matches >= 20 && large.is_whole && !small.is_whole && 2 * large.usual <= small.usual;
        if large.is_closer_than(small) || is_fuller || is_both { large } else { small }
    }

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
        let (matches, usual) = (rests.len(), rests[(rests.len() - 1) / 2]);
        Some(Self {
            ns,
            matches,
            is_whole: 10 * matches >= 9 * all.len(),
            usual,
            rest: rests[(9 * rests.len()).div_ceil(10) - 1],
        })
    }
}

/// What to add to `own` for its ends to meet those of `other`.
fn correction(own: &Ends<'_>, other: &Ends<'_>, is_dated: bool) -> Option<Fit> {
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
    let mut shifts = Vec::from_iter(candidates.iter().filter(|one| 10 * one.0 >= 3 * most).map(|one| one.1));
    shifts.dedup_by(|next, last| next.abs_diff(*last) <= spread as u64);
    shifts.push(0);
    shifts.sort_by_key(|ns| ns.abs());
    let some = Vec::from_iter(all.iter().copied().step_by(all.len().div_ceil(MOST_COMPARED) | 1));
    let fits =
        shifts.iter().take(MOST_SHIFTS[usize::from(is_dated)]).filter_map(|&rough| Fit::of(&some, rough, spread));
    // Among many that do not match, one or two will by chance.
    let least = all.len().min(shared.iter().map(|pair| pair.1.len()).sum()).div_ceil(5);
    let is_enough = |fit: &Fit| fit.matches * all.len() >= least * some.len();
    Fit::of(&all, fits.filter(is_enough).reduce(Fit::better)?.ns, spread)
}

/// Traces without dates are of one machine if they overlap on its clock, and are otherwise taken to begin together.
fn first_guess(own: &Timing, first: &Timing) -> i64 {
    let between = |zeros: [Option<i64>; 2]| zeros[0]?.checked_sub(zeros[1]?);
    let overlaps = |&offset_ns: &i64| {
        Clock { offset_ns, ..Clock::default() }.moved(own.traced).intersection(first.traced).is_some()
    };
    between([own.start_utc_ns, first.start_utc_ns])
        .or(between([own.start_boot_ns, first.start_boot_ns]).filter(overlaps))
        .unwrap_or(first.traced.start - own.traced.start)
}

pub(super) fn of(ranks: &[Rank<'_>]) -> Vec<Clock> {
    let Some(first) = ranks.first().map(|rank| rank.timing) else { return Vec::new() };
    let mut clocks = Vec::from_iter(
        ranks.iter().map(|rank| Clock { offset_ns: first_guess(rank.timing, first), ..Clock::default() }),
    );
    let is_dated = |at: usize| ranks[at].timing.start_utc_ns.and(first.start_utc_ns).is_some();
    let of_first = ends(first, clocks[0]);
    let fit = |(at, &clock): (usize, &Clock)| correction(&ends(ranks[at].timing, clock), &of_first, is_dated(at));
    let with_first: Vec<_> = clocks.par_iter().enumerate().skip(1).map(fit).collect();
    for (at, with_first) in (1..).zip(with_first) {
        let mut best = with_first.map(|fit| (fit, 0));
        for other in (1..at).rev().take(MOST_NEIGHBOURS) {
            if best.is_some_and(|best| best.0.is_whole && best.0.ns.abs() <= MOST_SPREAD_NS) {
                break;
            }
            let [own, theirs] = [at, other].map(|rank| ends(ranks[rank].timing, clocks[rank]));
            let Some(fit) = correction(&own, &theirs, is_dated(at)) else { continue };
            match best {
                Some((known, _)) if known.ns.abs_diff(fit.ns) <= known.rest as u64 && !fit.is_closer_than(known) => {
                    break;
                }
                Some((known, _)) if known.better(fit).ns == known.ns => {}
                _ => best = Some((fit, clocks[other].uncertainty_ns.unwrap_or(0))),
            }
        }
        if let Some((Fit { ns, matches, rest, .. }, doubt)) = best {
            let own = if matches < 3 && is_dated(at) { rest.max(ns.abs()) } else { rest };
            let offset_ns = clocks[at].offset_ns.saturating_add(ns);
            clocks[at] = Clock { offset_ns, correction_ns: ns, uncertainty_ns: Some(own.saturating_add(doubt)) };
        }
    }
    clocks
}
