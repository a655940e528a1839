//! What `top`, `serve`, `log` and `counters` share: choosing a source, running it, and running a command beside it.

pub mod child;
pub mod feed;
pub mod names;
pub mod source;
pub mod token;

use gpusight_model::live::SECOND;
use gpusight_model::units::parse_time;

/// Reads seconds such as `0.1`, as gputop took them, or a time with a unit.
pub fn seconds(text: &str) -> Result<i64, &'static str> {
    let plain = || {
        text.trim()
            .parse::<f64>()
            .ok()
            .filter(|seconds| seconds.abs() < 1e9)
            .map(|seconds| (seconds * 1e9).round() as i64)
    };
    parse_time(text)
        .or_else(plain)
        .filter(|&ns| ns >= 0)
        .ok_or("give seconds, such as 0.1, or a time with a unit, such as 100ms or 2min")
}

/// As [`seconds`], for the time between samples. Only a file or a server can give samples as they come, which is 0.
pub fn period(text: &str) -> Result<i64, &'static str> {
    let is_possible = |ns: &i64| *ns == 0 || (gpusight_serve::LEAST_PERIOD_NS..=86_400 * SECOND).contains(ns);
    Some(seconds(text)?).filter(is_possible).ok_or("give a period from 1ms to 24h")
}
