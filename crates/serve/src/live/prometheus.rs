//! A sample in Prometheus's text format, in base units. A reading that is unavailable has no series.
//!
//! The client libraries are made for metrics that are registered once, and ours come and go with the GPUs.

use std::collections::{BTreeMap, BTreeSet};

use gpusight_model::Unit;
use gpusight_model::live::{BASIC, Basic, Host, Kind, Metric, Sample};
use gpusight_model::text::printable;

use super::hub::Tally;

type Labels<'a> = [(&'a str, &'a str)];

/// A metric's help, the labels that its series have so far, and their lines.
#[derive(Default)]
struct Families(BTreeMap<String, (String, BTreeSet<String>, String)>);

impl Families {
    fn add(&mut self, name: &str, help: &str, labels: &Labels<'_>, value: f64) {
        let label = |(name, value): &(&str, &str)| {
            format!("{name}=\"{}\"", printable(value).replace('\\', "\\\\").replace('"', "\\\""))
        };
        let labels = labels
            .iter()
            .map(label)
            .reduce(|a, b| format!("{a},{b}"))
            .map_or(String::new(), |labels| format!("{{{labels}}}"));
        let name = format!("gpusight_{name}");
        let (_, known, lines) =
            self.0.entry(name.clone()).or_insert_with(|| (help.into(), BTreeSet::new(), String::new()));
        if known.insert(labels.clone()) {
            *lines += &format!("{name}{labels} {value}\n");
        }
    }

    fn text(self) -> String {
        let family = |(name, (help, _, lines)): (String, (String, _, String))| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{lines}")
        };
        self.0.into_iter().map(family).collect()
    }
}

/// The end of a metric's name, and the value in that unit. A total becomes a rate, since a scrape sees only some samples.
fn in_base_units(metric: &Metric, value: f64, duration_ns: i64) -> (String, f64) {
    let (ending, value) = match metric.unit {
        Unit::None => ("", value),
        Unit::Bytes => ("_bytes", value),
        Unit::BytesPerSecond => ("_bytes_per_second", value),
        Unit::GigabytesPerSecond => ("_bytes_per_second", value * 1e9),
        Unit::Percent => ("_ratio", value / 100.0),
        Unit::Hertz => ("_hertz", value),
        Unit::Megahertz => ("_hertz", value * 1e6),
        Unit::Watts => ("_watts", value),
        Unit::Volts => ("_volts", value),
        Unit::Celsius => ("_celsius", value),
        Unit::Rpm => ("_rpm", value),
        Unit::Nanoseconds => ("_seconds", value / 1e9),
        Unit::Microseconds => ("_seconds", value / 1e6),
        Unit::Count(_) => ("_events", value),
    };
    match metric.kind {
        Kind::Total => (format!("{ending}_per_second"), value * 1e9 / duration_ns.max(1) as f64),
        _ => (ending.into(), value),
    }
}

fn snake_case(name: &str) -> String {
    let words = name
        .char_indices()
        .flat_map(|(at, c)| (at > 0 && c.is_ascii_uppercase()).then_some('_').into_iter().chain([c]));
    words.collect::<String>().to_ascii_lowercase()
}

pub(super) fn text(sample: &Sample, tally: Tally) -> String {
    let mut families = Families::default();
    for measured in &sample.gpus {
        let (gpu, id) = (&measured.gpu, measured.gpu.id.to_string());
        let own = [("gpu", &*id), ("name", &gpu.name)];
        let parent = gpu.parent.map_or(String::new(), |parent| parent.to_string());
        let simulated = sample.catalog.origin.simulated.to_string();
        let about =
            [("driver", &*gpu.driver), ("address", &gpu.address), ("parent", &parent), ("simulated", &simulated)];
        families.add("gpu_info", "Always 1; its labels describe the GPU.", &[&own[..], &about].concat(), 1.0);
        let is_up = measured.sets.iter().any(|readings| readings.values.iter().any(Result::is_ok));
        families.add(
            "gpu_up",
            "Whether the GPU gave any reading. One that is suspended or gone gives none.",
            &own,
            u8::from(is_up).into(),
        );

        for (set, (metric, reading)) in
            measured.sets.iter().flat_map(|readings| readings.iter().map(|pair| (&readings.set.name, pair)))
        {
            let Ok(value) = *reading else { continue };
            let (ending, base) = in_base_units(metric, value, sample.duration_ns);
            match Basic::ALL.iter().find(|basic| set == BASIC && basic.name() == metric.name) {
                Some(Basic::ThrottleReasons) => {
                    for (bit, reason) in metric.labels.names() {
                        let labels = [own[0], own[1], ("reason", reason)];
                        families.add(
                            "throttled",
                            "Whether this reason holds the clocks down.",
                            &labels,
                            u8::from(value as u64 & bit != 0).into(),
                        );
                    }
                }
                Some(basic) => families.add(&(snake_case(basic.name()) + &ending), &basic.metric().meaning, &own, base),
                None => {
                    let labels = [own[0], own[1], ("set", set), ("counter", &metric.name)];
                    families.add(&format!("reading{ending}"), "A counter of a set other than Basic.", &labels, base);
                }
            }
        }
        for client in measured.processes.iter().flatten() {
            let pid = client.pid.to_string();
            let labels = [own[0], own[1], ("pid", &pid), ("process", client.name.as_deref().unwrap_or_default())];
            let series = [
                (
                    "process_busy_ratio",
                    "The share of time in which the process kept its busiest engine busy.",
                    client.busy.map(|busy| busy / 100.0),
                ),
                (
                    "process_memory_bytes",
                    "The GPU's memory that the process holds.",
                    client.memory_bytes.map(|bytes| bytes as f64),
                ),
            ];
            series.into_iter().for_each(|(name, help, value)| {
                value.into_iter().for_each(|value| families.add(name, help, &labels, value))
            });
        }
    }
    for metric in Host::set(Host::ALL).metrics {
        if let Some((_, &Ok(value))) = sample.host.get(&metric.name) {
            let (ending, base) = in_base_units(&metric, value, sample.duration_ns);
            families.add(
                &format!("host_{}{ending}", snake_case(metric.name.trim_start_matches("Host"))),
                &metric.meaning,
                &[],
                base,
            );
        }
    }
    if let Some(utc_ns) = sample.utc_ns {
        families.add("sample_timestamp_seconds", "When the readings were taken.", &[], utc_ns as f64 / 1e9);
    }
    families.add("samples_total", "The samples that the server has taken.", &[], tally.taken as f64);
    families.add("lost_samples_total", "The samples that clients were too slow for.", &[], tally.lost as f64);
    families.add("streams", "The clients that read the stream now.", &[], tally.streams as f64);
    families.text()
}
