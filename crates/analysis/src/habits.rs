//! How long each kernel and shape usually takes on one GPU, which launches break that habit, and whether it changes.

use gpusight_model::{Id, OpId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Gpu;
use crate::breakdown::Class;
use crate::steps::Steps;
use crate::summary::{Groups, quantile};
use crate::trend::Trend;

/// With fewer launches than this, none can be called unusual.
const LEAST_LAUNCHES: usize = 8;
/// A slow launch takes three times as long as all but the slowest 10%, or eight times as long as all but the slowest 30%.
const SLOW: [(f64, usize); 2] = [(3.0, 10), (8.0, 30)];
/// It also takes this much longer than the median.
const LEAST_EXCESS_NS: f64 = 10_000.0;

/// The habit of one kernel and shape, or of one graph.
#[derive(Clone, Debug)]
pub(crate) struct Habit {
    pub count: usize,
    pub median_ns: i64,
    slow_from_ns: i64,
    pub trend: Option<Trend>,
}

/// The habit of each op that computes and is launched often enough.
pub struct Habits(Vec<Option<Habit>>);

impl Habits {
    /// Communication is left out: its time is mostly that of waiting for others.
    pub fn of(gpu: &Gpu<'_>, classes: &[Class]) -> Self {
        let groups =
            Groups::new(classes.iter().enumerate().map(|(op, &class)| (class == Class::Compute).then_some(op)));
        let habit = |durations: &mut [i64]| {
            let count = Some(durations.len()).filter(|&count| count >= LEAST_LAUNCHES)?;
            let trend = Trend::of(durations);
            let median = quantile(durations, 0.5);
            let [far, further] = SLOW.map(|(factor, percent)| {
                factor * *durations.select_nth_unstable(count - 1 - (count * percent).div_ceil(100)).1 as f64
            });
            let slow_from = far.min(further).max(median + LEAST_EXCESS_NS);
            Some(Habit { count, median_ns: median as i64, slow_from_ns: slow_from as i64, trend })
        };
        let mut habits = vec![None; classes.len()];
        for (op, habit) in groups.map(gpu.count(), |part| gpu.durations(part), habit) {
            habits[op] = Some(habit);
        }
        Self(habits)
    }

    pub(crate) fn get(&self, op: OpId) -> Option<&Habit> {
        self.0[op.index()].as_ref()
    }

    pub(crate) fn any_trend(&self) -> bool {
        self.0.iter().flatten().any(|habit| habit.trend.is_some())
    }

    /// The positions of the launches that are far slower than others of their kernel and shape, in order.
    ///
    /// A first launch and those of the warm-up are expected to be. So are those that recur equally often in nearly
    /// every step: that is the same kernel and shape given a larger problem.
    pub fn slow_launches(&self, gpu: &Gpu<'_>, steps: Option<&Steps>) -> Vec<usize> {
        let steady_from = steps.map_or(i64::MIN, Steps::steady_from);
        let slow_from: Vec<i64> =
            self.0.iter().map(|habit| habit.as_ref().map_or(i64::MAX, |h| h.slow_from_ns)).collect();
        let mut seen = vec![false; self.0.len()];
        let mut slow = Vec::new();
        for (position, event) in gpu.work().enumerate() {
            let is_later = std::mem::replace(&mut seen[event.what.index()], true);
            if event.time.duration() > slow_from[event.what.index()] && is_later && event.time.start >= steady_from {
                slow.push(position);
            }
        }
        let Some(steps) = steps.map(Steps::steady).filter(|steps| steps.len() >= 3) else { return slow };
        let mut in_step: FxHashMap<(OpId, usize), usize> = FxHashMap::default();
        for event in slow.iter().map(|&position| gpu.get(position)) {
            *in_step
                .entry((event.what, steps.partition_point(|step| step.time.start <= event.time.start)))
                .or_default() += 1;
        }
        let mut with_count: FxHashMap<(OpId, usize), usize> = FxHashMap::default();
        in_step.into_iter().for_each(|((op, _), count)| *with_count.entry((op, count)).or_default() += 1);
        let regular = with_count.into_iter().filter(|&(_, alike)| 10 * alike >= 8 * steps.len());
        let regular: FxHashSet<OpId> = regular.map(|((op, _), _)| op).collect();
        slow.retain(|&position| !regular.contains(&gpu.get(position).what));
        slow
    }
}
