//! One module for each command.

pub mod demo;
pub mod info;
pub mod plot;
pub mod stats;
