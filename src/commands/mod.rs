//! One module for each command.

pub mod analyze;
pub mod demo;
pub mod diff;
pub mod export;
pub mod info;
pub mod plot;
pub mod report;
pub mod scrub;
pub mod stats;
pub mod view;
