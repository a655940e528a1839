//! Copies and memsets by the way that they take.

use std::collections::BTreeMap;

use gpusight_model::{Direction, HostMemory, Id, WorkKind};

use crate::Gpu;

/// Several times what any GPU's memory can do. Some drivers record the duration of only a part of a large memset.
const MOST_BYTES_PER_SECOND: f64 = 50e12;

/// The bytes per second of a transfer, unless its duration cannot be right.
pub fn bandwidth(bytes: f64, ns: i64) -> Option<f64> {
    Some(bytes * 1e9 / ns as f64).filter(|&rate| rate <= MOST_BYTES_PER_SECOND)
}

/// A way to move or fill memory. Transfers on one route should reach the same bandwidth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Route {
    /// A copy or a migration.
    Copy(Direction, Option<HostMemory>),
    /// A memset.
    Memset,
}

impl Route {
    /// The route of a copy or memset.
    pub fn of(kind: WorkKind) -> Option<Self> {
        match kind {
            WorkKind::Copy { direction, host, .. } => Some(Self::Copy(direction, host)),
            WorkKind::Memset { .. } => Some(Self::Memset),
            WorkKind::Kernel(_) | WorkKind::Graph => None,
        }
    }

    /// Such as `host to device, pageable`.
    pub fn phrase(self) -> String {
        match self {
            Self::Copy(direction, Some(HostMemory::Pageable)) => format!("{}, pageable", direction.phrase()),
            Self::Copy(direction, Some(HostMemory::Pinned)) => format!("{}, pinned", direction.phrase()),
            Self::Copy(direction, None) => direction.phrase().into(),
            Self::Memset => "memset".into(),
        }
    }
}

/// What went over one route.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// How many transfers.
    pub count: usize,
    /// Their summed size.
    pub bytes: f64,
    /// Their summed time.
    pub total_ns: i64,
}

impl Traffic {
    /// Bytes per second while transferring.
    pub fn bandwidth(&self) -> Option<f64> {
        bandwidth(self.bytes, self.total_ns)
    }

    /// Counts one more transfer.
    pub fn add(&mut self, bytes: u64, ns: i64) {
        *self = Self { count: self.count + 1, bytes: self.bytes + bytes as f64, total_ns: self.total_ns + ns };
    }
}

/// The traffic of one GPU on each route that it used.
pub fn traffic(gpu: &Gpu<'_>) -> BTreeMap<Route, Traffic> {
    let ops = gpu.trace.ops.map(|op| Route::of(op.kind).zip(op.kind.bytes()));
    let mut routes: BTreeMap<Route, Traffic> = BTreeMap::new();
    for event in gpu.work() {
        if let Some((route, bytes)) = ops[event.what.index()] {
            routes.entry(route).or_default().add(bytes, event.time.duration());
        }
    }
    routes
}
