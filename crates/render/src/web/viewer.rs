//! One trace, ready to answer the front end.

use gpusight_analysis::diagnosis::Diagnosis;
use gpusight_analysis::stutter::Stutter;
use gpusight_analysis::{Job, browse};
use gpusight_model::timeline::{Content, Role, Timeline};
use gpusight_model::{Id, Interval};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::tracks::{self, LaneData, PointData};

/// A search highlights the spans of up to so many kinds, and finds all.
const MOST_HIGHLIGHTED: usize = 50_000;
/// A selection's statistics have so many rows for each group.
const MOST_SUMS: usize = 100;
/// Further from zero than this, a browser's numbers would lose nanoseconds.
const EXACT_NS: i64 = 1 << 50;

/// A trace with its diagnosis and its timeline.
pub struct Viewer<'a> {
    /// What the page calls the trace.
    pub name: String,
    pub(super) warnings: Vec<String>,
    pub(super) job: &'a Job<'a>,
    /// Why its GPUs were slow.
    pub diagnosis: Diagnosis,
    /// What the page says of the job whose ranks the trace is made of; `web/types.js` describes it.
    pub ranks: Option<Value>,
    pub(super) stutter: Option<Stutter>,
    pub(super) timeline: Timeline<'a>,
    pub(super) extent: Interval,
    origin: i64,
    /// For each thread, its first lane of API calls.
    pub(super) call_lanes: Vec<Option<usize>>,
}

impl<'a> Viewer<'a> {
    /// `timeline` is that of the job's trace, and gets its steps and memory use here.
    pub fn new(
        name: String,
        warnings: Vec<String>,
        job: &'a Job<'a>,
        diagnosis: Diagnosis,
        mut timeline: Timeline<'a>,
    ) -> Self {
        browse::add_derived_tracks(&mut timeline, &diagnosis.gpus);
        let extent = timeline.extent().unwrap_or(Interval::new(0, 1));
        let origin =
            if extent.start.abs() > EXACT_NS { extent.start - extent.start.rem_euclid(1_000_000_000) } else { 0 };
        let mut call_lanes = job.trace.threads.map(|_| None);
        for track in timeline.groups.values().flatten() {
            if let Content::Spans(Role::ApiCall, lanes) = &track.content {
                let call = job.trace.api_calls.get(timeline.lane(lanes.start).rows()[0] as usize);
                call_lanes[call.place.index()] = Some(lanes.start);
            }
        }
        let stutter = job.trace.driver.as_ref().map(|log| Stutter::of(job.trace, log));
        Self { name, warnings, job, diagnosis, ranks: None, stutter, timeline, extent, origin, call_lanes }
    }

    /// A time as the browser has it.
    pub(super) fn offset(&self, time: i64) -> i64 {
        time - self.origin
    }

    pub(super) fn offsets(&self, time: Interval) -> [i64; 2] {
        [time.start, time.end].map(|time| self.offset(time))
    }

    /// A time from the browser on the trace's clock.
    fn time(&self, offset: i64) -> i64 {
        offset.saturating_add(self.origin).clamp(Interval::ALL.start / 2, Interval::ALL.end)
    }

    fn window_of(&self, [from, to]: [i64; 2]) -> Interval {
        Interval::new(self.time(from), self.time(to.max(from)))
    }

    /// The overview, and the outline of the timeline.
    pub fn opening(&self) -> String {
        json!({ "overview": self.overview(), "outline": self.outline() }).to_string()
    }

    pub(super) fn origin_seconds(&self) -> i64 {
        self.origin / 1_000_000_000
    }

    /// What these lanes and series show in a window of so many pixels; `None` if there are no such.
    pub fn window(&self, lanes: &[usize], series: &[usize], window: [i64; 2], pixels: u32) -> Option<String> {
        #[derive(serde::Serialize)]
        struct Window {
            lanes: Vec<LaneData>,
            series: Vec<PointData>,
            labels: Vec<(usize, tracks::Label)>,
        }
        let (timeline, window) = (&self.timeline, self.window_of(window));
        if lanes.iter().any(|&lane| lane >= timeline.lane_count())
            || series.iter().any(|&one| one >= timeline.series.len())
        {
            return None;
        }
        let pixel_ns = (window.duration() / i64::from(pixels.max(1))).min(1 << 56);
        let of_lane = |&lane: &usize| {
            let (spans, mut items) = (timeline.lane(lane), Vec::new());
            // With a neighbour on each side, so that the keyboard can step to it.
            let seen = spans.touching(window);
            spans.items(seen.start.saturating_sub(1)..seen.start, 0, &mut items);
            spans.items(seen.clone(), pixel_ns, &mut items);
            spans.items(seen.end..seen.end + 1, 0, &mut items);
            LaneData::of(self, lane, &items)
        };
        let lanes: Vec<_> = lanes.par_iter().map(of_lane).collect();
        let series = series.iter().map(|&one| PointData::of(self, one, &timeline.series[one].points(window, pixel_ns)));
        let mut kinds: Vec<usize> = lanes.iter().flat_map(LaneData::kinds).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let labels = kinds.into_iter().map(|kind| (kind, self.label(kind))).collect();
        serde_json::to_string(&Window { series: series.collect(), lanes, labels }).ok()
    }

    /// The full name and the facts of a kind.
    pub fn kind(&self, kind: usize) -> Option<String> {
        (kind < self.timeline.kind_count()).then(|| self.facts(kind).to_string())
    }

    /// The spans with `text` in a name of theirs, in any case, or with just that name if it is in quotes; and the next one from a start and a lane.
    pub fn search(&self, text: &str, (time, lane): (i64, u32), backwards: bool) -> String {
        let (text, exact) =
            (text.trim().to_lowercase(), text.trim().strip_prefix('"').and_then(|text| text.strip_suffix('"')));
        let is_match = |name: &str| exact.map_or_else(|| name.to_lowercase().contains(&text), |exact| name == exact);
        let wanted = |kind| {
            let kind = self.timeline.kind(kind);
            is_match(&kind.name)
                || kind.op.is_some_and(|(_, op)| is_match(self.job.label(op.name)))
                || text.contains('#') && browse::family(&kind).is_some_and(|family| is_match(&family))
        };
        let matches = browse::search(&self.timeline, wanted, (self.time(time), lane as usize), backwards);
        let found = matches.found.map(|((_, lane), row, position)| {
            let [start, end] = self.offsets(self.timeline.lane(lane).time(row));
            json!({ "lane": lane, "start": start, "end": end, "position": position })
        });
        let kinds = Some(matches.kinds).filter(|kinds| kinds.len() <= MOST_HIGHLIGHTED);
        json!({ "count": matches.count, "kinds": kinds, "found": found }).to_string()
    }

    /// The statistics of a selected time.
    pub fn sums(&self, window: [i64; 2]) -> String {
        let sums = browse::sums(&self.timeline, self.window_of(window));
        let shown = sums.chunk_by(|a, b| a.owner == b.owner).flat_map(|group| group.iter().take(MOST_SUMS));
        let rows: Vec<Value> = shown
            .map(|sum| {
                let family = browse::family(&self.timeline.kind(sum.kind)).map(|family| tracks::short(&family));
let (group, name) = (self.group_title(sum.owner), family.unwrap_or_else(|| self.label(sum.kind).0));
                json!({ "group": group, "name": name, "count": sum.count, "inside": sum.inside_ns, "longest": sum.longest_ns })
            })
            .collect();
        let note =
            (rows.len() < sums.len()).then(|| format!("Only the largest {MOST_SUMS} names of each group are listed."));
        json!({ "rows": rows, "note": note }).to_string()
    }
}
