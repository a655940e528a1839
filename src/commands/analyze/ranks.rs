//! The analysis of a job of many ranks.

use anyhow::Result;
use gpusight_analysis::findings::Kind;
use gpusight_analysis::ranks;
use gpusight_model::text::truncate;
use gpusight_model::units::{counted, duration, percent, share};
use serde_json::{Value, json};

use super::FINDING_KEYS;
use crate::job::Job;
use crate::job::findings::{self, Shared, number};
use crate::output::table::{Cell, Column, Table};
use crate::output::{self, Format, console};

/// Of more GPUs than this, the table has the latest.
const MOST_ROWS: usize = 16;
const IN_FULL: usize = 4;
const MOST_FINDINGS: usize = 12;

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The steps of the rank with the median step.
fn steps(job: &Job) -> Option<(u32, &Value)> {
    let mut all = Vec::from_iter(
        job.traces.iter().map(|trace| (trace.rank, &trace.summary.analysis["steps"])).filter(|own| own.1.is_object()),
    );
    all.sort_by_key(|own| number(&own.1["median_ns"]));
    all.get(all.len() / 2).copied()
}

fn json(job: &Job, findings: Vec<Shared>) -> Value {
    let device = |member: &ranks::Member| {
        let trace = &job.traces[member.rank];
        let mut device = trace.summary.list("devices")[member.gpu].clone();
        (device["rank"], device["trace"]) = (trace.rank.into(), trace.path.to_string_lossy().into());
        device["matched_collectives"] = member.matched.into();
        for (key, ns) in [("late_ns", member.late_ns), ("wait_ns", member.wait_ns), ("transfer_ns", member.transfer_ns)]
        {
            device[key] = (member.matched > 0).then_some(ns).into();
        }
        device
    };
    let traces = job.traces.iter().zip(&job.ranks.clocks).map(|(trace, clock)| {
        json!({ "rank": trace.rank, "trace": trace.path.to_string_lossy(), "offset_ns": clock.offset_ns, "correction_ns": clock.correction_ns, "uncertainty_ns": clock.uncertainty_ns })
    });
    let left_out = job
        .left_out
        .iter()
        .map(|file| json!({ "rank": file.rank, "trace": file.path.to_string_lossy(), "reason": file.why }));
    let straggler = job.straggler();
    json!({
        "trace": null,
        "devices": Value::from_iter(job.ranks.members.iter().map(device)),
        "startup": null,
        "steps": steps(job).map(|(rank, steps)| {
            let mut steps = steps.clone();
            steps["rank"] = rank.into();
            steps
        }),
        "findings": Value::from_iter(findings.into_iter().map(|found| found.json)),
        "ranks": {
            "count": job.traces.len(),
            "straggler": straggler.map(|straggler| straggler.0.path.to_string_lossy()),
            "straggler_rank": straggler.map(|straggler| straggler.0.rank),
            "late_ns": (!job.ranks.exchanges.is_empty()).then(|| straggler.map_or(0, |straggler| straggler.1.late_ns)),
            "uncertainty_ns": job.ranks.uncertainty_ns(),
            "world_size": job.world_size,
            "missing": Value::from_iter(job.missing.iter().map(|[first, last]| json!({ "first": first, "last": last }))),
            "left_out": Value::from_iter(left_out),
            "traces": Value::from_iter(traces),
            "collectives": job.ranks.exchanges,
        },
        "warnings": job.warnings(),
    })
}

fn table(job: &Job, all: bool) -> String {
    let mut members = Vec::from_iter(&job.ranks.members);
    let (is_cut, has_matches) = (!all && members.len() > MOST_ROWS, !job.ranks.exchanges.is_empty());
    members.sort_by_key(|member| if is_cut { -member.late_ns } else { 0 });
    let headings = ["Rank", "Span", "Compute", "Exposed comm.", "Exposed copies", "Idle", "Waits", "Late"];
    let width = headings.len() - if has_matches { 0 } else { 2 };
    let row = |member: &&ranks::Member| {
        let device = &job.traces[member.rank].summary.list("devices")[member.gpu];
        let span = number(&device["span_ns"]);
        let parts = ["compute_ns", "exposed_communication_ns", "exposed_copy_ns", "idle_ns"]
            .map(|key| Cell::Part(number(&device[key]), span));
        let own = [member.wait_ns, member.late_ns].map(|ns| {
            if member.matched == 0 {
                Cell::Unknown
            } else if ns == 0 {
                Cell::Figure("0".into())
            } else {
                Cell::Ns(ns)
            }
        });
        [Cell::Figure(member.name.replacen("rank ", "", 1)), Cell::Ns(span)]
            .into_iter()
            .chain(parts)
            .chain(own)
            .take(width)
            .collect()
    };
    let title = format!("Where the time went on {}", job.name());
    let table = Table::new(
        headings[..width].iter().map(|heading| Column::new(heading, heading)),
        members.iter().take(if is_cut { MOST_ROWS } else { usize::MAX }).map(row),
    );
    table.text(&title)
        + &if is_cut {
            format!("  and {} more, none later than these; --all lists them\n", members.len() - MOST_ROWS)
        } else {
            String::new()
        }
}

