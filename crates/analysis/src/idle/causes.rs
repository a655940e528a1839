//! What a GPU can be waiting for.

use std::sync::Arc;

use gpusight_model::Id;

use crate::{CallKind, quoted};

/// The kinds of thing that keep work from a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    /// The thread runs code of which the trace knows nothing.
    Untraced,
    /// The work has been launched, but does not start.
    Queued,
    /// The thread runs its own code, inside a named range.
    Range,
    /// It is in a CUDA call.
    Call(CallKind),
    /// It is in a call of the operating system.
    OsCall,
    /// The driver loads or compiles code on it.
    ModuleLoad,
    /// The profiler holds it up.
    Profiler,
    /// The kernel driver holds it up.
    DriverStall,
}

impl Activity {
    /// The activity behind an overhead of this name; `None` where the thread only waits for a busy GPU.
    pub(super) fn of_overhead(name: &str) -> Option<Self> {
        match () {
            () if name.contains("Command Buffer Full") => None,
            () if ["Loading", "JIT", "Compiler"].iter().any(|word| name.contains(word)) => Some(Self::ModuleLoad),
            () => Some(Self::Profiler),
        }
    }

    /// A fixed word for scripts.
    pub fn key(self) -> &'static str {
        match self {
            Self::Untraced => "untraced",
            Self::Queued => "queued",
            Self::Range => "range",
            Self::Call(CallKind::LoadCode) | Self::ModuleLoad => "module-load",
            Self::Call(_) => "cuda-call",
            Self::OsCall => "os-call",
            Self::Profiler => "profiler",
            Self::DriverStall => "driver-stall",
        }
    }
}

/// An activity, by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    /// Its kind.
    pub activity: Activity,
    /// The name of the call, range or overhead, or what happened in the driver; empty for the kinds that have none.
    pub name: Arc<str>,
}

impl Cause {
    /// Such as ``the OS call `read` ``.
    pub fn phrase(&self) -> String {
        let name = quoted(&self.name);
        match self.activity {
            Activity::Untraced => "host code, not traced".into(),
            Activity::Queued => "launched work waiting to start".into(),
            Activity::Range => format!("host code in {name}"),
            Activity::Call(CallKind::LoadCode) | Activity::ModuleLoad => format!("module load {name}"),
            Activity::Call(_) if self.name.starts_with("hip") => format!("HIP call {name}"),
            Activity::Call(_) => format!("CUDA call {name}"),
            Activity::OsCall => format!("OS call {name}"),
            Activity::DriverStall => format!("in the driver, {}", self.name),
            Activity::Profiler => format!("profiler overhead {name}"),
        }
    }
}

/// A [`Cause`] of a [`crate::Job`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CauseId(u32);

impl CauseId {
    pub(crate) const UNTRACED: Self = Self(0);
    pub(crate) const QUEUED: Self = Self(1);
}

impl Id for CauseId {
    fn at(index: usize) -> Self {
        Self(index as u32)
    }

    fn index(self) -> usize {
        self.0 as usize
    }
}

impl crate::Job<'_> {
    /// The cause with this id.
    pub fn cause(&self, id: CauseId) -> &Cause {
        &self.threads().causes[id]
    }
}
