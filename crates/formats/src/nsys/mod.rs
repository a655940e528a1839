//! Nsight Systems' SQLite exports, in every layout from 2020 on.
//!
//! Columns are found by name, because releases insert new ones in the middle. Any table may be absent or empty.

mod about;
mod calls;
mod codes;
mod devices;
mod memory;
mod metrics;
mod nvtx;
mod scrub;
mod strings;
mod work;
mod writer;

use std::collections::BTreeSet;
use std::path::Path;

pub(crate) use codes::COPY_KINDS;
use gpusight_model::{Needs, Progress, Thread, ThreadId, Trace};
pub use scrub::{Scrubbed, scrub};
pub use writer::write;

use self::devices::Devices;
use self::strings::Strings;
use crate::Error;
use crate::sqlite::Database;
use crate::timing::Timing;
use crate::traces::{Maker, maker};

/// Reads the needed parts of an export.
pub(crate) fn read(database: &Database, needs: Needs, progress: &dyn Progress) -> Result<Trace, Error> {
    check_tables(database)?;
    let mut reader = Reader {
        database,
        progress,
        strings: Strings::read(database, progress)?,
        devices: Devices::read(database)?,
        timing: Timing::default(),
        trace: Trace::default(),
    };
    work::read(&mut reader, needs)?;
    calls::read(&mut reader, needs)?;
    if needs.any(Needs::ANNOTATIONS) {
        nvtx::read(&mut reader)?;
    }
    if needs.any(Needs::MEMORY) {
        memory::read(&mut reader)?;
    }
    if needs.any(Needs::COUNTERS) {
        metrics::read(&mut reader)?;
    }
    about::read(&mut reader)?;

    let Reader { mut trace, strings, devices, timing, .. } = reader;
    let streams = trace.streams.values().iter().map(|stream| stream.device);
    let allocations = trace.memory.iter().map(|event| event.device);
    let used: BTreeSet<u32> =
        streams.chain(allocations).chain(trace.counters.iter().filter_map(|c| c.device)).collect();
    trace.devices = used.into_iter().map(|id| devices.describe(id)).collect();
    trace.diagnostics.extend([timing.diagnostic(), strings.diagnostic(), devices.diagnostic()].into_iter().flatten());
    trace.sort();
    Ok(trace)
}

/// Checks that `path` is an export that nsys finished, without reading its events.
pub fn check(path: &Path) -> Result<(), Error> {
    open(path).map(drop)
}

fn open(path: &Path) -> Result<Database, Error> {
    let database = Database::open(path)?;
    match maker(&database)? {
        Maker::Nsys => check_tables(&database).map(|()| database),
        Maker::Nvprof => Err(Error::NotNsys("nvprof's database")),
        Maker::Rpd => Err(Error::NotNsys("a ROCm profiler's database")),
    }
}

fn check_tables(database: &Database) -> Result<(), Error> {
    // nsys creates each table when it first needs it: these before the events, and those after them.
    const WRITTEN_FIRST: [&str; 2] = ["ANALYSIS_FILE", "ProcessStreams"];
    const WRITTEN_LAST: [&str; 5] =
        ["ThreadNames", "TARGET_INFO_CUDA_STREAM", "META_DATA_CAPTURE", "META_DATA_EXPORT", "EXPORT_META_DATA"];

    let has_any = |tables: &[&str]| tables.iter().any(|table| database.has(table));
    let has_events = has_any(&["NVTX_EVENTS", "OSRT_API"])
        || database.tables().any(|table| table.starts_with("CUPTI_ACTIVITY_KIND_"));
    if !has_any(&WRITTEN_LAST) && (has_any(&WRITTEN_FIRST) || database.has("StringIds") && !has_events) {
        return Err(Error::UnfinishedExport);
    }
    if !has_events && !database.has("StringIds") {
        return Err(Error::Foreign("this SQLite database is not a trace"));
    }
    Ok(())
}

/// What the readers of the single tables share.
struct Reader<'a> {
    database: &'a Database,
    progress: &'a dyn Progress,
    strings: Strings,
    devices: Devices,
    timing: Timing,
    trace: Trace,
}

impl Reader<'_> {
    #[inline]
    fn thread(&mut self, global_tid: i64) -> ThreadId {
        self.trace.threads.intern(thread_of(global_tid))
    }
}

/// nsys packs an id as 16 bits for the machine, 24 for the process and 24 for the thread.
#[inline]
fn thread_of(global_id: i64) -> Thread {
    Thread { pid: (global_id >> 24) as u32 & 0xff_ffff, tid: global_id as u32 & 0xff_ffff }
}
