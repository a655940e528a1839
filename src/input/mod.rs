//! From what the user typed to a trace in memory.

mod cache;
mod convert;
mod counters;
mod filters;
mod interval;
mod locate;
mod step;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpusight_analysis::overview::{Coverage, diagnostics};
use gpusight_analysis::{Filter, telemetry};
use gpusight_formats::nsys;
use gpusight_model::{Needs, Progress, Severity, Silent, Trace};

pub use self::counters::{reports, samples};
use self::filters::FilterArgs;
pub use self::interval::IntervalArg;
pub use self::locate::holds_trace;
pub use self::step::StepArg;
use crate::output::console;
use crate::output::progress::ProgressBar;

/// The conditions and counters of a run, beside the `report` that `record` has made.
pub const RUN_FILE: &str = "run.gpusight";
/// The calls of the kernel driver, in a run with `--driver`.
pub const DRIVER_FILE: &str = "driver.gpusight";

/// The arguments that all trace commands share.
#[derive(clap::Args)]
pub struct TraceArgs {
    /// An .nsys-rep, .qdrep or SQLite export, its name without the ending, or its folder; or a .gpusight recording, an
    /// archive of stutter or nvtrace, or a log of tegrastats, nvidia-smi or nvtrace. It may be gzip- or zstd-compressed
    pub trace: PathBuf,
    #[command(flatten)]
    pub read: ReadArgs,
}

/// How to read a trace.
#[derive(clap::Args, Default)]
pub struct ReadArgs {
    /// The nsys that exports a report [default: from the PATH, or the usual install folders]
    #[arg(long, value_name = "PATH")]
    nsys: Option<PathBuf>,
    #[command(flatten)]
    interval: IntervalArg,
    #[command(flatten)]
    pub filters: FilterArgs,
}

/// A trace whose GPU work is narrowed by the user's filters.
pub struct Loaded {
    /// The user's file, even if a converted copy of it was read.
    pub path: PathBuf,
    pub trace: Trace,
    pub filter: Filter,
    /// How much of CUDA the whole trace has caught, if its kernels were needed.
    pub coverage: Option<Coverage>,
}

impl TraceArgs {
    /// Whether it names a file of counters.
    pub fn holds_counters(&self) -> bool {
        counters::holds_counters(&self.trace)
    }

    /// The whole of this trace.
    pub fn of(trace: PathBuf) -> Self {
        Self { trace, read: ReadArgs::default() }
    }

    pub fn load(&self, needs: Needs) -> Result<Loaded> {
        self.read.load(&self.trace, needs)
    }
}

impl ReadArgs {
    pub fn load(&self, trace: &Path, needs: Needs) -> Result<Loaded> {
        let filter = self.filters.filter();
        let path = locate::locate(trace, self.nsys.is_some())?;
        let read = match counters::holds_counters(&path) {
            true => read_counters(&path, &self.interval, &filter),
            false => read(&path, self.nsys.as_deref(), needs, &filter),
        };
        let (trace, coverage) = read.with_context(|| path.display().to_string())?;
        Ok(Loaded { path, trace, filter, coverage })
    }
}

/// The file that `trace` means, and its SQLite export.
pub fn export(trace: &Path, program: Option<&Path>, progress: &dyn Progress) -> Result<(PathBuf, cache::Export)> {
    let path = locate::locate(trace, program.is_some())?;
    let export = convert::to_export(&path, program, progress).with_context(|| path.display().to_string())?;
    Ok((path, export))
}

fn read_counters(path: &Path, interval: &IntervalArg, filter: &Filter) -> Result<(Trace, Option<Coverage>)> {
    let progress = ProgressBar::start();
    progress.begin("reading", None);
    let mut trace = counters::trace(path, interval, &progress)?;
    filter.narrow_gpu(&mut trace)?;
    Ok((trace, Some(Coverage::CountersOnly)))
}

fn read(path: &Path, program: Option<&Path>, needs: Needs, filter: &Filter) -> Result<(Trace, Option<Coverage>)> {
    let progress = ProgressBar::start();
    let export = convert::to_export(path, program, &progress)?;
    let read = |needs| nsys::read(export.path(), needs, &progress).inspect_err(|_| export.forget());
    let mut trace = read(needs | filter.needs())?;
    let coverage = match Coverage::of(&trace) {
        _ if !needs.any(Needs::COMPUTE) => None,
        Coverage::Compute => Some(Coverage::Compute),
        coverage if needs.any(Needs::COPIES) && needs.any(Needs::API_CALLS) => Some(coverage),
        // Only the calls can tell why there are no kernels.
        _ => Some(Coverage::of(&read(Needs::WORK | Needs::API_CALLS)?)),
    };
    join_run(path, &mut trace);
    filter.narrow_gpu(&mut trace)?;
    Ok((trace, coverage))
}

/// A trace is of use without its run's files too.
fn join_run(path: &Path, trace: &mut Trace) {
    let joins: [fn(&mut Trace, Trace); 2] = [telemetry::join, telemetry::join_driver];
    for (file, join) in [RUN_FILE, DRIVER_FILE].map(|name| path.with_file_name(name)).into_iter().zip(joins) {
        if locate::prefix(path) == "report" && file.is_file() {
            match counters::trace(&file, &IntervalArg::default(), &Silent) {
                Ok(recorded) => join(trace, recorded),
                Err(error) => console::warning(&format!("{} is left out: {error:#}", file.display())),
            }
        }
    }
}

impl Loaded {
    /// The file's name without its endings, with which the names of outputs begin.
    pub fn prefix(&self) -> &OsStr {
        locate::prefix(&self.path)
    }

    /// What a picture calls the trace.
    pub fn description(&self) -> String {
        format!("{}{}", self.prefix().display(), if self.trace.about.made_up { " (made-up data)" } else { "" })
    }

    /// What a message calls the events at hand.
    pub fn selection(&self) -> &'static str {
        if self.filter.is_set() { "selection" } else { "trace" }
    }

    /// Why there are no kernels, if there are none.
    pub fn gaps_in_coverage(&self) -> Vec<String> {
        let mut warnings =
            Vec::from_iter(self.coverage.filter(|_| !self.trace.about.counters_only).and_then(Coverage::explanation));
        warnings.extend(self.trace.driver.iter().flat_map(gpusight_analysis::stutter::warnings));
        if self.coverage == Some(Coverage::Compute) && self.trace.work.is_empty() {
            warnings
                .push("no GPU work passes the filters; `gpusight info` without them shows when there is some".into());
        }
        warnings
    }

    /// What someone who reads results from these parts of the trace should know.
    pub fn warnings(&self, needs: Needs) -> Vec<String> {
        let mut warnings = self.gaps_in_coverage();
        warnings.extend(diagnostics(&self.trace, Severity::GpuDataSuspect));
        if needs.any(Needs::ANNOTATIONS | Needs::OS_CALLS) {
            warnings.extend(diagnostics(&self.trace, Severity::HostDataSuspect));
        }
        warnings
    }
}
