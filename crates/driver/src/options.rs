//! What the user wants captured.

use std::path::PathBuf;

use gpusight_model::driver::Request;
use regex::Regex;

use crate::Key;

/// A layer that can be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Probes of the driver's functions. Without them, ioctls are timed as system calls.
    Kprobes,
    /// RPCs to the firmware.
    Rpcs,
    /// Waits for locks.
    Locks,
    /// The GPUs' states.
    Nvml,
    /// The kernel's log.
    KernelLog,
    /// The marker key.
    Key,
}

impl Part {
    /// All of them.
    pub const ALL: [Self; 6] = [Self::Kprobes, Self::Rpcs, Self::Locks, Self::Nvml, Self::KernelLog, Self::Key];

    /// Its name, on the command line and among the layers.
    pub fn name(self) -> &'static str {
        ["kprobes", "rpcs", "locks", "nvml", "kernel-log", "key"][self as usize]
    }
}

/// Which calls count. An empty list is no condition.
#[derive(Clone, Debug, Default)]
pub struct CallFilter {
    /// One of these is in its name, in that of its ioctl, or is its number in hex.
    pub patterns: Vec<Regex>,
    /// Its number is one of these.
    pub numbers: Vec<u32>,
    /// Its number is none of these.
    pub not_numbers: Vec<u32>,
}

impl CallFilter {
    pub(crate) fn passes(&self, request: &Request) -> bool {
        let is_named = |pattern: &Regex| {
            let is_number = |number: &str| pattern.as_str().eq_ignore_ascii_case(number);
            let command = request.parameters.split(", ").find_map(|field| field.strip_prefix("cmd="));
            match pattern.as_str().starts_with("0x") {
                true => is_number(&format!("{:#x}", request.number)) || command.is_some_and(is_number),
                false => pattern.is_match(&request.name) || pattern.is_match(&request.entry),
            }
        };
        (self.patterns.is_empty() || self.patterns.iter().any(is_named))
            && (self.numbers.is_empty() || self.numbers.contains(&request.number))
            && !self.not_numbers.contains(&request.number)
    }
}

/// What to capture and to keep.
#[derive(Clone, Debug)]
pub struct Options {
    /// Other device nodes, whose ioctls are timed too.
    pub nodes: Vec<PathBuf>,
    /// The layers that are left out.
    pub without: Vec<Part>,
    /// Only these processes.
    pub pids: Vec<u32>,
    /// Only threads that have one of these names, or whose process has.
    pub names: Vec<String>,
    /// No thread that has one of these, or whose process has.
    pub excluded: Vec<String>,
    /// Only the processes that this one starts from now on, and theirs.
    pub follows: bool,
    /// Only these calls.
    pub calls: CallFilter,
    /// Shorter calls are counted, and kept only around markers.
    pub min_ns: i64,
    /// A call of this length is slow.
    pub warn_ns: i64,
    /// Calls of this length are shown as they come.
    pub show_ns: i64,
    /// The recording stays under this size.
    pub max_bytes: u64,
    /// The key whose double tap sets a marker.
    pub key: Key,
}

impl Options {
    /// The probes take so many pids, names and excluded names each.
    pub const MOST_FILTERS: usize = 16;
    /// A quarter of a frame at 120 Hz.
    pub const WARN_NS: i64 = 2_000_000;

    /// Whether this layer is wanted.
    pub fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }
}

impl Default for Options {
    fn default() -> Self {
        let (nodes, without, pids, names, excluded, calls, key) = Default::default();
        let (warn_ns, show_ns, max_bytes) = (Self::WARN_NS, Self::WARN_NS, 200_000_000);
        Self {
            nodes,
            without,
            pids,
            names,
            excluded,
            follows: false,
            calls,
            min_ns: 0,
            warn_ns,
            show_ns,
            max_bytes,
            key,
        }
    }
}
