//! Finds the file that a `TRACE` argument means.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpusight_formats::{Error, FileKind, nsys};

use crate::output::console;

const EXPORTS: [&str; 3] = ["sqlite", "sqlite3", "db"];
const REPORTS: [&str; 2] = ["nsys-rep", "qdrep"];
const OTHERS: [&str; 7] = ["pt.trace.json", "json", "rpd", "nvvp", "nvprof", "prof", "csv"];
pub const SUMMARY_ENDING: &str = "_summary.gpusight";
const STREAM: &str = "qdstrm";
const COUNTERS: [&str; 5] = ["gpusight", "log", "txt", "tar", "tgz"];
const COMPRESSIONS: [&str; 2] = ["gz", "zst"];

fn without<'a>(name: &'a OsStr, endings: &[&str]) -> Option<&'a OsStr> {
    let name = Path::new(name);
    name.file_stem().filter(|_| name.extension().is_some_and(|ending| endings.iter().any(|known| ending == *known)))
}

fn trace_prefix(name: &OsStr) -> Option<&OsStr> {
    without(without(name, &COMPRESSIONS).unwrap_or(name), &[&EXPORTS[..], &REPORTS, &[STREAM]].concat())
}

/// A file's name without the endings of a trace.
pub fn prefix(path: &Path) -> &OsStr {
    let name = path.file_name().unwrap_or_default();
    let unpacked = without(name, &COMPRESSIONS).unwrap_or(name);
    let of_pytorch = unpacked.to_str().and_then(|name| name.strip_suffix(".pt.trace.json")).map(OsStr::new);
    trace_prefix(name)
        .or(of_pytorch)
        .or(without(unpacked, &OTHERS))
        .or(without(unpacked, &COUNTERS))
        .unwrap_or(unpacked)
}

/// `argument` is a file, a file's name without its ending, or a folder with one trace in it.
pub fn locate(argument: &Path, nsys_is_named: bool) -> Result<PathBuf> {
    let metadata = fs::metadata(argument);
    // `nsys profile -o app ./app` leaves the program and its report under one prefix.
    let is_other_file = |path| gpusight_formats::sniff(path).is_err();
    match &metadata {
        Ok(metadata) if !metadata.is_dir() && !is_other_file(argument) => return Ok(argument.into()),
        _ => {}
    }
    if let Some(path) = with_ending(argument, nsys_is_named) {
        return Ok(path);
    }
    match metadata {
        Ok(metadata) if metadata.is_dir() => match &traces_in(argument, nsys_is_named)?[..] {
            [only] => Ok(only.clone()),
            all => bail!(
                "{}: the folder holds {} traces; name one, such as {}, or give the folder to analyze, report, view or plot",
                argument.display(),
                all.len(),
                all[0].display()
            ),
        },
        Ok(_) => Ok(argument.into()),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            bail!(
                "{}: there is no such file, also with an ending such as .sqlite, .nsys-rep or .json added; check the path",
                argument.display()
            )
        }
        Err(error) => Err(error).with_context(|| argument.display().to_string()),
    }
}

/// Of a report and its export, the export is quicker and needs no nsys, unless it is from an earlier run or unfinished.
fn with_ending(prefix: &Path, nsys_is_named: bool) -> Option<PathBuf> {
    let find = |endings: &[&str]| {
        let names = endings.iter().map(|ending| prefix.with_added_extension(ending));
        let compressed = names.clone().flat_map(|name| COMPRESSIONS.map(|ending| name.with_added_extension(ending)));
        names.chain(compressed).find(|path| path.is_file())
    };
    let (export, report) = match (find(&EXPORTS), find(&REPORTS)) {
        (Some(export), Some(report)) => (export, report),
        (export, report) => {
            return export
                .or(report)
                .or_else(|| find(&[STREAM]))
                .or_else(|| find(&OTHERS).filter(|path| may_be_trace(path)));
        }
    };
    let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let is_plain = without(export.as_os_str(), &EXPORTS).is_some();
    if is_plain && nsys::check(&export).is_err() {
        console::note(&format!("{} is not a whole export, so {} is used", export.display(), report.display()));
        Some(report)
    } else if modified(&export) >= modified(&report) {
        Some(export)
    } else if nsys_is_named || !gpusight_capture::installations().is_empty() {
        console::note(&format!("{} is older than {}, so the report is used", export.display(), report.display()));
        Some(report)
    } else {
        let (export_name, report_name) = (export.display(), report.display());
        console::warning(&format!(
            "{export_name} is older than {report_name} and may be from an earlier run; there is no nsys to export it again"
        ));
        Some(export)
    }
}

