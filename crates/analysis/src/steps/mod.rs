//! The steps that a program repeats: from its own ranges, from its graph launches, or from the order of its kernels.

mod ranges;
mod sequence;

use gpusight_model::units::{counted, duration};
use gpusight_model::{Interval, LabelId, NameId, Trace};

use crate::summary::quantile;
use crate::{Gpu, Job, Summary, quoted};

/// Fewer repeats than this are not called steps, unless the user names them.
const LEAST_STEPS: usize = 3;
/// An early step is warm-up if it takes this many times as long as those that follow.
const WARM_UP_FACTOR: f64 = 1.25;
const MOST_WARM_UP: usize = 20;

/// How steps were found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// They are the ranges of this folded name.
    Ranges(String),
    /// Each begins with the launch of a graph.
    Graphs,
    /// Each begins with this kernel, and most have the same kernels.
    Sequence(NameId),
}

impl Source {
    /// A fixed word for scripts.
    pub fn key(&self, trace: &Trace) -> &'static str {
        match self {
            Self::Ranges(name) if trace.about.step_range.is_some_and(|own| *own == crate::folding::fold(name)) => {
                "profiler-step"
            }
            Self::Ranges(_) if trace.about.range_noun.is_some() => "range",
            Self::Ranges(_) => "nvtx",
            Self::Graphs => "graph",
            Self::Sequence(_) => "kernel-sequence",
        }
    }

    /// Such as ``NVTX ranges `step #` ``.
    pub fn phrase(&self, job: &Job<'_>) -> String {
        match self {
            Self::Ranges(name) => format!("{} {}", job.trace.about.ranges(), quoted(name)),
            Self::Graphs => "graph launches".into(),
            Self::Sequence(kernel) => format!("the kernels that repeat from {}", quoted(job.label(*kernel))),
        }
    }
}

/// One repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// When. Steps do not overlap.
    pub time: Interval,
    /// Its range's own name, if it has one.
    pub label: Option<LabelId>,
}

/// The steps of one GPU.
#[derive(Clone, Debug)]
pub struct Steps {
    /// How they were found.
    pub source: Source,
    /// All of them, in order.
    pub all: Vec<Step>,
    /// How many of the first are warm-up. At least one step is not.
    pub warm_up: usize,
    /// The durations of the rest.
    pub summary: Summary,
}

/// The step that the user named is not in the trace.
#[derive(Debug, thiserror::Error)]
#[error("--step {name} matches no range that launches GPU work, and no kernel that repeats{choices}")]
pub struct StepError {
    name: String,
    choices: String,
}

/// The steps of each of `gpus`, where it has any. `name` is that of the ranges, or of a kernel, to go by.
pub fn find(job: &Job<'_>, gpus: &[Gpu<'_>], name: Option<&str>) -> Result<Vec<Option<Steps>>, StepError> {
    use rayon::prelude::*;
    let of_gpu = |gpu| {
        let (source, all) = match name {
            Some(name) => ranges::named(job, gpu, name).or_else(|| sequence::named(job, gpu, name)),
            None => {
                // Many traces have ranges and no steps in them, so neither search waits for the other.
                let (by_ranges, by_sequence) = rayon::join(|| ranges::find(job, gpu), || sequence::find(job, gpu));
                by_ranges.or(by_sequence)
            }
        }?;
        let mut durations: Vec<i64> = all.iter().map(|step| step.time.duration()).collect();
        let warm_up = warm_up(&durations);
        Some(Steps { source, all, warm_up, summary: Summary::of(&mut durations[warm_up..])? })
    };
    let steps: Vec<_> = gpus.par_iter().map(of_gpu).collect();
    match name {
        Some(name) if steps.iter().all(Option::is_none) => {
            let choices = ranges::choices(job, gpus).join(", ");
            let choices = if choices.is_empty() { choices } else { format!("; the ranges include {choices}") };
            Err(StepError { name: name.into(), choices })
        }
        _ => Ok(steps),
    }
}

/// The first steps are often slow for reasons that do not last. The second may be, even after a quick first.
fn warm_up(durations: &[i64]) -> usize {
    let most = (durations.len() / 3).min(MOST_WARM_UP);
    let mut later: Vec<i64> = durations[most..].iter().copied().take(2 * MOST_WARM_UP).collect();
    if later.is_empty() {
        return 0;
    }
    let usual = (quantile(&mut later, 0.5) * WARM_UP_FACTOR).max(quantile(&mut later, 0.75) * 1.1);
    let is_slow = |&step: &usize| durations[step] as f64 > usual;
    let first = (0..most.min(2).min(1 + durations.len() / 10)).rfind(is_slow).map_or(0, |last| last + 1);
    first + (first..most).take_while(is_slow).count()
}

impl Steps {
    /// Those that are not warm-up.
    pub fn steady(&self) -> &[Step] {
        &self.all[self.warm_up..]
    }

    /// The position in `all` of the longest of those.
    pub fn worst(&self) -> usize {
        self.warm_up + self.steady().iter().position(|step| step.time.duration() == self.summary.max).unwrap_or(0)
    }

    /// When the warm-up is over.
    pub fn steady_from(&self) -> i64 {
        if self.warm_up == 0 { i64::MIN } else { self.steady()[0].time.start }
    }

    /// The name of the range of the step at this position, if that has a counter.
    pub fn own_name<'a>(&self, trace: &'a Trace, position: usize) -> Option<&'a str> {
        let own = trace.names[trace.labels[self.all[position].label?].name].trim_end();
        Some(own).filter(|own| matches!(&self.source, Source::Ranges(folded) if own != folded))
    }

    /// What to call the step at this position: by its own name, or else by its number from 1.
    pub fn name(&self, job: &Job<'_>, position: usize) -> String {
        self.own_name(job.trace, position).map_or_else(|| format!("step {}", position + 1), quoted)
    }

    /// Such as ``118 steps from NVTX ranges `step #`, after 2 of warm-up``.
    pub fn phrase(&self, job: &Job<'_>) -> String {
        let ns = self.all[..self.warm_up].iter().map(|step| step.time.duration()).sum();
        let warm_up =
            if ns == 0 { String::new() } else { format!(", after {} of warm-up ({})", self.warm_up, duration(ns)) };
        format!("{} from {}{warm_up}", counted(self.summary.count, "step"), self.source.phrase(job))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn warm_up_is_the_slow_start_and_nothing_later() {
        let with = |first: &[i64]| super::warm_up(&[first, &[10; 40]].concat());
        assert_eq!([with(&[]), with(&[11]), with(&[90, 30, 14, 14]), with(&[9, 50])], [0, 0, 4, 2]);
        assert_eq!(with(&[10, 10, 90]), 0);
        assert_eq!([super::warm_up(&[]), super::warm_up(&[50]), super::warm_up(&[50, 10, 10])], [0, 0, 1]);
    }
}
