//! A trace as groups of tracks, each of lanes that can be asked for any window at any zoom.
//!
//! Lanes, series and kinds are numbered through the whole timeline, so that a viewer or an exporter needs to know no
//! more than that a track has spans or samples.

mod lane;
mod series;
mod table;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

pub use lane::Item;
use lane::Lane;
use rayon::prelude::*;
pub use series::{Point, Series};
use table::Table;
pub use table::{Kind, Role};

use crate::{Counter, Id, Interval, SpanTrack, Thread, Trace, WorkKind};

/// Whose tracks a group holds. Groups are in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    /// Nobody's in particular.
    Trace,
    /// A GPU's, by its id.
    Gpu(u32),
    /// A thread's.
    Thread(Thread),
    /// A GPU's many sampled metrics.
    Metrics(u32),
}

/// A named row of a timeline.
#[derive(Clone, Debug)]
pub struct Track {
    /// Its name, which may be text from the trace.
    pub name: String,
    /// What it shows.
    pub content: Content,
}

/// What a track shows.
#[derive(Clone, Debug)]
pub enum Content {
    /// Spans, in these lanes.
    Spans(Role, Range<usize>),
    /// The samples of this series.
    Samples(usize),
}

/// The index of a trace.
pub struct Timeline<'a> {
    /// The trace.
    pub trace: &'a Trace,
    /// Its tracks.
    pub groups: BTreeMap<Owner, Vec<Track>>,
    /// Its counters.
    pub series: Vec<Series<'a>>,
    /// Each table, with the number of its first kind.
    tables: Vec<(Table<'a>, usize)>,
    /// Each lane, with its table.
    lanes: Vec<(usize, Lane)>,
}

/// The rows of one table that make a track.
struct Draft {
    owner: Owner,
    name: String,
    table: usize,
    rows: Vec<u32>,
}

/// A track for each stream's kernels and memsets, and one for the copies of each direction.
fn work_drafts(trace: &Trace) -> Vec<Draft> {
    let directions =
        trace.ops.map(|op| if let WorkKind::Copy { direction, .. } = op.kind { Some(direction) } else { None });
    let mut of_stream = trace.streams.map(|_| Vec::new());
    let mut copies: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for (row, event) in (0..).zip(trace.work.iter()) {
        match directions[event.what.index()] {
            Some(direction) => copies.entry((trace.streams[event.place].device, direction)).or_default().push(row),
            None => of_stream[event.place.index()].push(row),
        }
    }
    let mut streams: Vec<_> = trace.streams.values().iter().zip(of_stream).collect();
    streams.sort_by_key(|(stream, _)| (stream.pid, stream.number));
    let draft = |device, name, rows| Draft { owner: Owner::Gpu(device), name, table: 0, rows };
    let process = |pid| if trace.shows_pids() { format!(" (pid {pid})") } else { String::new() };
    let streams =
        streams.into_iter().map(|(s, rows)| draft(s.device, format!("Stream {}{}", s.number, process(s.pid)), rows));
    let copies =
        copies.into_iter().map(|((device, way), rows)| draft(device, format!("Copies, {}", way.phrase()), rows));
    streams.chain(copies).collect()
}

fn thread_drafts<W: Copy>(
    trace: &Trace,
    table: usize,
    name: &str,
    events: &crate::Events<W, crate::ThreadId>,
) -> Vec<Draft> {
    let mut rows = trace.threads.map(|_| Vec::new());
    (0..).zip(events.iter()).for_each(|(row, event)| rows[event.place.index()].push(row));
    let draft = |(&thread, rows)| Draft { owner: Owner::Thread(thread), name: name.into(), table, rows };
    trace.threads.values().iter().zip(rows).map(draft).collect()
}

