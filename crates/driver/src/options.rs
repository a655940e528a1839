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
    /// One of these is in its name, in that of its ioctl, or is its number.
    pub patterns: Vec<Regex>,
    /// Its number is one of these.
    pub numbers: Vec<u32>,
    /// Its number is none of these.
    pub not_numbers: Vec<u32>,
}

/// In hex after `0x`, or in decimal.
fn number(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    digits.map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}

impl CallFilter {
    pub(crate) fn is_set(&self) -> bool {
        self.patterns.len() + self.numbers.len() + self.not_numbers.len() > 0
    }

    pub(crate) fn passes(&self, request: &Request) -> bool {
        let command = request.parameters.split(", ").find_map(|field| number(field.strip_prefix("cmd=")?));
        // As strace shows an ioctl of nvidia or of DRM, with its direction and size.
        let is_whole = |n: u32| n >> 30 != 0 && b"Fd".contains(&((n >> 8) as u8)) && n & 0xff == request.number;
        let is_its = |n: u32| n == request.number || Some(n) == command || is_whole(n);
        let is_named = |pattern: &Regex| {
            let numbers = Vec::from_iter(pattern.as_str().split('|').map(number));
            let has_name = || pattern.is_match(&request.name) || pattern.is_match(&request.entry);
            numbers.iter().flatten().any(|&n| is_its(n)) || numbers.contains(&None) && has_name()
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
