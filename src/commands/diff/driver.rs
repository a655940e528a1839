//! The comparison of two captures of the kernel driver.

use std::process::ExitCode;

use anyhow::Result;
use gpusight_analysis::diff::Verdict;
use gpusight_analysis::quoted;
use gpusight_analysis::stutter::diff::{CallChange, StallDiff};
use gpusight_model::Needs;
use gpusight_model::condition;
use gpusight_model::driver::DriverLog;
use gpusight_model::text::printable;
use gpusight_model::units::{count, duration, signed_duration};
use gpusight_render::web::comparison_page;
use serde_json::{Value, json};

use super::summary::{Row, Summary};
use super::{Args, Format, TRIPPED, markdown};
use crate::input::Loaded;
use crate::output::table::{Cell, Column, Table};
use crate::output::{self, console};

const MOST_ROWS: usize = 12;
const MOST_IN_A_PAGE: usize = 1000;

fn arrow(values: [String; 2]) -> String {
    values.join(" → ")
}

fn means(call: &CallChange) -> [Option<f64>; 2] {
    call.totals.each_ref().map(|total| (total.count > 0).then(|| total.total_ns as f64 / total.count as f64))
}

fn summary(loaded: &[Loaded; 2], diff: &StallDiff) -> Summary {
    let [before, after] = diff.sides.map(|side| duration(side.ns_per_second.round() as i64));
    let change = diff.change_percent.map_or(String::new(), |percent| format!(" ({percent:+.1}%)"));
    let verdict = |word: &str| format!("{word}: the time in stalls goes from {before} to {after} a second{change}");
    let headline = match diff.verdict {
        None => "Incomparable: a capture has no calls".into(),
        Some(_) if diff.sides.iter().all(|side| side.count == 0) => "The same: neither capture has a stall".into(),
        Some(Verdict::Same) if diff.change_percent.is_some_and(|percent| percent.abs() < diff.least_percent) => {
            verdict("The same")
        }
        Some(Verdict::Same) => verdict("No clear change"),
        Some(Verdict::Faster) => verdict("Faster"),
        Some(Verdict::Slower) => verdict("Slower"),
    };
    let stalls = diff.sides.map(|side| {
        let longest = if side.count > 0 { format!(", up to {}", duration(side.max_ns)) } else { String::new() };
        format!("{} in {}{longest}", count(side.count), duration((side.seconds * 1e9) as i64))
    });
    let mut facts = vec![
        ("Captures", arrow(loaded.each_ref().map(|loaded| quoted(&loaded.description())))),
        ("Stalls", format!("{}, of {} or more", arrow(stalls), duration(diff.least_ns))),
        (
            "Certainty",
            format!("a change counts if it is {}% or more, and beyond chance with 99% confidence", diff.least_percent),
        ),
    ];
    let conditions = loaded
        .each_ref()
        .map(|loaded| quoted(&condition::line(&loaded.trace.about.conditions).unwrap_or("unknown".into())));
    facts.extend((conditions[0] != conditions[1]).then(|| ("Driver", arrow(conditions))));
    let row = |call: &CallChange| {
        let times = |ns: [Option<f64>; 2]| arrow(ns.map(|ns| ns.map_or("–".into(), |ns| duration(ns.round() as i64))));
        let longest = call.totals.each_ref().map(|total| (total.count > 0).then_some(total.max_ns as f64));
        let change = signed_duration((call.ns_per_second[1] - call.ns_per_second[0]).round() as i64);
        let calls = arrow(call.totals.each_ref().map(|total| count(total.count as usize)));
        Row {
            numbers: vec![change, times(means(call)), times(longest), calls],
            name: call.name.clone(),
            is_kernel: true,
        }
    };
    let (title, headings) =
        ("Time in the driver, per second".into(), vec!["Change", "Time per call", "Longest", "Calls", "What"]);
    Summary { headline, facts, title, headings, rows: diff.calls.iter().take(MOST_ROWS).map(row).collect() }
}

