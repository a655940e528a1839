//! A set's equations, compiled for one GPU.

use std::sync::Arc;

use gpusight_formats::oa::{CounterDefinition, SetDefinition};
use gpusight_model::Unit;
use gpusight_model::live::{Context, Formula, Kind, Metric, MetricSet, Raw, Reading, Readings, Reason};
use rustc_hash::FxHashMap;

use super::accumulator::Period;
use super::equation::{Equation, Operand, Outcome, Scope, Value};
use super::layout::{CLOCK, Layout, SLOTS, TIME};
use super::silicon::Silicon;

/// What to make of an equation whose difference goes below zero, and so wraps to about 2^64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Underflow {
    Unavailable,
    /// As IGT's readers print it.
    Wrapped,
}

#[derive(Debug)]
struct Counter {
    equation: Equation,
    is_float: bool,
}

#[derive(Debug)]
pub(super) struct Program {
    /// The counters that this GPU has.
    pub set: Arc<MetricSet>,
    pub layout: Layout,
    /// All that the set defines, and an order in which each comes after those that it refers to.
    counters: Vec<Counter>,
    order: Vec<usize>,
    /// The position among them of each of the set's metrics.
    shown: Vec<usize>,
    /// The position of the metric that is the GPU's load.
    busy: Option<usize>,
    underflow: Underflow,
}

struct Names<'a> {
    silicon: &'a Silicon,
    layout: Layout,
    counters: FxHashMap<&'a str, usize>,
}

impl Scope for Names<'_> {
    fn named(&self, name: &str) -> Option<Operand> {
        let variable = self.silicon.variable(name).map(|value| Operand::Constant(Value::Whole(value.into())));
        variable.or_else(|| self.counters.get(name).copied().map(Operand::Counter))
    }

    fn slot(&self, bank: &str, number: usize) -> Option<usize> {
        self.layout.slot(bank, number)
    }
}

/// Whether something with this condition is there; `None` if that cannot be told.
pub(super) fn is_available(condition: Option<&str>, silicon: &Silicon) -> Result<Option<bool>, String> {
    let Some(condition) = condition else { return Ok(Some(true)) };
    let names = Names { silicon, layout: Layout::Pec, counters: FxHashMap::default() };
    let equation = Equation::compile(condition, &names)?;
    Ok(equation.lack.is_none().then(|| equation.evaluate(&[0; SLOTS], &[], &mut Vec::new()).0.real() != 0.0))
}

/// Puts each counter after those that it refers to, and passes on what they lack. Fails with one that is in a cycle.
fn sort(counters: &mut [Counter]) -> Result<Vec<usize>, usize> {
    let mut waiting: Vec<usize> = counters.iter().map(|counter| counter.equation.counters().count()).collect();
    let mut users = vec![Vec::new(); counters.len()];
    (0..)
        .zip(&*counters)
        .for_each(|(user, counter)| counter.equation.counters().for_each(|used| users[used].push(user)));
    let mut order: Vec<usize> = (0..counters.len()).filter(|&at| waiting[at] == 0).collect();
    for done in 0..counters.len() {
        let Some(&used) = order.get(done) else {
            // Each that is left refers to another that is, so following them long enough ends within a cycle.
            let next = |at: usize| counters[at].equation.counters().find(|&other| waiting[other] > 0).unwrap_or(at);
            return Err(
                (0..counters.len()).fold(waiting.iter().position(|&count| count > 0).unwrap_or(0), |at, _| next(at))
            );
        };
        for &user in &users[used] {
            counters[user].equation.lack = counters[user].equation.lack.take().or(counters[used].equation.lack.clone());
            waiting[user] -= 1;
            order.extend((waiting[user] == 0).then_some(user));
        }
    }
    Ok(order)
}

