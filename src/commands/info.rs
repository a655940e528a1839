//! `gpusight info`: what is in a trace.

use anyhow::Result;
use gpusight_analysis::memory::RECORDING_OPTION;
use gpusight_analysis::overview::{self, Activity, Coverage};
use gpusight_model::driver::DriverLog;
use gpusight_model::text::{printable, truncate};
use gpusight_model::units::{bytes, count, counted, duration, percent, share};
use gpusight_model::{Needs, Severity, Trace};
use serde_json::{Value, json};

use crate::commands::analyze;
use crate::input::{Loaded, TraceArgs};
use crate::output::table::{Cell, Column, Table};
use crate::output::{Format, console, json};
use crate::reports;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gpusight info report1")]
pub struct Args {
    /// How to print it; CSV has the devices only
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    trace: TraceArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let mut loaded = args.trace.load(Needs::ALL)?;
    loaded.filter.narrow_host(&mut loaded.trace);
    let trace = &loaded.trace;
    let gpus: Vec<Activity> = gpusight_analysis::gpus(trace).iter().map(Activity::of).collect();

    let mut warnings = loaded.warnings(Needs::ALL);
    let in_graphs = overview::hidden_in_graphs(trace);
    warnings.extend(in_graphs.map(|amount| {
        format!(
            "the trace does not show which kernels took the {amount}; nsys records them with {}",
            overview::GRAPH_NODES_OPTION
        )
    }));
    let mut notices = overview::diagnostics(trace, Severity::Notice);
    let remarks =
        trace.counters.iter().filter_map(|counter| Some(format!("{}: {}", counter.name, counter.remark.as_ref()?)));
    notices.extend(remarks.collect::<std::collections::BTreeSet<_>>());
    match args.format {
        Format::Table => console::print(&text(&loaded, &gpus, &warnings, &notices)),
        Format::Json => json::print(object(&loaded, &gpus, &warnings, &notices)),
        Format::Csv => {
            warnings.iter().for_each(|warning| console::warning(warning));
            console::print(&devices(&gpus).csv()?)
        }
    }
}

fn devices(gpus: &[Activity]) -> Table {
    const KEYS: [&str; 12] = [
        "id",
        "name",
        "kernels",
        "graphs",
        "copies",
        "memsets",
        "busy_ns",
        "span_ns",
        "start_ns",
        "end_ns",
        "multiprocessors",
        "memory_bytes",
    ];
    let row = |gpu: &Activity| {
        let mut row = vec![Cell::Id(gpu.device.id.into()), gpu.device.name.clone().map_or(Cell::Unknown, Cell::Text)];
        row.extend([gpu.kernels, gpu.graphs, gpu.copies, gpu.memsets].map(Cell::Count));
        row.extend([gpu.busy_ns, gpu.span.duration(), gpu.span.start, gpu.span.end].map(Cell::Ns));
        row.extend(
            [gpu.device.multiprocessors.map(u64::from), gpu.device.memory_bytes]
                .map(|n| n.map_or(Cell::Unknown, Cell::Id)),
        );
        row
    };
    Table::new(KEYS.map(Column::hidden), gpus.iter().map(row))
}

/// The events that are not GPU work: their key in JSON, their name, and their number.
fn counts(trace: &Trace) -> [(&'static str, &'static str, usize); 6] {
    [
        ("api_calls", trace.about.api.calls(), trace.api_calls.len()),
        ("ranges", if trace.about.range_noun.is_some() { "Ranges" } else { "NVTX ranges" }, trace.ranges.len()),
        ("marks", if trace.about.range_noun.is_some() { "Marks" } else { "NVTX marks" }, trace.marks.len()),
        ("os_calls", "OS calls", trace.os_calls.len()),
        ("memory_events", "Allocations and frees", trace.memory.len()),
        ("metric_samples", "GPU metric samples", trace.counters.iter().map(|counter| counter.readings().count()).sum()),
    ]
}

fn driver_counts(log: &DriverLog) -> [(&'static str, &'static str, usize); 5] {
    [
        ("events", "Events seen", log.state.events as usize),
        ("calls", "Calls and RPCs kept", log.calls.len()),
        ("waits", "Waits for locks", log.waits.len()),
        ("markers", "Markers", log.markers.len()),
        ("messages", "Lines of the kernel's log", log.messages.len()),
    ]
}

fn object(loaded: &Loaded, gpus: &[Activity], warnings: &[String], notices: &[String]) -> Value {
    let (trace, about) = (&loaded.trace, &loaded.trace.about);
    let metrics = trace.counters.iter().map(
        |c| json!({ "name": c.name, "device": c.device, "unit": c.unit.symbol(), "samples": c.readings().count() }),
    );
    json!({
        "trace": loaded.path.to_string_lossy(),
        "format": about.format,
        "producer": about.producer,
        "producer_version": about.producer_version,
        "export_schema": about.schema_version,
        "reader": about.reader,
        "made_up": about.made_up,
        "platform": about.platform,
        "driver_version": about.driver_version,
        "cuda_version": about.cuda_version,
        "conditions": Value::from_iter(about.conditions.iter().cloned()),
        "rank": about.rank,
        "world_size": about.world_size,
        "start_utc_ns": about.start_utc_ns,
        "duration_ns": about.duration_ns,
        "coverage": loaded.coverage.map(Coverage::key),
        "devices": devices(gpus).json(),
        "processes": Value::from_iter(trace.processes.iter().map(|p| json!({ "pid": p.pid, "name": p.name }))),
        "counts": Value::from_iter(counts(trace).map(|(key, _, count)| (key, count))),
        "driver": trace.driver.as_ref().map(|log| Value::from_iter(driver_counts(log).map(|(key, _, count)| (key, count)))),
        "metrics": Value::from_iter(metrics),
        "warnings": warnings,
        "notices": notices,
    })
}

