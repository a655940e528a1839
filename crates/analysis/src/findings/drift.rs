//! `drift`: a kernel or step that keeps getting slower. The cost is the time above its early level.

use gpusight_model::units::{counted, duration};
use gpusight_model::{Id, Interval};

use super::case::{ByName, Case, total};
use super::{Finding, Kind, excess};
use crate::trend::Trend;

const ADVICE: &str = "Look for something that grows, such as a cache, a list or a sequence. If every kernel slows alike, \
    check the GPU's clocks and temperature.";

fn change(trend: &Trend) -> String {
    format!("from {} to {}", duration(trend.first()), duration(trend.last()))
}

/// What one thing does, and what several do.
fn verbs(is_steady: bool) -> [&'static str; 2] {
    if is_steady {
        ["keeps getting slower", "keep getting slower"]
    } else {
        ["gets slower and stays so", "get slower and stay so"]
    }
}

fn of_kernels(case: &mut Case<'_>) -> Option<Finding> {
    let (gpu, trace) = (case.gpu, case.job.trace);
    let (mut kernels, mut launches) = (ByName::default(), trace.ops.map(|_| 0));
    let mut steady_ns = 0;
    for (position, event) in gpu.work().enumerate() {
        let Some(trend) = case.habits.get(event.what).and_then(|habit| habit.trend.as_ref()) else { continue };
        let rise = trend.rise_at(launches[event.what.index()]);
        launches[event.what.index()] += 1;
        let is_steady = trend.is_steady;
        let ns = case.charge(position, rise);
        steady_ns += if is_steady { ns } else { 0 };
        kernels.add(trace.ops[event.what].name, event.time, ns);
    }
    let kernels = kernels.ranked();
    let all = total(&kernels)?;
    let large: Vec<_> = kernels.iter().filter(|kernel| 50 * kernel.1.ns >= all.ns).collect();
    let line = |&&(name, _): &&(_, _)| {
        let ops = trace.ops.iter().filter(|(_, op)| op.name == name).filter_map(|(op, _)| case.habits.get(op));
        let trends = ops.filter_map(|habit| Some((habit.count, habit.trend.as_ref()?)));
        let (count, trend) = trends.max_by_key(|(count, trend)| *count as i64 * (trend.last() - trend.first()))?;
        Some(format!("{} goes {} over {}", case.label(name), change(trend), counted(count, "launch")))
    };
    let [one, several] = verbs(2 * steady_ns >= all.ns);
    let title = match large[..] {
        [&(name, _)] => format!("{} {one}, which adds {}", case.label(name), duration(all.ns)),
        _ => format!("{} {several}, which adds {}", counted(kernels.len(), "kernel"), duration(all.ns)),
    };
    let finding =
        Finding::new(Kind::Drift, title, all.ns, all.hull, ADVICE).with(large.iter().take(3).filter_map(line));
    Some(finding.about(&trace.names[kernels[0].0]))
}

pub(super) fn rule(case: &mut Case<'_>) -> Vec<Finding> {
    let mut of_kernels = if case.habits.any_trend() { of_kernels(case) } else { None };
    let of_steps = case.time.steps.as_ref().and_then(|steps| {
        let mut lengths: Vec<i64> = steps.steady().iter().map(|step| step.time.duration()).collect();
        let trend = Trend::of(&mut lengths)?;
        let rise: i64 = (0..lengths.len()).map(|step| trend.rise_at(step)).sum();
        let line = format!("A step goes {} over {}", change(&trend), counted(lengths.len(), "step"));
        if let Some(finding) = of_kernels.as_mut().filter(|finding| 2 * finding.cost_ns >= rise) {
            finding.evidence.push(line);
            return None;
        }
        let steady = steps.warm_up..steps.all.len();
        let (later, early): (Vec<_>, Vec<_>) = steady.partition(|&step| trend.rise_at(step - steps.warm_up) > 0);
        let window = Interval::new(steps.steady()[0].time.start, steps.all[steps.all.len() - 1].time.end);
        let title = format!("Steps {}, which adds {}", verbs(trend.is_steady)[1], duration(rise));
        let finding = Finding::new(Kind::Drift, title, rise, window, ADVICE).with([line]);
        Some(excess::explain(case, steps, &later, &early, finding))
    });
    of_kernels.into_iter().chain(of_steps).collect()
}
