//! What the readers of other profilers' traces share. Time zero is the start of the file's first event.

use std::collections::{BTreeMap, BTreeSet};

use gpusight_model::{
    About, Device, Direction, Event, HostMemory, Interval, Label, LaunchShape, Needs, Op, Pool, Process, RangeStyle,
    Stream, Thread, Trace, WorkKind,
};

use crate::Error;
use crate::nsys::COPY_KINDS;
use crate::timing::Timing;

/// Where work ran.
#[derive(Clone, Copy)]
pub(crate) struct Queue {
    pub device: u32,
    pub pid: u32,
    pub number: u32,
}

pub(crate) struct Builder {
    pub trace: Trace,
    needs: Needs,
    timing: Timing,
    /// Of all events, needed or not, so that every command has the same clock.
    extent: Option<Interval>,
    damage: Option<Error>,
    devices: BTreeMap<u32, Device>,
    processes: BTreeMap<u32, String>,
}

impl Builder {
    pub fn new(needs: Needs) -> Self {
        let (trace, timing, devices, processes) = Default::default();
        Self { trace, needs, timing, extent: None, damage: None, devices, processes }
    }

    pub fn is_empty(&self) -> bool {
        self.extent.is_none()
    }

    pub fn describe(&mut self, device: Option<Device>) {
        self.devices.extend(
            device.map(|device| (device.id, Device { name: device.name.filter(|name| !name.is_empty()), ..device })),
        );
    }

    pub fn name_process(&mut self, pid: u32, name: String) {
        self.processes.insert(pid, name);
    }

    /// The time of an event, if it is possible and needed.
    fn accept(&mut self, [start, end]: [i64; 2], kind: Needs) -> Option<Interval> {
        // A time of 0 was never set, and would put the others decades away.
        let end = if start == 0 && end > 1 << 40 { -1 } else { end };
        let time = self.timing.accept(start, end).unwrap_or_else(|error| self.damage.replace(error).and(None))?;
        self.extent = Some(self.extent.map_or(time, |extent| extent.hull(time)));
        self.needs.any(kind).then_some(time)
    }

    pub fn kernel(&mut self, name: &str, shape: Option<LaunchShape>) -> Op {
        Op {
            name: self.trace.names.intern(name),
            kind: WorkKind::Kernel(shape.filter(|_| self.needs.any(Needs::SHAPES))),
        }
    }

    pub fn copy(&mut self, direction: Direction, host: Option<HostMemory>, bytes: i64) -> Op {
        let label = if direction == Direction::DeviceToDevice {
            COPY_KINDS[8].0
        } else {
            COPY_KINDS.iter().find(|known| known.1 == direction).map_or("", |known| known.0)
        };
        let kind = WorkKind::Copy { direction, host, prefetch: false, bytes: bytes.max(0) as u64 };
        Op { name: self.trace.names.intern(&format!("[memcpy {label}]")), kind }
    }

    pub fn memset(&mut self, bytes: i64) -> Op {
        Op { name: self.trace.names.intern("[memset]"), kind: WorkKind::Memset { bytes: bytes.max(0) as u64 } }
    }

    pub fn work(&mut self, times: [i64; 2], op: Op, Queue { device, pid, number }: Queue, correlation: u32) {
        let Some(time) = self.accept(times, if op.kind.is_compute() { Needs::COMPUTE } else { Needs::COPIES }) else {
            return;
        };
        let (what, place) =
            (self.trace.ops.intern(op), self.trace.streams.intern(Stream { device, ordinal: device, pid, number }));
        self.trace.work.push(Event {
            time,
            what,
            place,
            correlation: if self.needs.any(Needs::API_CALLS) { correlation } else { 0 },
        });
    }

    pub fn call(&mut self, times: [i64; 2], name: &str, thread: Thread, correlation: u32) {
        let Some(time) = self.accept(times, Needs::API_CALLS) else { return };
        let (what, place) = (self.trace.names.intern(name), self.trace.threads.intern(thread));
        self.trace.api_calls.push(Event { time, what, place, correlation });
    }

    pub fn range(&mut self, times: [i64; 2], domain: Option<&str>, name: &str, thread: Thread) {
        let Some(time) = self.accept(times, Needs::ANNOTATIONS) else { return };
        let (domain, name) = (domain.map(|domain| self.trace.names.intern(domain)), self.trace.names.intern(name));
        let (what, place) = (
            self.trace.labels.intern(Label { domain, name, style: RangeStyle::PushPop }),
            self.trace.threads.intern(thread),
        );
        self.trace.ranges.push(Event { time, what, place, correlation: 0 });
    }

    /// For a format whose work does not name its process.
    pub fn give_work_to(&mut self, pid: Option<u32>) {
        let (streams, pid) = (std::mem::take::<Pool<_, _>>(&mut self.trace.streams), pid.unwrap_or(0));
        streams.values().iter().for_each(|&stream| _ = self.trace.streams.intern(Stream { pid, ..stream }));
    }

    /// `utc` gives the date of a time on the file's clock, if it has one.
    pub fn finish(self, about: About, utc: impl FnOnce(i64) -> Option<i64>) -> Result<Trace, Error> {
        let Self { mut trace, timing, extent, damage, mut devices, mut processes, .. } = self;
        if extent.is_some_and(|extent| extent.duration() > Interval::LIMIT / 2) {
            return Err(Error::Damaged("its events are over 70 years apart".into()));
        }
        damage.map_or(Ok(()), Err)?;
        let start_utc_ns = extent.and_then(|extent| utc(extent.start));
        trace.about = About {
            start_utc_ns,
            start_boot_ns: extent.map(|extent| extent.start).filter(|_| start_utc_ns.is_none()),
            duration_ns: extent.map(Interval::duration),
            ..about
        };
        trace.shift(-extent.map_or(0, |extent| extent.start));
        let used = BTreeSet::from_iter(trace.streams.map(|stream| stream.device));
        trace.devices =
            used.into_iter().map(|id| devices.remove(&id).unwrap_or(Device { id, ..Device::default() })).collect();
        let threads = BTreeSet::from_iter(trace.threads.values().iter().copied());
        let pids = BTreeSet::from_iter(
            trace.streams.map(|stream| stream.pid).into_iter().chain(threads.iter().map(|thread| thread.pid)),
        );
        trace.processes =
            pids.into_iter().filter(|&pid| pid != 0).map(|pid| Process { pid, name: processes.remove(&pid) }).collect();
        trace.thread_names.retain(|thread, _| threads.contains(thread));
        trace.diagnostics.extend(timing.diagnostic());
        // Of two that start together, the outer must come first.
        trace.ranges.sort_outer_first();
        trace.sort();
        Ok(trace)
    }
}
