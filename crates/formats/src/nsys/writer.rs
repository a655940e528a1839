//! Writes made-up events in nsys's schema, so that they take the same way through gpusight as real ones.

use std::path::Path;

use gpusight_model::{Device, HostMemory, Interval, MemoryKind, Thread, Trace, WorkKind};
use rusqlite::{Connection, params};
use rustc_hash::FxHashMap;

use super::codes::{self, COPY_KINDS, DEVICE, MADE_UP_PRODUCT, MANAGED, PAGEABLE, PINNED, UNKNOWN_MEMORY};
use crate::Error;

/// The tables and columns that we and `nsys stats` read. A real export has many more.
const SCHEMA: &str = "
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;
    CREATE TABLE StringIds (id INTEGER NOT NULL PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE META_DATA_EXPORT (name TEXT NOT NULL, value TEXT);
    CREATE TABLE ANALYSIS_DETAILS (duration INTEGER NOT NULL);
    CREATE TABLE PROCESSES (globalPid INTEGER, pid INTEGER, name TEXT);
    CREATE TABLE TARGET_INFO_GPU (id INTEGER, name TEXT, totalMemory INTEGER, smCount INTEGER, cuDevice INTEGER);
    CREATE TABLE ENUM_CUDA_MEMCPY_OPER (id INTEGER NOT NULL PRIMARY KEY, label TEXT);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, demangledName INTEGER, shortName INTEGER,
        gridX INTEGER, gridY INTEGER, gridZ INTEGER, blockX INTEGER, blockY INTEGER, blockZ INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, graphId INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, bytes INTEGER, copyKind INTEGER, srcKind INTEGER, dstKind INTEGER,
        migrationCause INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET (start INTEGER, end INTEGER, deviceId INTEGER, streamId INTEGER,
        correlationId INTEGER, globalPid INTEGER, bytes INTEGER);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start INTEGER, end INTEGER, eventClass INTEGER, globalTid INTEGER,
        correlationId INTEGER, nameId INTEGER);
    CREATE TABLE OSRT_API (start INTEGER, end INTEGER, eventClass INTEGER, globalTid INTEGER,
        correlationId INTEGER, nameId INTEGER);
    CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, eventType INTEGER, globalTid INTEGER, textId INTEGER,
        text TEXT, endGlobalTid INTEGER, domainId INTEGER);
    CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start INTEGER, globalPid INTEGER, deviceId INTEGER, address INTEGER,
        bytes INTEGER, memKind INTEGER, memoryOperationType INTEGER);";

/// Writes the GPU work, calls, push/pop ranges and allocations of `trace` to the empty or absent file `path`.
/// All graphs become graph 1, and the export says of itself that it is made up.
pub fn write(trace: &Trace, path: &Path) -> Result<(), Error> {
    let mut writer = Writer { connection: Connection::open(path)?, strings: FxHashMap::default() };
    writer.connection.execute_batch(SCHEMA)?;
    writer.about(trace)?;
    writer.work(trace)?;
    writer.host(trace)?;
    Ok(writer.connection.execute_batch("COMMIT")?)
}

fn global(pid: u32, tid: u32) -> i64 {
    1 << 48 | i64::from(pid) << 24 | i64::from(tid)
}

struct Writer {
    connection: Connection,
    strings: FxHashMap<String, i64>,
}

impl Writer {
    fn insert(&self, table: &str, values: &[&dyn rusqlite::ToSql]) -> Result<(), Error> {
        let sql = format!("INSERT INTO {table} VALUES ({})", vec!["?"; values.len()].join(", "));
        self.connection.prepare_cached(&sql)?.execute(values)?;
        Ok(())
    }

