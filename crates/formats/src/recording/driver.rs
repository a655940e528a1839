//! The driver's log within a recording. Only a recording that has one has these tables.

use std::collections::BTreeMap;
use std::path::Path;

use gpusight_model::Interval;
use gpusight_model::driver::{
    Call, Caller, DriverLog, Holder, Layer, Marker, Message, Request, State, Total, Trigger, Wait,
};
use rusqlite::{Connection, Row, params};

use super::reader::{connect, damaged, each};
use crate::Error;

const SCHEMA: &str = "
CREATE TABLE driver_layers (name TEXT NOT NULL, active INTEGER NOT NULL, detail TEXT NOT NULL);
CREATE TABLE driver_threads (
    id INTEGER PRIMARY KEY, pid INTEGER NOT NULL, tid INTEGER NOT NULL, process TEXT NOT NULL, thread TEXT NOT NULL,
    is_own INTEGER NOT NULL);
CREATE TABLE driver_requests (
    id INTEGER PRIMARY KEY, module TEXT NOT NULL, entry TEXT NOT NULL, number INTEGER NOT NULL, name TEXT NOT NULL,
    parameters TEXT NOT NULL, status TEXT, is_wait INTEGER NOT NULL);
CREATE TABLE driver_calls (
    start_ns INTEGER NOT NULL, duration_ns INTEGER NOT NULL, thread INTEGER NOT NULL, request INTEGER NOT NULL, gpu INTEGER);
CREATE TABLE driver_waits (
    start_ns INTEGER NOT NULL, duration_ns INTEGER NOT NULL, thread INTEGER NOT NULL, request INTEGER,
    is_gpu_lock INTEGER NOT NULL, holder INTEGER, holder_request INTEGER, held_ns INTEGER);
CREATE TABLE driver_totals (
    module TEXT NOT NULL, name TEXT NOT NULL, is_own INTEGER NOT NULL, is_wait INTEGER NOT NULL, count INTEGER NOT NULL,
    failed INTEGER NOT NULL, total_ns INTEGER NOT NULL, max_ns INTEGER NOT NULL);
CREATE TABLE driver_messages (time_ns INTEGER NOT NULL, gpu INTEGER, xid INTEGER, text TEXT NOT NULL);
CREATE TABLE markers (time_ns INTEGER NOT NULL, source TEXT NOT NULL);
";

/// So many calls go into one statement, which more than halves their cost.
const AT_ONCE: usize = 50;

#[derive(Default)]
pub(super) struct Writer {
    has_tables: bool,
    callers: u32,
    requests: u32,
}

fn write_calls(connection: &Connection, calls: &[Call]) -> rusqlite::Result<()> {
    let (many, rest) = calls.split_at(calls.len() - calls.len() % AT_ONCE);
    for (calls, rows) in [(many, AT_ONCE), (rest, 1)].into_iter().filter(|part| !part.0.is_empty()) {
        let sql = format!("INSERT INTO driver_calls VALUES {}", vec!["(?,?,?,?,?)"; rows].join(","));
        let mut insert = connection.prepare_cached(&sql)?;
        for chunk in calls.chunks(rows) {
            let values = chunk.iter().flat_map(|call| {
                let known = [call.time.start, call.time.duration(), call.caller.into(), call.request.into()];
                known.map(Some).into_iter().chain([call.gpu.map(i64::from)])
            });
            insert.execute(rusqlite::params_from_iter(values))?;
        }
    }
    Ok(())
}

fn write_state(connection: &Connection, state: &State) -> rusqlite::Result<()> {
    let numbers = [
        ("start_utc_ns", state.start_utc_ns),
        ("duration_ns", Some(state.duration_ns)),
        ("driver_events", Some(state.events as i64)),
        ("driver_lost", state.lost.map(|lost| lost as i64)),
        ("min_time_ns", Some(state.min_ns)),
        ("warn_time_ns", Some(state.warn_ns)),
        ("thinned_from_ns", state.thinned_from),
        ("full_from_ns", state.full_from),
    ];
    for pair in numbers {
        connection.prepare_cached("INSERT OR REPLACE INTO about VALUES (?, ?)")?.execute(pair)?;
    }
    connection.execute_batch("DELETE FROM driver_layers; DELETE FROM driver_totals")?;
    for Layer { name, is_active, detail } in &state.layers {
        connection.prepare_cached("INSERT INTO driver_layers VALUES (?, ?, ?)")?.execute((name, is_active, detail))?;
    }
    let mut insert = connection.prepare_cached("INSERT INTO driver_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for Total { module, name, is_own, is_wait, count, failed, total_ns, max_ns } in &state.totals {
        insert.execute((module, name, is_own, is_wait, *count as i64, *failed as i64, total_ns, max_ns))?;
    }
    Ok(())
}