fn text(loaded: &Loaded, gpus: &[Activity], warnings: &[String], notices: &[String]) -> String {
    const MOST_PROCESSES: usize = 12;
    let (trace, about) = (&loaded.trace, &loaded.trace.about);
    let joined = |parts: &[Option<String>]| parts.iter().flatten().cloned().collect::<Vec<_>>().join(", ");
    let prefixed = |prefix: &str, value: &Option<String>| value.as_ref().map(|value| format!("{prefix} {value}"));

    let producer =
        [&about.producer, &about.producer_version].into_iter().flatten().cloned().reduce(|a, b| format!("{a} {b}"));
    let producer = producer.or(Some("Nsight Systems from before 2022, or one that left no version".into()));
    let machine =
        [about.platform.clone(), prefixed("driver", &about.driver_version), prefixed("CUDA", &about.cuda_version)];
    let processes = trace.processes.iter().take(MOST_PROCESSES).map(|process| match &process.name {
        Some(name) => Some(format!("{} ({})", truncate(name, 40), process.pid)),
        None => Some(process.pid.to_string()),
    });
    let more = trace
        .processes
        .len()
        .checked_sub(MOST_PROCESSES)
        .filter(|&more| more > 0)
        .map(|more| format!("and {more} more"));
    let mut text = console::heading(&loaded.path.to_string_lossy()) + "\n";
    text += &facts([
        (
            "Written by",
            joined(&[producer, prefixed("schema", &about.schema_version), about.made_up.then(|| "made up".into())]),
        ),
        ("Machine", joined(&machine)),
        ("Conditions", gpusight_model::condition::line(&about.conditions).unwrap_or_default()),
        (
            "Rank",
            about.rank.map_or(String::new(), |rank| {
                about.world_size.map_or(rank.to_string(), |all| format!("{rank} of {all}"))
            }),
        ),
        ("Capture", about.duration_ns.map_or(String::new(), duration)),
        ("Processes", joined(&processes.chain([more]).collect::<Vec<_>>())),
    ]);

    for Activity { device, kernels, graphs, copies, memsets, busy_ns, span } in gpus {
        let hardware = [
            device.multiprocessors.map(|n| counted(n as usize, about.api.multiprocessor())),
            device.memory_bytes.map(|n| bytes(n as f64)),
        ];
        let work = [(kernels, "kernel"), (graphs, "graph launch"), (copies, "copy"), (memsets, "memset")];
        let (busy, whole, part) =
            (duration(*busy_ns), duration(span.duration()), percent(share(*busy_ns, span.duration())));
        text += &format!("\n{}\n", console::heading(&device.title()));
        text += &facts([
            ("Hardware", joined(&hardware)),
            ("Work", joined(&work.map(|(&n, noun)| (n > 0).then(|| counted(n, noun))))),
            ("Busy", format!("{busy} of {whole} ({part}), from {} to {}", duration(span.start), duration(span.end))),
        ]);
    }

    if let Some(log) = &trace.driver {
        text += &format!("\n{}\n", console::heading("Kernel driver"));
        text += &facts(driver_counts(log).map(|(_, name, n)| (name, count(n))));
        text += &String::from_iter(
            analyze::stutter::text::layers(&log.state.layers).lines().map(|line| format!("  {line}\n")),
        );
    }
    if about.counters_only {
        text += &format!("\n{}", reports::counters::table(trace).text("Counters"));
    } else {
        text += &format!("\n{}\n", console::heading("Other events"));
        text += &facts(counts(trace).map(|(key, name, n)| match key {
            "memory_events" if n == 0 && about.is_of_nsys => {
                (name, format!("none (nsys records them with {RECORDING_OPTION})"))
            }
            _ if n == 0 => (name, "none".into()),
            _ => (name, count(n)),
        }));
    }
    for (heading, lines) in
        [("Warnings", warnings), ("Notices", notices)].into_iter().filter(|(_, lines)| !lines.is_empty())
    {
        text += &format!("\n{}\n", console::heading(heading));
        lines.iter().for_each(|line| text += &console::wrapped("  - ", &truncate(line, 1000)));
    }
    text
}

/// Lines of a name and a value. Those without a value are left out.
fn facts<const N: usize>(facts: [(&str, String); N]) -> String {
    let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let known = facts.iter().filter(|(_, value)| !value.is_empty());
    known.map(|(name, value)| format!("  {name:width$}  {}\n", printable(value))).collect()
}
