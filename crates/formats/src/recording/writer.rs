//! Writes a recording as its samples come.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gpusight_model::driver::DriverLog;
use gpusight_model::live::{Catalog, Gpu, GpuSample, MetricSet, Readings, Sample};
use rusqlite::{Connection, ErrorCode, params};
use rustc_hash::FxHashMap;

use super::{APPLICATION_ID, SCHEMA, VERSION};
use crate::Error;

/// A sample is on the disk this soon, which leaves the disk itself time within the second that we promise.
const COMMIT_AFTER: Duration = Duration::from_millis(400);
/// How long a commit waits for others who read the file. If they take longer, it is tried again.
const PATIENCE: Duration = Duration::from_millis(100);
const LAST_PATIENCE: Duration = Duration::from_secs(30);

/// A set as it was last described, and the id of each of its counters.
type Written = (Arc<MetricSet>, Vec<i64>);

/// A recording that is being written.
///
/// It uses a rollback journal and not a write-ahead log, so that all that is committed is in the one file, even if
/// the process is killed, and so that it works on network file systems.
pub struct Recorder {
    connection: Connection,
    /// When the first sample that is not committed came.
    pending_since: Option<Instant>,
    gpus: FxHashMap<u32, Arc<Gpu>>,
    /// By GPU and name.
    sets: FxHashMap<(Option<u32>, String), Written>,
    reasons: FxHashMap<String, i64>,
    driver: super::driver::Writer,
}

impl Recorder {
    /// Makes the empty file at `path` a recording without samples.
    pub fn prepare(path: &Path, catalog: &Catalog) -> Result<(), Error> {
        let connection = Connection::open(path)?;
        let header = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};");
        connection.execute_batch(&format!("BEGIN; {header} {SCHEMA}"))?;
        connection.execute(
            "INSERT INTO about VALUES ('producer', 'gpusight'), ('producer_version', ?), ('simulated', ?)",
            params![env!("CARGO_PKG_VERSION"), catalog.origin.simulated],
        )?;
        write_facts(&connection, None, &catalog.facts)?;
        Ok(connection.execute_batch("COMMIT")?)
    }

    /// Opens what [`Recorder::prepare`] made.
    pub fn open(path: &Path) -> Result<Self, Error> {
        // An absolute path is never taken for a URI.
        let connection = Connection::open(std::path::absolute(path)?)?;
        connection.busy_timeout(PATIENCE)?;
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        let (gpus, sets, reasons, driver) = Default::default();
        Ok(Self { connection, pending_since: None, gpus, sets, reasons, driver })
    }

    fn begin(&mut self) -> Result<(), Error> {
        if self.pending_since.is_none() {
            self.connection.execute_batch("BEGIN")?;
            self.pending_since = Some(Instant::now());
        }
        Ok(())
    }

    /// Describes a GPU, of which there may never be a sample.
    pub fn add_gpu(&mut self, gpu: &Arc<Gpu>) -> Result<(), Error> {
        self.begin()?;
        if self.gpus.insert(gpu.id, gpu.clone()).is_none_or(|known| !Arc::ptr_eq(&known, gpu)) {
            let row = params![gpu.id, gpu.name, gpu.driver, gpu.address, gpu.parent];
            self.connection.execute("INSERT OR REPLACE INTO gpus VALUES (?, ?, ?, ?, ?)", row)?;
            write_facts(&self.connection, Some(gpu.id), &gpu.facts)?;
        }
        Ok(())
    }

    /// Adds the next part of the driver's log.
    pub fn add_driver(&mut self, part: &DriverLog) -> Result<(), Error> {
        self.begin()?;
        self.driver.add(&self.connection, part)
    }

    /// Adds a sample. It is safe after the next commit.
    pub fn add(&mut self, sample: &Sample) -> Result<(), Error> {
        self.begin()?;
        let row = params![sample.time_ns, sample.utc_ns, sample.duration_ns, sample.is_gap];
        let id = self.connection.prepare_cached("INSERT INTO samples VALUES (NULL, ?, ?, ?, ?)")?.insert(row)?;
        self.readings(id, None, &sample.host)?;
        sample.gpus.iter().try_for_each(|gpu| self.gpu(id, gpu))
    }

    /// When [`Recorder::commit`] must be called next.
    pub fn due(&self) -> Option<Instant> {
        self.pending_since.map(|since| since + COMMIT_AFTER)
    }

    /// Puts the samples so far on the disk, unless someone is reading the file just now.
    pub fn commit(&mut self) -> Result<(), Error> {
        match self.pending_since.map(|_| self.connection.execute_batch("COMMIT")) {
            Some(Err(error)) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => return Ok(()),
            result => result.transpose()?,
        };
        self.pending_since = None;
        Ok(())
    }

    /// Commits the rest.
    pub fn finish(self) -> Result<(), Error> {
        self.connection.busy_timeout(LAST_PATIENCE)?;
        Ok(self.pending_since.map_or(Ok(()), |_| self.connection.execute_batch("COMMIT"))?)
    }

    fn reason(&mut self, text: Option<&str>) -> Result<Option<i64>, Error> {
        let Some(text) = text else { return Ok(None) };
        if !self.reasons.contains_key(text) {
            let id = self.connection.prepare_cached("INSERT INTO reasons VALUES (NULL, ?)")?.insert([text])?;
            self.reasons.insert(text.into(), id);
        }
        Ok(self.reasons.get(text).copied())
    }

    fn gpu(&mut self, sample: i64, measured: &GpuSample) -> Result<(), Error> {
        let gpu = &measured.gpu;
        self.add_gpu(gpu)?;
        measured.sets.iter().try_for_each(|readings| self.readings(sample, Some(gpu.id), readings))?;
        let note = self.reason(measured.note.as_deref())?;
        let no_processes = self.reason(measured.processes.as_ref().err().map(|reason| &**reason))?;
        let row = params![sample, gpu.id, note, no_processes];
        self.connection.prepare_cached("INSERT OR REPLACE INTO gpu_samples VALUES (?, ?, ?, ?)")?.execute(row)?;
        for context in &measured.contexts {
            let row = params![sample, gpu.id, context.id, context.share, context.busy];
            self.connection.prepare_cached("INSERT OR REPLACE INTO contexts VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
        }
        let mut insert =
            self.connection.prepare_cached("INSERT OR REPLACE INTO processes VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        for client in measured.processes.iter().flatten() {
            let memory = client.memory_bytes.and_then(|bytes| i64::try_from(bytes).ok());
            insert.execute(params![
                sample,
                gpu.id,
                client.pid,
                client.name,
                client.busy,
                client.engine,
                memory,
                client.followed
            ])?;
        }
        Ok(())
    }

    fn readings(&mut self, sample: i64, gpu: Option<u32>, readings: &Readings) -> Result<(), Error> {
        let key = (gpu, readings.set.name.clone());
        if self.sets.get(&key).is_none_or(|known| !Arc::ptr_eq(&known.0, &readings.set)) {
            self.sets.insert(key.clone(), (readings.set.clone(), write_set(&self.connection, gpu, &readings.set)?));
        }
        let reasons = readings.values.iter().map(|reading| self.reason(reading.as_ref().err().map(|reason| &**reason)));
        let reasons = reasons.collect::<Result<Vec<_>, _>>()?;
        let mut insert = self.connection.prepare_cached("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)")?;
        for ((counter, reading), reason) in self.sets[&key].1.iter().zip(&readings.values).zip(reasons) {
            insert.execute(params![sample, counter, reading.as_ref().ok(), reason])?;
        }
        Ok(())
    }
}

