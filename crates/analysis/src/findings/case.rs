//! What the rules know of one GPU, and which of its time is not yet charged to a finding.

use gpusight_model::units::duration;
use gpusight_model::{Id, Interval, NameId, Union};
use rustc_hash::FxHashMap;

use super::gap_groups::GapGroups;
use crate::breakdown::Class;
use crate::diagnosis::GpuTime;
use crate::habits::Habits;
use crate::{Gpu, Job, quoted};

pub(super) struct Case<'a> {
    pub job: &'a Job<'a>,
    pub gpu: &'a Gpu<'a>,
    pub time: &'a GpuTime,
    pub habits: Habits,
    /// The gaps that no rule has taken yet.
    pub gaps: GapGroups,
    /// What a finding must cost to be shown.
    pub least_ns: i64,
    /// For each piece of work, the compute time that it added to what ran already, less what has been charged.
    uncharged: Vec<i64>,
}

impl<'a> Case<'a> {
    pub fn new(job: &'a Job<'a>, gpu: &'a Gpu<'a>, time: &'a GpuTime, least_ns: i64) -> Self {
        let of_work = || {
            let mut union = Union::default();
            let added = gpu.work().map(|event| match job.classes[event.what.index()] {
                Class::Compute => union.add(event.time).duration(),
                _ => 0,
            });
            (added.collect(), Habits::of(gpu, &job.classes))
        };
        let (gaps, (uncharged, habits)) = rayon::join(|| GapGroups::of(job, gpu), of_work);
        Self { job, gpu, time, habits, gaps, least_ns, uncharged }
    }

    pub fn uncharged(&self, position: usize) -> i64 {
        self.uncharged[position]
    }

    /// Takes up to `ns` of the compute time of the work at `position`, and says how much that was.
    pub fn charge(&mut self, position: usize, ns: i64) -> i64 {
        let taken = ns.clamp(0, self.uncharged[position]);
        self.uncharged[position] -= taken;
        taken
    }

    /// A name of GPU work, for a sentence.
    pub fn label(&self, name: NameId) -> String {
        quoted(self.job.label(name))
    }
}

/// Occurrences of one thing, added up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    pub count: usize,
    pub ns: i64,
    /// From the first to the last.
    pub hull: Interval,
    /// The costliest, and its cost.
    pub worst: (Interval, i64),
}

impl Tally {
    pub fn of(time: Interval, ns: i64) -> Self {
        Self { count: 1, ns, hull: time, worst: (time, ns) }
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        let worst = if other.worst.1 > self.worst.1 { other.worst } else { self.worst };
        Self { count: self.count + other.count, ns: self.ns + other.ns, hull: self.hull.hull(other.hull), worst }
    }

    pub fn mean(&self) -> String {
        duration(self.ns / self.count as i64)
    }
}

/// Tallies by name of GPU work.
#[derive(Default)]
pub(super) struct ByName(FxHashMap<NameId, Tally>);

impl ByName {
    pub fn add(&mut self, name: NameId, time: Interval, ns: i64) {
        let one = Tally::of(time, ns);
        self.0.entry(name).and_modify(|tally| *tally = tally.and(one)).or_insert(one);
    }

    /// The costliest first.
    pub fn ranked(self) -> Vec<(NameId, Tally)> {
        let mut ranked = Vec::from_iter(self.0);
        ranked.sort_by_key(|&(name, tally)| (-tally.ns, name));
        ranked
    }
}

/// All of these together.
pub(super) fn total<K>(tallies: &[(K, Tally)]) -> Option<Tally> {
    tallies.iter().map(|entry| entry.1).reduce(Tally::and)
}