impl<'a> Timeline<'a> {
    /// Indexes all events, tracks and counters of `trace`.
    pub fn of(trace: &'a Trace) -> Self {
        let tables = [
            (Table::Work, ""),
            (
                Table::Annotations(Role::Range, &trace.ranges),
                if trace.about.range_noun.is_some() { "Ranges" } else { "NVTX ranges" },
            ),
            (Table::Annotations(Role::Mark, &trace.marks), "Markers"),
            (Table::Calls(Role::ApiCall, &trace.api_calls), trace.about.api.calls()),
            (Table::Calls(Role::OsCall, &trace.os_calls), "OS calls"),
            (Table::Calls(Role::Overhead, &trace.overheads), "Overheads"),
        ];
        let drafts = tables.par_iter().enumerate().flat_map(|(at, (table, name))| match table {
            Table::Annotations(_, events) => thread_drafts(trace, at, name, events),
            Table::Calls(_, events) => thread_drafts(trace, at, name, events),
            _ => work_drafts(trace),
        });
        let pack = |mut draft: Draft| {
            let lanes = lane::pack(tables[draft.table].0.times(trace), &std::mem::take(&mut draft.rows));
            (draft, lanes)
        };
        let packed: Vec<_> = drafts.map(pack).collect();

        let mut timeline =
            Self { trace, groups: BTreeMap::new(), series: Vec::new(), tables: Vec::new(), lanes: Vec::new() };
        tables.into_iter().for_each(|(table, _)| timeline.tables.push((table, timeline.kind_count())));
        packed.into_iter().for_each(|(draft, lanes)| timeline.add_lanes(draft, lanes, false));
        trace.tracks.iter().for_each(|track| timeline.add_spans(Cow::Borrowed(track), false));
        for track in trace.driver.iter().flat_map(|driver| driver.tracks()) {
            timeline.add_spans(Cow::Owned(track), false);
        }
        for counter in &trace.counters {
            let of_gpu = if trace.about.counters_only { Owner::Gpu } else { Owner::Metrics };
            timeline.add_counter(counter.device.map_or(Owner::Trace, of_gpu), Cow::Borrowed(counter));
        }
        timeline
    }

    fn add_lanes(&mut self, draft: Draft, lanes: Vec<Lane>, on_top: bool) {
        if !lanes.is_empty() {
            let content =
                Content::Spans(self.tables[draft.table].0.role(), self.lanes.len()..self.lanes.len() + lanes.len());
            self.lanes.extend(lanes.into_iter().map(|lane| (draft.table, lane)));
            let tracks = self.groups.entry(draft.owner).or_default();
            tracks.insert(if on_top { 0 } else { tracks.len() }, Track { name: draft.name, content });
        }
    }

    /// Adds a track, above or below the others of its GPU.
    pub fn add_spans(&mut self, track: Cow<'a, SpanTrack>, on_top: bool) {
        let lanes = lane::pack(track.spans.times(), &Vec::from_iter(0..track.spans.len() as u32));
        let owner = track.device.map(Owner::Gpu).or(track.thread.map(Owner::Thread)).unwrap_or(Owner::Trace);
        let draft = Draft { owner, name: track.name.clone(), table: self.tables.len(), rows: Vec::new() };
        self.tables.push((Table::Own(track), self.kind_count()));
        self.add_lanes(draft, lanes, on_top);
    }

    /// Adds a counter's track.
    pub fn add_counter(&mut self, owner: Owner, counter: Cow<'a, Counter>) {
        if counter.readings().next().is_some() {
            let track = Track { name: counter.name.clone(), content: Content::Samples(self.series.len()) };
            self.groups.entry(owner).or_default().push(track);
            self.series.push(Series::new(counter));
        }
    }

    /// What to call a group.
    pub fn title(&self, owner: Owner) -> String {
        let device = |id| self.trace.devices.iter().find(|device| device.id == id);
        match owner {
            Owner::Trace if self.trace.driver_alone().is_some() => "Markers and messages".into(),
            Owner::Trace => if self.trace.about.counters_only { "Host" } else { "Whole trace" }.into(),
            Owner::Gpu(id) => device(id).map_or(format!("GPU {id}"), |device| device.title()),
            Owner::Metrics(id) => format!("GPU {id} metrics"),
            Owner::Thread(thread) => {
                let name = self.trace.thread_names.get(&thread).map_or(String::new(), |name| format!(": {name}"));
                let process = if self.trace.shows_pids() { format!(" (pid {})", thread.pid) } else { String::new() };
                format!("Thread {}{name}{process}", thread.tid)
            }
        }
    }