impl Writer {
    pub fn add(&mut self, connection: &Connection, part: &DriverLog) -> Result<(), Error> {
        if !std::mem::replace(&mut self.has_tables, true) {
            connection.execute_batch(SCHEMA)?;
        }
        let insert = |table: &str, values: &[&dyn rusqlite::ToSql]| {
            let sql = format!("INSERT INTO {table} VALUES ({})", vec!["?"; values.len()].join(","));
            connection.prepare_cached(&sql)?.execute(values)
        };
        for Caller { pid, tid, process, thread, is_own } in &part.callers {
            insert("driver_threads", params![self.callers, pid, tid, process, thread, is_own])?;
            self.callers += 1;
        }
        for Request { module, entry, number, name, parameters, status, is_wait } in &part.requests {
            insert(
                "driver_requests",
                params![self.requests, module, entry, number, name, parameters, status, is_wait],
            )?;
            self.requests += 1;
        }
        write_calls(connection, &part.calls)?;
        for Wait { time, caller, request, is_gpu_lock, holder } in &part.waits {
            let (who, within, ns) = (holder.map(|h| h.caller), holder.and_then(|h| h.request), holder.map(|h| h.ns));
            insert(
                "driver_waits",
                params![time.start, time.duration(), caller, request, is_gpu_lock, who, within, ns],
            )?;
        }
        for Message { time, gpu, xid, text } in &part.messages {
            insert("driver_messages", params![time, gpu, xid, text])?;
        }
        for marker in &part.markers {
            insert("markers", params![marker.time, marker.trigger.key()])?;
        }
        if !part.state.layers.is_empty() {
            write_state(connection, &part.state)?;
        }
        Ok(())
    }
}

/// No capture is a year long, and within this no sum of times overflows.
const LONGEST_NS: i64 = 1 << 55;

/// The number in this column, if it is in `range`.
fn within(row: &Row<'_>, column: usize, range: std::ops::Range<i64>) -> rusqlite::Result<i64> {
    let value = row.get(column)?;
    if range.contains(&value) { Ok(value) } else { Err(rusqlite::Error::IntegralValueOutOfRange(column, value)) }
}

fn time(row: &Row<'_>) -> rusqlite::Result<i64> {
    within(row, 0, -LONGEST_NS..LONGEST_NS)
}

fn span(row: &Row<'_>) -> rusqlite::Result<Interval> {
    let start = time(row)?;
    Ok(Interval::new(start, start + within(row, 1, 0..LONGEST_NS)?))
}

fn position(row: &Row<'_>, column: usize, count: usize) -> rusqlite::Result<u32> {
    within(row, column, 0..count as i64).map(|at| at as u32)
}

fn position_if_any(row: &Row<'_>, column: usize, count: usize) -> rusqlite::Result<Option<u32>> {
    row.get::<_, Option<i64>>(column)?.map(|_| position(row, column, count)).transpose()
}

