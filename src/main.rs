//! gpusight: find out why your GPU is slow.

#[cfg(target_os = "linux")]
mod allocator;
mod cli;
mod commands;
mod input;
mod output;
mod reports;

use std::process::ExitCode;

use crate::cli::Command;
use crate::output::console;

fn main() -> ExitCode {
    let result = match cli::parse() {
        Command::Demo(args) => commands::demo::run(&args),
        Command::Info(args) => commands::info::run(&args),
        Command::Stats(args) => commands::stats::run(&args),
        Command::Plot(args) => commands::plot::run(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::error(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
