//! Whether one capture stalls more than another. They differ in length, so all is per second.

use std::collections::BTreeMap;

use gpusight_model::driver::{DriverLog, Total};

use super::stalls;
use crate::diff::Verdict;
use crate::diff::significance::Z;

/// The least change that matters, in percent, unless the user says otherwise.
const LEAST_PERCENT: f64 = 5.0;

/// The stalls of one capture.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stalled {
    /// How many there are.
    pub count: usize,
    /// Their nanoseconds in each second.
    pub ns_per_second: f64,
    /// The longest.
    pub max_ns: i64,
    /// The capture's length.
    pub seconds: f64,
    /// The variance of the rate, if stalls come by chance.
    variance: f64,
}

/// The calls of one name in both captures.
#[derive(Clone, Debug)]
pub struct CallChange {
    /// Their name.
    pub name: String,
    /// Their totals.
    pub totals: [Total; 2],
    /// Their nanoseconds in each second.
    pub ns_per_second: [f64; 2],
}

/// Two captures of the driver, compared.
#[derive(Clone, Debug)]
pub struct StallDiff {
    /// `None` if a capture is empty.
    pub verdict: Option<Verdict>,
    /// The change in the stalled time, unless there was none before.
    pub change_percent: Option<f64>,
    /// The least change that counts.
    pub least_percent: f64,
    /// From this length on, a call is a stall in both.
    pub least_ns: i64,
    /// The stalls.
    pub sides: [Stalled; 2],
    /// The calls, the greatest change first. Our own and the waits by design are left out.
    pub calls: Vec<CallChange>,
}

impl StallDiff {
    /// Compares them.
    pub fn of(logs: [&DriverLog; 2], least_percent: Option<f64>) -> Self {
        let least_ns = logs[0].state.warn_ns.max(logs[1].state.warn_ns);
        let seconds = |ns: i64| ns.max(1) as f64 / 1e9;
        let sides @ [before, after] = logs.map(|log| {
            let seconds = seconds(log.state.full_from.unwrap_or(i64::MAX).min(log.state.duration_ns));
            let rates = stalls(log, least_ns)
                .into_iter()
                .map(|stall| (stall.time.duration(), stall.time.duration() as f64 / seconds));
            rates.fold(Stalled { seconds, ..Stalled::default() }, |sum, (ns, rate)| Stalled {
                count: sum.count + 1,
                ns_per_second: sum.ns_per_second + rate,
                max_ns: sum.max_ns.max(ns),
                variance: sum.variance + rate * rate,
                seconds,
            })
        });
        let (change, least_percent) =
            (after.ns_per_second - before.ns_per_second, least_percent.unwrap_or(LEAST_PERCENT));
        let change_percent = (before.ns_per_second > 0.0)
            .then(|| 100.0 * change / before.ns_per_second)
            .or((change == 0.0).then_some(0.0));
        let is_clear = change.abs() > Z * (before.variance + after.variance).sqrt()
            && change_percent.is_none_or(|percent| percent.abs() >= least_percent);
        let verdict = if !is_clear {
            Verdict::Same
        } else if change > 0.0 {
            Verdict::Slower
        } else {
            Verdict::Faster
        };

        let mut by_name: BTreeMap<&str, [Total; 2]> = BTreeMap::new();
        for (side, log) in logs.iter().enumerate() {
            for total in log.state.totals.iter().filter(|total| !total.is_own && !total.is_wait && !total.is_rpc()) {
                let sum = &mut by_name.entry(&total.name).or_default()[side];
                (sum.count, sum.total_ns) =
                    (sum.count.saturating_add(total.count), sum.total_ns.saturating_add(total.total_ns));
                sum.max_ns = sum.max_ns.max(total.max_ns);
            }
        }
        let mut calls = Vec::from_iter(by_name.into_iter().map(|(name, totals)| {
            let ns_per_second = [0, 1].map(|side| totals[side].total_ns as f64 / seconds(logs[side].state.duration_ns));
            CallChange { name: name.into(), totals, ns_per_second }
        }));
        let size = |call: &CallChange| (call.ns_per_second[1] - call.ns_per_second[0]).abs();
        calls.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let verdict = logs.iter().all(|log| log.state.events > 0).then_some(verdict);
        Self { verdict, change_percent: verdict.and(change_percent), least_percent, least_ns, sides, calls }
    }
}
