//! Turns a report into SQLite with `nsys export`, and explains why that failed.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use gpusight_formats::nsys;

/// Why a report could not be exported, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// There is no nsys to run.
    #[error(
        "only nsys can read this report, and there is none on the PATH or in the usual folders. Install Nsight \
         Systems{}, or name it with --nsys PATH; or run `nsys export --type sqlite` on the report where it was \
         recorded, and open the .sqlite, which needs no nsys",
        .recorded_by.as_ref().map_or(String::new(), |version| format!(" {version} or newer"))
    )]
    NoNsys {
        /// The version that the report names.
        recorded_by: Option<String>,
    },
    /// nsys would not start.
    #[error("could not run {} ({source}); name a working nsys with --nsys PATH", .program.display())]
    Start {
        /// The nsys that was tried.
        program: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// nsys is older than the report.
    #[error(
        "the report is newer than {nsys}, which cannot read it. Install {}, and name it with --nsys PATH; or run \
         `nsys export --type sqlite` on the report where it was recorded, and open the .sqlite",
        .recorded_by.as_ref().map_or("a newer Nsight Systems".into(), |version| format!("Nsight Systems {version} or newer"))
    )]
    TooOld {
        /// The nsys that was tried, with its version.
        nsys: String,
        /// The version that the report names.
        recorded_by: Option<String>,
    },
    /// The report is cut short.
    #[error("the report is truncated or damaged (nsys: {0}); copy it again, or record it again")]
    Damaged(String),
    /// nsys failed in some other way.
    #[error("{nsys} could not export the report ({said}); check the free space, or try a newer one with --nsys PATH")]
    Failed {
        /// The nsys that was tried, with its version.
        nsys: String,
        /// Its complaint.
        said: String,
    },
}

/// Exports `report` to `output` with the first of `programs` that can. After a failure, `output` does not exist.
pub fn export(programs: &[PathBuf], report: &Path, output: &Path) -> Result<(), ExportError> {
    let mut first_failure = None;
    for program in programs {
        let Err(failure) = export_with(program, report, output) else { return Ok(()) };
        // A failed export leaves a valid database that would read as an empty trace.
        let _ = fs::remove_file(output);
        first_failure.get_or_insert(failure);
    }
    Err(first_failure.unwrap_or_else(|| ExportError::NoNsys { recorded_by: recorded_by(report) }))
}

fn export_with(program: &Path, report: &Path, output: &Path) -> Result<(), ExportError> {
    let start = |source| ExportError::Start { program: program.into(), source };
    let mut command = Command::new(program);
    // An absolute path cannot be taken for an option.
    command.args(["export", "--type", "sqlite", "--output"]).arg(path::absolute(output).map_err(start)?);
    command.arg(path::absolute(report).map_err(start)?);
    let ran = command.stdin(Stdio::null()).stdout(Stdio::null()).output().map_err(start)?;

    let errors = String::from_utf8_lossy(&ran.stderr);
    let mut lines = errors.lines().map(str::trim).filter(|line| !line.is_empty());
    let said = match nsys::check(output) {
        Ok(()) if ran.status.success() => return Ok(()),
        _ if ran.status.success() => "it wrote no whole export".into(),
        _ => lines.next_back().map_or(ran.status.to_string(), |line| line.chars().take(300).collect()),
    };
    let version = version_of(program);
    let nsys = format!("{} ({})", program.display(), version.as_deref().unwrap_or("version unknown"));
    let recorded_by = recorded_by(report);
    // Versions only explain a failure, and never prevent a try: some builds print one that is not their own.
    let is_newer =
        recorded_by.as_deref().zip(version.as_deref()).is_some_and(|(report, ours)| numbers(report) > numbers(ours));
    Err(match errors.to_lowercase() {
        errors if errors.contains("magic number mismatch") => ExportError::Damaged(said),
        errors if is_newer || errors.contains("protobuf") || errors.contains("newer") => {
            ExportError::TooOld { nsys, recorded_by }
        }
        _ => ExportError::Failed { nsys, said },
    })
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|number| number.parse().ok()).take(3).collect()
}

fn version_of(program: &Path) -> Option<String> {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let word = text.split_whitespace().find(|word| numbers(word).len() > 1)?;
    word.split('-').next().map(String::from)
}

/// Most reports since 2023.4 begin with their version, as `NVIDIA Tegra Profiler Report 2024@5@4@34-…`.
fn recorded_by(report: &Path) -> Option<String> {
    let mut head = Vec::new();
    File::open(report).ok()?.take(64).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let version =
        head.strip_prefix("NVIDIA Tegra Profiler Report ")?.split('@').map_while(|number| number.parse::<u32>().ok());
    let version: Vec<String> = version.take(3).map(|number| number.to_string()).collect();
    (version.len() > 1).then(|| version.join("."))
}
