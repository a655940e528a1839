//! A table of typed cells, which shows as text, CSV or JSON.

use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use gpusight_model::text::printable;
use gpusight_model::units;
use serde_json::Value;

use super::{console, csv};

pub enum Cell {
    Unknown,
    /// The deviation of no values: unknown too, but 0.0 in nsys's CSV.
    NoDeviation,
    Text(String),
    /// People are shown the label, and programs the full name.
    Name {
        full: String,
        label: String,
    },
    /// A whole number that is not an amount.
    Id(u64),
    Count(usize),
    Ns(i64),
    /// A mean, median or deviation. nsys's CSV has one decimal of it; in JSON, times are whole.
    AboutNs(f64),
    /// Megabytes in CSV, as nsys has them.
    Bytes(f64),
    Percent(f64),
    Mean(f64),
    /// A grid or a block.
    Dimensions([u32; 3]),
}

/// Exact halves go away from zero, as in SQLite and so in nsys. In binary, only .25 and .75 are such halves.
fn one_decimal(value: f64) -> String {
    format!("{:.1}", if (value * 4.0).fract() == 0.0 { (value * 10.0).round() / 10.0 } else { value })
}

impl Cell {
    fn text(&self) -> String {
        match self {
            Self::Unknown | Self::NoDeviation => String::new(),
            Self::Text(text) | Self::Name { label: text, .. } => printable(text).into(),
            Self::Id(id) => id.to_string(),
            Self::Count(count) => units::count(*count),
            Self::Ns(ns) => units::duration(*ns),
            Self::AboutNs(ns) => units::duration(ns.round() as i64),
            Self::Bytes(bytes) => units::bytes(*bytes),
            Self::Percent(percent) => units::percent(*percent),
            Self::Mean(mean) => one_decimal(*mean),
            Self::Dimensions([x, y, z]) => format!("{x}×{y}×{z}"),
        }
    }

    fn csv(&self) -> String {
        match self {
            Self::Unknown => String::new(),
            Self::NoDeviation => one_decimal(0.0),
            Self::Text(text) | Self::Name { full: text, .. } => csv::text(text),
            Self::Id(id) => id.to_string(),
            Self::Count(count) => count.to_string(),
            Self::Ns(ns) => ns.to_string(),
            Self::AboutNs(value) | Self::Percent(value) | Self::Mean(value) => one_decimal(*value),
            Self::Bytes(bytes) => format!("{:.3}", bytes / 1e6),
            Self::Dimensions([x, y, z]) => format!("{x:4} {y:4} {z:4}"),
        }
    }

    fn json(&self) -> Value {
        match self {
            Self::Unknown | Self::NoDeviation => Value::Null,
            Self::Text(text) | Self::Name { full: text, .. } => text.as_str().into(),
            Self::Id(id) => (*id).into(),
            Self::Count(count) => (*count).into(),
            Self::Ns(ns) => (*ns).into(),
            Self::AboutNs(value) | Self::Bytes(value) => (value.round() as i64).into(),
            Self::Percent(value) | Self::Mean(value) => (*value).into(),
            Self::Dimensions(sizes) => sizes.as_slice().into(),
        }
    }
}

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
}

impl Table {
    pub fn new(columns: impl IntoIterator<Item = Column>, rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self { columns: columns.into_iter().collect(), sections: vec![(None, rows.into_iter().collect())] }
    }

    pub fn in_sections(
        columns: impl IntoIterator<Item = Column>,
        sections: impl IntoIterator<Item = (String, Vec<Vec<Cell>>)>,
    ) -> Self {
        let sections = sections.into_iter().map(|(title, rows)| (Some(title), rows));
        Self { columns: columns.into_iter().collect(), sections: sections.collect() }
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
            format!("{}\n{}\n", console::heading(own.as_deref().unwrap_or(title)), self.lay_out(rows))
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
