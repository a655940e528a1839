//! Opens a file of counters, which may be compressed.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use gpusight_formats::{FileKind, Samples, archive, decompress, read_driver, sniff, sniff_unpacked};
use gpusight_model::{Progress, Silent, Trace};
use gpusight_sensors::{Library, Replay};
use tempfile::NamedTempFile;

use super::IntervalArg;

/// Whether the file holds sampled counters, and no trace.
pub fn holds_counters(path: &Path) -> bool {
    sniff_unpacked(path).is_ok_and(FileKind::is_counters)
}

/// An unpacked copy, if the file holds counters and is compressed or an archive.
fn unpacked(path: &Path) -> Result<Option<NamedTempFile>> {
    anyhow::ensure!(
        path != Path::new("-"),
        "a log is read as a whole, and so not from a pipe; save it to a file first"
    );
    let (kind, is_archive) = (sniff(path)?, sniff_unpacked(path).ok() == Some(FileKind::Archive));
    if !(is_archive || matches!(kind, FileKind::Compressed(_)) && holds_counters(path)) {
        return Ok(None);
    }
    let mut copy = NamedTempFile::new().context("cannot make a temporary file; set TMPDIR")?;
    match kind {
        FileKind::Compressed(compression) if !is_archive => decompress(path, compression, &mut copy, &Silent)?,
        _ => archive::extract(path, &mut copy)?,
    }
    Ok(Some(copy))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

pub fn samples(path: &Path, interval: &IntervalArg) -> Result<Samples> {
    let copy = unpacked(path)?;
    let plain = copy.as_ref().map_or(path, NamedTempFile::path);
    let samples = Samples::open(plain, sniff(plain)?, &name(path), interval.ns())?;
    // The copy lasts as long as it is read.
    Ok(Samples { rest: Box::new(samples.rest.inspect(move |_| _ = &copy)), ..samples })
}

/// The counters and the driver's log that the file has.
pub fn trace(path: &Path, interval: &IntervalArg, progress: &dyn Progress) -> Result<Trace> {
    let copy = unpacked(path)?;
    let plain = copy.as_ref().map_or(path, NamedTempFile::path);
    let kind = sniff(plain)?;
    if kind == FileKind::Nvtrace {
        return Ok(gpusight_driver::nvtrace::import(plain)?);
    }
    let mut trace = Samples::open(plain, kind, &name(path), interval.ns())?.into_trace(progress)?;
    if let Some(log) = (kind == FileKind::Recording).then(|| read_driver(plain)).transpose()?.flatten() {
        (trace.about.start_utc_ns, trace.about.duration_ns) = (log.state.start_utc_ns, Some(log.state.duration_ns));
        // Readings are one of its layers, which tells why if there are none.
        trace.diagnostics.clear();
        log.put_into(&mut trace, 0);
    }
    Ok(trace)
}

/// The replay of a recording of Intel's reports, if the file is one.
pub fn reports(path: &Path, library: impl FnOnce() -> Result<Library>) -> Result<Option<Replay>> {
    if sniff_unpacked(path).ok() != Some(FileKind::IntelReports) {
        return Ok(None);
    }
    let copy = unpacked(path)?;
    let replay = Replay::of_reports(copy.as_ref().map_or(path, NamedTempFile::path), &name(path), &library()?);
    replay.map(Some).map_err(|error| anyhow!(error))
}
