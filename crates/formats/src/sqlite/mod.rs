//! Reads the columns of SQLite tables by name, without ever writing to the file or beside it.
//!
//! There are two readers behind one interface. The page reader walks a table's pages itself, on all cores. SQLite's
//! own reads small tables and whatever the page reader declines, and is its oracle in the tests.

mod batch;
mod open;
mod pages;
mod record;
mod scan;
mod schema;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::HashSet;
use std::path::Path;

pub(crate) use batch::{Column, Row};
use gpusight_model::Progress;
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use self::batch::Batch;
pub(crate) use self::open::open;
use self::pages::PageFile;
use self::schema::Table;
pub(crate) use self::schema::quoted;
use crate::Error;

/// An open database.
pub(crate) struct Database {
    connection: Connection,
    /// The names of the real tables. A view could run for ever, so none is ever read.
    tables: HashSet<String>,
    /// `None` if the page reader declines the whole file.
    pages: Option<PageFile>,
    /// Whether SQLite had to take over a [`Database::scan`].
    fell_back: Cell<bool>,
    /// Holds the private copy of a file that needed recovery. It comes last, to be dropped after the connection.
    _scratch: Option<tempfile::TempDir>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let open::Opened { connection, pages, scratch } = open::open(path)?;
        let tables = schema::table_names(&connection)?;
        Ok(Self { connection, tables, pages, fell_back: Cell::new(false), _scratch: scratch })
    }

    /// Writes all its content to the absent file `path`.
    pub fn copy_to(&self, path: &Path) -> Result<(), Error> {
        vacuum_into(&self.connection, path)
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().map(String::as_str)
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.contains(table)
    }

    /// Which reader served the scans so far: `pages` or `sqlite`.
    pub fn reader(&self) -> &'static str {
        if self.fell_back.get() { "sqlite" } else { "pages" }
    }

    /// About how many rows a table has, to make room for them; 0 if that is not quickly known.
    pub fn estimate_rows(&self, table: &str) -> Result<usize, Error> {
        let table = self.describe(table)?;
        Ok(table.zip(self.pages.as_ref()).and_then(|(table, file)| file.last_rowid(table.root_page)).unwrap_or(0))
    }

    /// Gives `each` every row of a large table, in the order stored. An absent table has no rows.
    pub fn scan(
        &self,
        table: &str,
        columns: &[Column],
        progress: &dyn Progress,
        mut each: impl FnMut(Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(table) = self.describe(table)? else { return Ok(()) };
        let stage = format!("reading {}", table.name);
        let result = match (&self.pages, table.layout(columns)) {
            (Some(file), Some(layout)) => {
                let mut sink = |batch: &Batch| {
                    for row in batch.rows() {
                        each(row)?;
                    }
                    Ok(())
                };
                scan::scan(file, table.root_page, &layout, (progress, &stage), &mut sink)
            }
            _ => {
                self.fell_back.set(true);
                progress.begin(&stage, None);
                self.select(&table, columns, &mut each)
            }
        };
        result.map_err(|error| in_table(error, &table))
    }

    /// As [`Database::scan`], but always through SQLite: for small tables.
    pub fn read(&self, table: &str, columns: &[Column], mut each: impl FnMut(Row<'_>)) -> Result<(), Error> {
        let Some(table) = self.describe(table)? else { return Ok(()) };
        let each = |row: Row<'_>| {
            each(row);
            Ok(())
        };
        self.select(&table, columns, each).map_err(|error| in_table(error, &table))
    }

    fn describe(&self, table: &str) -> Result<Option<Table>, Error> {
        self.has(table).then(|| Table::describe(&self.connection, table)).transpose()
    }

    fn select(
        &self,
        table: &Table,
        columns: &[Column],
        mut each: impl FnMut(Row<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let list: Vec<String> = columns
            .iter()
            .map(|column| table.position(column).map_or("NULL".into(), |_| quoted(column.name)))
            .collect();
        // Without NOT INDEXED, an index that someone added could change the order of the rows.
        let sql = format!("SELECT {} FROM {} NOT INDEXED", list.join(", "), quoted(&table.name));
        let mut statement = self.connection.prepare(&sql)?;
        let mut rows = statement.query([])?;
        let mut batch = Batch::new(columns);
        while let Some(row) = rows.next()? {
            batch.clear();
            let mut cells = batch.add_row();
            cells.fill(0, std::iter::repeat(0));
            for column in 0..columns.len() {
                match row.get_ref(column)? {
                    ValueRef::Null => {}
                    ValueRef::Integer(value) => cells.integer(column, value),
                    ValueRef::Real(value) => cells.real(column, value),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => cells.bytes(column, bytes)?,
                }
            }
            cells.finish()?;
            batch.rows().try_for_each(&mut each)?;
        }
        Ok(())
    }
}

/// Writes a database afresh, without anything that was deleted from it, to the empty or absent file `path`.
pub(crate) fn vacuum_into(connection: &Connection, path: &Path) -> Result<(), Error> {
    // An absolute path cannot be taken for a URI.
    let path = std::path::absolute(path)?;
    let name = path.to_str().ok_or_else(|| std::io::Error::other("SQLite takes only paths in UTF-8"))?;
    Ok(connection.execute("VACUUM INTO ?1", [name]).map(drop)?)
}

fn in_table(error: Error, table: &Table) -> Error {
    match error {
        Error::Damaged(cause) => Error::Damaged(format!("table {}: {cause}", table.name)),
        other => other,
    }
}
