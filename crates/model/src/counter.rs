//! Values that are sampled over time, and their units.

use crate::units::scaled;

/// What a sampled value is measured in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// None, or one that its name says.
    #[default]
    None,
    /// Bytes.
    Bytes,
    /// Bytes a second.
    BytesPerSecond,
    /// Billions of bytes a second.
    GigabytesPerSecond,
    /// A share of the most that there can be.
    Percent,
    /// Cycles a second.
    Hertz,
    /// Millions of cycles a second.
    Megahertz,
    /// Watts.
    Watts,
    /// Volts.
    Volts,
    /// Degrees Celsius.
    Celsius,
    /// Turns a minute.
    Rpm,
    /// Nanoseconds.
    Nanoseconds,
    /// Microseconds.
    Microseconds,
    /// Things that are counted, by their name in the plural.
    Count(&'static str),
}

/// The symbols are stored in recordings and served by the API, so none may change.
const SYMBOLS: [(Unit, &str); 13] = [
    (Unit::None, ""),
    (Unit::Bytes, "B"),
    (Unit::BytesPerSecond, "B/s"),
    (Unit::GigabytesPerSecond, "GB/s"),
    (Unit::Percent, "%"),
    (Unit::Hertz, "Hz"),
    (Unit::Megahertz, "MHz"),
    (Unit::Watts, "W"),
    (Unit::Volts, "V"),
    (Unit::Celsius, "°C"),
    (Unit::Rpm, "rpm"),
    (Unit::Nanoseconds, "ns"),
    (Unit::Microseconds, "us"),
];
const COUNTED: [&str; 6] = ["cycles", "events", "messages", "pixels", "texels", "threads"];

impl Unit {
    /// Such as `W` or `pixels`.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Count(things) => things,
            _ => SYMBOLS.iter().find(|known| known.0 == self).map_or("", |known| known.1),
        }
    }

    /// The unit with this symbol.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        let counted = || COUNTED.into_iter().find(|&things| things == symbol).map(Self::Count);
        SYMBOLS.iter().find(|known| known.1 == symbol).map(|known| known.0).or_else(counted)
    }

    /// A value for people, such as `48.3 °C` or `1.20 GB`.
    pub fn show(self, value: f64) -> String {
        let symbol = self.symbol();
        let decimals = |decimals: usize| format!("{value:.decimals$} {symbol}");
        match self {
            Self::Bytes => scaled(value, &["B", "kB", "MB", "GB", "TB"]),
            Self::BytesPerSecond => scaled(value, &["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
            Self::GigabytesPerSecond => Self::BytesPerSecond.show(value * 1e9),
            Self::Hertz => scaled(value, &["Hz", "kHz", "MHz", "GHz"]),
            Self::Nanoseconds => scaled(value, &["ns", "µs", "ms", "s"]),
            Self::Microseconds => Self::Nanoseconds.show(value * 1e3),
            Self::Percent => crate::units::percent(value),
            Self::Megahertz | Self::Rpm => decimals(0),
            Self::Celsius => decimals(1),
            Self::Watts => decimals(if value < 10.0 { 2 } else { 1 }),
            Self::Volts => decimals(3),
            Self::None | Self::Count(_) if value.abs() < 1e4 => {
                decimals(if value.fract() == 0.0 { 0 } else { 2 }).trim_end().into()
            }
            Self::None | Self::Count(_) => {
                format!("{} {symbol}", scaled(value, &["", "k", "M", "G", "T"])).trim_end().into()
            }
        }
    }
}

/// A value sampled over time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    /// What is measured.
    pub name: String,
    /// In what.
    pub unit: Unit,
    /// The [`Device::id`](crate::Device::id) of the GPU measured.
    pub device: Option<u32>,
    /// The times of the samples, in order.
    pub times: Vec<i64>,
    /// The samples. Each holds until the next; a NaN begins a time for which there is no reading.
    pub values: Vec<f64>,
    /// What the values mean, if they stand for states or flags and are no amounts.
    pub labels: crate::live::Labels,
    /// What its name alone would not tell, such as that a rail feeds more than the GPU.
    pub remark: Option<String>,
}

impl Counter {
    /// Keeps the readings of this time. One that holds into it, or beyond it, is cut at its edge.
    pub fn clip(&mut self, window: crate::Interval) {
        let first = self.times.partition_point(|&time| time <= window.start).saturating_sub(1);
        let end = self.times.partition_point(|&time| time < window.end).max(first);
        let goes_on = end < self.times.len();
        self.times = self.times[first..end].iter().map(|&time| time.max(window.start)).collect();
        self.values = self.values[first..end].into();
        if goes_on && self.values.last().is_some_and(|last| !last.is_nan()) {
            self.times.push(window.end);
            self.values.push(f64::NAN);
        }
    }

    /// The samples that are readings.
    pub fn readings(&self) -> impl Iterator<Item = (i64, f64)> + '_ {
        self.times.iter().copied().zip(self.values.iter().copied()).filter(|sample| !sample.1.is_nan())
    }
}
