//! GPUs and what happens on them: work, allocations and sampled counters.

use crate::pool::id;
use crate::{Events, NameId};

/// All GPU work of a trace: kernels, graph launches, copies and memsets, in one table.
pub type Work = Events<OpId, StreamId>;

id!(
    /// An [`Op`] of a trace.
    OpId
);
id!(
    /// A [`Stream`] of a trace.
    StreamId
);

/// A GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Device {
    /// The number by which users choose it, and by which a [`Stream`] refers to it.
    pub id: u32,
    /// The product name.
    pub name: Option<String>,
    /// How many multiprocessors it has.
    pub multiprocessors: Option<u32>,
    /// How much memory it has.
    pub memory_bytes: Option<u64>,
    /// Where it is on the PCI bus.
    pub address: Option<String>,
}

impl Device {
    /// Such as `GPU 0: Tesla T4`.
    pub fn title(&self) -> String {
        match &self.name {
            Some(name) => format!("GPU {}: {name}", self.id),
            None => format!("GPU {}", self.id),
        }
    }
}

/// A queue of GPU work, owned by one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    /// The [`Device::id`] of its GPU.
    pub device: u32,
    /// The process's own number for that GPU. It differs from `device` where processes number GPUs differently.
    pub ordinal: u32,
    /// The process.
    pub pid: u32,
    /// The stream's number in that process.
    pub number: u32,
}

/// What a piece of GPU work did. Launches of one `Op` did the same amount of work, as far as a trace can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    /// The full name. Copies in one direction share a name, and so do all memsets.
    pub name: NameId,
    /// Its kind and size.
    pub kind: WorkKind,
}

/// The kinds of GPU work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkKind {
    /// A kernel, with its shape if that was recorded and loaded.
    Kernel(Option<LaunchShape>),
    /// A whole CUDA graph, traced as one piece: the kernels in it are not in the trace.
    Graph,
    /// A copy, or a migration of unified memory.
    Copy {
        /// From where to where.
        direction: Direction,
        /// The kind of the host's end; `None` if there is no such end, or it is of another or an unknown kind.
        host: Option<HostMemory>,
        /// Whether it is a migration that the program asked for.
        prefetch: bool,
        /// Its size.
        bytes: u64,
    },
    /// Memory filled with one value.
    Memset {
        /// Its size.
        bytes: u64,
    },
}

impl WorkKind {
    /// Whether this is a kernel or a graph, as opposed to moving or filling memory.
    #[inline]
    pub fn is_compute(self) -> bool {
        matches!(self, Self::Kernel(_) | Self::Graph)
    }

    /// The size of a copy or memset.
    #[inline]
    pub fn bytes(self) -> Option<u64> {
        match self {
            Self::Copy { bytes, .. } | Self::Memset { bytes } => Some(bytes),
            Self::Kernel(_) | Self::Graph => None,
        }
    }

    /// The shape of a kernel.
    pub fn shape(self) -> Option<LaunchShape> {
        if let Self::Kernel(shape) = self { shape } else { None }
    }

    /// `kernel`, `graph`, `copy` or `memset`.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Kernel(_) => "kernel",
            Self::Graph => "graph",
            Self::Copy { .. } => "copy",
            Self::Memset { .. } => "memset",
        }
    }
}

/// The grid and block of a kernel launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaunchShape {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
}

/// The kinds of host memory that a program copies to and from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HostMemory {
    /// Page-locked, so the GPU reaches it directly.
    Pinned,
    /// Ordinary memory, which the driver copies through a buffer of its own.
    Pageable,
}

/// Where a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    /// From the host to a GPU.
    HostToDevice,
    /// From a GPU to the host.
    DeviceToHost,
    /// Within one GPU.
    DeviceToDevice,
    /// From one GPU to another.
    PeerToPeer,
    /// Within the host.
    HostToHost,
    /// Unified memory migrating to a GPU.
    UnifiedHostToDevice,
    /// Unified memory migrating to the host.
    UnifiedDeviceToHost,
    /// Unified memory migrating between GPUs.
    UnifiedDeviceToDevice,
    /// Not recorded.
    Unknown,
}

impl Direction {
    /// Whether the driver moved unified memory, as opposed to the program asking for a copy.
    pub fn is_migration(self) -> bool {
        matches!(self, Self::UnifiedHostToDevice | Self::UnifiedDeviceToHost | Self::UnifiedDeviceToDevice)
    }

    /// The direction in words.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::HostToDevice => "host to device",
            Self::DeviceToHost => "device to host",
            Self::DeviceToDevice => "device to device",
            Self::PeerToPeer => "peer to peer",
            Self::HostToHost => "host to host",
            Self::UnifiedHostToDevice => "unified memory to device",
            Self::UnifiedDeviceToHost => "unified memory to host",
            Self::UnifiedDeviceToDevice => "unified memory between devices",
            Self::Unknown => "unknown direction",
        }
    }
}

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemoryKind {
    /// On the GPU: linear memory, arrays and static variables.
    Device,
    /// Unified memory, which moves between host and GPU.
    Managed,
    /// Page-locked host memory.
    Pinned,
    /// Anything else.
    Other,
}

impl MemoryKind {
    /// The kind in words.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Device => "device memory",
            Self::Managed => "managed memory",
            Self::Pinned => "pinned host memory",
            Self::Other => "other memory",
        }
    }
}

/// An allocation, or the release of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryEvent {
    /// When it happened.
    pub time: i64,
    /// The [`Device::id`] that it was made for.
    pub device: u32,
    /// The process.
    pub pid: u32,
    /// The address, which pairs a release with its allocation.
    pub address: u64,
    /// The size.
    pub bytes: u64,
    /// Where it lives.
    pub kind: MemoryKind,
    /// Whether this is the release.
    pub freed: bool,
}
