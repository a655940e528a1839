//! `gpusight analyze`: where the time went, and why.

pub mod json;
mod ranks;
pub mod stutter;
pub mod text;

use std::path::PathBuf;

use anyhow::{Context, Result};
use gpusight_analysis::diagnosis::{self, Diagnosis};
use gpusight_analysis::{Job, gpus};
use gpusight_model::{Needs, Progress};

use crate::input::{Loaded, ReadArgs, StepArg, TraceArgs};
use crate::job::{self, Cluster, Summary, Wish};
use crate::output::progress::ProgressBar;
use crate::output::table::{Cell, Column, Table};
use crate::output::{self, Format, console};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight analyze report1\n  gpusight analyze report1 --step iteration --format json\n  \
                  gpusight analyze folder-of-ranks --dask tcp://scheduler:8786"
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
    /// Summarise the ranks on this Dask cluster, by its address or its scheduler's file [default: $NSYS_DASK_SCHEDULER_FILE]
    #[arg(long, value_name = "ADDRESS")]
    dask: Option<String>,
    /// A trace, a recording or a log; or the traces or summaries of a job's ranks, or their folder
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
}

const FINDING_KEYS: [&str; 10] =
    ["place", "part_of", "kind", "device", "cost_ns", "start_ns", "end_ns", "title", "evidence", "advice"];

impl Args {
    pub fn with_defaults(trace: TraceArgs) -> Self {
        Self {
            all: false,
            step: StepArg::default(),
            format: Format::Table,
            dask: None,
            traces: vec![trace.trace],
            read: trace.read,
        }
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
    let files = args.read.files(&args.traces)?;
    let read = args.read.joining(files.joined());
    let Some(path) = files.single().filter(|path| args.dask.is_none() && !Summary::is_in(path)) else {
        let wish = Wish { read: &read, step: &args.step, all: args.all };
        let cluster = if files.traces.iter().all(|path| Summary::is_in(path)) {
            None
        } else {
            Cluster::find(args.dask.as_deref())?
        };
        return ranks::print(&job::Job::of(&files, &wish, cluster.as_ref())?, args.format, args.all);
    };
    let loaded = read.load(path, diagnosis::NEEDS)?;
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

/// A row for each finding, and after it those that it includes, with its place in `part_of`.
fn table(diagnosis: &Diagnosis) -> Table {
    let mut rows = Vec::new();
    for (place, outer) in (1..).zip(&diagnosis.findings) {
        let included = outer.includes.iter().map(|finding| ([Cell::Unknown, Cell::Id(place)], finding));
        for (ranks, finding) in [([Cell::Id(place), Cell::Unknown], outer)].into_iter().chain(included) {
            let mut row = Vec::from(ranks);
            row.push(Cell::Text(finding.kind.key().into()));
            row.push(finding.devices.first().map_or(Cell::Unknown, |device| Cell::Id(device.0.into())));
            row.extend([finding.cost_ns, finding.window.start, finding.window.end].map(Cell::Ns));
            row.extend([finding.title.clone(), finding.evidence.join(". "), finding.advice.clone()].map(Cell::Text));
            rows.push(row);
        }
    }
    Table::new(FINDING_KEYS.map(Column::hidden), rows)
}
