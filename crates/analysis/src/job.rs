//! What the analyses of one trace share, worked out once.

use std::sync::OnceLock;

use gpusight_model::text::truncate;
use gpusight_model::{NameId, Trace};
use rustc_hash::FxHashMap;

use crate::breakdown::{self, Class};
use crate::folding::Folded;
use crate::idle::Threads;
use crate::{Launches, labels};

/// A trace, with its launches linked and its work and ranges sorted into kinds.
pub struct Job<'a> {
    /// The trace.
    pub trace: &'a Trace,
    /// The call behind each piece of work.
    pub launches: Launches,
    /// The class of each op.
    pub classes: Vec<Class>,
    pub(crate) folded: Folded,
    threads: OnceLock<Threads>,
    labels: OnceLock<FxHashMap<NameId, String>>,
}

impl<'a> Job<'a> {
    /// The trace must have its API calls loaded, and not narrowed.
    pub fn new(trace: &'a Trace) -> Self {
        let (launches, folded) = rayon::join(|| Launches::link(trace), || Folded::of(trace));
        let (threads, labels) = Default::default();
        Self { trace, launches, classes: breakdown::classes(trace), folded, threads, labels }
    }

    pub(crate) fn threads(&self) -> &Threads {
        self.threads.get_or_init(|| Threads::of(self))
    }

    /// The short label for a name of GPU work.
    pub fn label(&self, name: NameId) -> &str {
        &self.labels.get_or_init(|| labels::of_work(self.trace, |_| false))[&name]
    }
}

/// A name from a trace, between backticks, and with none in it.
pub fn quoted(name: &str) -> String {
    format!("`{}`", truncate(name, labels::WIDTH).replace('`', "'"))
}
