//! Opens a file of counters, which may be compressed.

use std::path::Path;

use anyhow::{Context, Result};
use gpusight_formats::{FileKind, Samples, decompress, sniff, sniff_unpacked};
use gpusight_model::Silent;

use super::IntervalArg;

/// Whether the file holds sampled counters, and no trace.
pub fn holds_counters(path: &Path) -> bool {
    sniff_unpacked(path).is_ok_and(FileKind::is_counters)
}

pub fn samples(path: &Path, interval: &IntervalArg) -> Result<Samples> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match sniff(path)? {
        FileKind::Compressed(compression) if holds_counters(path) => {
            let mut unpacked = tempfile::NamedTempFile::new().context("cannot make a temporary file; set TMPDIR")?;
            decompress(path, compression, &mut unpacked, &Silent)?;
            let samples = Samples::open(unpacked.path(), sniff(unpacked.path())?, &name, interval.ns())?;
            // The copy lasts as long as it is read.
            let rest = Box::new(samples.rest.inspect(move |_| _ = &unpacked));
            Ok(Samples { rest, ..samples })
        }
        kind => Ok(Samples::open(path, kind, &name, interval.ns())?),
    }
}
