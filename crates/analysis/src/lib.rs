//! Turns a trace into plain results, which tables, JSON and plots all show. It does no I/O and knows no file format.

mod calls;
mod filter;
mod gpus;
pub mod labels;
mod launches;
pub mod memory;
pub mod overview;
pub mod projection;
pub mod ranking;
mod summary;
pub mod sums;
pub mod transfers;

pub use calls::CallKind;
pub use filter::{Filter, FilterError};
pub use gpus::{Gpu, gpus};
pub use launches::Launches;
pub use summary::{Spread, Summary};
