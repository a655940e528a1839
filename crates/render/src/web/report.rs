//! A report: the page with its traces in it, as much of them as fits.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gpusight_model::Interval;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::Viewer;
use super::detail::events_in;
use super::page::{Picture, page};
use super::tracks::{Label, LaneData, PointData};

/// No report is this large, so that it passes any mail server.
pub const MAX_REPORT_BYTES: usize = 10_000_000;
/// Events take 4 to 10 bytes each, and a browser draws this many without delay.
const MOST_EVENTS: usize = 800_000;
/// The rest of a large trace is summed up into this many stretches in each lane, or fewer where lanes are many.
const MOST_STRETCHES: usize = 20_000;

/// How much of each trace a report holds.
#[derive(Clone, Copy)]
struct Budget {
    events: usize,
    picture_bytes: usize,
}

#[derive(serde::Serialize)]
struct Events {
    outline: Value,
    lanes: Vec<LaneData>,
    series: Vec<PointData>,
    kinds: Vec<(usize, Label, Value)>,
}

impl Viewer<'_> {
    /// Every event in `detail`, and the others in items of `pixel_ns`.
    fn events(&self, detail: &[Interval], pixel_ns: i64) -> Events {
        let timeline = &self.timeline;
        let of_lane = |lane| {
            let (spans, mut items, mut done) = (timeline.lane(lane), Vec::new(), 0);
            for inside in detail.iter().map(|&window| spans.touching(window)) {
                spans.items(done..inside.start, pixel_ns, &mut items);
                spans.items(done.max(inside.start)..inside.end, 0, &mut items);
                done = done.max(inside.end);
            }
            spans.items(done..spans.rows().len(), pixel_ns, &mut items);
            LaneData::of(self, lane, &items)
        };
        let of_series = |(id, series): (usize, &gpusight_model::timeline::Series<'_>)| {
            let is_detailed = |time| detail.iter().any(|window| (window.start..=window.end).contains(&time));
            let mut points = series.points(Interval::ALL, pixel_ns);
            points.retain(|point| !is_detailed(point.time));
            points.extend(detail.iter().flat_map(|&window| series.points(window, 1)));
            points.sort_by_key(|point| point.time);
            points.dedup_by_key(|point| point.time);
            PointData::of(self, id, &points)
        };
        let lanes: Vec<_> = (0..timeline.lane_count()).into_par_iter().map(of_lane).collect();
        let mut is_used = vec![false; timeline.kind_count()];
        lanes.iter().flat_map(LaneData::kinds).for_each(|kind| is_used[kind] = true);
        let kinds =
            (0..is_used.len()).filter(|&kind| is_used[kind]).map(|kind| (kind, self.label(kind), self.facts(kind)));
        let series = timeline.series.iter().enumerate().map(of_series).collect();
        Events { outline: self.outline(), lanes, series, kinds: kinds.collect() }
    }

    fn embedded(&self, overview: &Value, pictures: &[Picture], budget: Budget) -> Value {
        let total = events_in(&self.timeline, Interval::ALL);
        let rows = self.timeline.lane_count() + self.timeline.series.len();
        let stretches = (budget.events / 3 / rows.max(1)).min(MOST_STRETCHES) as i64;
        let is_whole = total <= budget.events;
        let detail = if is_whole { vec![Interval::ALL] } else { self.detail_windows(budget.events * 2 / 3) };
        let packed = (is_whole || stretches > 0).then(|| {
            let events = self.events(&detail, self.extent.duration() / stretches.max(1) + 1);
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(5));
            encoder.write_all(&serde_json::to_vec(&events).ok()?).ok()?;
            Some(STANDARD.encode(encoder.finish().ok()?))
        });
        let mut room = budget.picture_bytes;
        let fitting: Vec<_> = pictures
            .iter()
            .filter(|picture| room.checked_sub(picture.png.len()).inspect(|&left| room = left).is_some())
            .collect();
        json!({
            "name": super::tracks::short(&self.name),
            "overview": overview,
            "pictures": Value::from_iter(fitting.iter().map(|picture| picture.json())),
            "picturesLeftOut": pictures.len() - fitting.len(),
            "total": total,
            "detail": (!is_whole).then(|| Value::from_iter(detail.iter().map(|&window| self.offsets(window).to_vec()))),
            "events": packed.flatten(),
        })
    }
}

/// One page for these traces and their plots; `None` if even their overviews do not fit.
pub fn report(traces: &[(Viewer<'_>, Vec<Picture>)]) -> Option<String> {
    let title = traces.iter().map(|(viewer, _)| viewer.name.as_str()).collect::<Vec<_>>().join(", ");
    let overviews: Vec<_> = traces.iter().map(|(viewer, _)| viewer.overview()).collect();
    let mut budget = Budget { events: MOST_EVENTS / traces.len(), picture_bytes: MAX_REPORT_BYTES / 3 / traces.len() };
    loop {
        let embedded = traces
            .iter()
            .zip(&overviews)
            .map(|((viewer, pictures), overview)| viewer.embedded(overview, pictures, budget));
        let html = page(&title, "'none'", &json!({ "mode": "report", "traces": Value::from_iter(embedded) }));
        match (html.len() < MAX_REPORT_BYTES, budget.events, budget.picture_bytes) {
            (true, ..) => return Some(html),
            (false, 0, 0) => return None,
            (false, 0, _) => budget.picture_bytes = 0,
            // Names can take more room than events, so the events shrink by more than the page is too large.
            (false, events, _) => {
                let held =
                    traces.iter().map(|(viewer, _)| events_in(&viewer.timeline, Interval::ALL)).max().unwrap_or(0);
                budget.events = (events.min(held) as f64 * 0.7 * MAX_REPORT_BYTES as f64 / html.len() as f64) as usize;
            }
        }
    }
}