    /// From the first event or sample to the last.
    pub fn extent(&self) -> Option<Interval> {
        let samples = self
            .series
            .iter()
            .map(|series| &series.counter.times)
            .map(|times| Interval::new(times[0], times[times.len() - 1]));
        self.tables
            .iter()
            .filter_map(|(table, _)| {
                let [start, end] = table.times(self.trace);
                Some(Interval::new(*start.first()?, *end.iter().max()?))
            })
            .chain(samples)
            .reduce(Interval::hull)
    }

    /// How many lanes there are.
    pub fn lane_count(&self) -> usize {
        self.lanes.len()
    }

    /// Every kind's number is below this.
    pub fn kind_count(&self) -> usize {
        self.tables.last().map_or(0, |(table, first)| first + table.kinds(self.trace))
    }

    /// The kind with this number.
    pub fn kind(&self, number: usize) -> Kind<'_> {
        let (table, first) = &self.tables[self.tables.partition_point(|(_, first)| *first <= number) - 1];
        table.kind(self.trace, number - first)
    }

    /// The lane with this number.
    pub fn lane(&self, number: usize) -> Spans<'_> {
        let (table, lane) = &self.lanes[number];
        let (table, first_kind) = &self.tables[*table];
        Spans { trace: self.trace, table, first_kind: *first_kind, lane, times: table.times(self.trace) }
    }

    /// The number of the kind of an API call.
    pub fn kind_of_call(&self, row: usize) -> usize {
        let first = self.tables.iter().find(|(table, _)| table.role() == Role::ApiCall).map_or(0, |table| table.1);
        first + self.trace.api_calls.what(row).index()
    }
}

/// The spans of one lane, in order.
#[derive(Clone, Copy)]
pub struct Spans<'a> {
    trace: &'a Trace,
    table: &'a Table<'a>,
    first_kind: usize,
    lane: &'a Lane,
    times: lane::Times<'a>,
}

impl<'a> Spans<'a> {
    /// What they stand for.
    pub fn role(self) -> Role {
        self.table.role()
    }

    /// Their rows in their table.
    pub fn rows(self) -> &'a [u32] {
        &self.lane.rows
    }

    /// The positions in [`Spans::rows`] of those that touch `window`.
    pub fn touching(self, window: Interval) -> Range<usize> {
        self.lane.touching(self.times, window)
    }

    /// When a row happened.
    #[inline]
    pub fn time(self, row: u32) -> Interval {
        Interval::new(self.times[0][row as usize], self.times[1][row as usize])
    }

    /// The number of a row's kind.
    #[inline]
    pub fn kind(self, row: u32) -> usize {
        self.first_kind + self.table.kind_of(self.trace, row as usize)
    }

    /// Appends those at `positions`. Spans shorter than `pixel_ns` that begin in one pixel are one item.
    pub fn items(self, positions: Range<usize>, pixel_ns: i64, items: &mut Vec<Item>) {
        self.lane.items(self.times, positions, pixel_ns, items);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Script};

    #[test]
    fn any_track_or_counter_of_a_trace_is_in_its_timeline() {
        let mut script = Script::new(0);
        script.kernel("k", 1, 10);
        let mut trace = script.finish();
        let mut track = SpanTrack { name: "Driver calls".into(), ..SpanTrack::default() };
        for (start, name) in [(1, "outer"), (2, "inner")] {
            let what = track.names.intern(name);
            track.spans.push(Event { time: Interval::new(start, 9), what, place: (), correlation: 0 });
        }
        trace.tracks.push(track);
        trace.counters.push(Counter { name: "Load".into(), times: vec![-5], values: vec![1.0], ..Counter::default() });

        let timeline = Timeline::of(&trace);
        let [spans, samples] = &timeline.groups[&Owner::Trace][..] else { panic!("two tracks") };
        assert_eq!([&spans.name, &samples.name], ["Driver calls", "Load"]);
        let Content::Spans(_, lanes) = spans.content.clone() else { panic!("spans") };
        let first_name = |lane| timeline.kind(timeline.lane(lane).kind(timeline.lane(lane).rows()[0])).name;
        assert_eq!(lanes.map(first_name).collect::<Vec<_>>(), ["outer", "inner"]);
        assert_eq!(timeline.extent().map(|extent| extent.start), Some(-5));
    }
}
