//! From what the user typed to a trace in memory.

mod cache;
mod convert;
mod counters;
mod filters;
mod interval;
mod locate;
mod step;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpusight_analysis::overview::{Coverage, diagnostics};
use gpusight_analysis::{Filter, telemetry};
use gpusight_formats::read_trace;
use gpusight_model::{Interval, Needs, Progress, Severity, Silent, Trace};

pub use self::counters::{holds_counters, reports, samples};
use self::filters::FilterArgs;
pub use self::interval::IntervalArg;
pub use self::locate::{SUMMARY_ENDING, holds_trace, in_folder, prefix};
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
    /// A trace of Nsight Systems, PyTorch, rocprofv3, rocmProfileData or nvprof, its name without the ending, or its
    /// folder; or a recording or archive of ours, or a log of tegrastats, nvidia-smi or nvtrace. It may be compressed
    pub trace: PathBuf,
    #[command(flatten)]
    pub read: ReadArgs,
}

/// How to read a trace.
#[derive(clap::Args, Clone, Default)]
pub struct ReadArgs {
    /// The nsys that exports a report [default: from the PATH, or the usual install folders]
    #[arg(long, value_name = "PATH")]
    nsys: Option<PathBuf>,
    #[command(flatten)]
    interval: IntervalArg,
    #[command(flatten)]
    pub filters: FilterArgs,
    /// Logs of counters and captures of the driver, which join each trace.
    #[arg(skip)]
    beside: Vec<PathBuf>,
}

/// A trace whose GPU work is narrowed by the user's filters.
pub struct Loaded {
    /// The user's file, even if a converted copy of it was read.
    pub path: PathBuf,
    pub trace: Trace,
    pub filter: Filter,
    /// How much of CUDA the whole trace has caught, if its kernels were needed.
    pub coverage: Option<Coverage>,
    /// If it is made of the ranks of a job: what to call that, and what a page says of it.
    pub job: Option<(String, serde_json::Value)>,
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

    pub fn locate(&self) -> Result<PathBuf> {
        locate::locate(&self.trace, self.read.nsys.is_some())
    }

    pub fn load(&self, needs: Needs) -> Result<Loaded> {
        self.read.load(&self.trace, needs)
    }
}

impl ReadArgs {
    /// What these arguments name, as the files of one job.
    pub fn files(&self, arguments: &[PathBuf]) -> Result<crate::job::Files> {
        crate::job::Files::of(arguments, self.nsys.is_some())
    }

    pub fn joining(&self, beside: Vec<PathBuf>) -> Self {
        Self { beside, ..self.clone() }
    }

    /// The same as arguments of another gpusight, which may run in another folder.
    pub fn words(&self) -> Vec<OsString> {
        let whole = |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone()).into_os_string();
        let interval = self.interval.ns().map(|ns| ("interval", format!("{ns}ns")));
        let options = self.filters.typed().chain(interval).map(|(name, value)| format!("--{name}={value}").into());
        let nsys = self.nsys.iter().flat_map(|path| ["--nsys".into(), whole(path)]);
        options.chain(nsys).chain(self.beside.iter().flat_map(|path| ["--beside".into(), whole(path)])).collect()
    }

    pub fn load(&self, trace: &Path, needs: Needs) -> Result<Loaded> {
        self.load_with(trace, needs, &ProgressBar::start())
    }

    /// With the host's events narrowed too. What happens outside a range may still explain a gap in it.
    pub fn load_for_page(&self, trace: &Path, needs: Needs) -> Result<Loaded> {
        let mut loaded = self.load(trace, needs)?;
        Filter { range: None, ..loaded.filter.clone() }.narrow_host(&mut loaded.trace);
        Ok(loaded)
    }

    pub fn load_with(&self, trace: &Path, needs: Needs, progress: &dyn Progress) -> Result<Loaded> {
        let (filter, path) = (self.filters.filter(), locate::locate(trace, self.nsys.is_some())?);
        let named = |path: &Path| path.display().to_string();
        let (mut trace, coverage) = match counters::holds_counters(&path) {
            true => counters::trace(&path, &self.interval, progress).map(|trace| (trace, Some(Coverage::CountersOnly))),
            false => read(&path, self.nsys.as_deref(), needs | filter.needs(), progress),
        }
        .with_context(|| named(&path))?;
        join_run(&path, &mut trace);
        for file in &self.beside {
            join(&mut trace, counters::trace(file, &self.interval, &Silent).with_context(|| named(file))?, file);
        }
        filter.narrow_gpu(&mut trace).with_context(|| named(&path))?;
        Ok(Loaded {
            path,
            trace,
            filter,
            coverage: coverage.filter(|_| needs.any(Needs::COMPUTE) || coverage == Some(Coverage::CountersOnly)),
            job: None,
        })
    }
}

