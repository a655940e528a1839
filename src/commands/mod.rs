//! One module for each command.

pub mod analyze;
pub mod counters;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod info;
pub mod log;
pub mod plot;
pub mod record;
pub mod report;
pub mod scrub;
pub mod serve;
pub mod stats;
pub mod stutter;
pub mod summarize;
pub mod top;
pub mod view;