fn finding(job: &Job, Shared { json: found, trace, ranks }: &Shared, lead: &str, in_full: bool) -> String {
    let span = job
        .traces
        .iter()
        .flat_map(|trace| &trace.summary.timing.gpus)
        .map(|gpu| gpu.span.duration())
        .max()
        .unwrap_or(0);
    let cost = Kind::from_key(words(&found["kind"]))
        .is_none_or(Kind::has_cost)
        .then(|| percent(share(number(&found["cost_ns"]), span)));
    let most = if ranks.len() > 1 && cost.is_some() {
        format!(", most on {}", job.traces[*trace].rank)
    } else {
        String::new()
    };
    let tags = [Some(words(&found["kind"]).into()), cost, Some(ranks::phrase(ranks) + &most)];
    let title = console::wrapped(
        lead,
        &format!("{} [{}]", words(&found["title"]), Vec::from_iter(tags.into_iter().flatten()).join(", ")),
    );
    if !in_full {
        return title;
    }
    let line =
        |mark: &str, text: &str| console::wrapped(&format!("{}{mark} ", " ".repeat(lead.len())), &truncate(text, 1000));
    let inner = list(&found["includes"])
        .map(|inner| line("+", &format!("{} [{}]", words(&inner["title"]), words(&inner["kind"]))));
    let lines = list(&found["evidence"])
        .map(|evidence| line("-", words(evidence)))
        .chain(inner)
        .chain([line(">", words(&found["advice"]))]);
    title.lines().map(|line| console::heading(line) + "\n").chain(lines).collect()
}

fn text(job: &Job, findings: &[Shared], all: bool) -> String {
    let steps = steps(job).map(|(rank, steps)| {
        let [median, worst] = ["median_ns", "max_ns"].map(|key| duration(number(&steps[key])));
        format!("median {median}, worst {worst}; {}, on rank {rank}", words(&steps["description"]))
    });
    let is_job = job.traces.len() > 1;
    let facts = [
        ("Steps", steps),
        ("Clocks", is_job.then(|| job.clock_phrase())),
        ("Collectives", job.collectives_phrase()),
        ("Ranks", is_job.then(|| job.headline())),
    ];
    let facts = facts.into_iter().filter_map(|(name, fact)| Some(console::wrapped(&format!("{name:13}"), &fact?)));
    let mut text = format!("{}\n{}\n", table(job, all), String::from_iter(facts));
    if findings.is_empty() {
        return text + "No findings: nothing that gpusight looks for costs enough to matter.\n";
    }
    text +=
        &format!("{}\n", console::heading("Findings, the costliest first; their texts are on their own rank's clock"));
    for (place, found) in (1..).zip(findings).take(if all { usize::MAX } else { MOST_FINDINGS }) {
        text += &finding(
            job,
            found,
            &format!("{place:2}. "),
            all || place <= IN_FULL || found.json["kind"] == Kind::Straggler.key(),
        );
    }
    if !all && findings.len() > IN_FULL {
        text += &format!("\n--all gives the evidence and advice for each of {}.\n", counted(findings.len(), "finding"));
    }
    text
}

fn csv(findings: &[Shared]) -> Table {
    let mut rows = Vec::new();
    for (place, outer) in (1..).zip(findings) {
        let included = list(&outer.json["includes"]).map(|inner| ([Cell::Unknown, Cell::Id(place)], inner));
        for (places, found) in [([Cell::Id(place), Cell::Unknown], &outer.json)].into_iter().chain(included) {
            let mut row = Vec::from(places);
            row.extend([
                Cell::Text(words(&found["kind"]).into()),
                found["devices"][0]["id"].as_u64().map_or(Cell::Unknown, Cell::Id),
            ]);
            row.extend(["cost_ns", "start_ns", "end_ns"].map(|key| Cell::Ns(number(&found[key]))));
            let evidence = Vec::from_iter(list(&found["evidence"]).map(words)).join(". ");
            row.extend(
                [words(&found["title"]).into(), evidence, words(&found["advice"]).into(), ranks::phrase(&outer.ranks)]
                    .map(Cell::Text),
            );
            rows.push(row);
        }
    }
    Table::new(FINDING_KEYS.into_iter().chain(["on_ranks"]).map(Column::hidden), rows)
}

pub fn print(job: &Job, format: Format, all: bool) -> Result<()> {
    job.warnings().iter().for_each(|warning| console::warning(warning));
    match (format, &job.traces[..], job.left_out.is_empty()) {
        // One summary answers as its trace would.
        (Format::Json, [only], true) => {
            let mut own = only.summary.analysis.clone();
            own["trace"] = only.path.to_string_lossy().into();
            output::json::print(own)
        }
        (Format::Json, ..) => output::json::print(json(job, findings::of(job))),
        (Format::Table, ..) => console::print(&text(job, &findings::of(job), all)),
        (Format::Csv, ..) => console::print(&csv(&findings::of(job)).csv()?),
    }
}
