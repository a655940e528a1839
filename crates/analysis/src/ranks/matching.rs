//! Finds which collectives of different ranks are one. Their order does not tell, since captures begin at different
//! times and may be thinned: they are one if they have one kernel and group, overlap, and end together.

use std::collections::{BTreeMap, VecDeque};

use gpusight_model::Interval;

use super::{Clock, Collective, Member, Rank};

/// Ends may differ by five times the clocks' uncertainty, within these bounds, or by a quarter of the collective's length.
const LEAST_REACH_NS: i64 = 100_000;
const MOST_REACH_NS: i64 = 5_000_000;
/// Or by so much, where a clock is not checked.
const BLIND_REACH_NS: i64 = 1_000_000;

/// One GPU's part in a collective.
pub(super) struct Arrival<'a> {
    pub member: usize,
    pub collective: &'a Collective,
    /// On the job's clock.
    pub time: Interval,
    /// How long after the median of the others it began, less the delay that it has brought from earlier collectives.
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

/// A rank that has waited for a straggler in one group comes late to the next, and is not to blame. So each carries the
/// delay of its last collective, and is late only by what it adds to that.
fn excuse_the_delayed(meetings: &mut [Meeting<'_>], members: usize) {
    let mut delays: Vec<Option<i64>> = vec![None; members];
    for Meeting { arrivals, last_start, .. } in meetings {
        let usual = arrivals.iter().find_map(|arrival| delays[arrival.member]).unwrap_or(0);
        let undelayed = |arrival: &Arrival<'_>| arrival.time.start - delays[arrival.member].unwrap_or(usual);
        let mut starts = Vec::from_iter(arrivals.iter().map(undelayed));
        let due = *starts.select_nth_unstable((arrivals.len() - 2) / 2).1;
        arrivals.iter_mut().for_each(|arrival| arrival.late_ns = (undelayed(arrival) - due).clamp(0, arrival.late_ns));
        arrivals.iter().for_each(|arrival| delays[arrival.member] = Some((*last_start - due).min(Interval::LIMIT / 2)));
    }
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
    let reach = |clock: &Clock| clock.uncertainty_ns.map_or(BLIND_REACH_NS, |ns| ns.saturating_mul(5));
    let reach = clocks.iter().skip(1).map(reach).max().unwrap_or(BLIND_REACH_NS).clamp(LEAST_REACH_NS, MOST_REACH_NS);
    let slacks =
        Vec::from_iter(members.iter().map(|member| clocks[member.rank].uncertainty_ns.unwrap_or(0).min(reach)));
    let mut meetings = Vec::new();
    for ((name, _), mut all) in by_key {
        all.sort_by_key(|arrival| arrival.time.end);
        // Several are open where one rank ends its next collective before another has ended this one.
        let (mut groups, mut open) = (Vec::<Vec<Arrival<'a>>>::new(), VecDeque::<usize>::new());
        let mut next_group = vec![0; members.len()];
        for arrival in all {
            let (time, from) = (arrival.time, next_group[arrival.member]);
            let reaches =
                |first: Interval| time.end - first.end <= reach.max(first.duration().min(time.duration()) / 4);
            while open
                .pop_front_if(|&mut at| {
                    time.end - groups[at][0].time.end > reach.max(groups[at][0].time.duration() / 4)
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
    excuse_the_delayed(&mut meetings, members.len());
    meetings
}
