//! A job of many ranks: who waits for whom in its collectives. It needs only the [`Timing`] of each rank's trace.

mod clocks;
mod matching;
mod numbering;
mod straggler;
mod timing;

pub use clocks::Clock;
use gpusight_model::Interval;
pub use numbering::{missing, numbers, other_cycles, phrase, runs};
use serde::Serialize;
pub use straggler::Straggler;
pub use timing::{Collective, GpuTiming, Timing};

/// One trace of a job.
#[derive(Clone, Copy)]
pub struct Rank<'a> {
    /// Its number.
    pub number: u32,
    /// What its GPUs did.
    pub timing: &'a Timing,
}

/// One GPU of one rank. Its times are on the job's clock.
#[derive(Clone, Debug, Default)]
pub struct Member {
    /// The position of its rank.
    pub rank: usize,
    /// The position of its GPU in that rank's timing.
    pub gpu: usize,
    /// Such as `rank 4`, or `rank 4, GPU 1` where the rank has several.
    pub name: String,
    /// How many of its collectives have a match on another.
    pub matched: usize,
    /// Its time in those before the last had arrived.
    pub wait_ns: i64,
    /// Its time in them from then on.
    pub transfer_ns: i64,
    /// By how much it arrived after most others, in all, beyond what it had itself been held up.
    pub late_ns: i64,
    /// That by column of the map; `None` where it has no matched collective.
    pub late_by_column: Vec<Option<i64>>,
    /// The length of its step in each column.
    pub step_by_column: Vec<Option<i64>>,
}

/// The matched collectives of one kernel.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Exchange {
    /// The kernel's name.
    pub name: String,
    /// How many there are.
    pub count: usize,
    /// How long the mean rank waits in them for the last.
    pub wait_ns: i64,
    /// The same for the rest of the time.
    pub transfer_ns: i64,
}

/// The whole answer. The job's clock is that of its first rank.
#[derive(Clone, Debug)]
pub struct Ranks {
    /// For each rank.
    pub clocks: Vec<Clock>,
    /// Each GPU of each rank.
    pub members: Vec<Member>,
    /// The costliest first.
    pub exchanges: Vec<Exchange>,
    /// The latest first.
    pub stragglers: Vec<Straggler>,
    /// The columns of the map: the job's steps, or without any, its collectives.
    pub columns: Vec<Interval>,
    /// Which of those.
    pub has_steps: bool,
    /// The positions of the ranks that share no time with most others, and so are hardly of this job.
    pub apart: Vec<usize>,
}

fn members(ranks: &[Rank<'_>]) -> Vec<Member> {
    let of_rank = |(rank, own): (usize, &Rank<'_>)| {
        let place =
            |gpu: &GpuTiming| if own.timing.gpus.len() > 1 { format!(", GPU {}", gpu.device) } else { String::new() };
        let member = |(gpu, timing)| Member {
            rank,
            gpu,
            name: format!("rank {}{}", own.number, place(timing)),
            ..Member::default()
        };
        Vec::from_iter(own.timing.gpus.iter().enumerate().map(member))
    };
    ranks.iter().enumerate().flat_map(of_rank).collect()
}

fn apart(ranks: &[Rank<'_>], clocks: &[Clock]) -> Vec<usize> {
    let dated = (0..ranks.len()).filter(|&at| ranks[at].timing.start_utc_ns.is_some());
    let spans = Vec::from_iter(dated.map(|at| (at, clocks[at].moved(ranks[at].timing.traced))));
    // The moment that the most ranks share is the start of one of them.
    let sharing = |time: i64| spans.iter().filter(|span| (span.1.start..=span.1.end).contains(&time)).count();
    let core = spans.iter().rev().map(|span| span.1.start).max_by_key(|&time| sharing(time));
    let job = spans
        .iter()
        .map(|span| span.1)
        .filter(|span| core.is_some_and(|core| (span.start..=span.end).contains(&core)))
        .reduce(Interval::hull);
    spans.iter().filter(|span| job.is_some_and(|job| job.intersection(span.1).is_none())).map(|span| span.0).collect()
}

impl Ranks {
    /// Of these ranks, which are in order.
    pub fn of(ranks: &[Rank<'_>]) -> Self {
        let (clocks, mut members) = (clocks::of(ranks), members(ranks));
        let timings = Vec::from_iter(
            members.iter().map(|member| (&ranks[member.rank].timing.gpus[member.gpu], clocks[member.rank])),
        );
        let meetings = matching::meetings(ranks, &members, &clocks);
        let steps =
            |&(gpu, clock): &(&GpuTiming, Clock)| Vec::from_iter(gpu.steps.iter().map(|&step| clock.moved(step)));
        let most_steps = timings.iter().rev().max_by_key(|timing| timing.0.steps.len()).map_or(Vec::new(), steps);
        let has_steps = !most_steps.is_empty();
        let columns = if has_steps { most_steps } else { meetings.iter().map(|meeting| meeting.time).collect() };
        let step_at = |time: i64| columns.partition_point(|step| step.start <= time).checked_sub(1);

        for (member, timing) in members.iter_mut().zip(&timings) {
            (member.late_by_column, member.step_by_column) = (vec![None; columns.len()], vec![None; columns.len()]);
            for step in steps(timing) {
                let middle = step.start.midpoint(step.end);
                step_at(middle)
                    .filter(|&at| middle <= columns[at].end)
                    .inspect(|&at| member.step_by_column[at] = Some(step.duration()));
            }
        }
        let mut exchanges: std::collections::BTreeMap<&str, (usize, [i128; 2])> = Default::default();
        for (number, meeting) in meetings.iter().enumerate() {
            let (count, sums) = exchanges.entry(meeting.name).or_default();
            *count += 1;
            let column = if has_steps { step_at(meeting.last_start) } else { Some(number) };
            for arrival in &meeting.arrivals {
                let member = &mut members[arrival.member];
                let wait = (meeting.last_start - arrival.time.start).min(arrival.time.duration());
                let transfer = arrival.time.duration() - wait;
                (member.matched, member.late_ns) = (member.matched + 1, member.late_ns.saturating_add(arrival.late_ns));
                (member.wait_ns, member.transfer_ns) = (member.wait_ns + wait, member.transfer_ns + transfer);
                column.inspect(|&at| {
                    member.late_by_column[at] =
                        Some(member.late_by_column[at].unwrap_or(0).saturating_add(arrival.late_ns))
                });
                *sums = [sums[0] + i128::from(wait), sums[1] + i128::from(transfer)];
            }
        }
        let taking_part = members.iter().filter(|member| member.matched > 0).count() as i128;
        let mut exchanges = Vec::from_iter(exchanges.into_iter().map(|(name, (count, sums))| {
            let [wait_ns, transfer_ns] = sums.map(|sum| (sum / taking_part) as i64);
            Exchange { name: name.into(), count, wait_ns, transfer_ns }
        }));
        exchanges.sort_by_key(|exchange| -exchange.wait_ns.saturating_add(exchange.transfer_ns));
        let stragglers = straggler::find(ranks, &members, &clocks, &meetings);
        Self { apart: apart(ranks, &clocks), clocks, members, exchanges, stragglers, columns, has_steps }
    }

    /// How far a rank's clock may be off, at the worst; `None` if no collective has shown that.
    pub fn uncertainty_ns(&self) -> Option<i64> {
        self.clocks.iter().filter_map(|clock| clock.uncertainty_ns).max()
    }
}
