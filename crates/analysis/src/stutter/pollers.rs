//! Finds who asks the driver again and again at a steady pace, as monitors and overlays do.

use gpusight_model::Interval;
use gpusight_model::driver::{Call, DriverLog};
use gpusight_model::units::{count, duration};
use rustc_hash::FxHashMap;

use crate::quoted;

/// Calls that are closer than this are of one round.
const PAUSE_NS: i64 = 30_000_000;
/// A quicker pace is that of frames.
const LEAST_PERIOD_NS: i64 = 45_000_000;
const LEAST_ROUNDS: usize = 5;

/// A thread that polls, or a program that is run again and again.
#[derive(Clone, Debug)]
pub struct Poller {
    /// The first of its threads.
    pub caller: u32,
    /// Whether each round is a new process.
    pub is_rerun: bool,
    /// The median time from one round to the next.
    pub period_ns: i64,
    /// How many rounds there are.
    pub rounds: usize,
    /// Its time in the driver.
    pub total_ns: i64,
    /// Its longest call.
    pub longest: Call,
    /// For how long others waited for its locks.
    pub blocking_ns: i64,
}

#[derive(Default)]
struct Habit {
    rounds: Vec<Interval>,
    total_ns: i64,
    longest: Option<Call>,
    blocking_ns: i64,
    /// A thread that presents or waits for frames is paced by those.
    presents: bool,
}

fn poller(caller: u32, habit: &Habit, is_rerun: bool) -> Option<Poller> {
    let mut periods = Vec::from_iter(habit.rounds.windows(2).map(|pair| pair[1].start - pair[0].start));
    periods.sort_unstable();
    let period_ns = *periods.get(periods.len() / 2).filter(|&&period| period >= LEAST_PERIOD_NS)?;
    let steady = periods.iter().filter(|&&period| (period - period_ns).abs() <= period_ns / 5).count();
    let is_poller = !habit.presents && habit.rounds.len() >= LEAST_ROUNDS && 4 * steady >= 3 * periods.len();
    let Habit { total_ns, blocking_ns, .. } = *habit;
    is_poller.then_some(Poller {
        caller,
        is_rerun,
        period_ns,
        rounds: habit.rounds.len(),
        total_ns,
        longest: habit.longest?,
        blocking_ns,
    })
}

pub(super) fn of(log: &DriverLog) -> Vec<Poller> {
    // A thread may be in the list of callers more than once.
    let mut firsts = FxHashMap::default();
    let first_of = Vec::from_iter((0..).zip(&log.callers).map(|(at, caller)| *firsts.entry(caller).or_insert(at)));
    let mut habits = Vec::from_iter(log.callers.iter().map(|_| Habit::default()));
    let kinds = Vec::from_iter(log.requests.iter().map(|request| {
        let presents = request.is_wait
            || ["FLIP", "MODE_ATOMIC", "FENCE", "SYNCOBJ"].iter().any(|word| request.name.contains(word));
        // A program closes its nodes as it exits, whenever that is.
        (request.is_rpc() || request.entry == "close", presents)
    }));
    for call in log.calls.iter().filter(|call| !kinds[call.request as usize].0) {
        let habit = &mut habits[first_of[call.caller as usize] as usize];
        match habit.rounds.last_mut() {
            Some(last) if call.time.start - last.end < PAUSE_NS => *last = last.hull(call.time),
            _ => habit.rounds.push(call.time),
        }
        habit.total_ns += call.time.duration();
        habit.longest = habit.longest.into_iter().chain([*call]).max_by_key(|call| call.time.duration());
        habit.presents |= kinds[call.request as usize].1;
    }
    for holder in log.waits.iter().filter_map(|wait| wait.holder.filter(|holder| holder.ns <= wait.time.duration())) {
        habits[first_of[holder.caller as usize] as usize].blocking_ns += holder.ns;
    }

    let (mut pollers, mut programs) =
        (Vec::new(), FxHashMap::<&str, (u32, FxHashMap<u32, Interval>, Habit)>::default());
    for ((at, caller), habit) in (0..).zip(&log.callers).zip(habits).filter(|((_, caller), _)| !caller.is_own) {
        if let Some(found) = poller(at, &habit, false) {
            pollers.push(found);
        } else if let Some(life) = habit.rounds.iter().copied().reduce(Interval::hull) {
            let (_, lives, all) =
                programs.entry(&caller.process).or_insert_with(|| (at, Default::default(), Habit::default()));
            lives.entry(caller.pid).and_modify(|known| *known = known.hull(life)).or_insert(life);
            all.longest = all.longest.into_iter().chain(habit.longest).max_by_key(|call| call.time.duration());
            (all.total_ns, all.blocking_ns) = (all.total_ns + habit.total_ns, all.blocking_ns + habit.blocking_ns);
            all.presents |= habit.presents;
        }
    }
    for (caller, lives, mut habit) in programs.into_values() {
        habit.rounds = lives.into_values().collect();
        habit.rounds.sort();
        pollers.extend(poller(caller, &habit, true));
    }
    pollers.sort_by_key(|poller| (-poller.blocking_ns, -poller.total_ns, poller.caller));
    pollers
}

impl Poller {
    /// In a sentence.
    pub fn sentence(&self, log: &DriverLog) -> String {
        let caller = log.caller(self.caller);
        let who = match self.is_rerun {
            true => format!("{} is run", quoted(&caller.process)),
            false => format!("{} (pid {}) polls the driver", quoted(&caller.name()), caller.pid),
        };
        let blocking = if self.blocking_ns > 0 {
            format!("; others waited {} for it", duration(self.blocking_ns))
        } else {
            String::new()
        };
        format!(
            "{who} every {}, {} times, with {} in the driver each time; its longest call is {}, of {}{blocking}",
            duration(self.period_ns),
            count(self.rounds),
            duration(self.total_ns / self.rounds as i64),
            quoted(&log.request(self.longest.request).name),
            duration(self.longest.time.duration()),
        )
    }
}