/// The file that `trace` means, and its SQLite export.
pub fn export(trace: &Path, program: Option<&Path>, progress: &dyn Progress) -> Result<(PathBuf, cache::Export)> {
    let path = locate::locate(trace, program.is_some())?;
    let export = convert::to_export(&path, program, progress).with_context(|| path.display().to_string())?;
    Ok((path, export))
}

fn read(
    path: &Path,
    program: Option<&Path>,
    needs: Needs,
    progress: &dyn Progress,
) -> Result<(Trace, Option<Coverage>)> {
    let export = convert::to_export(path, program, progress)?;
    let read = |needs| read_trace(export.path(), needs, progress).inspect_err(|_| export.forget());
    let trace = read(needs)?;
    let coverage = match Coverage::of(&trace) {
        _ if !needs.any(Needs::COMPUTE) => None,
        Coverage::Compute => Some(Coverage::Compute),
        coverage if needs.any(Needs::COPIES) && needs.any(Needs::API_CALLS) => Some(coverage),
        // Only the calls can tell why there are no kernels.
        _ => Some(Coverage::of(&read(Needs::WORK | Needs::API_CALLS)?)),
    };
    Ok((trace, coverage))
}

/// Adds a recording that the user has named.
fn join(trace: &mut Trace, mut recorded: Trace, file: &Path) {
    let times = |trace: &Trace| {
        trace
            .about
            .start_utc_ns
            .map(|start| Interval::new(start, start.saturating_add(trace.about.duration_ns.unwrap_or(Interval::LIMIT))))
    };
    let why = match times(trace).zip(times(&recorded)) {
        None => "it or the trace has no date",
        Some((own, other)) if own.intersection(other).is_none() => "it does not overlap in time with the trace",
        Some(_) => {
            if recorded.driver.is_some() {
                telemetry::join_driver(
                    trace,
                    Trace {
                        driver: recorded.driver.take(),
                        about: recorded.about.clone(),
                        devices: recorded.devices.clone(),
                        ..Trace::default()
                    },
                );
            }
            return telemetry::join(trace, recorded);
        }
    };
    console::warning(&format!("{} is left out, since {why}", file.display()));
}

/// A trace is of use without its run's files too.
fn join_run(path: &Path, trace: &mut Trace) {
    let joins: [fn(&mut Trace, Trace); 2] = [telemetry::join, telemetry::join_driver];
    for (file, join) in [RUN_FILE, DRIVER_FILE].map(|name| path.with_file_name(name)).into_iter().zip(joins) {
        if locate::prefix(path) == "report" && !trace.about.counters_only && file.is_file() {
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
        let name = self.job.as_ref().map_or_else(|| self.prefix().to_string_lossy(), |job| job.0.as_str().into());
        format!("{name}{}", if self.trace.about.made_up { " (made-up data)" } else { "" })
    }

    /// What a message calls the events at hand.
    pub fn selection(&self) -> &'static str {
        if self.filter.is_set() { "selection" } else { "trace" }
    }

    /// Why there are no kernels, if there are none.
    pub fn gaps_in_coverage(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(
            self.coverage
                .filter(|_| !self.trace.about.counters_only)
                .and_then(|coverage| coverage.explanation(&self.trace)),
        );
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
