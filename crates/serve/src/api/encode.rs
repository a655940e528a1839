//! Catalogs and samples as JSON.

use gpusight_model::live::{Catalog, Client, Gpu, GpuSample, Metric, MetricSet, Readings, Sample};
use serde_json::{Value, json};

const SCHEMA: u32 = 1;

fn facts(facts: &[(String, String)]) -> Value {
    facts.iter().map(|(name, value)| (name, value.as_str())).collect()
}

fn metric(metric: &Metric) -> Value {
    let labels = metric.labels.names().iter().map(|(value, name)| json!({ "value": value, "name": name }));
    json!({
        "name": metric.name,
        "unit": metric.unit.symbol(),
        "kind": metric.kind.key(),
        "meaning": metric.meaning,
        "max": metric.max,
        "labels": Value::from_iter(labels),
    })
}

fn set(set: &MetricSet) -> Value {
    let counters = Value::from_iter(set.metrics.iter().map(metric));
    json!({ "name": set.name, "meaning": set.meaning, "on_request": set.on_request, "guid": set.guid, "counters": counters })
}

fn gpu(gpu: &Gpu) -> Value {
    json!({
        "id": gpu.id,
        "name": gpu.name,
        "driver": gpu.driver,
        "address": gpu.address,
        "parent": gpu.parent,
        "facts": facts(&gpu.facts),
        "topology": gpu.topology,
        "missing_sets": gpu.missing_sets,
        "sets": Value::from_iter(gpu.sets.iter().map(|own| set(own))),
    })
}

/// What can be measured.
pub fn catalog(catalog: &Catalog) -> Value {
    json!({
        "schema": SCHEMA,
        "simulated": catalog.origin.simulated,
        "replay": catalog.origin.replay,
        "recorded_set": catalog.origin.set,
        "facts": facts(&catalog.facts),
        "host": set(&catalog.host),
        "gpus": Value::from_iter(catalog.gpus.iter().map(|own| gpu(own))),
    })
}

/// The readings by set and by name, and in the same way the reasons for those that are null.
fn sets<'a>(sets: impl Iterator<Item = &'a Readings> + Clone) -> [Value; 2] {
    let values = |readings: &Readings| {
        Value::from_iter(readings.iter().map(|(metric, reading)| (&metric.name, reading.clone().ok())))
    };
    let reasons = |readings: &Readings| {
        Value::from_iter(
            readings.iter().filter_map(|(metric, reading)| Some((&metric.name, &**reading.as_ref().err()?))),
        )
    };
    [
        sets.clone().map(|own| (&own.set.name, values(own))).collect(),
        sets.map(|own| (&own.set.name, reasons(own))).collect(),
    ]
}

fn client(client: &Client) -> Value {
    let Client { pid, name, busy, engine, memory_bytes, followed } = client;
    json!({ "pid": pid, "name": name, "busy": busy, "engine": engine, "memory_bytes": memory_bytes, "followed": followed })
}

fn measured(gpu: &GpuSample) -> Value {
    let [sets, unavailable] = sets(gpu.sets.iter());
    let mut object = json!({ "id": gpu.gpu.id, "name": gpu.gpu.name, "note": gpu.note });
    (object["sets"], object["unavailable"]) = (sets, unavailable);
    object["processes"] = gpu.processes.as_ref().map_or(Value::Null, |clients| clients.iter().map(client).collect());
    object["contexts"] =
        gpu.contexts.iter().map(|own| json!({ "id": own.id, "share": own.share, "busy": own.busy })).collect();
    object["processes_unavailable"] = json!(gpu.processes.as_ref().err());
    object
}

/// What was measured. `sequence` counts the samples that the server has taken.
pub fn sample(sample: &Sample, sequence: u64) -> Value {
    let [sets, unavailable] = sets([&sample.host].into_iter());
    let mut object = json!({
        "schema": SCHEMA,
        "sequence": sequence,
        "time_ns": sample.time_ns,
        "utc_ns": sample.utc_ns,
        "duration_ns": sample.duration_ns,
        "simulated": sample.catalog.origin.simulated,
        "gap": sample.is_gap,
        "notices": sample.notices,
        "host": { "sets": sets, "unavailable": unavailable },
    });
    object["gpus"] = sample.gpus.iter().map(measured).collect();
    object
}
