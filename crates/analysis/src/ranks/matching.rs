//! Finds which collectives of different ranks are one. Their order does not tell, since captures begin at different
//! times and may be thinned: they are one if they have one kernel and group, overlap, and end together.

use std::collections::{BTreeMap, VecDeque};

use gpusight_model::Interval;

use super::{Clock, Collective, Member, Rank};

/// Ends may differ by so much, or by a quarter of the collective's length.
const REACH_NS: i64 = 1_000_000;

/// One GPU's part in a collective.
pub(super) struct Arrival<'a> {
    pub member: usize,
    pub collective: &'a Collective,
    /// On the job's clock.
    pub time: Interval,
    /// How long after the median of the others it began.
    pub late_ns: i64,
}

/// A collective, on all the GPUs that have it.
pub(super) struct Meeting<'a> {
    pub name: &'a str,
    /// In the order of their starts.
    pub arrivals: Vec<Arrival<'a>>,
    pub last_start: i64,
    /// From the first start to the last end.
    pub time: Interval,
}

fn meeting<'a>(name: &'a str, mut arrivals: Vec<Arrival<'a>>) -> Option<Meeting<'a>> {
    arrivals.sort_by_key(|arrival| arrival.time.start);
    let middle = arrivals[arrivals.len().checked_sub(2)? / 2].time.start;
    arrivals.iter_mut().for_each(|arrival| arrival.late_ns = (arrival.time.start - middle).max(0));
    let time = arrivals.iter().map(|arrival| arrival.time).reduce(Interval::hull)?;
    Some(Meeting { name, last_start: arrivals.last()?.time.start, time, arrivals })
}

/// In the order of their ends.
pub(super) fn meetings<'a>(ranks: &[Rank<'a>], members: &[Member], clocks: &[Clock]) -> Vec<Meeting<'a>> {
    let mut by_key: BTreeMap<_, Vec<Arrival<'a>>> = BTreeMap::new();
    for (at, member) in members.iter().enumerate() {
        let timing = ranks[member.rank].timing;
        for collective in &timing.gpus[member.gpu].collectives {
            let time = clocks[member.rank].moved(collective.time);
            by_key.entry(timing.key(collective)).or_default().push(Arrival {
                member: at,
                collective,
                time,
                late_ns: 0,
            });
        }
    }
    let slacks =
        Vec::from_iter(members.iter().map(|member| clocks[member.rank].uncertainty_ns.unwrap_or(0).min(REACH_NS)));
    let mut meetings = Vec::new();
    for ((name, _), mut all) in by_key {
        all.sort_by_key(|arrival| arrival.time.end);
        // Several are open where one rank ends its next collective before another has ended this one.
        let (mut groups, mut open) = (Vec::<Vec<Arrival<'a>>>::new(), VecDeque::<usize>::new());
        let mut next_group = vec![0; members.len()];
        for arrival in all {
            let (time, from) = (arrival.time, next_group[arrival.member]);
            let reaches =
                |first: Interval| time.end - first.end <= REACH_NS.max(first.duration().min(time.duration()) / 4);
            while open
                .pop_front_if(|&mut at| {
                    time.end - groups[at][0].time.end > REACH_NS.max(groups[at][0].time.duration() / 4)
                })
                .is_some()
            {}
            let fits = |&&at: &&usize| {
                reaches(groups[at][0].time) && time.start <= groups[at][0].time.end + slacks[arrival.member]
            };
            let at =
                open.range(open.partition_point(|&at| at < from)..).take(64).find(fits).copied().unwrap_or_else(|| {
                    groups.push(Vec::new());
                    open.push_back(groups.len() - 1);
                    groups.len() - 1
                });
            next_group[arrival.member] = at + 1;
            groups[at].push(arrival);
        }
        meetings.extend(groups.into_iter().filter_map(|arrivals| meeting(name, arrivals)));
    }
    meetings.sort_by_key(|meeting| meeting.time.end);
    meetings
}
