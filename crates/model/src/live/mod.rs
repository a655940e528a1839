//! Readings of GPUs as they run, whether they come from sensors, a file or a server.
//!
//! A [`Source`] gives [`Sample`]s. Each refers to the [`Catalog`] that was current when it was taken, since GPUs come
//! and go. A reading that cannot be had is an `Err` with the reason, never a zero.

mod basic;
mod catalog;
mod merge;
mod sample;
mod source;

pub use basic::{BASIC, Basic, HOST, Host, Throttle};
pub use catalog::{Catalog, Gpu, Kind, Labels, Metric, MetricSet, Origin, Topology};
pub use merge::Merger;
pub use sample::{Client, Context, Formula, GpuSample, Raw, Reading, Readings, Reason, Sample};
pub use source::{Control, Failure, Source, Wish};

/// A second, in the nanoseconds that all times are in.
pub const SECOND: i64 = 1_000_000_000;
