//! The timeline as the front end gets it; `web/types.js` describes the same shapes.

use gpusight_analysis::breakdown::Class;
use gpusight_analysis::folding::fold;
use gpusight_analysis::sums::plain_name;
use gpusight_analysis::{CallKind, browse};
use gpusight_model::live::Labels;
use gpusight_model::text::{printable, truncate};
use gpusight_model::timeline::{Content, Item, Owner, Point, Role, Track};
use gpusight_model::units::bytes;
use gpusight_model::{HostMemory, Id, WorkKind};
use serde::Serialize;
use serde_json::{Value, json};

use super::Viewer;

/// Names are cut to so many characters where they label something, and to so many where they are shown in full.
const LABEL_CHARS: usize = 80;
pub(super) const NAME_CHARS: usize = 6000;
/// Kernels and ranges get one of so many colours, by their names.
const HUES: u32 = 10;

/// A short name, and the name of a colour.
pub(super) type Label = (String, String);

pub(super) fn short(name: &str) -> String {
    printable(&truncate(name, LABEL_CHARS)).into()
}

/// A lane's items in columns. A start counts from the end before it, which makes the numbers short.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct LaneData {
    id: usize,
    gap: Vec<i64>,
    length: Vec<i64>,
    kind: Vec<usize>,
    count: Vec<u32>,
    /// These two are 0 for a single span.
    busy: Vec<i64>,
    longest: Vec<i64>,
    /// The rest are for GPU work. Where the item is not one span with a launching call, that call's lane is -1.
    stream: Vec<u32>,
    call_lane: Vec<i64>,
    call_before: Vec<i64>,
    call_length: Vec<i64>,
    call_kind: Vec<usize>,
}

impl LaneData {
    pub fn of(viewer: &Viewer<'_>, id: usize, items: &[Item]) -> Self {
        let (trace, spans) = (viewer.job.trace, viewer.timeline.lane(id));
        let (mut data, mut end) = (Self { id, ..Self::default() }, 0);
        for item in items {
            data.gap.push(viewer.offset(item.time.start) - end);
            end = viewer.offset(item.time.end);
            data.length.push(item.time.duration());
            data.kind.push(spans.kind(item.row));
            data.count.push(item.count);
            data.busy.push(if item.count > 1 { item.busy_ns } else { 0 });
            data.longest.push(if item.count > 1 { item.longest_ns } else { 0 });
            if spans.role() == Role::Work {
                let single = Some(item.row as usize).filter(|_| item.count == 1);
                data.stream.push(single.map_or(0, |row| trace.streams[trace.work.get(row).place].number));
                let call = single.and_then(|row| viewer.job.launches.call_of(row));
                let call = call.map(|row| (trace.api_calls.get(row), viewer.timeline.kind_of_call(row)));
                data.call_lane
                    .push(call.and_then(|call| viewer.call_lanes[call.0.place.index()]).map_or(-1, |lane| lane as i64));
                data.call_before.push(call.map_or(0, |call| item.time.start - call.0.time.start));
                data.call_length.push(call.map_or(0, |call| call.0.time.duration()));
                data.call_kind.push(call.map_or(0, |call| call.1));
            }
        }
        data
    }

    /// The kinds that it refers to, some more than once.
    pub fn kinds(&self) -> impl Iterator<Item = usize> + '_ {
        let calls = self.call_kind.iter().zip(&self.call_lane).filter(|call| *call.1 >= 0).map(|call| call.0);
        self.kind.iter().chain(calls).copied()
    }
}

/// A series' points in columns. A time counts from the one before it.
#[derive(Default, Serialize)]
pub(super) struct PointData {
    id: usize,
    gap: Vec<i64>,
    low: Vec<f64>,
    high: Vec<f64>,
    last: Vec<f64>,
}

impl PointData {
    pub fn of(viewer: &Viewer<'_>, id: usize, points: &[Point]) -> Self {
        let (mut data, mut time) = (Self { id, ..Self::default() }, 0);
        for point in points {
            data.gap.push(viewer.offset(point.time) - time);
            time = viewer.offset(point.time);
            data.low.push(point.range[0]);
            data.high.push(point.range[1]);
            data.last.push(point.last);
        }
        data
    }
}

