//! Any table of events, as a timeline sees it.

use std::borrow::Cow;

use super::lane::Times;
use crate::{Annotations, Calls, Id, LabelId, NameId, Op, OpId, SpanTrack, Trace};

/// What the spans of a track stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// GPU work.
    Work,
    /// Calls of the GPU's API.
    ApiCall,
    /// Calls of the operating system.
    OsCall,
    /// The profiler's and the driver's overheads.
    Overhead,
    /// The program's own ranges.
    Range,
    /// Its instants.
    Mark,
    /// Calls of the kernel driver, and its RPCs.
    Driver,
    /// Waits for the kernel driver's locks.
    LockWait,
    /// Anything else.
    #[default]
    Other,
}

/// What spans with the same name and size have in common.
#[derive(Clone, Debug)]
pub struct Kind<'a> {
    /// What they stand for.
    pub role: Role,
    /// Their full name.
    pub name: Cow<'a, str>,
    /// Their op, if they are GPU work.
    pub op: Option<(OpId, Op)>,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each track")]
pub(super) enum Table<'a> {
    Work,
    Calls(Role, &'a Calls),
    Annotations(Role, &'a Annotations),
    Own(Cow<'a, SpanTrack>),
}

impl Table<'_> {
    pub fn role(&self) -> Role {
        match self {
            Self::Work => Role::Work,
            Self::Calls(role, _) | Self::Annotations(role, _) => *role,
            Self::Own(track) => track.role,
        }
    }

    pub fn times<'a>(&'a self, trace: &'a Trace) -> Times<'a> {
        match self {
            Self::Work => trace.work.times(),
            Self::Calls(_, calls) => calls.times(),
            Self::Annotations(_, annotations) => annotations.times(),
            Self::Own(track) => track.spans.times(),
        }
    }

    /// How many kinds there could be.
    pub fn kinds(&self, trace: &Trace) -> usize {
        match self {
            Self::Work => trace.ops.values().len(),
            Self::Calls(..) => trace.names.count(),
            Self::Annotations(..) => trace.labels.values().len(),
            Self::Own(track) => track.names.count(),
        }
    }

    #[inline]
    pub fn kind_of(&self, trace: &Trace, row: usize) -> usize {
        match self {
            Self::Work => trace.work.what(row).index(),
            Self::Calls(_, calls) => calls.what(row).index(),
            Self::Annotations(_, annotations) => annotations.what(row).index(),
            Self::Own(track) => track.spans.what(row).index(),
        }
    }

    pub fn kind<'a>(&'a self, trace: &'a Trace, kind: usize) -> Kind<'a> {
        let op = matches!(self, Self::Work).then(|| (OpId::at(kind), trace.ops[OpId::at(kind)]));
        let name = match self {
            Self::Work => trace.names[trace.ops[OpId::at(kind)].name].into(),
            Self::Calls(..) => trace.names[NameId::at(kind)].into(),
            Self::Annotations(..) => match trace.labels[LabelId::at(kind)] {
                label if label.domain.is_some() => label.qualified(&trace.names).into(),
                label => trace.names[label.name].into(),
            },
            Self::Own(track) => track.names[NameId::at(kind)].into(),
        };
        Kind { role: self.role(), name, op }
    }
}
