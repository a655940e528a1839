//! The summary of a log of the kernel driver, which `stutter` ends with and `analyze` prints.

pub mod json;
pub mod text;

use anyhow::Result;
use gpusight_analysis::stutter::Stutter;
use gpusight_model::driver::DriverLog;

use crate::input::Loaded;
use crate::output::{self, Format, console};
use crate::reports;

pub fn print(loaded: &Loaded, log: &DriverLog, format: Format, all: bool) -> Result<()> {
    let stutter = Stutter::of(&loaded.trace, log);
    match format {
        Format::Table => console::print(&text::of(&loaded.trace, log, &stutter, all)),
        Format::Csv => console::print(&reports::driver::table(log, |_| true).csv()?),
        Format::Json => output::json::print(json::of(loaded, log, &stutter)),
    }
}