impl Viewer<'_> {
    pub(super) fn group_title(&self, owner: Owner) -> String {
        short(&self.timeline.title(owner))
    }

    /// The groups and their tracks.
    pub(super) fn outline(&self) -> Value {
        let track = |track: &Track| match &track.content {
            Content::Spans(role, lanes) => json!({
                "name": short(&track.name),
                "lanes": [lanes.start, lanes.end],
                "summed": *role != Role::Other,
                "instants": *role == Role::Mark,
            }),
            Content::Samples(id) => {
                let series = &self.timeline.series[*id];
                let (unit, labels) = (series.counter.unit.symbol(), &series.counter.labels);
                let kind = match labels {
                    Labels::None => "level",
                    Labels::States(_) => "state",
                    Labels::Flags(_) => "flags",
                };
                let labels = Value::from_iter(
                    labels.names().iter().map(|(value, name)| json!({ "value": value, "name": short(name) })),
                );
                json!({ "name": short(&track.name), "series": id, "unit": unit, "kind": kind, "labels": labels, "range": series.range() })
            }
        };
        // Threads that only wait are many, and seldom of interest.
        let is_quiet = |track: &Track| matches!(track.content, Content::Spans(Role::OsCall | Role::Overhead, _));
        let mut groups = Vec::from_iter(&self.timeline.groups);
        let is_host =
            |owner: Owner| self.job.trace.about.counters_only && self.stutter.is_none() && owner == Owner::Trace;
        groups.sort_by_key(|(owner, tracks)| tracks.iter().all(is_quiet) || is_host(**owner));
        let groups = groups.into_iter().map(|(&owner, tracks)| {
            let device = if let Owner::Gpu(id) = owner { Some(id) } else { None };
            let (title, closed) = (self.group_title(owner), tracks.iter().all(is_quiet));
            json!({ "title": title, "device": device, "closed": closed, "tracks": Value::from_iter(tracks.iter().map(track)) })
        });
        let work = self.diagnosis.gpus.iter().map(|gpu| gpu.span).reduce(|a, b| a.hull(b));
        let window = self.job.trace.window.and_then(|window| window.intersection(work.unwrap_or(self.extent)));
        json!({
            "originSeconds": self.origin_seconds(),
            "extent": self.offsets(self.extent),
            "home": self.offsets(window.or(work).unwrap_or(self.extent)),
            "groups": Value::from_iter(groups),
        })
    }

    pub(super) fn label(&self, kind: usize) -> Label {
        let kind = self.timeline.kind(kind);
        let hue = |name: &str| {
            format!(
                "hue-{}",
                name.bytes().take(400).fold(7u32, |hash, byte| hash.wrapping_mul(31) ^ u32::from(byte)) % HUES
            )
        };
        let tone = match (kind.role, kind.op.map(|(id, _)| self.job.classes[id.index()])) {
            (_, Some(Class::Compute)) => hue(&kind.name),
            (_, Some(Class::Communication)) => "communication".into(),
            (_, Some(Class::PageableCopy)) => "pageable".into(),
            (_, Some(Class::Copy | Class::Migration)) => "copy".into(),
            (Role::ApiCall, _)
                if matches!(CallKind::of(&kind.name), CallKind::Synchronise | CallKind::BlockingCopy) =>
            {
                "wait".into()
            }
            (Role::ApiCall, _) => "call".into(),
            (Role::OsCall, _) => "system".into(),
            (Role::Overhead | Role::LockWait, _) => "overhead".into(),
            (Role::Other, _) if kind.name.ends_with(['0', '2', '4', '6', '8']) => "even".into(),
            (Role::Other, _) if kind.name.ends_with(['1', '3', '5', '7', '9']) => "odd".into(),
            _ => hue(&fold(&kind.name)),
        };
        let label = match (kind.op, kind.role) {
            (Some((_, op)), _) => match self.job.label(op.name) {
                label if matches!(op.kind, WorkKind::Kernel(_)) => label.into(),
                label => label.trim_start_matches("[CUDA ").trim_start_matches('[').trim_end_matches(']').into(),
            },
            (_, Role::ApiCall) => short(plain_name(&kind.name)),
            _ => short(&kind.name),
        };
        (label, tone)
    }

    pub(super) fn facts(&self, kind: usize) -> Value {
        let kind = self.timeline.kind(kind);
        let sides = |[x, y, z]: [u32; 3]| format!("{x} × {y} × {z}");
        let mut facts = Vec::new();
        if let Some((_, op)) = kind.op {
            facts.extend(
                op.kind
                    .shape()
                    .into_iter()
                    .flat_map(|shape| [("Grid", sides(shape.grid)), ("Block", sides(shape.block))]),
            );
            facts.extend(op.kind.bytes().map(|size| ("Size", bytes(size as f64))));
            if let WorkKind::Copy { host: Some(host), .. } = op.kind {
                facts.push(("Host memory", if host == HostMemory::Pinned { "pinned" } else { "pageable" }.into()));
            }
        }
        let size = kind.op.and_then(|(_, op)| op.kind.bytes());
        json!({ "name": printable(&truncate(&kind.name, NAME_CHARS)), "facts": facts, "bytes": size, "family": browse::family(&kind).map(|family| short(&family)) })
    }
}