/// Whether a file in the folder is named as a trace is.
pub fn holds_trace(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| trace_prefix(&entry.file_name()).is_some())
}

/// JSON and CSV are also a job's settings and results. A damaged trace must be named, so it counts.
fn may_be_trace(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named_so = ["rank", "trace.json", "kernel_trace"].iter().any(|word| name.contains(word));
    match gpusight_formats::sniff_unpacked(path) {
        Ok(FileKind::Json) => is_named_so || gpusight_formats::is_json_trace(path),
        Ok(kind) => !kind.is_counters(),
        Err(Error::Foreign(_) | Error::Unreadable(_)) => is_named_so && !name.ends_with(".csv"),
        Err(_) => true,
    }
}

/// Each trace of a folder once, and those of its summaries whose traces are not in it.
fn directly_in(folder: &Path, nsys_is_named: bool) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let names = BTreeSet::from_iter(
        entries.flatten().map(|entry| entry.file_name()).filter(|name| !name.as_encoded_bytes().starts_with(b".")),
    );
    let of_nsys = BTreeSet::from_iter(names.iter().filter_map(|name| trace_prefix(name)));
    let of_nsys = of_nsys.into_iter().filter_map(|prefix| with_ending(&folder.join(prefix), nsys_is_named));
    let ending_in = |endings: &'static [&str]| {
        let named =
            names.iter().filter(move |name| without(without(name, &COMPRESSIONS).unwrap_or(name), endings).is_some());
        named.map(|name| folder.join(name)).filter(|path| path.is_file() && !folder.join(super::RUN_FILE).exists())
    };
    // rocprofv3 writes one process's kernels in both forms.
    let others = ending_in(&["json"]).chain(ending_in(&OTHERS[2..])).filter(|path| may_be_trace(path));
    let summaries = ending_in(&["gpusight"])
        .filter(|path| crate::job::Summary::is_in(path) || gpusight_formats::sniff(path).is_err());
    let mut seen = BTreeSet::new();
    let is_new = |path: &PathBuf| {
        let own = prefix(path).to_string_lossy();
        seen.insert(
            ["_results", "_kernel_trace", "_summary"]
                .iter()
                .find_map(|ending| own.strip_suffix(ending))
                .unwrap_or(&own)
                .to_owned(),
        )
    };
    Ok(of_nsys.chain(others).chain(summaries).filter(is_new).collect())
}

/// Those, or else those of the folders in it, as rocprofv3 makes one for each host; at least one.
fn traces_in(folder: &Path, nsys_is_named: bool) -> Result<Vec<PathBuf>> {
    let mut all = directly_in(folder, nsys_is_named)?;
    if all.is_empty() {
        // Runs of `record` are not the ranks of one job.
        let is_plain = |path: &PathBuf| !path.join(super::RUN_FILE).exists();
        let shown =
            fs::read_dir(folder)?.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        all.extend(
            shown
                .map(|entry| entry.path())
                .filter(is_plain)
                .flat_map(|inner| directly_in(&inner, nsys_is_named).unwrap_or_default()),
        );
    }
    all.sort();
    ensure!(
        !all.is_empty(),
        "{}: the folder holds no .sqlite, .nsys-rep or .qdrep file, and no other trace",
        folder.display()
    );
    Ok(all)
}

/// The traces that `argument` stands for, if it is a folder, and not one that `record` has made.
pub fn in_folder(argument: &Path, nsys_is_named: bool) -> Result<Option<Vec<PathBuf>>> {
    let is_of_traces =
        argument.is_dir() && !argument.join(super::RUN_FILE).exists() && with_ending(argument, nsys_is_named).is_none();
    is_of_traces.then(|| traces_in(argument, nsys_is_named)).transpose()
}
