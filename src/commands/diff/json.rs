//! A comparison for programs.

use gpusight_analysis::diff::{Basis, Comparison};
use serde_json::{Value, json};

use super::Outcome;
use crate::output::table::{Cell, Column, Table};

/// The parts whose changes add up to the change in the mean.
pub fn parts(comparison: Option<&Comparison>) -> Table {
    const KEYS: [&str; 14] = [
        "kind",
        "name",
        "status",
        "before_ns",
        "after_ns",
        "change_ns",
        "from_time_per_call_ns",
        "from_calls_ns",
        "before_per_call_ns",
        "after_per_call_ns",
        "before_calls",
        "after_calls",
        "before_run_ns",
        "after_run_ns",
    ];
    let times = |[before, after]: [f64; 2]| [before, after, after - before].map(Cell::AboutNs);
    let mut rows = Vec::new();
    if let Some(comparison) = comparison {
        for kernel in &comparison.kernels {
            let mut row = Vec::from(["kernel", &kernel.name, kernel.status()].map(|text| Cell::Text(text.into())));
            row.extend(times(kernel.usage.map(|usage| usage.ns)));
            row.extend([kernel.per_call_ns(), kernel.ns() - kernel.per_call_ns()].map(Cell::AboutNs));
            row.extend(kernel.usage.map(|usage| usage.per_call().map_or(Cell::Unknown, Cell::AboutNs)));
            row.extend(kernel.usage.map(|usage| Cell::Rate(usage.calls)));
            row.extend(kernel.usage.map(|usage| Cell::Ns(usage.run_ns)));
            rows.push(row);
        }
        for (kind, ns) in
            [("copy", comparison.copy_ns), ("idle", comparison.idle_ns), ("overlap", comparison.overlap_ns)]
        {
            let known = [Cell::Text(kind.into()), Cell::Unknown, Cell::Unknown].into_iter().chain(times(ns));
            rows.push(known.chain(std::iter::repeat_with(|| Cell::Unknown)).take(KEYS.len()).collect());
        }
    }
    Table::new(KEYS.map(Column::hidden), rows)
}

fn basis(comparison: &Comparison) -> &'static str {
    if matches!(comparison.basis, Basis::Run(_)) { "run" } else { "step" }
}

pub fn of(outcome: &Outcome<'_>) -> Value {
    let main = outcome.diff.comparisons.first();
    let gpu = |comparison: &Comparison, at: usize| &outcome.sides[at].times[comparison.gpus[at]];
    let side = |at: usize| {
        let (gpu, sample) = (main.map(|main| gpu(main, at)), main.map(|main| main.samples[at]));
        let steps = gpu.and_then(|gpu| {
            Some(crate::commands::analyze::json::steps(outcome.sides[at].job, gpu, gpu.steps.as_ref()?))
        });
        json!({
            "trace": outcome.loaded[at].path.to_string_lossy(),
            "device": gpu.map(|gpu| gpu.device.id),
            "span_ns": gpu.map(|gpu| gpu.span.duration()),
            "count": sample.map(|sample| sample.count),
            "mean_ns": sample.map(|sample| sample.mean.round() as i64),
            "median_ns": sample.map(|sample| sample.median.round() as i64),
            "steps": steps,
        })
    };
    let devices = outcome.diff.comparisons.iter().map(|other| {
        json!({
            "before": gpu(other, 0).device.id,
            "after": gpu(other, 1).device.id,
            "verdict": other.verdict.key(),
            "basis": basis(other),
            "change_percent": other.change_percent,
        })
    });
    json!({
        "verdict": main.map_or("incomparable", |main| main.verdict.key()),
        "basis": main.map(basis),
        "change_percent": main.map(|main| main.change_percent),
        "statistic": main.map(|main| if main.by_median { "median" } else { "mean" }),
        "mean_change_interval_percent": main.and_then(|main| main.interval),
        "min_change_percent": main.map(|main| main.least_percent),
        "includes_time_between_steps": main.map(|main| main.basis == Basis::Period),
        "before": side(0),
        "after": side(1),
        "parts": parts(main).json(),
        "devices": Value::from_iter(devices),
        "warnings": outcome.diff.warnings,
    })
}
