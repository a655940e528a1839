//! `throttling`: kernels that ran while the GPU held its clock down. The cost is what they would have saved at its
//! highest clock, were they bound by that alone.

use gpusight_model::live::{Basic, Throttle};
use gpusight_model::units::duration;
use gpusight_model::{Interval, Unit};

use super::case::{Case, Tally};
use super::{Finding, Kind};
use crate::telemetry::{counter, periods, reading_at};

/// A clock wavers by less than this.
const LEAST_DROP: f64 = 0.03;
/// No governor lowers the clock of a GPU that is this busy, in percent.
const FULL_LOAD: f64 = 95.0;

const ADVICE: &str = "Cool the GPU better if it is hot; if not, check its power limit or power mode, and its supply. \
    Until then, timings depend on how warm it was, so compare only runs that start alike.";

/// A time in which the clock was held down.
struct Spell {
    time: Interval,
    clock: f64,
    top: f64,
    reasons: u64,
}

/// Where the driver gives reasons, they tell. A Jetson gives none: there the clock must fall under lasting full load.
fn spells(case: &Case<'_>) -> Option<Vec<Spell>> {
    let of = |metric| counter(case.job.trace, case.gpu.device.id, metric);
    let clocks = periods(of(Basic::CoreClock)?);
    let highest = clocks.clone().map(|period| period.1).reduce(f64::max)?;
    let (mut spells, mut top_under_load, mut was_full) = (Vec::new(), 0.0, false);
    for (time, clock) in clocks {
        let now = |metric| of(metric).and_then(|counter| reading_at(counter, time.start));
        let is_full = now(Basic::GpuBusy).is_some_and(|busy| busy >= FULL_LOAD);
        // After a pause the clock climbs again, which takes the governor a while.
        top_under_load = if is_full { clock.max(top_under_load) } else { 0.0 };
        let (top, reasons) = match now(Basic::ThrottleReasons).map(|bits| bits as u64 & Throttle::FORCED) {
            Some(0) => (0.0, 0),
            Some(reasons) => (highest, reasons),
            None => (if was_full { top_under_load } else { 0.0 }, 0),
        };
        spells.extend((clock > 0.0 && clock < top * (1.0 - LEAST_DROP)).then_some(Spell { time, clock, top, reasons }));
        was_full = is_full;
    }
    Some(spells).filter(|spells| !spells.is_empty())
}

fn finding(case: &mut Case<'_>) -> Option<Finding> {
    let (spells, gpu, trace) = (spells(case)?, case.gpu, case.job.trace);
    let mut costs = vec![0; spells.len()];
    for (position, event) in gpu.work().enumerate() {
        let first = spells.partition_point(|spell| spell.time.end <= event.time.start);
        let during = spells[first..].iter().take_while(|spell| spell.time.start < event.time.end);
        // Of work that overlaps other work, only its own part can be saved.
        let own = case.uncharged(position) as f64 / event.time.duration().max(1) as f64;
        for (spell, cost) in during.zip(&mut costs[first..]) {
            let ns = spell.time.end.min(event.time.end) - spell.time.start.max(event.time.start);
            *cost += case.charge(position, (ns as f64 * own * (1.0 - spell.clock / spell.top)).round() as i64);
        }
    }
    let costly: Vec<_> = spells.iter().zip(costs).filter(|spell| spell.1 > 0).collect();
    let all = costly.iter().map(|(spell, ns)| Tally::of(spell.time, *ns)).reduce(Tally::and)?;
    let lowest = costly.iter().map(|spell| spell.0).min_by(|a, b| a.clock.total_cmp(&b.clock))?;
    let [low, top] = [lowest.clock, lowest.top].map(|clock| Unit::Megahertz.show(clock));
    let held: i64 = costly.iter().map(|spell| spell.0.time.duration()).sum();
    let reasons = costly.iter().fold(0, |all, spell| all | spell.0.reasons);
    let why = match Basic::ThrottleReasons.metric().labels.show(reasons as f64).filter(|_| reasons != 0) {
        Some(reasons) => format!("The driver's reasons: {reasons}"),
        None => "It fell while the GPU was fully busy; the driver gives no reasons".into(),
    };
    let peak = |(metric, name): (Basic, &str)| {
        let counter = counter(trace, gpu.device.id, metric)?;
        let peak = costly.iter().filter_map(|spell| reading_at(counter, spell.0.time.start)).reduce(f64::max)?;
        Some(format!("The {name} was up to {} meanwhile", counter.unit.show(peak)))
    };
    let peaks = [(Basic::Temperature, "temperature"), (Basic::Power, "power")].into_iter().filter_map(peak);
    let title = format!("The GPU lowered its clock while it worked, which adds up to {}", duration(all.ns));
    let clock = format!("The clock was down for {}, from {top} to as low as {low}", duration(held));
    Some(Finding::new(Kind::Throttling, title, all.ns, all.hull, ADVICE).with([clock, why]).with(peaks))
}

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    Vec::from_iter(finding(case))
}
