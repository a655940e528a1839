//! Chooses the times of a large trace that a report keeps in full.

use gpusight_model::Interval;
use gpusight_model::timeline::Timeline;

use super::Viewer;

/// The costliest so many findings get a window.
const MOST_WINDOWS: usize = 8;

/// The spans and samples that touch `window`.
pub(super) fn events_in(timeline: &Timeline<'_>, window: Interval) -> usize {
    let spans: usize = (0..timeline.lane_count()).map(|lane| timeline.lane(lane).touching(window).len()).sum();
    let samples = timeline.series.iter().map(|series| {
        let times = &series.counter.times;
        times.partition_point(|&time| time <= window.end) - times.partition_point(|&time| time < window.start)
    });
    spans + samples.sum::<usize>()
}

/// The widest window around `middle` that holds at most `most` events.
fn around(timeline: &Timeline<'_>, extent: Interval, middle: i64, most: usize) -> Option<Interval> {
    let window =
        |reach: i64| Interval::new(middle.saturating_sub(reach), middle.saturating_add(reach)).intersection(extent);
    let fits = |reach| window(reach).is_none_or(|window| events_in(timeline, window) <= most);
    let (mut low, mut high) = (0, extent.duration());
    while high - low > high / 100 + 1 {
        let reach = low + (high - low) / 2;
        if fits(reach) { low = reach } else { high = reach }
    }
    window(low).filter(|_| fits(low))
}

impl Viewer<'_> {
    /// Windows around the findings, in order and apart, that hold at most `most` events together.
    pub(super) fn detail_windows(&self, most: usize) -> Vec<Interval> {
        let findings = self.diagnosis.findings.iter().filter(|found| found.kind.has_cost());
        let nested = findings.flat_map(|found| [found].into_iter().chain(&found.includes));
        let late =
            self.ranks.as_ref().and_then(|job| serde_json::from_value(job["findings"][0]["window"].clone()).ok());
        let mut middles: Vec<i64> = late
            .into_iter()
            .chain(nested.map(|found| found.window))
            .chain(self.stutter_windows())
            .take(MOST_WINDOWS)
            .map(|time| time.start + time.duration() / 2)
            .collect();
        // A usual step shows what the rest of the run is like.
        let usual = self.diagnosis.steps().map(|(_, steps)| steps.steady()[steps.summary.count / 2].time);
        let work = self.diagnosis.gpus.first().map_or(self.extent, |gpu| gpu.span);
        middles.push(usual.map_or(work.start + work.duration() / 2, |step| step.start));
        middles.sort();
        middles.dedup();

        let mut windows: Vec<Interval> = Vec::new();
        let mut chosen: Vec<_> = middles
            .iter()
            .filter_map(|&middle| around(&self.timeline, self.extent, middle, most / middles.len()))
            .collect();
        chosen.sort();
        for window in chosen {
            match windows.last_mut() {
                Some(last) if window.start <= last.end => *last = last.hull(window),
                _ => windows.push(window),
            }
        }
        windows
    }
}
