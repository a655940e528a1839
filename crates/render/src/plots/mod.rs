//! The plots. Each gives `None` where the trace has nothing for it to show.

mod all;
mod bars;
mod diff;
mod memops;
mod memory;
mod page;
mod ranks;
mod steps;
mod summary;
mod telemetry;
mod timeline;

pub use all::{Look, MAX_GPUS, Plot, Plots, all};
pub use diff::diff;
use gpusight_analysis::ranking::{Choice, MAX_ROWS, Ranking};
use gpusight_analysis::{Gpu, labels};
use gpusight_model::{Interval, NameId, Trace};
pub use ranks::ranks;
use rustc_hash::FxHashMap;
pub use timeline::ColourBy;

use crate::font::Weight;

/// What all plots of one trace share.
struct Subject<'a> {
    trace: &'a Trace,
    /// What the pictures call the trace.
    name: &'a str,
    gpus: &'a [(Gpu<'a>, Ranking)],
    threshold: f64,
    labels: FxHashMap<NameId, String>,
}

impl<'a> Subject<'a> {
    /// `gpus` were ranked by `threshold`, and each gets a panel.
    fn new(trace: &'a Trace, name: &'a str, gpus: &'a [(Gpu<'a>, Ranking)], threshold: f64) -> Self {
        Self { trace, name, gpus, threshold, labels: labels::of_work(trace, |c| Weight::Regular.lacks(c)) }
    }

    /// The time to show: what the user asked for, and where that is open, as far as `extent`.
    fn window(&self, extent: Interval) -> Interval {
        let asked = self.trace.window.unwrap_or(Interval::ALL);
        let start = if asked.start == Interval::ALL.start { extent.start } else { asked.start };
        let end = if asked.end == Interval::ALL.end { extent.end } else { asked.end };
        Interval::new(start, end.max(start + 1))
    }

    /// Says which rows a panel has, where that is not the usual choice.
    fn choice(&self, ranking: &Ranking) -> String {
        match ranking.choice {
            Choice::AboveThreshold => String::new(),
            Choice::NonePassed => format!("; nothing is above {}%, so these are the largest", self.threshold),
            Choice::TooManyPassed => format!("; only the largest {MAX_ROWS} have a row"),
        }
    }
}