fn all<T>(
    connection: &Connection,
    sql: &str,
    mut read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, Error> {
    let mut rows = Vec::new();
    each(connection, sql, [], |row| read(row).map(|row| rows.push(row)))?;
    Ok(rows)
}

/// Rows whose first column counts from 0, so that other tables can refer to their positions.
fn numbered<T>(
    connection: &Connection,
    sql: &str,
    read: impl Fn(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, Error> {
    let mut next = 0;
    all(connection, sql, |row| {
        next = within(row, 0, next..next + 1)? + 1;
        read(row)
    })
}

fn read_state(connection: &Connection) -> Result<State, Error> {
    let sql = "SELECT key, value FROM about WHERE typeof(value) = 'integer' AND value >= 0 AND value < 1 << 62";
    let about: BTreeMap<String, i64> = all(connection, sql, |row| row.try_into())?.into_iter().collect();
    let time = |key: &str| about.get(key).map(|&ns| ns.min(LONGEST_NS));
    let needed = |key: &str| time(key).ok_or_else(|| Error::Damaged(format!("it lacks {key}")));
    let sql = "SELECT module, name, is_own, is_wait, count, failed, total_ns, max_ns FROM driver_totals";
    let totals = all(connection, sql, |row| {
        let [count, failed, total_ns, max_ns] = [4, 5, 6, 7].map(|column| within(row, column, 0..LONGEST_NS));
        let (module, name, is_own, is_wait) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
        Ok(Total {
            module,
            name,
            is_own,
            is_wait,
            count: count? as u64,
            failed: failed? as u64,
            total_ns: total_ns?,
            max_ns: max_ns?,
        })
    })?;
    Ok(State {
        start_utc_ns: about.get("start_utc_ns").copied(),
        duration_ns: needed("duration_ns")?,
        events: needed("driver_events")? as u64,
        lost: about.get("driver_lost").map(|&lost| lost as u64),
        min_ns: needed("min_time_ns")?,
        warn_ns: needed("warn_time_ns")?,
        thinned_from: time("thinned_from_ns"),
        full_from: time("full_from_ns"),
        layers: all(connection, "SELECT name, active, detail FROM driver_layers", |row| {
            row.try_into().map(|(name, is_active, detail)| Layer { name, is_active, detail })
        })?,
        totals,
    })
}

/// The driver's log of a recording whose version is known to be ours, if it has one.
pub fn read_driver(path: &Path) -> Result<Option<DriverLog>, Error> {
    let (connection, _scratch) = connect(path)?;
    connection.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;
    if !connection.table_exists(None, "driver_calls").map_err(damaged)? {
        return Ok(None);
    }
    let sql = "SELECT id, pid, tid, process, thread, is_own FROM driver_threads ORDER BY id";
    let callers = numbered(&connection, sql, |row| {
        row.try_into().map(|(_, pid, tid, process, thread, is_own): (i64, _, _, _, _, _)| Caller {
            pid,
            tid,
            process,
            thread,
            is_own,
        })
    })?;
    let sql = "SELECT id, module, entry, number, name, parameters, status, is_wait FROM driver_requests ORDER BY id";
    let requests = numbered(&connection, sql, |row| {
        let (_, module, entry, number, name, parameters, status, is_wait): (i64, _, _, _, _, _, _, _) =
            row.try_into()?;
        Ok(Request { module, entry, number, name, parameters, status, is_wait })
    })?;
    let (threads, asked) = (callers.len(), requests.len());
    let calls = all(&connection, "SELECT start_ns, duration_ns, thread, request, gpu FROM driver_calls", |row| {
        Ok(Call {
            time: span(row)?,
            caller: position(row, 2, threads)?,
            request: position(row, 3, asked)?,
            gpu: row.get(4)?,
        })
    })?;
    let sql =
        "SELECT start_ns, duration_ns, thread, request, is_gpu_lock, holder, holder_request, held_ns FROM driver_waits";
    let waits = all(&connection, sql, |row| {
        let holder = match position_if_any(row, 5, threads)? {
            Some(caller) => {
                Some(Holder { caller, request: position_if_any(row, 6, asked)?, ns: within(row, 7, 0..LONGEST_NS)? })
            }
            None => None,
        };
        let (caller, request) = (position(row, 2, threads)?, position_if_any(row, 3, asked)?);
        Ok(Wait { time: span(row)?, caller, request, is_gpu_lock: row.get(4)?, holder })
    })?;
    let lengths = calls.iter().map(|call| call.time).chain(waits.iter().map(|wait| wait.time));
    if lengths.map(|time| i128::from(time.duration())).sum::<i128>() > i128::from(Interval::LIMIT) {
        return Err(Error::Damaged("its calls are impossibly long".into()));
    }
    let markers = all(&connection, "SELECT time_ns, source FROM markers", |row| {
        let source: String = row.get(1)?;
        // A source of a later version is taken for the user's.
        let trigger = Trigger::ALL.into_iter().find(|trigger| trigger.key() == source).unwrap_or(Trigger::Signal);
        Ok(Marker { time: time(row)?, trigger })
    })?;
    let messages = all(&connection, "SELECT time_ns, gpu, xid, text FROM driver_messages", |row| {
        Ok(Message { time: time(row)?, gpu: row.get(1)?, xid: row.get(2)?, text: row.get(3)? })
    })?;
    let mut log = DriverLog { state: read_state(&connection)?, callers, requests, calls, waits, markers, messages };
    log.sort();
    Ok(Some(log))
}
