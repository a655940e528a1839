//! Reads a trace of any profiler.

use std::io::Read;
use std::path::Path;

use gpusight_model::{Needs, Progress, Trace};

use crate::sqlite::Database;
use crate::{Error, FileKind, json, nsys, nvprof, rocm, sniff_unpacked, stream};

/// Whose a database is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Maker {
    Nsys,
    Nvprof,
    Rpd,
}

pub(crate) fn maker(database: &Database) -> Result<Maker, Error> {
    // nvprof has an empty table of the same name as nsys's kernels, and would read as a trace without any.
    match () {
        () if database.has("StringTable") || database.has("CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL") => Ok(Maker::Nvprof),
        () if database.has("rocpd_op") => Ok(Maker::Rpd),
        () if database.tables().any(|table| table.starts_with("rocpd_")) => Err(Error::Unreadable(
            "this is rocprofv3's own database; record with `--output-format json`, or convert it with `rocpd convert --output-format csv`".into(),
        )),
        () => Ok(Maker::Nsys),
    }
}

/// Checks that `path` is a whole database of a profiler, without reading its events.
pub fn check_database(path: &Path) -> Result<(), Error> {
    if maker(&Database::open(path)?)? == Maker::Nsys { nsys::check(path) } else { Ok(()) }
}

/// Reads the needed parts of a database, or of JSON or CSV, which may be compressed.
pub fn read_trace(path: &Path, needs: Needs, progress: &dyn Progress) -> Result<Trace, Error> {
    match sniff_unpacked(path)? {
        FileKind::Json => json::read(stream::open(path, progress)?, needs),
        FileKind::KernelCsv => rocm::kernel_trace::read(stream::open(path, progress)?, needs),
        _ => {
            let database = Database::open(path)?;
            match maker(&database)? {
                Maker::Nsys => nsys::read(&database, needs, progress),
                Maker::Nvprof => nvprof::read(&database, needs, progress),
                Maker::Rpd => rocm::rpd::read(&database, needs, progress),
            }
        }
    }
}

/// Whether JSON begins as a trace does, which tells it from other JSON in a folder.
pub fn is_json_trace(path: &Path) -> bool {
    let mut head = Vec::new();
    let _ = stream::open(path, &gpusight_model::Silent)
        .map(|input| input.take(crate::sniff::HEAD_BYTES).read_to_end(&mut head));
    let keys = ["\"traceEvents\"", "\"schemaVersion\"", "\"ph\"", "\"rocprofiler-sdk-tool\""];
    keys.iter().any(|key| memchr::memmem::find(&head, key.as_bytes()).is_some())
}
