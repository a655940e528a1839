//! What a page opens on: where the time went, the findings, and the table of work.

use gpusight_analysis::diagnosis::GpuTime;
use gpusight_analysis::findings::Finding;
use gpusight_analysis::telemetry::Energy;
use gpusight_analysis::{gpus, sums};
use gpusight_model::text::{printable, truncate};
use gpusight_model::units::share;
use serde_json::{Value, json};

use super::Viewer;
use super::tracks::short;

/// The table has the largest so many names of all GPUs, each cut to so many characters.
const MOST_ROWS: usize = 500;
const NAME_CHARS: usize = 1000;
const MOST_FINDINGS: usize = 100;
/// The chart of steps has at most so many bars.
const MOST_BARS: usize = 150;

pub(super) fn text(text: &str) -> String {
    printable(&truncate(text, NAME_CHARS)).into()
}

impl Viewer<'_> {
    pub(super) fn overview(&self) -> Value {
        let (about, diagnosis) = (&self.job.trace.about, &self.diagnosis);
        let producer =
            [&about.producer, &about.producer_version].into_iter().flatten().cloned().reduce(|a, b| format!("{a} {b}"));
        let driver = about.driver_version.as_ref().map(|version| format!("driver {version}"));
        let gpu = |gpu: &GpuTime| json!({ "title": short(&gpu.device.title()), "span": gpu.span.duration(), "parts": gpu.breakdown.parts() });
        json!({
            "countersOnly": about.counters_only,
            "about": Value::from_iter([producer, about.platform.clone(), driver, gpusight_model::condition::line(&about.conditions)].iter().flatten().map(|fact| short(fact))),
            "warnings": Value::from_iter(self.warnings.iter().map(|warning| text(warning))),
            "gpus": Value::from_iter(diagnosis.gpus.iter().map(gpu)),
            "startup": diagnosis.startup.as_ref().map(|(time, _)| json!({ "length": time.duration(), "text": diagnosis.startup_causes(self.job).map(|causes| text(&causes)) })),
            "steps": self.steps(),
            "findings": Value::from_iter(diagnosis.findings.iter().take(MOST_FINDINGS).map(|found| self.finding(found))),
            "work": self.work(),
            "ranks": self.ranks,
            "stutter": self.stutter_json(),
        })
    }

    fn steps(&self) -> Option<Value> {
        let (gpu, steps) = self.diagnosis.steps()?;
        let (count, bars) = (steps.all.len(), steps.all.len().min(MOST_BARS));
        let bar = |bar: usize| {
            let at = (bar * count / bars..(bar + 1) * count / bars).max_by_key(|&at| steps.all[at].time.duration())?;
            let (window, parts) = (self.offsets(steps.all[at].time), gpu.step_breakdowns[at].parts());
            Some(json!({ "number": at + 1, "window": window, "parts": parts, "warmUp": at < steps.warm_up }))
        };
        let (trace, id) = (self.job.trace, gpu.device.id);
        let energy =
            Energy::of(trace, id, steps).phrase(trace, id).map_or(String::new(), |line| format!(". Energy: {line}"));
        Some(json!({
            "median": steps.summary.median,
            "p95": steps.summary.p95,
            "worst": steps.summary.max,
            "device": gpu.device.id,
            "text": text(&(steps.phrase(self.job) + &energy)),
            "bars": Value::from_iter((0..bars).filter_map(bar)),
        }))
    }

    fn finding(&self, found: &Finding) -> Value {
        let device = found.devices.first().map(|device| device.0);
        json!({
            "kind": found.kind.key(),
            "title": text(&found.title),
            "cost": found.kind.has_cost().then_some(found.cost_ns),
            "share": device.map_or(0.0, |device| share(found.cost_ns, self.diagnosis.span_of(device))),
            "devices": Value::from_iter(found.devices.iter().map(|device| device.0)),
            "window": self.offsets(found.window),
            "evidence": Value::from_iter(found.evidence.iter().map(|line| text(line))),
            "advice": found.advice,
            "includes": Value::from_iter(found.includes.iter().map(|inner| self.finding(inner))),
        })
    }

    fn work(&self) -> Value {
        let trace = self.job.trace;
        let mut rows = Vec::new();
        for gpu in gpus(trace) {
            let sums = sums::work(&gpu, false);
            let total = sums.iter().map(|(_, summary)| summary.total).sum();
            rows.extend(
                sums.into_iter().map(|(work, summary)| (gpu.device.id, work, summary, share(summary.total, total))),
            );
        }
        rows.sort_by_key(|row| -row.2.total);
        let shown = rows.iter().take(MOST_ROWS).map(|(device, work, summary, share)| {
            json!({
                "device": device,
                "label": self.job.label(work.name),
                "name": text(&trace.names[work.name]),
                "share": share,
                "count": summary.count,
                "total": summary.total,
                "median": summary.median,
                "p95": summary.p95,
                "max": summary.max,
            })
        });
        json!({ "rows": Value::from_iter(shown), "more": rows.len().saturating_sub(MOST_ROWS) })
    }
}
