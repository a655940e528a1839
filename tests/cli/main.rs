//! The commands from end to end, on made-up traces.

#[path = "../support/mod.rs"]
mod support;

mod analyze;
mod bad_input;
mod conditions;
mod diff;
mod doctor;
mod files;
mod filters;
mod findings;
mod info;
mod intel;
mod log;
mod names;
mod pages;
mod plots;
mod record;
mod replay;
mod scrub;
mod sensors;
mod serve;
mod server;
mod stats;
mod steps;
mod stutter;

use gpusight_model::{Direction, HostMemory, MemoryKind, Script};
use support::US;

/// Every command that reads one trace.
const COMMANDS: [&str; 7] =
    ["info", "stats", "plot", "analyze", "report", "export --as perfetto -o out", "export --as parquet -o tables"];

/// A little of everything, with `launches` of the kernel `work`.
fn sample(script: &mut Script, launches: usize) {
    script.allocate(MemoryKind::Device, 1 << 20, 50 * US);
    script.copy(Direction::HostToDevice, HostMemory::Pinned, 1 << 20, 60 * US);
    script.range("main", |script| (0..launches).for_each(|_| script.kernel("work", 64, 10 * US)));
}
