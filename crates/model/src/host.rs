//! What happens on the host's threads: calls, and the program's own annotations.

use crate::pool::id;
use crate::{Events, NameId, Names};

/// Calls of functions, by name.
pub type Calls = Events<NameId, ThreadId>;

/// Ranges or marks that the program made, such as NVTX's.
pub type Annotations = Events<LabelId, ThreadId>;

id!(
    /// A [`Thread`] of a trace.
    ThreadId
);
id!(
    /// A [`Label`] of a trace.
    LabelId
);

/// A thread of the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread {
    /// Its process.
    pub pid: u32,
    /// Its number.
    pub tid: u32,
}

/// What a range or mark is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// The domain, which keeps one library's names apart from another's; `None` for the default one.
    pub domain: Option<NameId>,
    /// The text.
    pub name: NameId,
    /// How it was opened and closed.
    pub style: RangeStyle,
}

impl Label {
    /// `domain:name`, with nothing before the colon in the default domain.
    pub fn qualified(&self, names: &Names) -> String {
        format!("{}:{}", self.domain.map_or("", |domain| &names[domain]), &names[self.name])
    }
}

/// How a range was opened and closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RangeStyle {
    /// Pushed and popped, so it nests within its thread. Marks have this style too.
    PushPop,
    /// Started and ended by handle, on one thread. Such ranges may overlap in any way.
    StartEnd,
    /// Started on one thread and ended on another.
    AcrossThreads,
}
