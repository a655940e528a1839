//! A summary of a trace within a recording, which then has no samples.

use std::path::Path;

use rusqlite::Connection;

use super::reader::{check_version, connect, damaged};
use crate::{Error, Recorder};

/// Makes the empty file at `path` a recording with this summary, which is JSON.
pub fn write_summary(path: &Path, summary: &str) -> Result<(), Error> {
    Recorder::prepare(path, &Default::default())?;
    let connection = Connection::open(std::path::absolute(path)?)?;
    connection.execute_batch("PRAGMA synchronous = OFF; CREATE TABLE summary (json TEXT NOT NULL)")?;
    connection.execute("INSERT INTO summary VALUES (?)", [summary])?;
    // Its other tables are empty, and each takes a page.
    Ok(connection.execute_batch("PRAGMA page_size = 512; VACUUM")?)
}

/// The summary in a recording, if it has one.
pub fn read_summary(path: &Path) -> Result<Option<String>, Error> {
    let (connection, _scratch) = connect(path)?;
    connection.execute_batch("PRAGMA trusted_schema = OFF")?;
    check_version(&connection)?;
    let read = || connection.query_row("SELECT json FROM summary", [], |row| row.get(0));
    connection.table_exists(None, "summary").and_then(|exists| exists.then(read).transpose()).map_err(damaged)
}
