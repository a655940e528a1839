//! `gpusight counters`: what can be measured here.

mod import;
mod list;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List every set and counter, with its unit, its meaning, and its reading now or why there is none
    List(list::Args),
    /// Store Intel's definitions of its hardware counters, from IGT's or Mesa's source
    Import(import::Args),
}

pub fn run(command: &Command) -> Result<()> {
    match command {
        Command::List(args) => list::run(args),
        Command::Import(args) => import::run(args),
    }
}
