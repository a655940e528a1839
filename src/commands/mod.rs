//! One module for each command.

pub mod analyze;
pub mod demo;
pub mod diff;
pub mod info;
pub mod plot;
pub mod stats;