    fn string(&mut self, text: &str) -> Result<i64, Error> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as i64;
        self.insert("StringIds", params![id, text])?;
        self.strings.insert(text.into(), id);
        Ok(id)
    }

    fn about(&mut self, trace: &Trace) -> Result<(), Error> {
        self.insert("META_DATA_EXPORT", params!["EXPORT_PRODUCT_NAME", MADE_UP_PRODUCT])?;
        self.insert("ANALYSIS_DETAILS", params![trace.about.duration_ns.unwrap_or(0)])?;
        for process in &trace.processes {
            self.insert("PROCESSES", params![global(process.pid, 0), process.pid, process.name])?;
        }
        for Device { id, name, multiprocessors, memory_bytes, .. } in &trace.devices {
            self.insert(
                "TARGET_INFO_GPU",
                params![id, name, memory_bytes.map(|bytes| bytes as i64), multiprocessors, id],
            )?;
        }
        (0..).zip(COPY_KINDS).try_for_each(|(id, (label, _))| self.insert("ENUM_CUDA_MEMCPY_OPER", params![id, label]))
    }

    fn work(&mut self, trace: &Trace) -> Result<(), Error> {
        for event in trace.work.iter() {
            let (op, stream) = (trace.ops[event.what], trace.streams[event.place]);
            let mut values = vec![event.time.start, event.time.end, stream.ordinal.into(), stream.number.into()];
            values.extend([event.correlation.into(), global(stream.pid, 0)]);
            let table = match op.kind {
                WorkKind::Kernel(shape) => {
                    values.extend([self.string(&trace.names[op.name])?; 2]);
                    values.extend(
                        shape.map_or([[1; 3]; 2], |s| [s.grid, s.block]).as_flattened().iter().map(|&n| i64::from(n)),
                    );
                    "CUPTI_ACTIVITY_KIND_KERNEL"
                }
                WorkKind::Graph => {
                    values.push(1);
                    "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
                }
                WorkKind::Copy { direction, host, prefetch, bytes } => {
                    let plain = |&(label, other): &(&str, _)| other == direction && !label.contains("Array");
                    let kind = COPY_KINDS.iter().position(plain).unwrap_or(0);
                    let host = match host {
                        Some(HostMemory::Pageable) => PAGEABLE,
                        Some(HostMemory::Pinned) => PINNED,
                        None => UNKNOWN_MEMORY,
                    };
                    let label = COPY_KINDS[kind].0;
                    let end = |on_host| if on_host { host } else { DEVICE };
                    values.extend([
                        bytes as i64,
                        kind as i64,
                        end(label.starts_with("Host")),
                        end(label.ends_with("Host")),
                        if prefetch { codes::USER_PREFETCH } else { 0 },
                    ]);
                    "CUPTI_ACTIVITY_KIND_MEMCPY"
                }
                WorkKind::Memset { bytes } => {
                    values.push(bytes as i64);
                    "CUPTI_ACTIVITY_KIND_MEMSET"
                }
            };
            self.insert(table, &values.iter().map(|value| value as _).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn host(&mut self, trace: &Trace) -> Result<(), Error> {
        let thread = |id| {
            let Thread { pid, tid } = trace.threads[id];
            global(pid, tid)
        };
        for (table, class, calls) in
            [("CUPTI_ACTIVITY_KIND_RUNTIME", 0, &trace.api_calls), ("OSRT_API", codes::OS_CALL, &trace.os_calls)]
        {
            for call in calls.iter() {
                let (Interval { start, end }, name) = (call.time, self.string(&trace.names[call.what])?);
                self.insert(table, params![start, end, class, thread(call.place), call.correlation, name])?;
            }
        }
        for range in trace.ranges.iter() {
            let (Interval { start, end }, name) =
                (range.time, self.string(&trace.names[trace.labels[range.what].name])?);
            let null = None::<i64>;
            self.insert("NVTX_EVENTS", params![start, end, codes::PUSH_POP, thread(range.place), name, null, null, 0])?;
        }
        for event in &trace.memory {
            let kind = match event.kind {
                MemoryKind::Device => DEVICE,
                MemoryKind::Managed => MANAGED,
                MemoryKind::Pinned => PINNED,
                MemoryKind::Other => UNKNOWN_MEMORY,
            };
            let (pid, address, bytes) = (global(event.pid, 0), event.address as i64, event.bytes as i64);
            self.insert(
                "CUDA_GPU_MEMORY_USAGE_EVENTS",
                params![event.time, pid, event.device, address, bytes, kind, event.freed],
            )?;
        }
        Ok(())
    }
}
