//! Finds the file that a `TRACE` argument means.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gpusight_formats::nsys;

use crate::output::console;

const EXPORTS: [&str; 3] = ["sqlite", "sqlite3", "db"];
const REPORTS: [&str; 2] = ["nsys-rep", "qdrep"];
const STREAM: &str = "qdstrm";
const COUNTERS: [&str; 6] = ["gpusight", "log", "csv", "txt", "tar", "tgz"];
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
    trace_prefix(name).or(without(unpacked, &COUNTERS)).unwrap_or(unpacked)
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
        Ok(metadata) if metadata.is_dir() => in_folder(argument, nsys_is_named),
        Ok(_) => Ok(argument.into()),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            bail!(
                "{}: there is no such file, also with .sqlite, .nsys-rep or .qdrep added; check the path",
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
        (export, report) => return export.or(report).or_else(|| find(&[STREAM])),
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

fn in_folder(folder: &Path, nsys_is_named: bool) -> Result<PathBuf> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let prefixes: BTreeSet<_> =
        entries.flatten().filter_map(|entry| trace_prefix(&entry.file_name()).map(OsStr::to_owned)).collect();
    let mut traces = prefixes.iter().map(|prefix| folder.join(prefix));
    match (traces.next(), prefixes.len()) {
        (Some(first), count @ 2..) => {
            bail!("{}: the folder holds {count} traces; name one, such as {}", folder.display(), first.display())
        }
        (only, _) => only
            .and_then(|prefix| with_ending(&prefix, nsys_is_named))
            .with_context(|| format!("{}: the folder holds no .sqlite, .nsys-rep or .qdrep file", folder.display())),
    }
}
