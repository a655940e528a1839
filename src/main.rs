//! gpusight: find out why your GPU is slow.

#[cfg(target_os = "linux")]
mod allocator;
mod bundle;
mod cli;
mod commands;
mod gputop;
mod input;
mod interrupts;
#[cfg(target_os = "linux")]
mod invoker;
mod job;
mod live;
mod oacis;
mod output;
mod pages;
#[cfg(target_os = "linux")]
mod probing;
mod reports;
mod target;

use std::process::ExitCode;

use crate::cli::Command;
use crate::output::console;

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Demo(args) => commands::demo::run(&args),
        Command::Info(args) => commands::info::run(&args),
        Command::Stats(args) => commands::stats::run(&args),
        Command::Plot(args) => commands::plot::run(&args),
        Command::Analyze(args) => commands::analyze::run(&args),
        Command::Report(args) => commands::report::run(&args),
        Command::View(args) => commands::view::run(&args),
        Command::Export(args) => commands::export::run(&args),
        Command::Scrub(args) => commands::scrub::run(&args),
        Command::Summarize(args) => commands::summarize::run(&args),
        Command::Top(args) => commands::top::run(&args),
        Command::Counters(command) => commands::counters::run(&command),
        Command::Record(args) => return commands::record::run(&args),
        Command::Stutter(args) => return commands::stutter::run(&args),
        Command::Doctor(args) => return commands::doctor::run(&args),
        Command::Serve(args) => return commands::serve::run(&args),
        Command::Log(args) => return commands::log::run(&args),
        Command::Gputop(args) => return gputop::launcher::run(&args),
        Command::Diff(args) => return commands::diff::run(&args),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(cli::parse()).unwrap_or_else(|error| {
        console::error(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}
