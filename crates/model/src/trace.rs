//! A whole trace, and the choice of which parts of it to load.

use std::collections::BTreeMap;
use std::ops::BitOr;

use crate::driver::DriverLog;
use crate::timeline::Role;
use crate::{
    About, Annotations, Calls, Counter, Device, Diagnostic, Events, Interval, Label, LabelId, MemoryEvent, NameId,
    Names, Op, OpId, Pool, Process, Stream, StreamId, Thread, ThreadId, Work,
};

/// Everything that was loaded from one trace. Parts that [`Needs`] did not ask for are empty.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// Where it came from.
    pub about: About,
    /// What the profiler and the reader have to say.
    pub diagnostics: Vec<Diagnostic>,
    /// The GPUs that loaded events refer to, by id. Idle GPUs of the machine are not listed.
    pub devices: Vec<Device>,
    /// The processes that loaded events refer to, by pid.
    pub processes: Vec<Process>,
    /// The names of those threads that have one.
    pub thread_names: BTreeMap<Thread, String>,
    /// The time that the user asked for, if not all of it.
    pub window: Option<Interval>,

    /// Interned names.
    pub names: Names,
    /// Interned kinds of GPU work.
    pub ops: Pool<OpId, Op>,
    /// Interned streams.
    pub streams: Pool<StreamId, Stream>,
    /// Interned threads.
    pub threads: Pool<ThreadId, Thread>,
    /// Interned names of ranges and marks.
    pub labels: Pool<LabelId, Label>,

    /// Kernels, graph launches, copies and memsets.
    pub work: Work,
    /// Work within the time shown that a filter took out of `work`. The GPU was not idle while it ran.
    pub left_out: Work,
    /// The group of ranks that a collective is among, by its correlation id, where the trace tells.
    pub communicators: BTreeMap<u32, NameId>,
    /// Calls of the GPU's runtime and driver API.
    pub api_calls: Calls,
    /// Calls of the operating system's libraries.
    pub os_calls: Calls,
    /// Time that the profiler or the driver took from a thread, such as for loading a module.
    pub overheads: Calls,
    /// The program's named ranges.
    pub ranges: Annotations,
    /// The program's named instants.
    pub marks: Annotations,
    /// Allocations and releases, in order.
    pub memory: Vec<MemoryEvent>,
    /// Sampled hardware metrics.
    pub counters: Vec<Counter>,
    /// Spans of any other kind.
    pub tracks: Vec<SpanTrack>,
    /// What happened in the GPU's kernel driver, if that was recorded.
    pub driver: Option<DriverLog>,
}

/// Named spans that a timeline shows as one track.
#[derive(Clone, Debug, Default)]
pub struct SpanTrack {
    /// The track's name.
    pub name: String,
    /// The [`Device::id`] of the GPU that it belongs to.
    pub device: Option<u32>,
    /// The thread that it belongs to, if it is no GPU's.
    pub thread: Option<Thread>,
    /// What its spans stand for.
    pub role: Role,
    /// The spans' names.
    pub names: Names,
    /// The spans.
    pub spans: Events<NameId, ()>,
}

impl Trace {
    /// Puts every table in the order of time. A source calls this last.
    pub fn sort(&mut self) {
        self.work.sort();
        self.api_calls.sort();
        self.os_calls.sort();
        self.overheads.sort();
        self.ranges.sort();
        self.marks.sort();
        self.tracks.iter_mut().for_each(|track| track.spans.sort());
        self.memory.sort_by_key(|event| event.time);
    }

    /// The driver's log, if the file is a recording of the driver and no trace.
    pub fn driver_alone(&self) -> Option<&DriverLog> {
        self.driver.as_ref().filter(|_| self.about.counters_only)
    }

    /// For each stream, the position of its GPU in [`Trace::devices`].
    pub fn device_of_streams(&self) -> Vec<usize> {
        self.streams.map(|stream| self.devices.partition_point(|device| device.id < stream.device))
    }
}

/// The parts of a trace that a command will look at. Combine them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs(u16);

impl Needs {
    /// Kernels and graph launches.
    pub const COMPUTE: Self = Self(1);
    /// Copies and memsets.
    pub const COPIES: Self = Self(1 << 1);
    /// All GPU work.
    pub const WORK: Self = Self(Self::COMPUTE.0 | Self::COPIES.0);
    /// The grid and block of each kernel.
    pub const SHAPES: Self = Self(1 << 2);
    /// Runtime and driver calls. With them come the correlation ids of GPU work.
    pub const API_CALLS: Self = Self(1 << 3);
    /// Calls of the operating system's libraries.
    pub const OS_CALLS: Self = Self(1 << 4);
    /// The profiler's and the driver's overheads.
    pub const OVERHEADS: Self = Self(1 << 5);
    /// Ranges and marks.
    pub const ANNOTATIONS: Self = Self(1 << 6);
    /// Allocations.
    pub const MEMORY: Self = Self(1 << 7);
    /// Sampled metrics.
    pub const COUNTERS: Self = Self(1 << 8);
    /// Everything.
    pub const ALL: Self = Self(u16::MAX);

    /// Whether any part of `other` is needed.
    pub fn any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Both together; `|` for constants.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.and(other)
    }
}
