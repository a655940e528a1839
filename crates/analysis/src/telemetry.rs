//! Counters that were sampled beside a trace: putting them on its clock, and the energy of its steps.

use gpusight_model::live::Basic;
use gpusight_model::{Counter, Device, Diagnostic, Interval, Severity, Trace};

use crate::steps::Steps;

/// With fewer readings than this within the steps, their mean power is not known.
const LEAST_READINGS: usize = 3;

/// A PCI address as numbers, since tools pad it differently.
fn place(device: &Device) -> Option<Vec<u32>> {
    let numbers = device.address.as_deref()?.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok());
    numbers.collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() == 4)
}

/// The traced GPU that is this sampled one. CUDA numbers GPUs in an order of its own, so their numbers do not tell.
fn counterpart(trace: &Trace, sampled: &Trace, device: &Device) -> Option<u32> {
    match (&trace.devices[..], &sampled.devices[..]) {
        ([only], [_]) if place(only).is_none() || place(device).is_none() => Some(only.id),
        (traced, _) => traced.iter().find(|own| place(own).is_some() && place(own) == place(device)).map(|own| own.id),
    }
}

/// Gives `trace` the conditions and counters that were recorded beside it. Both clocks are tied to UTC.
pub fn join(trace: &mut Trace, mut sampled: Trace) {
    trace.about.conditions.append(&mut sampled.about.conditions);
    let mut notice = |text: &str| Diagnostic { severity: Severity::Notice, text: text.into(), pid: None };
    let Some((from, to)) = sampled.about.start_utc_ns.zip(trace.about.start_utc_ns) else {
        let undated =
            (!sampled.counters.is_empty()).then_some("the trace has no date, so the run's counters are left out");
        return trace.diagnostics.extend(undated.map(&mut notice));
    };
    // A program that used no GPU is shown beside all that there are.
    let is_bare = trace.devices.is_empty();
    let window = Interval::new(0, trace.about.duration_ns.unwrap_or(Interval::LIMIT));
    for mut counter in std::mem::take(&mut sampled.counters) {
        if let Some(device) = sampled.devices.iter().find(|device| !is_bare && Some(device.id) == counter.device) {
            let Some(id) = counterpart(trace, &sampled, device) else { continue };
            counter.device = Some(id);
        }
        counter.times.iter_mut().for_each(|time| *time = time.saturating_add(from.saturating_sub(to)));
        counter.clip(window);
        if counter.readings().next().is_some() {
            trace.about.has_telemetry = true;
            trace.counters.push(counter);
        }
    }
    if is_bare && trace.about.has_telemetry {
        trace.devices = sampled.devices;
    } else if !sampled.devices.is_empty() && trace.counters.iter().all(|counter| counter.device.is_none()) {
        trace.diagnostics.push(notice("the run has no reading of a traced GPU within the trace's time"));
    }
}

/// Gives `trace` the driver's log of a capture that ran beside it, with the trace's numbers for the GPUs.
pub fn join_driver(trace: &mut Trace, mut captured: Trace) {
    let (Some(mut log), Some((from, to))) =
        (captured.driver.take(), captured.about.start_utc_ns.zip(trace.about.start_utc_ns))
    else {
        let text = "the trace has no date, so the driver's calls are left out".into();
        return trace.diagnostics.push(Diagnostic { severity: Severity::Notice, text, pid: None });
    };
    let ids = Vec::from_iter(
        captured.devices.iter().filter_map(|device| Some((device.id, counterpart(trace, &captured, device)?))),
    );
    let gpus =
        log.calls.iter_mut().map(|call| &mut call.gpu).chain(log.messages.iter_mut().map(|message| &mut message.gpu));
    gpus.for_each(|gpu| {
        *gpu = ids.iter().find(|ids| Some(ids.0) == gpu.map(u32::from)).and_then(|ids| ids.1.try_into().ok())
    });
    log.put_into(trace, from.saturating_sub(to));
}

/// A GPU's counter of this metric.
pub fn counter(trace: &Trace, device: u32, metric: Basic) -> Option<&Counter> {
    trace.counters.iter().find(|counter| counter.device == Some(device) && counter.name == metric.name())
}

/// Each reading, with the time for which it holds.
pub(crate) fn periods(counter: &Counter) -> impl Iterator<Item = (Interval, f64)> + Clone + '_ {
    let all = counter.times.windows(2).zip(&counter.values);
    all.filter(|period| !period.1.is_nan()).map(|(times, &value)| (Interval::new(times[0], times[1]), value))
}

/// The reading that holds at this time.
pub(crate) fn reading_at(counter: &Counter, time: i64) -> Option<f64> {
    let at = counter.times.partition_point(|&start| start <= time).checked_sub(1)?;
    Some(counter.values[at]).filter(|value| !value.is_nan())
}

/// The energy of one step, without the warm-up: the mean power while steps ran, times their mean length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Energy {
    /// In joules, by the GPU's `Power`.
    pub gpu: Option<f64>,
    /// By `BoardPower`.
    pub board: Option<f64>,
}

impl Energy {
    /// Of these steps of this GPU.
    pub fn of(trace: &Trace, device: u32, steps: &Steps) -> Self {
        let steps = steps.steady();
        let joules = |metric| {
            let (mut sum, mut covered, mut readings) = (0.0, 0, 0);
            for (period, watts) in periods(counter(trace, device, metric)?) {
                let later = &steps[steps.partition_point(|step| step.time.end <= period.start)..];
                let within = later.iter().take_while(|step| step.time.start < period.end);
                let ns: i64 =
                    within.map(|step| step.time.end.min(period.end) - step.time.start.max(period.start)).sum();
                (sum, covered, readings) = (sum + watts * ns as f64, covered + ns, readings + usize::from(ns > 0));
            }
            let all: i64 = steps.iter().map(|step| step.time.duration()).sum();
            let is_known = readings >= LEAST_READINGS && covered >= all - all / 5;
            is_known.then(|| sum / covered as f64 * all as f64 / 1e9 / steps.len() as f64)
        };
        Self { gpu: joules(Basic::Power), board: joules(Basic::BoardPower) }
    }

    /// In words, if anything is known.
    pub fn phrase(self, trace: &Trace, device: u32) -> Option<String> {
        let show = |joules: f64| gpusight_model::units::scaled(joules * 1e6, &["µJ", "mJ", "J", "kJ", "MJ"]);
        let parts = [(self.gpu, "the GPU"), (self.board, "the whole board")];
        let parts = parts.iter().filter_map(|(joules, what)| Some(format!("{} a step for {what}", show((*joules)?))));
        let remark =
            counter(trace, device, Basic::Power).and_then(|power| power.remark.as_ref()).filter(|_| self.gpu.is_some());
        let remark =
            remark.map_or(String::new(), |remark| format!(". {}", remark.replacen("It is", "The GPU's is of", 1)));
        Some(parts.reduce(|a, b| format!("{a}, {b}"))? + &remark)
    }
}
