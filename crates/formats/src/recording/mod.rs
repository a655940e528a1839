//! `.gpusight`, the one format of all that gpusight records: a SQLite file that users may query.
//!
//! What was written with a released version must always open. Add tables and columns freely, since a reader names what
//! it reads; raise [`VERSION`] only for a change that an older reader would misread, and keep reading the older ones.

mod driver;
mod reader;
mod summary;
mod writer;

pub use driver::read_driver;
pub(crate) use reader::read;
pub use summary::{read_summary, write_summary};
pub use writer::Recorder;

/// SQLite's `application_id`: "GPUS".
pub(crate) const APPLICATION_ID: u32 = 0x4750_5553;
/// SQLite's `user_version`.
const VERSION: u32 = 1;

/// Version 1. docs/recordings.md describes it for users.
const SCHEMA: &str = "
CREATE TABLE about (key TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE gpus (id INTEGER PRIMARY KEY, name TEXT NOT NULL, driver TEXT NOT NULL, address TEXT NOT NULL, parent INTEGER);
CREATE TABLE facts (gpu INTEGER, name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE sets (
    id INTEGER PRIMARY KEY, gpu INTEGER, name TEXT NOT NULL, meaning TEXT NOT NULL, on_request INTEGER NOT NULL, guid TEXT);
CREATE TABLE counters (
    id INTEGER PRIMARY KEY, set_id INTEGER NOT NULL, name TEXT NOT NULL, unit TEXT NOT NULL, kind TEXT NOT NULL,
    meaning TEXT NOT NULL, max REAL);
CREATE TABLE labels (counter INTEGER NOT NULL, value INTEGER NOT NULL, label TEXT NOT NULL);
CREATE TABLE reasons (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE samples (
    id INTEGER PRIMARY KEY, time_ns INTEGER NOT NULL, utc_ns INTEGER, duration_ns INTEGER NOT NULL, is_gap INTEGER NOT NULL);
CREATE TABLE readings (
    sample INTEGER NOT NULL, counter INTEGER NOT NULL, value REAL, reason INTEGER, PRIMARY KEY (sample, counter)) WITHOUT ROWID;
CREATE TABLE gpu_samples (
    sample INTEGER NOT NULL, gpu INTEGER NOT NULL, note INTEGER, no_processes INTEGER, PRIMARY KEY (sample, gpu)) WITHOUT ROWID;
CREATE TABLE contexts (
    sample INTEGER NOT NULL, gpu INTEGER NOT NULL, context INTEGER NOT NULL, share REAL NOT NULL, busy REAL,
    PRIMARY KEY (sample, gpu, context)) WITHOUT ROWID;
CREATE TABLE processes (
    sample INTEGER NOT NULL, gpu INTEGER NOT NULL, pid INTEGER NOT NULL, name TEXT, busy REAL, engine TEXT,
    memory_bytes INTEGER, followed INTEGER NOT NULL, PRIMARY KEY (sample, gpu, pid)) WITHOUT ROWID;
";
