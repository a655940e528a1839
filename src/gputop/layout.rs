//! gputop-wrapper's rows: cells aligned to the right, and joined by commas.
//!
//! It labelled the totals of a period with `/s`. Here a total has no such label.

use gpusight_model::Unit;
use gpusight_model::live::Metric;
use gpusight_model::text::printable;

use crate::commands::log::columns::{Cell, Column, Origin};

/// It cut its cells to so many characters. We cut only text: a number with fewer digits is another number.
const MOST_CHARS: usize = 19;

fn width(metric: &Metric) -> usize {
    let digits = match metric.unit {
        Unit::Nanoseconds => 12,
        Unit::Percent => 6,
        Unit::Microseconds | Unit::Bytes | Unit::Hertz | Unit::Count("threads") => 8,
        _ => 10,
    };
    1 + metric.name.chars().count().max(metric.unit.symbol().chars().count() + digits + 1)
}

fn line(columns: &[Column], cells: impl Iterator<Item = String>) -> String {
    let padded = columns
        .iter()
        .zip(cells)
        .map(|(column, cell)| format!("{:>1$}", printable(&cell).replace([',', '"'], " "), width(&column.metric)));
    padded.collect::<Vec<_>>().join(",") + "\n"
}

/// As C's `%.Ng` for the sizes that occur: so many significant digits, without zeros after the last.
fn significant(value: f64, digits: i32) -> String {
    let whole_digits = if value == 0.0 { 1 } else { value.abs().log10().floor() as i32 + 1 };
    let text = format!("{value:.*}", (digits - whole_digits).clamp(0, 9) as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

pub fn human(unit: Unit, value: f64) -> String {
    let scaled = |mut value: f64, step: f64, units: &[&str], name: &str| {
        let mut at = 0;
        while value >= step && at + 1 < units.len() {
            (value, at) = (value / step, at + 1);
        }
        format!("{} {}{name}", significant(value, 4), units[at])
    };
    match unit {
        Unit::Bytes => scaled(value, 1024.0, &["B", "KiB", "MiB", "GiB"], ""),
        Unit::BytesPerSecond => scaled(value, 1024.0, &["B", "KiB", "MiB", "GiB"], "/s"),
        Unit::GigabytesPerSecond => human(Unit::BytesPerSecond, value * 1e9),
        Unit::Hertz => scaled(value, 1e3, &["Hz", "KHz", "MHz", "GHz"], ""),
        Unit::Megahertz => human(Unit::Hertz, value * 1e6),
        Unit::Nanoseconds => scaled(value, 1e3, &["ns", "us", "ms", "s"], ""),
        Unit::Microseconds => scaled(value, 1e3, &["us", "ms", "s"], ""),
        Unit::Count(things @ ("cycles" | "pixels" | "texels" | "threads")) => {
            scaled(value, 1e3, &["", "K ", "M ", "G "], things)
        }
        Unit::Percent => format!("{} %", significant(value, 3)),
        _ => format!("{value:.2}"),
    }
}

pub fn header(columns: &[Column]) -> String {
    let metrics = columns.iter().map(|column| &column.metric);
    line(columns, metrics.clone().map(|metric| metric.name.clone()))
        + &line(columns, metrics.map(|metric| format!("({})", metric.unit.symbol())))
}

pub fn maxima(columns: &[Column], period_ns: i64, is_human: bool) -> String {
    let cell = |Column { metric, .. }: &Column| {
        metric
            .max_in(period_ns)
            .map_or(String::new(), |max| if is_human { human(metric.unit, max) } else { format!("{max:.6}") })
    };
    line(columns, columns.iter().map(cell)) + "\n"
}

pub fn row(columns: &[Column], cells: &[Cell], duration_ns: i64, is_human: bool) -> String {
    let text = |(column, cell): (&Column, &Cell)| match cell {
        // Its timestamp is the start of the row.
        Cell::Whole(ns) if column.origin == Origin::Timestamp => (ns - duration_ns).max(0).to_string(),
        Cell::Whole(whole) => whole.to_string(),
        Cell::Text(text) => {
            text.iter().flat_map(|text| text.chars()).skip_while(|c| "=+-@ ".contains(*c)).take(MOST_CHARS).collect()
        }
        Cell::Reading(Ok(value)) if is_human => human(column.metric.unit, *value),
        Cell::Reading(reading) => reading.as_ref().map_or(String::new(), |value| format!("{value:.2}")),
    };
    line(columns, columns.iter().zip(cells).map(text))
}
