//! Catalogs and samples from JSON. Each function gives `None` if something that it needs is not there.

use std::sync::Arc;

use gpusight_model::live::{
    Catalog, Client, Context, Gpu, GpuSample, Kind, Labels, Metric, MetricSet, Origin, Readings, Reason, Sample,
};
use gpusight_model::{Interval, Unit};
use serde_json::Value;

fn text(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

fn id(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn time(value: &Value) -> Option<i64> {
    value.as_i64().filter(|ns| ns.unsigned_abs() < Interval::LIMIT as u64 / 2)
}

fn all<T>(list: &Value, read: impl FnMut(&Value) -> Option<T>) -> Option<Vec<T>> {
    list.as_array()?.iter().map(read).collect()
}

fn facts(object: &Value) -> Option<Vec<(String, String)>> {
    object.as_object()?.iter().map(|(name, value)| Some((name.clone(), text(value)?))).collect()
}

fn metric(value: &Value) -> Option<Metric> {
    let kind = Kind::from_key(value["kind"].as_str()?).unwrap_or_default();
    let labels = all(&value["labels"], |label| Some((label["value"].as_u64()?, text(&label["name"])?)))?;
    Some(Metric {
        name: text(&value["name"])?,
        unit: Unit::from_symbol(value["unit"].as_str()?).unwrap_or_default(),
        kind,
        meaning: text(&value["meaning"])?,
        max: value["max"].as_f64(),
        labels: Labels::of(kind, labels),
    })
}

fn set(value: &Value) -> Option<Arc<MetricSet>> {
    Some(Arc::new(MetricSet {
        name: text(&value["name"])?,
        meaning: text(&value["meaning"])?,
        on_request: value["on_request"].as_bool()?,
        guid: text(&value["guid"]),
        metrics: all(&value["counters"], metric)?,
    }))
}

fn gpu(value: &Value) -> Option<Arc<Gpu>> {
    Some(Arc::new(Gpu {
        id: id(&value["id"])?,
        name: text(&value["name"])?,
        driver: text(&value["driver"])?,
        address: text(&value["address"])?,
        parent: id(&value["parent"]),
        facts: facts(&value["facts"])?,
        sets: all(&value["sets"], set)?,
        missing_sets: text(&value["missing_sets"]),
        topology: all(&value["topology"], |slice| all(slice, |subslice| all(subslice, Value::as_bool)))?,
    }))
}

pub(crate) fn read_catalog(value: &Value) -> Option<Catalog> {
    let origin = Origin {
        simulated: value["simulated"].as_bool()?,
        replay: text(&value["replay"]),
        set: text(&value["recorded_set"]),
    };
    Some(Catalog {
        origin,
        facts: facts(&value["facts"])?,
        host: set(&value["host"])?,
        gpus: all(&value["gpus"], gpu)?,
    })
}

fn reason(value: &Value) -> Reason {
    text(value).map_or("the server gives no reason".into(), Reason::from)
}

/// `owner` is the object of a GPU or of the host.
fn readings(owner: &Value, set: &Arc<MetricSet>) -> Option<Readings> {
    let (values, reasons) = (owner["sets"].get(&set.name)?, &owner["unavailable"][&set.name]);
    Some(Readings::new(
        set,
        set.metrics.iter().map(|metric| values[&metric.name].as_f64().ok_or_else(|| reason(&reasons[&metric.name]))),
    ))
}

fn client(value: &Value) -> Option<Client> {
    Some(Client {
        pid: id(&value["pid"])?,
        name: text(&value["name"]),
        busy: value["busy"].as_f64(),
        engine: text(&value["engine"]),
        memory_bytes: value["memory_bytes"].as_u64(),
        followed: value["followed"].as_bool()?,
    })
}

pub(crate) fn read_sample(value: &Value, catalog: &Arc<Catalog>) -> Option<Sample> {
    let measured = |value: &Value| {
        let gpu = catalog.gpus.iter().find(|gpu| Some(gpu.id) == id(&value["id"]))?;
        Some(GpuSample {
            gpu: gpu.clone(),
            sets: gpu.sets.iter().filter_map(|set| readings(value, set)).collect(),
            processes: all(&value["processes"], client).ok_or_else(|| reason(&value["processes_unavailable"])),
            contexts: all(&value["contexts"], |own| {
                Some(Context { id: id(&own["id"])?, share: own["share"].as_f64()?, busy: own["busy"].as_f64() })
            })?,
            note: text(&value["note"]).map(Reason::from),
        })
    };
    Some(Sample {
        catalog: catalog.clone(),
        time_ns: time(&value["time_ns"])?,
        utc_ns: time(&value["utc_ns"]),
        duration_ns: time(&value["duration_ns"]).filter(|&ns| ns >= 0)?,
        host: readings(&value["host"], &catalog.host)?,
        gpus: all(&value["gpus"], measured)?,
        is_gap: value["gap"].as_bool()?,
        notices: all(&value["notices"], text)?,
    })
}
