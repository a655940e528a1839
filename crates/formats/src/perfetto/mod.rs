//! Writes a timeline as a native Perfetto trace.
//!
//! Perfetto wants the slices of a track to nest. Each lane is therefore a track of its own; those of one name under one
//! parent show as one. Packets go lane by lane, and Perfetto sorts them by time.

mod protos;

use std::io::{self, BufWriter, Write};

use gpusight_model::timeline::{Content, Owner, Role, Spans, Timeline};
use gpusight_model::{Progress, Unit};
use protos::{Annotation, Packet, Track, TrackEvent};

/// `call_of` gives the row of the API call that launched a row of work. Returns the time that became Perfetto's zero,
/// which has no times before it.
pub fn write(
    timeline: &Timeline<'_>,
    call_of: &dyn Fn(usize) -> Option<usize>,
    output: &mut dyn Write,
    progress: &dyn Progress,
) -> io::Result<i64> {
    let trace = timeline.trace;
    let mut launches: Vec<_> =
        (0..trace.work.len()).filter_map(|row| Some((call_of(row)? as u32, row as u32))).collect();
    launches.sort();
    let mut writer = Writer {
        timeline,
        output: BufWriter::with_capacity(1 << 18, output),
        bytes: Vec::new(),
        zero: timeline.extent().map_or(0, |extent| extent.start.min(0)),
        tracks: 0,
        is_named: vec![false; timeline.kind_count()],
        launches,
        call_of,
    };
    writer.packet(Packet { sequence_flags: protos::STATE_CLEARED, ..Packet::default() })?;
    for process in &trace.processes {
        let process = protos::Process { pid: process.pid as i32, name: process.name.clone().unwrap_or_default() };
        writer.track(Track { process: Some(process), ..Track::default() })?;
    }
    progress.begin("writing", Some(timeline.groups.values().map(Vec::len).sum::<usize>() as u64));
    for (&owner, tracks) in &timeline.groups {
        let parent = writer.group(owner)?;
        for (rank, track) in (1..).zip(tracks) {
            let child = || Track { name: track.name.clone(), parent, rank, ..Track::default() };
            match &track.content {
                Content::Spans(_, lanes) => {
                    lanes.clone().try_for_each(|lane| writer.spans(child(), timeline.lane(lane)))?
                }
                Content::Samples(series) => writer.samples(child(), &timeline.series[*series].counter)?,
            }
            progress.advance(1);
        }
    }
    writer.output.flush()?;
    Ok(writer.zero)
}

struct Writer<'a> {
    timeline: &'a Timeline<'a>,
    output: BufWriter<&'a mut dyn Write>,
    bytes: Vec<u8>,
    zero: i64,
    tracks: u64,
    /// For each kind, whether its name has been written.
    is_named: Vec<bool>,
    /// The rows of each call and of its work, in order. A flow's id is one more than the work's row.
    launches: Vec<(u32, u32)>,
    call_of: &'a dyn Fn(usize) -> Option<usize>,
}

impl Writer<'_> {
    /// A trace is its packets, each as field 1.
    fn packet(&mut self, packet: Packet) -> io::Result<()> {
        self.bytes.clear();
        prost::encoding::message::encode(1, &Packet { sequence: 1, ..packet }, &mut self.bytes);
        self.output.write_all(&self.bytes)
    }

    fn track(&mut self, track: Track) -> io::Result<u64> {
        self.tracks += 1;
        self.packet(Packet { track: Some(Track { uuid: self.tracks, ..track }), ..Packet::default() })?;
        Ok(self.tracks)
    }

    fn group(&mut self, owner: Owner) -> io::Result<u64> {
        self.track(match owner {
            Owner::Thread(thread) => {
                let name = self.timeline.trace.thread_names.get(&thread).cloned().unwrap_or_default();
                Track {
                    thread: Some(protos::Thread { pid: thread.pid as i32, tid: thread.tid.into(), name }),
                    ..Track::default()
                }
            }
            _ => Track { name: self.timeline.title(owner), child_ordering: protos::BY_RANK, ..Track::default() },
        })
    }

    fn event(&mut self, time: i64, event: TrackEvent, interned: Option<protos::Interned>) -> io::Result<()> {
        let (timestamp, sequence_flags) = (Some((time - self.zero) as u64), protos::NEEDS_STATE);
        self.packet(Packet { timestamp, event: Some(event), interned, sequence_flags, ..Packet::default() })
    }

    fn spans(&mut self, track: Track, spans: Spans<'_>) -> io::Result<()> {
        let track = self.track(track)?;
        for &row in spans.rows() {
            let (time, kind) = (spans.time(row), spans.kind(row));
            let mut event =
                TrackEvent { kind: protos::BEGIN, name_id: kind as u64 + 1, track, ..TrackEvent::default() };
            match spans.role() {
                Role::Work => {
                    event.annotations = self.annotations(row as usize);
                    event.ending_flows.extend((self.call_of)(row as usize).map(|_| u64::from(row) + 1));
                }
                Role::ApiCall => {
                    let later = &self.launches[self.launches.partition_point(|launch| launch.0 < row)..];
                    event.flows.extend(
                        later.iter().take_while(|launch| launch.0 == row).map(|launch| u64::from(launch.1) + 1),
                    );
                }
                Role::Mark => event.kind = protos::INSTANT,
                _ => {}
            }
            let name = || protos::Name { id: event.name_id, name: self.timeline.kind(kind).name.into() };
            let interned = (!self.is_named[kind]).then(|| protos::Interned { names: vec![name()] });
            self.is_named[kind] = true;
            self.event(time.start, event, interned)?;
            if spans.role() != Role::Mark {
                self.event(time.end, TrackEvent { kind: protos::END, track, ..TrackEvent::default() }, None)?;
            }
        }
        Ok(())
    }

    fn annotations(&self, row: usize) -> Vec<Annotation> {
        let trace = self.timeline.trace;
        let event = trace.work.get(row);
        let kind = trace.ops[event.what].kind;
        let number = |name: &str, number| Annotation { name: name.into(), number: Some(number), text: None };
        let sides = |(name, [x, y, z]): (&str, [u32; 3])| Annotation {
            name: name.into(),
            number: None,
            text: Some(format!("{x}x{y}x{z}")),
        };
        let shape =
            kind.shape().into_iter().flat_map(|shape| [("grid", shape.grid), ("block", shape.block)]).map(sides);
        let copy = kind
            .bytes()
            .into_iter()
            .flat_map(|bytes| [number("bytes", bytes), number("stream", trace.streams[event.place].number.into())]);
        shape.chain(copy).collect()
    }

    fn samples(&mut self, track: Track, counter: &gpusight_model::Counter) -> io::Result<()> {
        let unit = match counter.unit {
            Unit::None => protos::Counter::default(),
            Unit::Bytes => protos::Counter { unit: protos::BYTES, unit_name: String::new() },
            unit => protos::Counter { unit: 0, unit_name: unit.symbol().into() },
        };
        let track = self.track(Track { counter: Some(unit), ..track })?;
        counter.readings().try_for_each(|(time, value)| {
            self.event(
                time,
                TrackEvent { kind: protos::COUNTER, track, value: Some(value), ..TrackEvent::default() },
                None,
            )
        })
    }
}
