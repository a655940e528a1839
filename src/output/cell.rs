//! One value of a table, as text, CSV and JSON.

use gpusight_model::text::{printable, truncate};
use gpusight_model::{Unit, units};
use serde_json::Value;

use super::csv;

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
    Flag(bool),
    Ns(i64),
    /// A mean, median or deviation. nsys's CSV has one decimal of it; in JSON, times are whole.
    AboutNs(f64),
    /// Megabytes in CSV, as nsys has them.
    Bytes(f64),
    Percent(f64),
    Mean(f64),
    /// How often something happens per step.
    Rate(f64),
    /// A time on the trace's clock.
    Moment(i64),
    /// Nanoseconds, and of how many.
    Part(i64, i64),
    /// A number that is already in words.
    Figure(String),
    /// A counter's reading.
    Amount(f64, Unit),
    /// A grid or a block.
    Dimensions([u32; 3]),
}

/// Exact halves go away from zero, as in SQLite and so in nsys. In binary, only .25 and .75 are such halves.
fn one_decimal(value: f64) -> String {
    format!("{:.1}", if (value * 4.0).fract() == 0.0 { (value * 10.0).round() / 10.0 } else { value })
}

impl Cell {
    /// A name that is only cut to fit.
    pub fn name(full: &str) -> Self {
        Self::Name { full: full.into(), label: truncate(full, gpusight_analysis::labels::WIDTH).into() }
    }

    pub(super) fn text(&self) -> String {
        match self {
            Self::Unknown | Self::NoDeviation => String::new(),
            Self::Text(text) | Self::Name { label: text, .. } => printable(text).into(),
            Self::Id(id) => id.to_string(),
            Self::Count(count) => units::count(*count),
            Self::Flag(flag) => if *flag { "yes" } else { "no" }.into(),
            Self::Ns(ns) => units::duration(*ns),
            Self::AboutNs(ns) => units::duration(ns.round() as i64),
            Self::Bytes(bytes) => units::bytes(*bytes),
            Self::Percent(percent) => units::percent(*percent),
            Self::Mean(mean) => one_decimal(*mean),
            Self::Rate(rate) => format!("{rate:.2}"),
            Self::Moment(ns) => units::moment(*ns),
            Self::Part(0, _) => "0".into(),
            Self::Part(ns, whole) => {
                format!("{} {:>6}", units::duration(*ns), units::percent(units::share(*ns, *whole)))
            }
            Self::Figure(figure) => figure.clone(),
            Self::Amount(value, unit) => unit.show(*value),
            Self::Dimensions([x, y, z]) => format!("{x}×{y}×{z}"),
        }
    }

    pub(super) fn csv(&self) -> String {
        match self {
            Self::Unknown => String::new(),
            Self::NoDeviation => one_decimal(0.0),
            Self::Text(text) | Self::Figure(text) | Self::Name { full: text, .. } => csv::text(text),
            Self::Rate(rate) => rate.to_string(),
            Self::Amount(value, _) => csv::number(*value),
            Self::Id(id) => id.to_string(),
            Self::Count(count) => count.to_string(),
            Self::Flag(flag) => flag.to_string(),
            Self::Ns(ns) | Self::Moment(ns) | Self::Part(ns, _) => ns.to_string(),
            Self::AboutNs(value) | Self::Percent(value) | Self::Mean(value) => one_decimal(*value),
            Self::Bytes(bytes) => format!("{:.3}", bytes / 1e6),
            Self::Dimensions([x, y, z]) => format!("{x:4} {y:4} {z:4}"),
        }
    }

    pub(super) fn json(&self) -> Value {
        match self {
            Self::Unknown | Self::NoDeviation => Value::Null,
            Self::Text(text) | Self::Figure(text) | Self::Name { full: text, .. } => text.as_str().into(),
            Self::Id(id) => (*id).into(),
            Self::Count(count) => (*count).into(),
            Self::Flag(flag) => (*flag).into(),
            Self::Ns(ns) | Self::Moment(ns) | Self::Part(ns, _) => (*ns).into(),
            Self::AboutNs(value) | Self::Bytes(value) => (value.round() as i64).into(),
            Self::Percent(value) | Self::Mean(value) | Self::Rate(value) | Self::Amount(value, _) => (*value).into(),
            Self::Dimensions(sizes) => sizes.as_slice().into(),
        }
    }
}
