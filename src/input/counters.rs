//! Opens a file of counters, which may be compressed.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use gpusight_formats::{FileKind, Samples, decompress, sniff, sniff_unpacked};
use gpusight_model::Silent;
use gpusight_sensors::{Library, Replay};
use tempfile::NamedTempFile;

use super::IntervalArg;

/// Whether the file holds sampled counters, and no trace.
pub fn holds_counters(path: &Path) -> bool {
    sniff_unpacked(path).is_ok_and(FileKind::is_counters)
}

/// An unpacked copy, if the file holds counters and is compressed.
fn unpacked(path: &Path) -> Result<Option<NamedTempFile>> {
    anyhow::ensure!(
        path != Path::new("-"),
        "a log is read as a whole, and so not from a pipe; save it to a file first"
    );
    let (FileKind::Compressed(compression), true) = (sniff(path)?, holds_counters(path)) else { return Ok(None) };
    let mut copy = NamedTempFile::new().context("cannot make a temporary file; set TMPDIR")?;
    decompress(path, compression, &mut copy, &Silent)?;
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

/// The replay of a recording of Intel's reports, if the file is one.
pub fn reports(path: &Path, library: impl FnOnce() -> Result<Library>) -> Result<Option<Replay>> {
    if sniff_unpacked(path).ok() != Some(FileKind::IntelReports) {
        return Ok(None);
    }
    let copy = unpacked(path)?;
    let replay = Replay::of_reports(copy.as_ref().map_or(path, NamedTempFile::path), &name(path), &library()?);
    replay.map(Some).map_err(|error| anyhow!(error))
}