fn write_facts(connection: &Connection, gpu: Option<u32>, facts: &[(String, String)]) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM facts WHERE gpu IS ?", [gpu])?;
    facts.iter().try_for_each(|(name, value)| {
        connection.execute("INSERT INTO facts VALUES (?, ?, ?)", params![gpu, name, value]).map(drop)
    })
}

/// The id of the row that `find` finds, or else of the one that `insert` makes.
fn found_or_made(
    connection: &Connection,
    find: &str,
    insert: &str,
    row: &[&dyn rusqlite::ToSql],
) -> rusqlite::Result<(i64, bool)> {
    match connection.query_row(find, &row[..2], |found| found.get(0)) {
        Err(rusqlite::Error::QueryReturnedNoRows) => Ok((connection.prepare(insert)?.insert(row)?, true)),
        found => Ok((found?, false)),
    }
}

/// Returns the ids of the set's counters. A set that is described anew, as when its GPU wakes, keeps those that it had.
fn write_set(connection: &Connection, gpu: Option<u32>, set: &MetricSet) -> rusqlite::Result<Vec<i64>> {
    let (find, insert) =
        ("SELECT id FROM sets WHERE gpu IS ? AND name = ?", "INSERT INTO sets VALUES (NULL, ?, ?, ?, ?, ?)");
    let (set_id, _) =
        found_or_made(connection, find, insert, params![gpu, set.name, set.meaning, set.on_request, set.guid])?;
    let mut ids = Vec::new();
    for metric in &set.metrics {
        let find = "SELECT id FROM counters WHERE set_id = ? AND name = ?";
        let row = params![set_id, metric.name, metric.unit.symbol(), metric.kind.key(), metric.meaning, metric.max];
        let (id, is_new) =
            found_or_made(connection, find, "INSERT INTO counters VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)?;
        for (value, label) in metric.labels.names().iter().filter(|_| is_new) {
            connection.execute("INSERT INTO labels VALUES (?, ?, ?)", params![id, *value as i64, label])?;
        }
        ids.push(id);
    }
    Ok(ids)
}
