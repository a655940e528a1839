//! A log's rows as text: aligned for people, CSV, JSON lines, or as gputop-wrapper laid them out.

use anyhow::Result;
use gpusight_model::Unit;
use gpusight_model::live::{GpuSample, Kind, Sample};
use gpusight_model::text::printable;
use serde_json::{Value, json};

use super::columns::{Cell, Column, Origin};
use crate::gputop::layout;
use crate::output::{self, csv};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Aligned, with or without units that suit the values.
    Table {
        is_human: bool,
    },
    Csv,
    JsonLines,
    Gputop {
        is_human: bool,
    },
}

pub struct Rows {
    pub style: Style,
    pub columns: Vec<Column>,
}

/// What people see of a reading that is unavailable.
const DASH: &str = "-";

impl Rows {
    fn width(column: &Column, is_human: bool) -> usize {
        let least = match (&column.origin, column.metric.kind) {
            (Origin::Utc, _) => 27,
            (Origin::Gpu, _) => 0,
            (Origin::Name, _) => 24,
            (_, Kind::Flags) => 18,
            _ if is_human && matches!(column.metric.unit, Unit::Percent | Unit::Watts) => 7,
            _ if is_human && matches!(column.metric.unit, Unit::Count(_)) => 15,
            _ if is_human => 9,
            _ => 13,
        };
        let unit =
            if is_human && column.metric.kind != Kind::Total { 0 } else { column.metric.unit_label().chars().count() };
        least.max(column.metric.name.chars().count()).max(unit)
    }

    fn aligned(&self, is_human: bool, cells: impl Iterator<Item = String>) -> String {
        let padded = self
            .columns
            .iter()
            .zip(cells)
            .map(|(column, cell)| format!("{:>1$}", printable(&cell), Self::width(column, is_human)));
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    }

    /// The names, and for people the units where the cells do not tell them.
    pub fn header(&self) -> Result<String> {
        let metrics = self.columns.iter().map(|column| &column.metric);
        Ok(match self.style {
            Style::Table { is_human } => {
                let unit = |metric: &gpusight_model::live::Metric| {
                    if is_human && metric.kind != Kind::Total { String::new() } else { metric.unit_label() }
                };
                let units = Some(self.aligned(is_human, metrics.clone().map(unit))).filter(|line| line != "\n");
                self.aligned(is_human, metrics.map(|metric| metric.name.clone())) + &units.unwrap_or_default()
            }
            Style::Csv => csv::write([metrics.map(|metric| csv::text(&metric.name))])?,
            Style::JsonLines => String::new(),
            Style::Gputop { .. } => layout::header(&self.columns),
        })
    }

    /// The most that each counter can be in a period of this length.
    pub fn maxima(&self, period_ns: i64) -> Result<String> {
        let maxima = self.columns.iter().map(|column| (&column.metric, column.metric.max_in(period_ns)));
        Ok(match self.style {
            Style::Table { is_human } => {
                let cell = |(metric, max): (&gpusight_model::live::Metric, Option<f64>)| {
                    max.map_or(String::new(), |max| if is_human { metric.show(max) } else { csv::number(max) })
                };
                self.aligned(is_human, maxima.map(cell)) + "\n"
            }
            Style::Csv => csv::write([maxima.map(|(_, max)| max.map_or(String::new(), csv::number))])?,
            Style::JsonLines => {
                output::json::line(json!({ "max": Value::from_iter(maxima.map(|(metric, max)| (&metric.name, max))) }))?
            }
            Style::Gputop { is_human } => layout::maxima(&self.columns, period_ns, is_human),
        })
    }

    /// The row of one GPU, whose cells these are.
    pub fn row(&self, sample: &Sample, gpu: &GpuSample, cells: &[Cell]) -> Result<String> {
        let pairs = self.columns.iter().zip(cells);
        Ok(match self.style {
            Style::Table { is_human } => {
                let text = |(column, cell): (&Column, &Cell)| match cell {
                    Cell::Whole(ns) if is_human && column.origin == Origin::Timestamp => {
                        format!("{:.3} s", *ns as f64 / 1e9)
                    }
                    Cell::Whole(whole) if is_human => column.metric.show(*whole as f64),
                    Cell::Whole(whole) => whole.to_string(),
                    Cell::Text(text) => text.clone().unwrap_or_default(),
                    Cell::Reading(Ok(value)) if is_human => column.metric.show(*value),
                    Cell::Reading(reading) => reading.clone().map_or(DASH.into(), csv::number),
                };
                let line = self.aligned(is_human, pairs.map(text));
                match gpu.note.as_ref().filter(|_| self.columns.iter().all(|column| column.origin != Origin::Note)) {
                    Some(note) => format!("{}  ({})\n", line.trim_end(), printable(note)),
                    None => line,
                }
            }
            Style::Csv => csv::write([cells.iter().map(|cell| match cell {
                Cell::Whole(whole) => whole.to_string(),
                Cell::Text(text) => text.as_deref().map_or(String::new(), csv::text),
                Cell::Reading(reading) => reading.clone().map_or(String::new(), csv::number),
            })])?,
            Style::JsonLines => {
                let value = |cell: &Cell| match cell {
                    Cell::Whole(whole) => json!(whole),
                    Cell::Text(text) => json!(text),
                    Cell::Reading(reading) => {
                        reading.clone().ok().and_then(|value| csv::number(value).parse().ok()).unwrap_or(Value::Null)
                    }
                };
                let mut object = Value::from_iter(pairs.map(|(column, cell)| (&column.metric.name, value(cell))));
                if let Some(note) = &gpu.note {
                    object["Note"] = json!(note);
                }
                if sample.catalog.origin.simulated {
                    object["simulated"] = true.into();
                }
                output::json::line(object)?
            }
            Style::Gputop { is_human } => layout::row(&self.columns, cells, sample.duration_ns, is_human),
        })
    }
}
