//! A diagnosis on one screen.

use gpusight_analysis::Job;
use gpusight_analysis::diagnosis::Diagnosis;
use gpusight_analysis::findings::Finding;
use gpusight_analysis::telemetry::Energy;
use gpusight_model::text::truncate;
use gpusight_model::units::{duration, percent, share};

use crate::input::Loaded;
use crate::output::console;
use crate::output::table::{Cell, Column, Table};

/// Later findings that cost time get their title only.
const IN_FULL: usize = 4;

pub fn of(loaded: &Loaded, job: &Job<'_>, diagnosis: &Diagnosis, all: bool) -> String {
    let mut text = String::new();
    if !diagnosis.gpus.is_empty() {
        text += &breakdown(diagnosis).text(&format!("Where the time went in {}", loaded.description()));
        text += "\n";
        text += &startup(job, diagnosis).map_or(String::new(), |line| console::wrapped("Start-up  ", &line));
        text += &console::wrapped("Steps     ", &steps(job, diagnosis));
        let energy = diagnosis
            .steps()
            .and_then(|(gpu, steps)| Energy::of(job.trace, gpu.device.id, steps).phrase(job.trace, gpu.device.id));
        text += &energy.map_or(String::new(), |line| console::wrapped("Energy    ", &line));
        text += "\n";
    }
    if diagnosis.findings.is_empty() {
        return text
            + match (diagnosis.gpus.is_empty(), all) {
                (true, _) if loaded.trace.about.counters_only => {
                    "There is no GPU work to analyse: the file has sampled counters, which `plot`, `stats` and `view` show.\n"
                }
                (true, _) => "There is no GPU work to analyse.\n",
                (_, true) => "No findings.\n",
                _ => {
                    "No findings: nothing that gpusight looks for costs enough to matter. --all shows the small ones.\n"
                }
            };
    }
    text += &format!("{}\n", console::heading("Findings, the costliest first"));
    let mut is_cut = false;
    for (rank, found) in (1..).zip(&diagnosis.findings) {
        let in_full = all || rank <= IN_FULL || !found.kind.has_cost();
        is_cut |= !in_full;
        text += &finding(diagnosis, found, &format!("{rank:2}. "), in_full);
    }
    if is_cut {
        text += "\n--all gives the evidence and advice for each.\n";
    }
    text
}

fn breakdown(diagnosis: &Diagnosis) -> Table {
    let headings = ["GPU", "Span", "Busy", "Compute", "Exposed comm.", "Exposed copies", "Idle"];
    let rows = diagnosis.gpus.iter().map(|gpu| {
        let name = gpu.device.title();
        let name = Cell::Text(truncate(name.trim_start_matches("GPU "), 28).into());
        let (span, busy) = (gpu.span.duration(), gpu.breakdown.busy_ns());
        let parts = gpu.breakdown.parts().map(|ns| Cell::Part(ns, span));
        [name, Cell::Ns(span), Cell::Ns(busy)].into_iter().chain(parts).collect()
    });
    Table::new(headings.map(|heading| Column::new(heading, heading)), rows)
}

fn startup(job: &Job<'_>, diagnosis: &Diagnosis) -> Option<String> {
    let (time, _) = diagnosis.startup.as_ref()?;
    let causes = diagnosis.startup_causes(job).map_or(String::new(), |causes| format!(": {causes}"));
    Some(format!("{} before the first GPU work{causes}", duration(time.duration())))
}

fn steps(job: &Job<'_>, diagnosis: &Diagnosis) -> String {
    let Some((gpu, steps)) = diagnosis.steps() else {
        return "none: no range, graph or sequence of kernels repeats for most of the run. --step NAME chooses one"
            .into();
    };
    let place = if diagnosis.gpus.len() > 1 { format!(", on GPU {}", gpu.device.id) } else { String::new() };
    let [median, p95, worst] =
        [steps.summary.median.round() as i64, steps.summary.p95, steps.summary.max].map(duration);
    format!(
        "median {median}, p95 {p95}, worst {worst} ({}); {}{place}",
        steps.name(job, steps.worst()),
        steps.phrase(job)
    )
}

fn finding(diagnosis: &Diagnosis, found: &Finding, lead: &str, in_full: bool) -> String {
    let mut tags = vec![found.kind.key().to_owned()];
    for (at, &(device, ns)) in found.devices.iter().enumerate().take(4) {
        let cost = found.kind.has_cost().then(|| percent(share(ns, diagnosis.span_of(device))));
        let place =
            (diagnosis.gpus.len() > 1).then(|| format!("{}GPU {device}", if cost.is_some() { "of " } else { "" }));
        match at {
            3 if found.devices.len() > 4 => tags.push(format!("and {} more GPUs", found.devices.len() - 3)),
            _ => tags.extend([cost, place].into_iter().flatten().reduce(|cost, place| format!("{cost} {place}"))),
        }
    }
    let title = console::wrapped(lead, &format!("{} [{}]", found.title, tags.join(", ")));
    if !in_full {
        return title;
    }
    let mut text: String = title.lines().map(|line| console::heading(line) + "\n").collect();
    let indent = " ".repeat(lead.len());
    let add = |text: &mut String, lead: &str, line: &str| {
        *text += &console::wrapped(&format!("{indent}{lead}"), &truncate(line, 1000))
    };
    found.evidence.iter().for_each(|line| add(&mut text, "- ", line));
    for inner in &found.includes {
        let evidence = inner.evidence.iter().filter(|line| !found.evidence.contains(line));
        let lines: Vec<_> =
            [&format!("{} [{}]", inner.title, inner.kind.key())].into_iter().chain(evidence).cloned().collect();
        add(&mut text, "+ ", &lines.join(". "));
    }
    // A cause's advice is more to the point than that for what it causes.
    let causes = found.includes.iter().filter(|inner| inner.kind.is_cause());
    add(&mut text, "> ", &causes.chain([found]).map(|found| found.advice.as_str()).collect::<Vec<_>>().join(" "));
    text
}
