//! Turns a trace into plain results, which tables, JSON and plots all show. It does no I/O and knows no file format.

pub mod breakdown;
pub mod browse;
mod calls;
mod cover;
pub mod diagnosis;
pub mod diff;
mod filter;
pub mod findings;
pub mod folding;
mod gpus;
mod habits;
pub mod idle;
mod job;
pub mod labels;
mod launches;
pub mod levels;
pub mod memory;
pub mod overview;
pub mod projection;
pub mod ranking;
pub mod ranks;
pub mod steps;
pub mod stutter;
mod summary;
pub mod sums;
pub mod telemetry;
pub mod transfers;
mod trend;

pub use calls::CallKind;
pub use filter::{Filter, FilterError};
pub use gpus::{Gpu, gpus};
pub use habits::Habits;
pub use job::{Job, quoted};
pub use launches::Launches;
pub use summary::{Spread, Summary};