/// Intel's XML calls many counts "throughput" or gives them no unit of time, but only a share, a clock, a ratio and
/// "gbps" are divided by time or by something else that grows with it.
fn metric(counter: &CounterDefinition) -> Metric {
    let (unit, kind) = match &*counter.units {
        "percent" => (Unit::Percent, Kind::Level),
        "hz" => (Unit::Hertz, Kind::Level),
        "gbps" => (Unit::GigabytesPerSecond, Kind::Level),
        "bytes" => (Unit::Bytes, Kind::Total),
        other => Unit::from_symbol(other)
            .filter(|&unit| unit != Unit::None)
            .map_or((Unit::None, Kind::Level), |unit| (unit, Kind::Total)),
    };
    // A total for each thread is a mean, which does not grow with the period.
    let kind = if counter.equation.trim_end().ends_with("Threads UDIV") { Kind::Level } else { kind };
    Metric {
        kind,
        ..Metric::new(&counter.name, unit, &counter.description.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

impl Program {
    /// Fails, with the counter and the reason, if an equation is malformed.
    pub fn compile(set: &SetDefinition, silicon: &Silicon, underflow: Underflow) -> Result<Self, String> {
        let layout = silicon.chip.layout(set.format.as_deref());
        let names = Names {
            silicon,
            layout,
            counters: (0..).zip(&set.counters).map(|(at, counter)| (&*counter.name, at)).collect(),
        };
        let blame = |at: usize, part: &str, why: &str| {
            format!("in the set {}, the {part} of {} is malformed: {why}", set.name, set.counters[at].name)
        };
        let (mut counters, mut shown) = (Vec::new(), Vec::<usize>::new());
        for (at, own) in set.counters.iter().enumerate() {
            let mut equation = Equation::compile(&own.equation, &names).map_err(|why| blame(at, "equation", &why))?;
            let is_there =
                is_available(own.availability.as_deref(), silicon).map_err(|why| blame(at, "availability", &why))?;
            equation.lack = equation.lack.or(is_there.is_none().then(|| "whether this GPU has it is not known".into()));
            shown.extend((is_there != Some(false) && names.counters[&*own.name] == at).then_some(at));
            counters.push(Counter { equation, is_float: own.is_float });
        }
        let order =
            sort(&mut counters).map_err(|at| blame(at, "equation", "it is cyclic, since it needs its own value"))?;
        let busy = shown.iter().position(|&at| ["GpuBusy", "GPU_BUSY"].contains(&&*set.counters[at].name));
        let mut program = Self { set: Arc::default(), layout, counters, order, shown, busy, underflow };

        // The maxima are those of one second at the highest clock.
        let mut second = [0; SLOTS];
        (second[TIME], second[CLOCK]) = (silicon.timestamp_hertz.unwrap_or(0), silicon.hertz[1].unwrap_or(0));
        let outcomes = program.outcomes(&second);
        let describe = |&at: &usize| {
            let (own, metric) = (&set.counters[at], metric(&set.counters[at]));
            let max = own
                .max
                .as_ref()
                .and_then(|text| Equation::compile(text, &names).ok())
                .filter(|equation| equation.lack.is_none());
            let max = max
                .map(|equation| equation.evaluate(&second, &outcomes, &mut Vec::new()).0.real())
                .filter(|&max| max > 0.0 && max.is_finite());
            Metric { max: max.or(metric.max), ..metric }
        };
        let (name, meaning, metrics) =
            (set.name.clone(), set.title.clone(), program.shown.iter().map(describe).collect());
        program.set = Arc::new(MetricSet { name, meaning, on_request: true, guid: Some(set.guid.clone()), metrics });
        Ok(program)
    }

    fn outcomes(&self, sums: &[u64]) -> Vec<Outcome> {
        let (mut outcomes, mut stack) = (vec![(Value::Whole(0), false); self.counters.len()], Vec::new());
        for &at in &self.order {
            let Counter { equation, is_float } = &self.counters[at];
            let (value, has_wrapped) = equation.evaluate(sums, &outcomes, &mut stack);
            outcomes[at] =
                (if *is_float { Value::Real(value.real()) } else { Value::Whole(value.whole()) }, has_wrapped);
        }
        outcomes
    }

    /// The names of the metrics whose readings of these sums have wrapped.
    pub fn wrapped(&self, sums: &[u64]) -> Vec<&str> {
        let outcomes = self.outcomes(sums);
        let has_wrapped = |at: usize| outcomes[at].1 && self.counters[at].equation.lack.is_none();
        self.shown.iter().zip(&self.set.metrics).filter(|pair| has_wrapped(*pair.0)).map(|pair| &*pair.1.name).collect()
    }

    /// The GPU's load, among these readings of the set.
    pub fn busy(&self, readings: &[Reading]) -> Option<f64> {
        readings[self.busy?].clone().ok()
    }

    /// The readings of a period, its contexts, and what is amiss with them.
    pub fn read(self: &Arc<Self>, period: &Period) -> (Readings, Vec<Context>, Option<Reason>) {
        let loss = match (period.lost_buffer, period.lost_reports) {
            (true, _) => Some("a buffer of reports was lost, so a part of the period is missing".into()),
            (_, true) => Some("reports were lost; the counters are whole, but contexts may be mixed up".into()),
            _ => None,
        };
        let Some(total) = period.total() else {
            let why = loss.unwrap_or("no report came in this period".into());
            return (Readings::missing(&self.set, &why), Vec::new(), Some(why));
        };
        let context = |(id, sums): &(Option<u32>, [u64; SLOTS])| {
            let (id, share) = ((*id)?, sums[TIME] as f64 / total[TIME].max(1) as f64);
            Some(Context { id, share: 100.0 * share, busy: self.busy(&self.evaluate(sums)).map(|busy| busy * share) })
        };
        let mut contexts: Vec<_> = period.sums.iter().filter_map(context).collect();
        contexts.sort_by_key(|context| context.id);
        let raw = Some(Raw { sums: total.into(), formula: self.clone() });
        (Readings { raw, ..Readings::new(&self.set, self.evaluate(&total)) }, contexts, loss)
    }
}

impl Formula for Program {
    fn evaluate(&self, sums: &[u64]) -> Vec<Reading> {
        let outcomes = self.outcomes(sums);
        let reading = |&at: &usize| match (&self.counters[at].equation.lack, outcomes[at]) {
            (Some(why), _) => Err(why.clone()),
            (_, (_, true)) if self.underflow == Underflow::Unavailable => {
                Err("a difference in its equation is below zero".into())
            }
            (_, (value, _)) => Ok(value.real()),
        };
        self.shown.iter().map(reading).collect()
    }
}
