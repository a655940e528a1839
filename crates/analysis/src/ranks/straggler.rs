//! `straggler`: a rank that arrives late, so that the others wait for it. Its own kernel is then the shortest.

use gpusight_model::Interval;
use gpusight_model::units::{count, counted, duration, moment};
use rustc_hash::FxHashMap;

use super::matching::Meeting;
use super::{Clock, Member, Rank, phrase};
use crate::quoted;

/// A straggler is late by so many times as much as most ranks are. Ranks that take turns at it are not.
const ODD_FACTOR: i64 = 5;
/// Or by so many times, if it is the last in most collectives.
const STEADY_FACTOR: i64 = 2;

/// A GPU that is late, or the latest of several.
#[derive(Clone, Debug)]
pub struct Straggler {
    /// Its position among the members.
    pub member: usize,
    /// The positions of the others that are late for the same kind of reason, the latest first.
    pub alike: Vec<usize>,
    /// In a line.
    pub title: String,
    /// From when it was due to when it came, at the worst, on the job's clock.
    pub window: Interval,
    /// What shows it.
    pub evidence: Vec<String>,
    /// What to do.
    pub advice: &'static str,
}

impl Straggler {
    /// Its position and those of the others.
    pub fn members(&self) -> impl Iterator<Item = usize> {
        [self.member].into_iter().chain(self.alike.iter().copied())
    }
}

/// What it did while it was late, beyond what the others did before they arrived.
#[derive(Default)]
struct Doings {
    untraced_ns: i64,
    /// Work, and idle time: how much more, and by name.
    more: [(i64, FxHashMap<u32, i64>); 2],
}

