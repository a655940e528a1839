//! A diagnosis as JSON.

use gpusight_analysis::Job;
use gpusight_analysis::diagnosis::{Diagnosis, GpuTime};
use gpusight_analysis::findings::Finding;
use gpusight_analysis::idle::Shares;
use gpusight_analysis::steps::{Source, Steps};
use gpusight_analysis::telemetry::Energy;
use gpusight_model::Interval;
use serde_json::{Value, json};

use crate::input::Loaded;

/// The causes of the start-up that are listed.
const MOST_CAUSES: usize = 10;

pub fn of(loaded: &Loaded, job: &Job<'_>, diagnosis: &Diagnosis) -> Value {
    json!({
        "trace": loaded.path.to_string_lossy(),
        "devices": Value::from_iter(diagnosis.gpus.iter().map(|gpu| device(job, gpu))),
        "startup": diagnosis.startup.as_ref().map(|found| startup(job, found)),
        "steps": diagnosis.steps().map(|(gpu, found)| steps(job, gpu, found)),
        "findings": Value::from_iter(diagnosis.findings.iter().map(finding)),
        "ranks": null,
        "warnings": super::warnings(loaded),
    })
}

fn device(job: &Job<'_>, gpu: &GpuTime) -> Value {
    let [compute, communication, copy, idle] = gpu.breakdown.parts();
    json!({
        "id": gpu.device.id,
        "name": gpu.device.name,
        "compute_ns": compute,
        "exposed_communication_ns": communication,
        "exposed_copy_ns": copy,
        "idle_ns": idle,
        "busy_ns": gpu.breakdown.busy_ns(),
        "span_ns": gpu.span.duration(),
        "start_ns": gpu.span.start,
        "end_ns": gpu.span.end,
        "steps": gpu.steps.as_ref().map(|found| steps(job, gpu, found)),
    })
}

fn startup(job: &Job<'_>, (time, shares): &(Interval, Shares)) -> Value {
    let causes = shares.ranked().into_iter().take(MOST_CAUSES).map(|share| {
        let cause = job.cause(share.cause);
        json!({ "kind": cause.activity.key(), "name": Some(&*cause.name).filter(|name| !name.is_empty()), "total_ns": share.ns })
    });
    json!({ "duration_ns": time.duration(), "causes": Value::from_iter(causes) })
}

pub fn steps(job: &Job<'_>, gpu: &GpuTime, steps: &Steps) -> Value {
    let name = match &steps.source {
        Source::Ranges(name) => Some(name.as_str()),
        Source::Sequence(kernel) => Some(&job.trace.names[*kernel]),
        Source::Graphs => None,
    };
    let energy = Energy::of(job.trace, gpu.device.id, steps);
    let (summary, worst) = (steps.summary, steps.all[steps.worst()].time);
    json!({
        "source": steps.source.key(job.trace),
        "name": name,
        "description": steps.phrase(job),
        "device": gpu.device.id,
        "count": summary.count,
        "median_ns": summary.median.round() as i64,
        "mean_ns": summary.mean().round() as i64,
        "p95_ns": summary.p95,
        "max_ns": summary.max,
        "worst": { "step": steps.worst() + 1, "start_ns": worst.start, "end_ns": worst.end },
        "energy_joules": energy.gpu,
        "board_energy_joules": energy.board,
        "warmup_count": steps.warm_up,
        "warmup_ns": steps.all[..steps.warm_up].iter().map(|step| step.time.duration()).sum::<i64>(),
    })
}

fn finding(found: &Finding) -> Value {
    json!({
        "kind": found.kind.key(),
        "title": found.title,
        "cost_ns": found.cost_ns,
        "start_ns": found.window.start,
        "end_ns": found.window.end,
        "evidence": found.evidence,
        "advice": found.advice,
        "subject": found.subject,
        "devices": Value::from_iter(found.devices.iter().map(|(id, ns)| json!({ "id": id, "cost_ns": ns }))),
        "includes": Value::from_iter(found.includes.iter().map(finding)),
    })
}
