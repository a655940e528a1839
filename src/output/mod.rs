//! Everything that leaves the program. Text from a trace is made harmless here, in the way that each format needs.

mod cell;
pub mod console;
pub mod csv;
pub mod files;
pub mod json;
pub mod progress;
pub mod table;

/// How a command prints its results.
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
}
