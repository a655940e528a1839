//! `gpusight analyze`: where the time went, and why.

pub mod json;
pub mod stutter;
pub mod text;

use anyhow::{Context, Result};
use gpusight_analysis::diagnosis::{self, Diagnosis};
use gpusight_analysis::{Job, gpus};
use gpusight_model::{Needs, Progress};

use crate::input::{Loaded, StepArg, TraceArgs};
use crate::output::progress::ProgressBar;
use crate::output::table::{Cell, Column, Table};
use crate::output::{self, Format, console};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight analyze report1\n  gpusight analyze report1 --step iteration --format json"
)]
pub struct Args {
    /// Show every finding in full, also those that cost too little to matter; of a stutter capture, every marker
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    step: StepArg,
    /// How to print it; CSV has the findings only
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    trace: TraceArgs,
}

impl Args {
    pub fn with_defaults(trace: TraceArgs) -> Self {
        Self { all: false, step: StepArg::default(), format: Format::Table, trace }
    }
}

/// What a reader of a diagnosis should know, beyond what its findings say.
pub fn warnings(loaded: &Loaded) -> Vec<String> {
    let thinned = "the filters leave out some of the GPU's work. Its time counts as idle here, but is in no finding";
    // No finding tells what is amiss with a log.
    let general =
        if loaded.trace.about.counters_only { loaded.warnings(Needs::WORK) } else { loaded.gaps_in_coverage() };
    general.into_iter().chain((!loaded.trace.left_out.is_empty()).then(|| thinned.into())).collect()
}

pub fn run(args: &Args) -> Result<()> {
    let loaded = args.trace.load(diagnosis::NEEDS)?;
    if let Some(log) = loaded.trace.driver_alone() {
        warnings(&loaded).iter().for_each(|warning| console::warning(warning));
        return stutter::print(&loaded, log, args.format, args.all);
    }
    let progress = ProgressBar::start();
    progress.begin("analysing", None);
    let (job, gpus) = (Job::new(&loaded.trace), gpus(&loaded.trace));
    let diagnosis =
        Diagnosis::of(&job, &gpus, args.step.name(), args.all).with_context(|| loaded.path.display().to_string())?;
    drop(progress);

    warnings(&loaded).iter().for_each(|warning| console::warning(warning));
    match args.format {
        Format::Table => console::print(&text::of(&loaded, &job, &diagnosis, args.all)),
        Format::Json => output::json::print(json::of(&loaded, &job, &diagnosis)),
        Format::Csv => console::print(&table(&diagnosis).csv()?),
    }
}

/// A row for each finding, and after it those that it includes, with its rank in `part_of`.
fn table(diagnosis: &Diagnosis) -> Table {
    const KEYS: [&str; 10] =
        ["rank", "part_of", "kind", "device", "cost_ns", "start_ns", "end_ns", "title", "evidence", "advice"];
    let mut rows = Vec::new();
    for (rank, outer) in (1..).zip(&diagnosis.findings) {
        let included = outer.includes.iter().map(|finding| ([Cell::Unknown, Cell::Id(rank)], finding));
        for (ranks, finding) in [([Cell::Id(rank), Cell::Unknown], outer)].into_iter().chain(included) {
            let mut row = Vec::from(ranks);
            row.push(Cell::Text(finding.kind.key().into()));
            row.push(finding.devices.first().map_or(Cell::Unknown, |device| Cell::Id(device.0.into())));
            row.extend([finding.cost_ns, finding.window.start, finding.window.end].map(Cell::Ns));
            row.extend([finding.title.clone(), finding.evidence.join(". "), finding.advice.clone()].map(Cell::Text));
            rows.push(row);
        }
    }
    Table::new(KEYS.map(Column::hidden), rows)
}
