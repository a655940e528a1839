//! `gpusight summarize`: a small file that stands for a trace among the ranks of a job.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::input::{self, StepArg, TraceArgs};
use crate::job::{Summary, Wish};
use crate::output::progress::ProgressBar;
use crate::output::{console, files};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gpusight summarize rank7.json.gz -o summaries/rank7.gpusight\n  gpusight analyze summaries"
)]
pub struct Args {
    /// The file to write [default: PREFIX_summary.gpusight beside the trace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also keep the findings that cost too little to matter
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    step: StepArg,
    /// A log of counters or a capture of the driver that was made beside the trace; may be repeated
    #[arg(long, value_name = "FILE")]
    beside: Vec<PathBuf>,
    #[command(flatten)]
    trace: TraceArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let (read, trace) = (args.trace.read.joining(args.beside.clone()), args.trace.locate()?);
    let path = args.output.clone().unwrap_or_else(|| {
        files::beside(&trace).join(OsString::from_iter([input::prefix(&trace), input::SUMMARY_ENDING.as_ref()]))
    });
    [&trace].into_iter().chain(&args.beside).try_for_each(|input| files::spare(input, &path))?;
    let summary = Summary::of(&trace, &Wish { read: &read, step: &args.step, all: args.all }, &ProgressBar::start())?;
    summary.warnings().for_each(console::warning);
    summary.write(&path)?;
    console::print_path(&path)
}