fn calls(diff: &StallDiff) -> Table {
    let keys = [
        "name",
        "before_count",
        "after_count",
        "before_total_ns",
        "after_total_ns",
        "before_max_ns",
        "after_max_ns",
        "change_per_second_ns",
    ];
    let row = |CallChange { name, totals: [before, after], ns_per_second }: &CallChange| {
        let mut row = vec![Cell::Text(name.clone()), Cell::Id(before.count), Cell::Id(after.count)];
        row.extend([before.total_ns, after.total_ns, before.max_ns, after.max_ns].map(Cell::Ns));
        row.push(Cell::AboutNs(ns_per_second[1] - ns_per_second[0]));
        row
    };
    Table::new(keys.map(Column::hidden), diff.calls.iter().map(row))
}

fn page(diff: &StallDiff, summary: &Summary, verdict: &str, warnings: &[String]) -> String {
    let row = |call: &CallChange| {
        let calls = call.totals.each_ref().map(|total| total.count);
        json!({ "label": printable(&call.name), "time": call.ns_per_second, "perCall": means(call), "calls": calls })
    };
    let comparison = json!({
        "verdict": verdict,
        "headline": summary.headline,
        "facts": Value::from_iter(summary.facts.iter().map(|(name, fact)| json!([name, printable(fact)]))),
        "warnings": Value::from_iter(warnings.iter().map(|warning| printable(warning))),
        "title": summary.title,
        "rows": Value::from_iter(diff.calls.iter().take(MOST_IN_A_PAGE).map(row)),
    });
    comparison_page(&summary.facts[0].1.replace('`', ""), comparison, None)
}

pub fn run(args: &Args, loaded: &[Loaded; 2], logs: [&DriverLog; 2]) -> Result<ExitCode> {
    let diff = StallDiff::of(logs, args.min_change.or(args.fail_above.filter(|&gate| gate < 5.0)));
    let named = |loaded: &Loaded| {
        Vec::from_iter(loaded.warnings(Needs::WORK).iter().map(|text| format!("{}: {text}", loaded.prefix().display())))
    };
    let (summary, warnings) = (summary(loaded, &diff), Vec::from_iter(loaded.iter().flat_map(named)));
    let verdict = diff.verdict.map_or("incomparable", Verdict::key);
    let side = |at: usize| {
        let side = diff.sides[at];
        json!({
            "trace": loaded[at].path.to_string_lossy(),
            "span_ns": logs[at].state.duration_ns,
            "stalls": side.count,
            "stalled_per_second_ns": side.ns_per_second.round() as i64,
            "max_ns": side.max_ns,
        })
    };
    if !matches!(args.format, Format::Markdown) {
        warnings.iter().for_each(|warning| console::warning(warning));
    }
    match args.format {
        Format::Table => console::print(&summary.text()),
        Format::Markdown => console::print(&markdown::of(&summary, &warnings)),
        Format::Csv => console::print(&calls(&diff).csv()?),
        Format::Json => output::json::print(json!({
            "verdict": verdict,
            "basis": diff.verdict.map(|_| "run"),
            "change_percent": diff.change_percent,
            "min_change_percent": diff.least_percent,
            "before": side(0),
            "after": side(1),
            "calls": calls(&diff).json(),
            "warnings": warnings,
        })),
    }?;
    if args.plot.is_some() {
        console::note("no plot: captures of the driver have no kernels to draw");
    }
    if let Some(path) = &args.html {
        super::write(loaded, path, page(&diff, &summary, verdict, &warnings).as_bytes())?;
    }
    let is_worse = |limit| {
        diff.verdict.is_none_or(|verdict| {
            verdict == Verdict::Slower && diff.change_percent.is_none_or(|percent| percent > limit)
        })
    };
    Ok(if args.fail_above.is_some_and(is_worse) { TRIPPED.into() } else { ExitCode::SUCCESS })
}
