//! What SQLite says about a file's tables: where each begins, and which columns it has in which order.

use std::collections::HashSet;

use gpusight_model::text;
use rusqlite::Connection;

use super::Column;
use super::record::Layout;
use crate::Error;

pub(crate) fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// The tables that are stored in pages, so neither views nor virtual tables.
pub(super) fn table_names(connection: &Connection) -> Result<HashSet<String>, Error> {
    let sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND sql LIKE 'CREATE TABLE%'";
    let mut statement = connection.prepare(sql)?;
    let names = statement.query_map([], |row| name_in(row, 0))?;
    Ok(names.collect::<Result<_, _>>()?)
}

fn name_in(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<String> {
    Ok(text::decode(row.get_ref(column)?.as_bytes().unwrap_or_default()).into_owned())
}

pub(super) struct Table {
    pub name: String,
    pub root_page: u32,
    columns: Vec<String>,
    /// The column that is another name for the rowid, and so is not in the records.
    rowid_alias: Option<usize>,
    /// Whether the records hold exactly the columns, in order, with NULL for any that they lack. That is not so
    /// without a rowid, or with defaults or generated columns.
    plain: bool,
}

impl Table {
    pub fn describe(connection: &Connection, name: &str) -> Result<Self, Error> {
        // A primary key is the rowid exactly when SQLite needed no index for it.
        let sql = "SELECT rootpage, (SELECT wr FROM pragma_table_list(?1)),
                          EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
                   FROM sqlite_master WHERE type = 'table' AND name = ?1";
        let (root_page, without_rowid, key_is_indexed): (u32, bool, bool) =
            connection.query_row(sql, [name], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
        let mut table =
            Self { name: name.into(), root_page, columns: Vec::new(), rowid_alias: None, plain: !without_rowid };

        let sql = "SELECT name, pk > 0, dflt_value IS NOT NULL OR hidden > 0 FROM pragma_table_xinfo(?1) ORDER BY cid";
        let mut statement = connection.prepare(sql)?;
        let mut rows = statement.query([name])?;
        while let Some(row) = rows.next()? {
            if row.get(1)? && !key_is_indexed {
                table.rowid_alias = Some(table.columns.len());
            }
            table.plain &= !row.get::<_, bool>(2)?;
            table.columns.push(name_in(row, 0)?);
        }
        Ok(table)
    }

    pub fn position(&self, column: &Column) -> Option<usize> {
        self.columns.iter().position(|name| !name.is_empty() && name.eq_ignore_ascii_case(column.name))
    }

    /// Where the page reader finds these columns, unless it must decline the table.
    pub fn layout(&self, columns: &[Column]) -> Option<Layout> {
        let positions: Vec<_> = columns.iter().map(|column| self.position(column)).collect();
        self.plain.then(|| Layout::new(columns, &positions, self.rowid_alias))
    }
}
