//! A table of typed cells, which shows as text, CSV or JSON.

use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use serde_json::Value;

pub use super::cell::Cell;
use super::{console, csv};

/// What a column is called in each format.
pub struct Column {
    key: String,
    csv: String,
    /// `None` for a column that only programs get.
    heading: Option<String>,
}

impl Column {
    /// A column that CSV and JSON call `key`.
    pub fn new(key: &str, heading: &str) -> Self {
        Self { heading: Some(heading.into()), ..Self::hidden(key) }
    }

    /// A column that the text leaves out.
    pub fn hidden(key: &str) -> Self {
        Self { key: key.into(), csv: key.into(), heading: None }
    }

    /// Gives it nsys's name in CSV.
    pub fn in_csv(self, name: &str) -> Self {
        Self { csv: name.into(), ..self }
    }
}

pub struct Table {
    columns: Vec<Column>,
    /// As text, each section is a table of its own, under its own title if it has one.
    sections: Vec<(Option<String>, Vec<Vec<Cell>>)>,
    /// As text, a section has no more rows than this.
    most_shown: usize,
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self {
            columns: columns.into_iter().collect(),
            sections: vec![(None, rows.into_iter().collect())],
            most_shown: usize::MAX,
        }
    }

    pub fn in_sections(
        columns: impl IntoIterator<Item = Column>,
        sections: impl IntoIterator<Item = (String, Vec<Vec<Cell>>)>,
    ) -> Self {
        let sections = sections.into_iter().map(|(title, rows)| (Some(title), rows));
        Self { columns: columns.into_iter().collect(), sections: sections.collect(), most_shown: usize::MAX }
    }

    pub fn showing_at_most(self, most_shown: usize) -> Self {
        Self { most_shown, ..self }
    }

    fn rows(&self) -> impl Iterator<Item = &Vec<Cell>> {
        self.sections.iter().flat_map(|(_, rows)| rows)
    }

    pub fn is_empty(&self) -> bool {
        self.rows().next().is_none()
    }

    pub fn csv(&self) -> Result<String> {
        let header: Vec<String> = self.columns.iter().map(|column| column.csv.clone()).collect();
        csv::write([header].into_iter().chain(self.rows().map(|row| row.iter().map(Cell::csv).collect())))
    }

    /// An array with an object for each row.
    pub fn json(&self) -> Value {
        let object = |row: &Vec<Cell>| {
            Value::from_iter(self.columns.iter().zip(row).map(|(column, cell)| (&column.key, cell.json())))
        };
        self.rows().map(object).collect()
    }

    /// `title` heads the sections that have none of their own.
    pub fn text(&self, title: &str) -> String {
        let section = |(own, rows): &(Option<String>, Vec<Vec<Cell>>)| {
            format!(
                "{}\n{}\n",
                console::heading(own.as_deref().unwrap_or(title)),
                self.lay_out(&rows[..rows.len().min(self.most_shown)])
            )
        };
        self.sections.iter().map(section).collect::<Vec<_>>().join("\n")
    }

    fn lay_out(&self, rows: &[Vec<Cell>]) -> String {
        let is_words = |at: usize| rows.iter().any(|row| matches!(row[at], Cell::Text(_) | Cell::Name { .. }));
        let mut shown: Vec<usize> = (0..self.columns.len()).filter(|&at| self.columns[at].heading.is_some()).collect();
        // Names go last, where a long one pushes no number off the screen.
        shown.sort_by_key(|&at| rows.iter().any(|row| matches!(row[at], Cell::Name { .. })));

        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(shown.iter().filter_map(|&at| self.columns[at].heading.as_deref()));
        table.add_rows(rows.iter().map(|row| shown.iter().map(|&at| row[at].text())));
        for (column, &at) in table.column_iter_mut().zip(&shown) {
            column.set_padding((2, 0));
            column.set_cell_alignment(if is_words(at) { CellAlignment::Left } else { CellAlignment::Right });
        }
        table.trim_fmt()
    }
}