fn explain(
    ranks: &[Rank<'_>],
    members: &[Member],
    clocks: &[Clock],
    meetings: &[Meeting<'_>],
    at: usize,
) -> Option<Straggler> {
    let (member, mut doings) = (&members[at], Doings::default());
    let (timing, clock) = (ranks[member.rank].timing, clocks[member.rank]);
    let own = meetings
        .iter()
        .filter_map(|meeting| Some((meeting, meeting.arrivals.iter().find(|arrival| arrival.member == at)?)));
    let late = Vec::from_iter(own.filter(|(_, arrival)| arrival.late_ns > 0));
    for (meeting, arrival) in &late {
        let (mine, usual) = (arrival.collective, meeting.arrivals[(meeting.arrivals.len() - 2) / 2].collective);
        let untraced = (arrival.late_ns - (mine.time.start - timing.traced.start)).max(0);
        doings.untraced_ns = doings.untraced_ns.saturating_add(untraced);
        for ((sum, names), (more, name)) in doings
            .more
            .iter_mut()
            .zip([(mine.busy_ns - usual.busy_ns, mine.work), (mine.idle_ns - usual.idle_ns, mine.cause)])
        {
            let more = more.clamp(0, arrival.late_ns - untraced);
            *sum = sum.saturating_add(more);
            name.inspect(|&name| *names.entry(name).or_default() = names.get(&name).unwrap_or(&0).saturating_add(more));
        }
    }
    let &(meeting, worst) = late.iter().max_by_key(|late| late.1.late_ns)?;
    let window = Interval::new(worst.time.start - worst.late_ns, worst.time.start);
    let (name, first) = (quoted(meeting.name), &meeting.arrivals[0]);
    let (mut who, by) = (member.name.clone(), duration(member.late_ns));
    who[..1].make_ascii_uppercase();
    let title = match late.len() {
        1 => format!("{who} arrives {by} late for {name}"),
        times => format!(
            "{who} arrives late for {} of {}, by {by} in all",
            count(times),
            counted(member.matched, "collective")
        ),
    };
    let shown = format!(
        "At {} it is {} late for {name}, which takes {} on it, and {} on {}, which waits",
        moment(worst.time.start),
        duration(worst.late_ns),
        duration(worst.time.duration()),
        duration(first.time.duration()),
        members[first.member].name,
    );
    let [(busy, work), (idle, cause)] = doings.more.map(|(ns, names)| {
        (ns, names.into_iter().max_by_key(|&(name, ns)| (ns, name)).map(|most| timing.name(most.0)))
    });
    let lead = if late.len() > 1 { "Before those it is late for" } else { "Before that" };
    let (before, advice) = if doings.untraced_ns >= member.late_ns / 2 {
        let lead = duration(late[0].1.collective.time.start - timing.traced.start);
        (
            format!("What it did before was not traced: its trace begins only {lead} before it arrives"),
            "Begin the capture earlier, or put a barrier before it: the rank may only have been slower to start the profiler.",
        )
    } else if busy.max(idle) < member.late_ns / 4 {
        let unseen = "Its GPU neither worked nor idled much longer than the others' since its last collective, so it was late from before that";
        (unseen.into(), "Look at this rank's own findings, and at the ranks that it waits for.")
    } else if idle >= busy {
        (
            format!(
                "{lead}, its GPU was idle for {} longer than the others', mostly for: {}",
                duration(idle),
                cause.unwrap_or("no known cause")
            ),
            "This rank's host is behind. Look at its input, its logging and checkpoints, and its share of the CPU.",
        )
    } else {
        (
            format!(
                "{lead}, its GPU worked for {} longer than the others', mostly on {}",
                duration(busy),
                quoted(work.unwrap_or_default())
            ),
            "This rank has more work or a slower GPU. `gpusight diff` of another rank's trace against its own tells which; then \
             even out the work, or check that GPU's clocks and heat.",
        )
    };
    let doubt = clock.uncertainty_ns.is_none() && member.rank > 0;
    let doubt = doubt.then(|| "No collective has checked its clock, so this rests on its machine's".into());
    Some(Straggler {
        member: at,
        alike: Vec::new(),
        title,
        window,
        evidence: [shown, before].into_iter().chain(doubt).collect(),
        advice,
    })
}

pub(super) fn find(
    ranks: &[Rank<'_>],
    members: &[Member],
    clocks: &[Clock],
    meetings: &[Meeting<'_>],
) -> Vec<Straggler> {
    let mut lasts = vec![0; members.len()];
    meetings.iter().filter_map(|meeting| meeting.arrivals.last()).for_each(|last| lasts[last.member] += 1);
    let mut order = Vec::from_iter((0..members.len()).filter(|&at| members[at].matched > 0));
    order.sort_by_key(|&at| -members[at].late_ns);
    let span_ns = ranks.iter().flat_map(|rank| &rank.timing.gpus).map(|gpu| gpu.span.duration()).max().unwrap_or(0);
    let uncertainty = clocks.iter().filter_map(|clock| clock.uncertainty_ns).max().unwrap_or(0);
    let is_one = |&(place, &at): &(usize, &usize)| {
        let (&Member { late_ns, matched, .. }, others) = (&members[at], &order[place + 1..]);
        let usual = others.get(others.len().saturating_sub(1) / 2).map(|&other| members[other].late_ns);
        let factor =
            if place == 0 && matched >= 5 && 4 * lasts[at] >= 3 * matched { STEADY_FACTOR } else { ODD_FACTOR };
        late_ns >= (span_ns / 100).max(2 * uncertainty).max(1) && usual.is_some_and(|usual| late_ns / factor >= usual)
    };
    let latest = order.first().map_or(0, |&at| members[at].late_ns);
    let named = order.iter().enumerate().take(order.len() / 2).filter(is_one);
    let mut stragglers = Vec::<Straggler>::new();
    for (_, &at) in named.take_while(|&(_, &at)| members[at].late_ns >= latest / 4) {
        let Some(own) = explain(ranks, members, clocks, meetings, at) else { continue };
        match stragglers.iter_mut().find(|known| known.advice == own.advice) {
            Some(known) => known.alike.push(at),
            None => stragglers.push(own),
        }
    }
    for straggler in stragglers.iter_mut().filter(|straggler| !straggler.alike.is_empty()) {
        let numbers = Vec::from_iter(straggler.members().map(|at| ranks[members[at].rank].number));
        let most = duration(members[straggler.member].late_ns);
        let title = format!("The GPUs of {} arrive late, each by up to {most} in all", phrase(&numbers));
        straggler.evidence.insert(0, std::mem::replace(&mut straggler.title, title));
    }
    stragglers
}
