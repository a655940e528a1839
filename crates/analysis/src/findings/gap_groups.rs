//! Sorts every gap of a GPU into one group, by what best explains it.

use gpusight_model::Interval;
use gpusight_model::units::duration;
use rustc_hash::FxHashMap;

use super::case::Tally;
use crate::idle::{self, Activity, CauseId, Gap, Shares};
use crate::{CallKind, Gpu, Job, quoted};

/// Up to here, host code in a gap is the ordinary cost of getting to the next launch: an eager framework takes 10 to
/// 200 µs for each. A longer gap means that the host did something else.
const SHORT_NS: i64 = 250_000;
/// Up to here, a gap beside a migration is the handling of page faults.
const FAULT_NS: i64 = 1_000_000;
/// Up to here, a gap before work that is already queued is the GPU's own time to start it.
const HANDOVER_NS: i64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Group {
    /// Short, before work that was launched in time.
    Handover,
    /// Short, before work that was launched late.
    LateLaunch,
    /// Short, after this call had waited for the GPU to run dry.
    AfterWait(CauseId),
    /// Short, beside a migration.
    Migration,
    /// Mostly taken by this cause.
    Caused(CauseId),
}

impl Group {
    pub fn of(job: &Job<'_>, gap: &Gap<'_>) -> Self {
        let activity = job.cause(gap.main.cause).activity;
        let is_special = matches!(
            activity,
            Activity::OsCall
                | Activity::DriverStall
                | Activity::ModuleLoad
                | Activity::Profiler
                | Activity::Call(CallKind::Allocate | CallKind::Free | CallKind::LoadCode)
        );
        match gap.wait {
            _ if gap.at_migration && gap.time.duration() <= FAULT_NS => Self::Migration,
            _ if gap.time.duration() > SHORT_NS => Self::Caused(gap.main.cause),
            _ if is_special => Self::Caused(gap.main.cause),
            // A range that begins after the wait, and takes long, is work of its own.
            Some(wait)
                if activity == Activity::Range && wait.range != Some(gap.main.cause) && gap.main.ns > SHORT_NS / 4 =>
            {
                Self::Caused(gap.main.cause)
            }
            Some(wait) => Self::AfterWait(wait.cause),
            None if activity == Activity::Queued && gap.time.duration() > HANDOVER_NS => Self::Caused(gap.main.cause),
            None if gap.was_queued && gap.time.duration() <= HANDOVER_NS => Self::Handover,
            None => Self::LateLaunch,
        }
    }
}

/// Some gaps, and their causes.
#[derive(Clone)]
pub(super) struct Gaps {
    pub tally: Tally,
    pub shares: Shares,
    /// How many came after the thread had waited for the GPU.
    pub after_wait: usize,
}

impl Gaps {
    pub fn and(mut self, other: Self) -> Self {
        self.shares.extend(other.shares.iter());
        Self { tally: self.tally.and(other.tally), after_wait: self.after_wait + other.after_wait, ..self }
    }

    /// Their largest causes, as a line of evidence.
    pub fn causes(&self, job: &Job<'_>) -> String {
        let ranked = self.shares.ranked();
        let large =
            ranked.iter().enumerate().take_while(|(at, share)| *at < 2 || *at < 4 && share.ns * 20 >= self.tally.ns);
        let mut last_range = None;
        let phrases = large.filter(|(at, share)| *at == 0 || share.ns * 100 >= self.tally.ns).map(|(_, share)| {
            let range = share.range.filter(|_| std::mem::replace(&mut last_range, share.range) != share.range);
            let place = range.map_or(String::new(), |range| format!(" in {}", quoted(&job.cause(range).name)));
            format!("{} {}{place}", duration(share.ns), job.cause(share.cause).phrase())
        });
        format!("Meanwhile: {}", phrases.collect::<Vec<_>>().join("; "))
    }
}

pub(super) struct GapGroups {
    groups: FxHashMap<Group, Gaps>,
    /// In how many gaps memory was allocated, and in how many it was freed.
    pub with_allocations: usize,
    pub with_releases: usize,
    /// Each gap with a cause of its own, in order.
    caused: Vec<(Interval, CauseId)>,
}

impl GapGroups {
    pub fn of(job: &Job<'_>, gpu: &Gpu<'_>) -> Self {
        let mut all = Self { groups: FxHashMap::default(), with_allocations: 0, with_releases: 0, caused: Vec::new() };
        idle::gaps(job, gpu, 1, |gap| {
            if gap.filtered {
                return;
            }
            let (group, one) = (Group::of(job, gap), Tally::of(gap.time, gap.time.duration()));
            let empty = || Gaps { tally: Tally { count: 0, ns: 0, ..one }, shares: Shares::default(), after_wait: 0 };
            let gaps = all.groups.entry(group).or_insert_with(empty);
            gaps.tally = gaps.tally.and(one);
            gaps.after_wait += usize::from(gap.wait.is_some());
            let (mut allocates, mut frees) = (false, false);
            for share in gap.shares.iter() {
                gaps.shares.add(share);
                allocates |= job.cause(share.cause).activity == Activity::Call(CallKind::Allocate);
                frees |= job.cause(share.cause).activity == Activity::Call(CallKind::Free);
            }
            all.with_allocations += usize::from(allocates);
            all.with_releases += usize::from(frees);
            if let Group::Caused(cause) = group {
                all.caused.push((gap.time, cause));
            }
        });
        all
    }

    /// Takes the groups that `wanted` picks, the costliest first.
    pub fn take(&mut self, wanted: impl Fn(Group, &Gaps) -> bool) -> Vec<(Group, Gaps)> {
        let mut taken: Vec<_> = self.groups.extract_if(|&group, gaps| wanted(group, gaps)).collect();
        taken.sort_by_key(|(group, gaps)| (-gaps.tally.ns, *group));
        taken
    }

    /// Takes the time of the causes that `wanted` picks out of all groups.
    pub fn take_causes(&mut self, wanted: impl Fn(CauseId) -> bool) -> Vec<Gaps> {
        let mut parts = Vec::new();
        for (group, mut gaps) in self.take(|_, _| true) {
            let (taken, kept): (Shares, Shares) = gaps.shares.iter().partition(|share| wanted(share.cause));
            let ns = taken.iter().map(|share| share.ns).sum();
            if ns > 0 {
                parts.push(Gaps { tally: Tally { count: 0, ns, ..gaps.tally }, shares: taken, after_wait: 0 });
                (gaps.shares, gaps.tally.ns) = (kept, gaps.tally.ns - ns);
            }
            self.groups.insert(group, gaps);
        }
        parts
    }

    /// Of the gaps with a cause of their own, the cause of that which takes most of `time`, and how much.
    pub fn longest_in(&self, time: Interval) -> Option<(CauseId, i64)> {
        let later = self.caused[self.caused.partition_point(|gap| gap.0.end <= time.start)..].iter();
        later.map_while(|&(gap, cause)| Some((cause, gap.intersection(time)?.duration()))).max_by_key(|gap| gap.1)
    }
}

/// These groups as one.
pub(super) fn merged(groups: impl IntoIterator<Item = (Group, Gaps)>) -> Option<Gaps> {
    groups.into_iter().map(|group| group.1).reduce(Gaps::and)
}
