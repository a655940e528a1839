//! `gputop-wrapper`, which is our `log` with other defaults and other words.

use std::ffi::OsString;
use std::sync::Arc;

use clap::Parser;
use gpusight_model::Unit;
use gpusight_model::live::{Basic, Catalog, Gpu};
use gpusight_model::text::printable;

use super::layout;
use crate::commands::log::{self, columns::Choices};
use crate::live::child::quoted;
use crate::output::console::remark;

#[derive(Parser)]
#[command(
    name = "gputop-wrapper",
    about = "Log a server's GPU counters. This is `gpusight log`, with the layout of gputop-wrapper."
)]
#[command(
    after_help = "Unlike `gpusight log`, it reads from localhost, lists the sets without -m and the counters without -c, \
                        always aligns its rows, and writes a command's output to wrapper_child_output.txt."
)]
struct Wrapper {
    #[command(flatten)]
    log: log::Args,
}

pub fn parse(arguments: Vec<OsString>) -> log::Args {
    let mut args = Wrapper::parse_from(arguments).log;
    args.is_gputop = true;
    args.metric.get_or_insert("list".into());
    args.columns.extend(args.columns.is_empty().then(|| "list".into()));
    args.child_output.get_or_insert("wrapper_child_output.txt".into());
    if args.source.local.is_default() {
        args.source.host.get_or_insert("localhost".into());
    }
    remark(&format!("Server: {}", args.source.address().map_or("none".into(), |address| address.to_string())));
    remark(&format!("Sampling period: {}", layout::human(Unit::Nanoseconds, args.period_ns() as f64)));
    remark(&format!(
        "Monitoring: {}",
        if args.command.is_empty() { "system wide".into() } else { quoted(&args.command) }
    ));
    args
}

fn block(title: &str, facts: impl IntoIterator<Item = (String, String)>) {
    remark(&format!("{title}:"));
    facts.into_iter().for_each(|(name, value)| crate::output::console::indented_remark(&format!("{name}: {value}")));
}

pub fn say_connected(catalog: &Catalog) {
    ["Connected", ""].into_iter().for_each(remark);
    for (title, start) in [("System info", "Kernel"), ("CPU info", "CPU")] {
        block(title, catalog.facts.iter().filter(|fact| fact.0.starts_with(start)).cloned());
    }
}

pub fn say_gpu(gpu: &Gpu) {
    let (of_oa, others): (Vec<_>, Vec<_>) = gpu.facts.iter().cloned().partition(|fact| fact.0.starts_with("OA "));
    let top = gpu.sets.first().and_then(|basic| basic.metrics.get(Basic::CoreClock as usize)?.max);
    let range = top.filter(|_| others.iter().all(|fact| fact.0 != "GT frequency range"));
    let range = range.map(|megahertz| ("GT frequency range".into(), format!("up to {megahertz} MHz")));
    block("GPU info", [("GT name".into(), gpu.name.clone())].into_iter().chain(others).chain(range));
    if !of_oa.is_empty() {
        block("OA info", of_oa);
    }
}

pub fn say_started(pid: u32, command: &[OsString]) {
    remark(&format!("Monitoring pid={pid}: {}", quoted(command)));
}

pub fn say_finished(had_child: bool) {
    ["Child exited.", "Finished."].into_iter().skip(usize::from(!had_child)).for_each(remark);
}

/// Lines of a name and what it is, aligned after `lead`.
fn aligned(lead: &str, pairs: &[(&str, String)]) -> String {
    let width = pairs.iter().map(|pair| pair.0.chars().count()).max().unwrap_or(0) + 1;
    pairs
        .iter()
        .map(|(name, what)| format!("{lead}{:width$} {}\n", format!("{}:", printable(name)), printable(what)))
        .collect()
}

pub fn list_sets(gpus: &[Arc<Gpu>]) -> String {
    let mut sets: Vec<(&str, String)> = Vec::new();
    for set in gpus.iter().flat_map(|gpu| &gpu.sets) {
        if sets.iter().all(|other| other.0 != set.name) {
            sets.push((&set.name, format!("{} hw-config-guid={}", set.meaning, set.guid.as_deref().unwrap_or("none"))));
        }
    }
    aligned("\t", &sets)
}

pub fn list_columns(choices: &Choices, period_ns: i64) -> String {
    let metrics = choices.of_set().iter().map(|column| &column.metric);
    let detailed = metrics.clone().map(|metric| {
        let max = metric.max_in(period_ns).map_or("unknown".into(), |max| layout::human(metric.unit, max));
        (&*metric.name, format!("{} (max={max})", metric.meaning))
    });
    let names: String = metrics.map(|metric| format!(",{}", printable(&metric.name))).collect();
    format!("all: Timestamp{names}\n\nDetailed:\n{}", aligned("", &detailed.collect::<Vec<_>>()))
}
