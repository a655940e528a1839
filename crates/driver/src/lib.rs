//! Captures what happens in NVIDIA's kernel driver, and gives its numbers their names.
//!
//! The probes in `bpf/` send raw events. A `Pipeline` decodes them, finds their GPUs and the holders of locks, and
//! decides what is kept. Only `live` touches the kernel, so all else runs anywhere.

mod blame;
mod decode;
mod gpus;
mod keeper;
mod key;
mod layouts;
#[cfg(target_os = "linux")]
pub mod live;
mod names;
pub mod nvtrace;
mod options;
mod pipeline;
mod raw;
mod readiness;
#[cfg(test)]
mod tests;

pub use keeper::Shown;
pub use key::Key;
pub use options::{CallFilter, Options, Part};
pub use pipeline::{Pipeline, Setting};
pub use readiness::{Lack, Readiness};
