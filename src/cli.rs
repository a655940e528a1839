//! The command line. Each command's own options are in its module.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    analyze, counters, demo, diff, doctor, export, info, log, plot, record, report, scrub, serve, stats, stutter,
    summarize, top, view,
};
use crate::gputop;

/// Find out why your GPU is slow.
#[derive(Parser)]
#[command(name = "gpusight", bin_name = "gpusight", version, max_term_width = 110)]
#[command(after_help = "To see what it does without a trace of your own, run `gpusight demo`.\n\
                        To make one: `gpusight record -- ./app`. With one: `gpusight analyze report1` and `gpusight plot report1`.\n\
                        To watch a GPU as it runs: `gpusight top`, or without one, `gpusight top --fake`.\n\
                        If a game hitches: `sudo gpusight stutter`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make up a trace with planted faults, and plot and explain it
    Demo(demo::Args),
    /// Say what is in a trace: devices, counts, busy time, warnings
    Info(info::Args),
    /// Print tables of kernels, copies, calls and ranges
    Stats(stats::Args),
    /// Draw the timeline, box plots, copies, memory use and steps
    Plot(plot::Args),
    /// Say where the GPU's time went, and what would save most of it
    Analyze(analyze::Args),
    /// Say whether a run is faster or slower than an earlier one, and why
    Diff(diff::Args),
    /// Write one offline HTML page with the findings, the plots and the timeline
    Report(report::Args),
    /// Open the zoomable timeline in a browser
    View(view::Args),
    /// Write a trace for Perfetto, or as Parquet tables
    Export(export::Args),
    /// Write a copy without the environment, names and output, to share
    Scrub(scrub::Args),
    /// Write a small summary of a trace, which analyze merges with those of other ranks
    Summarize(summarize::Args),
    /// Profile a program with nsys, here or over SSH, and plot and explain it
    Record(record::Args),
    /// Find what causes stutter in NVIDIA's kernel driver
    Stutter(stutter::Args),
    /// Say whether a machine can be profiled, and how to mend what is amiss
    Doctor(doctor::Args),
    /// Watch the GPUs and their processes in the terminal
    Top(top::Args),
    /// Serve live counters to a browser, Prometheus and other programs
    Serve(serve::Args),
    /// Write live counters as CSV, JSON lines or a recording
    Log(log::Args),
    /// Show what can be measured here
    #[command(subcommand)]
    Counters(counters::Command),
    #[command(skip)]
    Gputop(gputop::launcher::Args),
}

/// Reads the arguments, or exits with status 2. Under the name of a tool that we replace, they are that tool's.
pub fn parse() -> Command {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let name = arguments.first().and_then(|program| Path::new(program).file_name()?.to_str());
    match name.unwrap_or_default() {
        "gputop" => return Command::Gputop(gputop::launcher::parse(arguments)),
        "gputop-wrapper" => return Command::Log(gputop::wrapper::parse(arguments)),
        "nvtrace.sh" => return Command::Stutter(stutter::nvtrace::parse(arguments)),
        "plot_profile.sh" => drop(arguments.splice(1..1, ["plot".into(), "--tables".into()])),
        _ => {}
    }
    Cli::parse_from(arguments).command
}

/// Exits with status 2, for a mistake that the parser cannot see.
pub fn wrong_usage(message: &str) -> ! {
    Cli::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit()
}
