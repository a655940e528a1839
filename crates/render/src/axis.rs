//! Scales from values to positions, and the round values at which to label them.

use gpusight_model::{Interval, units};

/// A labelled point of an axis.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tick {
    /// From 0 at the axis's low end to 1 at its high end.
    pub position: f64,
    /// Empty for a minor tick.
    pub label: String,
}

/// The least of 1, 2 or 5 times a power of ten that is not below `rough`.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|&step| step >= rough).unwrap_or(10.0 * power)
}

/// `value` in the unit that suits `largest`, with as many decimals as `step` needs.
fn in_unit(value: f64, largest: f64, step: f64, units: &[&str]) -> String {
    let unit = ((largest.max(1.0).log10() / 3.0 + 1e-9) as usize).min(units.len() - 1);
    let size = 1000f64.powi(unit as i32);
    let decimals = (-(step / size).log10() - 1e-9).ceil().max(0.0) as usize;
    format!("{:.decimals$}{}", value / size, units[unit])
}

pub(crate) const TIME_UNITS: &[&str] = &[" ns", " µs", " ms", " s"];
pub(crate) const BYTE_UNITS: &[&str] = &[" B", " kB", " MB", " GB", " TB"];
pub(crate) const RATE_UNITS: &[&str] = &[" B/s", " kB/s", " MB/s", " GB/s", " TB/s"];

/// About `most` ticks or fewer over a window, and the time that their labels count from. That is zero, unless the
/// labels would then have too many digits, as they have where the clock counts from 1970.
pub(crate) fn time_ticks(window: Interval, most: usize) -> (Vec<Tick>, i64) {
    let length = window.duration().max(1);
    let step = (round_step(length as f64 / most as f64) as i64).max(1);
    let origin =
        if window.start.abs() / step > 1_000_000 { window.start - window.start.rem_euclid(1_000_000_000) } else { 0 };
    let (start, end) = (window.start - origin, window.end - origin);
    let largest = start.abs().max(end.abs()) as f64;
    let ticks = ((start - 1).div_euclid(step) + 1..=end.div_euclid(step)).map(|n| Tick {
        position: (n * step - start) as f64 / length as f64,
        label: in_unit((n * step) as f64, largest, step as f64, TIME_UNITS),
    });
    (ticks.collect(), origin)
}

/// Ticks from zero to a round value that is at least `largest`, and that value.
pub(crate) fn linear_ticks(largest: f64, most: usize, units: &[&str]) -> (Vec<Tick>, f64) {
    let step = round_step((largest / most as f64).max(1.0));
    let count = (largest / step).ceil().max(1.0);
    let tick = |n| {
        let label = if n == 0 { "0".into() } else { in_unit(f64::from(n) * step, count * step, step, units) };
        Tick { position: f64::from(n) / count, label }
    };
    ((0..=count as u32).map(tick).collect(), count * step)
}

/// About `most` ticks or fewer, at the middles of `count` things that are numbered from 1.
pub(crate) fn count_ticks(count: usize, most: usize) -> Vec<Tick> {
    let step = round_step((count as f64 / most as f64).max(1.0)) as usize;
    let numbers = [1].into_iter().filter(|_| step > 1).chain((step..=count).step_by(step));
    numbers.map(|n| Tick { position: (n as f64 - 0.5) / count as f64, label: units::count(n) }).collect()
}

/// A logarithmic scale. Values outside it are put at its ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LogScale {
    low: f64,
    decades: f64,
}

impl LogScale {
    /// From `low` to `high`, which is greater. Nothing is lower than 1.
    pub fn new(low: f64, high: f64) -> Self {
        let low = low.max(1.0).log10();
        Self { low, decades: (high.max(1.0).log10() - low).max(0.3) }
    }

    /// A scale with room around the values from `low` to `high`, at least one decade long.
    pub fn around(low: f64, high: f64) -> Self {
        let (low, high) = (low.max(1.0), high.max(1.0));
        let decades = (high / low).log10();
        let margin = 10f64.powf((0.04 * decades).max((1.0 - decades) / 2.0).max(0.06));
        Self::new(low / margin, high * margin)
    }

    #[inline]
    pub fn position(self, value: f64) -> f64 {
        ((value.max(1.0).log10() - self.low) / self.decades).clamp(0.0, 1.0)
    }

    /// The value at a position from 0 to 1.
    pub fn value(self, position: f64) -> f64 {
        10f64.powf(self.low + position * self.decades)
    }

    /// Ticks with about `most` labels or fewer: at powers of ten, and at 2 and 5 times those where there is room.
    pub fn ticks(self, most: usize, units: &[&str]) -> Vec<Tick> {
        let room = most as f64 / self.decades;
        let every = (1.0 / room).ceil() as i32;
        let mut ticks = Vec::new();
        for power in self.low as i32..=(self.low + self.decades) as i32 {
            for factor in 1..if self.decades > 9.0 { 2 } else { 10 } {
                let value = f64::from(factor) * 10f64.powi(power);
                let position = (value.log10() - self.low) / self.decades;
                let labelled = factor == 1 && power % every == 0 || room >= 3.3 && (factor == 2 || factor == 5);
                if (-1e-9..=1.0 + 1e-9).contains(&position) {
                    ticks.push(Tick {
                        position,
                        label: if labelled { in_unit(value, value, value, units) } else { String::new() },
                    });
                }
            }
        }
        ticks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(ticks: Vec<Tick>) -> Vec<String> {
        ticks.into_iter().map(|tick| tick.label).filter(|label| !label.is_empty()).collect()
    }

    #[test]
    fn time_ticks_are_round_and_on_the_traces_clock() {
        let (ticks, origin) = time_ticks(Interval::new(950_000_000, 1_150_000_000), 4);
        assert_eq!((ticks[0].position, ticks[2].position, origin), (0.0, 0.5, 0));
        assert_eq!(labels(ticks), ["0.95 s", "1.00 s", "1.05 s", "1.10 s", "1.15 s"]);
        assert_eq!(labels(time_ticks(Interval::new(-3, 3), 3).0), ["-2 ns", "0 ns", "2 ns"]);
        let (ticks, origin) = time_ticks(Interval::new(1_700_000_000_100_000_000, 1_700_000_000_300_000_000), 2);
        assert_eq!((labels(ticks).join(" "), origin), ("100 ms 200 ms 300 ms".into(), 1_700_000_000_000_000_000));
    }

    #[test]
    fn log_and_linear_ticks() {
        assert_eq!(
            labels(LogScale::new(300.0, 20_000.0).ticks(10, TIME_UNITS)).join(", "),
            "500 ns, 1 µs, 2 µs, 5 µs, 10 µs, 20 µs"
        );
        assert_eq!(labels(LogScale::new(1.0, 1e9).ticks(3, BYTE_UNITS)), ["1 B", "1 kB", "1 MB", "1 GB"]);
        let (ticks, top) = linear_ticks(1.3e9, 4, BYTE_UNITS);
        assert_eq!((labels(ticks).join(", "), top), ("0, 0.5 GB, 1.0 GB, 1.5 GB".into(), 1.5e9));
    }
}
