//! What a log of the kernel driver says about stutter.

pub mod diff;
mod hitches;
mod pollers;
mod stalls;

use gpusight_model::driver::DriverLog;
use gpusight_model::units::{count, counted, duration, moment, percent, share};
use gpusight_model::{Interval, Trace, Union};
pub use hitches::{Cause, Change, Hitch};
pub use pollers::Poller;
use rustc_hash::FxHashMap;
pub use stalls::{Stall, Why, stalls};

/// One cause, wherever it shows.
#[derive(Clone, Debug)]
pub struct Culprit {
    /// Its case of median length.
    pub cause: Cause,
    /// How many of the user's markers it explains.
    pub hitches: usize,
    /// How often it happens in the whole capture.
    pub count: usize,
    /// For how long.
    pub total_ns: i64,
    /// Its longest case.
    pub worst: Interval,
    /// The percentage of the capture in which a marker that is set by chance would follow it within a second.
    pub chance_percent: f64,
}

impl Culprit {
    /// What shows it.
    pub fn evidence(&self) -> Vec<String> {
        let when = match self.count {
            1 => format!("It happens once, at {}", moment(self.worst.start)),
            _ if self.total_ns == 0 => {
                format!("It happens {} times, first at {}", count(self.count), moment(self.worst.start))
            }
            times => format!(
                "It happens {} times, for {} in all; the longest is {}, at {}",
                count(times),
                duration(self.total_ns),
                duration(self.worst.duration()),
                moment(self.worst.start)
            ),
        };
        let doubt = format!(
            "It is so frequent that {} of markers would follow it by chance; see whether the stutter goes with it",
            percent(self.chance_percent)
        );
        let doubt = (self.hitches > 0 && self.count > 1 && self.chance_percent >= 50.0).then_some(doubt);
        self.cause.details.iter().cloned().chain([when]).chain(doubt).collect()
    }
}

/// The whole answer.
#[derive(Clone, Debug)]
pub struct Stutter {
    /// In a line.
    pub headline: String,
    /// Those that explain the most markers first, and then the costliest.
    pub culprits: Vec<Culprit>,
    /// One for each marker.
    pub hitches: Vec<Hitch>,
    /// The costliest first.
    pub pollers: Vec<Poller>,
}

fn culprits(log: &DriverLog, causes: &[Cause], hitches: &[Hitch]) -> Vec<Culprit> {
    let mut groups: FxHashMap<&str, [Vec<&Cause>; 2]> = FxHashMap::default();
    // A holder's own call is told of with the wait that it caused.
    causes
        .iter()
        .filter(|cause| cause.rank >= 0)
        .for_each(|cause| groups.entry(&cause.key).or_default()[0].push(cause));
    let marked = hitches.iter().filter(|hitch| hitch.is_marked()).filter_map(|hitch| hitch.cause.as_ref());
    marked.for_each(|cause| groups.entry(&cause.key).or_default()[1].push(cause));
    let culprit = |[all, mut marked]: [Vec<&Cause>; 2]| {
        let (hitches, mut followed) = (marked.len(), Union::default());
        for cause in &all {
            followed.add(Interval::new(cause.time.start, cause.time.end + 1_000_000_000));
        }
        let worst = all.iter().rev().max_by_key(|cause| cause.time.duration())?.time;
        if marked.is_empty() {
            marked.clone_from(&all);
        }
        marked.sort_by_key(|cause| cause.time.duration());
        Some(Culprit {
            cause: marked[marked.len() / 2].clone(),
            hitches,
            count: all.len(),
            total_ns: all.iter().map(|cause| cause.time.duration()).sum(),
            worst,
            chance_percent: share(followed.covered(), log.state.duration_ns).min(100.0),
        })
    };
    let mut culprits = Vec::from_iter(groups.into_values().filter_map(culprit));
    culprits.sort_by_key(|culprit| {
        std::cmp::Reverse((culprit.hitches, culprit.cause.rank, culprit.total_ns, culprit.worst))
    });
    culprits
}

impl Stutter {
    /// Of `log`, which is a part of `trace`.
    pub fn of(trace: &Trace, log: &DriverLog) -> Self {
        let causes = hitches::causes(log);
        let hitches = hitches::of(trace, log, &causes);
        let culprits = culprits(log, &causes, &hitches);
        let is_known = |hitch: &&Hitch| hitch.is_kept || hitch.cause.is_some();
        let (known, unknown): (Vec<_>, Vec<_>) = hitches.iter().filter(|hitch| hitch.is_marked()).partition(is_known);
        let (marked, unknown) = (known.len(), unknown.len());
        let (all_marked, slow) = (counted(marked, "marked hitch"), duration(log.state.warn_ns));
        let headline = match culprits.first() {
            Some(first) if first.hitches > 0 => format!("{} of {all_marked}: {}", first.hitches, first.cause.sentence),
            _ if log.state.events == 0 => "No call of the driver was seen".into(),
            _ if marked > 0 => {
                format!("0 of {all_marked} follow a stall of {slow} or more in the driver; look at the program itself")
            }
            _ if unknown > 0 => {
                format!("The recording was full before {}; raise --max-size", counted(unknown, "marked hitch"))
            }
            Some(first) => format!(
                "No hitch was marked. The worst in the driver, {}: {}",
                counted(first.count, "time"),
                first.cause.sentence
            ),
            None => format!("No stall: nothing in the driver held a thread up for {slow} or more"),
        };
        let late =
            (marked > 0 && unknown > 0).then(|| format!("; {} more came after the recording was full", count(unknown)));
        Self { headline: headline + &late.unwrap_or_default(), culprits, hitches, pollers: pollers::of(log) }
    }

    /// The hitches to tell of, if no more than `most` fit: the user's, or without any, the worst. In the order of time.
    pub fn chosen(&self, most: usize) -> Vec<&Hitch> {
        let has_marked = self.hitches.iter().any(Hitch::is_marked);
        let mut chosen = Vec::from_iter(self.hitches.iter().filter(|hitch| hitch.is_marked() == has_marked));
        if !has_marked {
            chosen.sort_by_key(|hitch| {
                std::cmp::Reverse(hitch.cause.as_ref().map(|cause| (cause.time.duration() == 0, cause.time.duration())))
            });
        }
        chosen.truncate(most);
        chosen.sort_by_key(|hitch| hitch.marker.time);
        chosen
    }
}

/// What is missing from a log, beyond its layers.
pub fn warnings(log: &DriverLog) -> Vec<String> {
    let state = &log.state;
    let lost = state.lost.filter(|&lost| lost > 0).map(|lost| {
        format!(
            "{} lost, so the totals are too low and a stall may be missed",
            counted(lost as usize, "event") + if lost == 1 { " was" } else { " were" }
        )
    });
    let thinned = state.thinned_from.map(|time| {
        format!(
            "from {} on, quick calls were kept only around your markers, to stay under --max-size; the totals have all",
            moment(time)
        )
    });
    let full = state
        .full_from
        .map(|time| format!("from {} on, the recording was full, and only the totals went on", moment(time)));
    [lost, thinned, full].into_iter().flatten().collect()
}
