//! Which kernels and graphs of a GPU deserve a row of their own.

use gpusight_model::NameId;
use gpusight_model::units::share;

use crate::summary::Groups;
use crate::{Gpu, Spread, Summary};

/// So many rows are shown when nothing passes the threshold.
const FALLBACK_ROWS: usize = 10;
/// More rows than this fit no page.
pub const MAX_ROWS: usize = 60;

/// A kernel or graph.
#[derive(Clone, Debug)]
pub struct Ranked {
    /// Its full name.
    pub name: NameId,
    /// Its durations.
    pub summary: Summary,
    /// How they are spread.
    pub spread: Spread,
}

/// How the rows of a [`Ranking`] were chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// They are all that pass the threshold.
    AboveThreshold,
    /// Nothing passes it, so they are the largest few.
    NonePassed,
    /// More than [`MAX_ROWS`] pass it, so they are the largest of those.
    TooManyPassed,
}

/// The kernels and graphs of one GPU, the largest total first.
#[derive(Clone, Debug)]
pub struct Ranking {
    /// Those that get a row.
    pub rows: Vec<Ranked>,
    /// The rest.
    pub others: Vec<Ranked>,
    /// Why those.
    pub choice: Choice,
    /// The summed time of both.
    pub total_ns: i64,
}

impl Ranking {
    /// Gives a row to what has more than `threshold` percent of the GPU's summed kernel and graph time.
    pub fn of(gpu: &Gpu<'_>, threshold: f64) -> Self {
        let trace = gpu.trace;
        let groups = Groups::new(trace.ops.values().iter().map(|op| op.kind.is_compute().then_some(op.name)));
        let all = groups.map(
            gpu.count(),
            |part| gpu.durations(part),
            |values| Some((Summary::of(values)?, Spread::of(values))),
        );
        let mut rows: Vec<_> =
            all.into_iter().map(|(name, (summary, spread))| Ranked { name, summary, spread }).collect();
        rows.sort_by_key(|row| (-row.summary.total, &trace.names[row.name]));
        let total_ns = rows.iter().map(|row| row.summary.total).sum();
        let (kept, choice) = match rows.partition_point(|row| share(row.summary.total, total_ns) > threshold) {
            0 if !rows.is_empty() => (FALLBACK_ROWS.min(rows.len()), Choice::NonePassed),
            passed if passed > MAX_ROWS => (MAX_ROWS, Choice::TooManyPassed),
            passed => (passed, Choice::AboveThreshold),
        };
        Self { others: rows.split_off(kept), rows, choice, total_ns }
    }
}
