//! Several traces as one.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Device, Event, Events, Id, Interval, Label, MemoryEvent, Op, Process, Stream, Thread, Trace};

fn append<W: Copy + Id, P: Copy + Id>(to: &mut Events<W, P>, from: &Events<W, P>, whats: &[W], places: &[P]) {
    from.iter().for_each(|event| {
        to.push(Event { what: whats[event.what.index()], place: places[event.place.index()], ..event })
    });
}

impl Trace {
    /// Moves its events and counters by so many nanoseconds.
    pub fn shift(&mut self, ns: i64) {
        [&mut self.work, &mut self.left_out].into_iter().for_each(|work| work.shift(ns));
        [&mut self.api_calls, &mut self.os_calls, &mut self.overheads].into_iter().for_each(|calls| calls.shift(ns));
        [&mut self.ranges, &mut self.marks].into_iter().for_each(|annotations| annotations.shift(ns));
        let instants = self
            .counters
            .iter_mut()
            .flat_map(|counter| &mut counter.times)
            .chain(self.memory.iter_mut().map(|event| &mut event.time));
        instants.for_each(|time| *time = Interval::moved(*time, ns));
    }

    /// Whether pids tell its processes apart. Those of several traces need not be the real ones.
    pub(crate) fn shows_pids(&self) -> bool {
        self.processes.len() > 1 && !self.about.is_merged
    }

    /// Adds the events of `other`, which is on the same clock, under this `label`. Its GPUs get
    /// the next numbers, which are returned with their old ones, and a pid that is taken gets another.
    /// [`Trace::sort`] must follow the last.
    pub fn absorb(&mut self, other: &Trace, label: &str) -> BTreeMap<u32, u32> {
        let mut devices = BTreeMap::new();
        for device in &other.devices {
            let name = format!("{label}, {}", device.name.clone().unwrap_or(format!("its GPU {}", device.id)));
            devices.insert(device.id, self.devices.len() as u32);
            self.devices.push(Device { id: self.devices.len() as u32, name: Some(name), ..device.clone() });
        }
        let (mut taken, mut pids) =
            (BTreeSet::from_iter(self.processes.iter().map(|process| process.pid)), BTreeMap::new());
        let mut pid = |old: u32| {
            // Ten million is above any real pid.
            *pids.entry(old).or_insert_with(|| {
                (0..)
                    .map(|turn: u32| old.wrapping_add(turn.wrapping_mul(10_000_000)))
                    .find(|&new| taken.insert(new))
                    .unwrap_or(old)
            })
        };
        let device = |old: u32| devices.get(&old).copied().unwrap_or(0);
        let names = other.names.map(|name| self.names.intern(name));
        let ops = other.ops.map(|op| self.ops.intern(Op { name: names[op.name.index()], ..*op }));
        let streams = other.streams.map(|stream| {
            self.streams.intern(Stream { device: device(stream.device), pid: pid(stream.pid), ..*stream })
        });
        let labels = other.labels.map(|own| {
            self.labels.intern(Label {
                domain: own.domain.map(|domain| names[domain.index()]),
                name: names[own.name.index()],
                ..*own
            })
        });
        let threads = other.threads.map(|thread| {
            let new = Thread { pid: pid(thread.pid), ..*thread };
            self.thread_names
                .insert(new, other.thread_names.get(thread).map_or(label.into(), |name| format!("{label}, {name}")));
            self.threads.intern(new)
        });
        append(&mut self.work, &other.work, &ops, &streams);
        append(&mut self.left_out, &other.left_out, &ops, &streams);
        append(&mut self.api_calls, &other.api_calls, &names, &threads);
        append(&mut self.os_calls, &other.os_calls, &names, &threads);
        append(&mut self.overheads, &other.overheads, &names, &threads);
        append(&mut self.ranges, &other.ranges, &labels, &threads);
        append(&mut self.marks, &other.marks, &labels, &threads);
        self.memory.extend(other.memory.iter().map(|event| MemoryEvent {
            device: device(event.device),
            pid: pid(event.pid),
            ..*event
        }));
        let of_gpus =
            other.counters.iter().filter(|counter| counter.device.is_some_and(|id| devices.contains_key(&id)));
        self.counters
            .extend(of_gpus.map(|counter| crate::Counter { device: counter.device.map(device), ..counter.clone() }));
        self.processes.extend(pids.into_values().map(|pid| Process { pid, name: Some(label.into()) }));
        self.processes.sort_by_key(|process| process.pid);
        self.left_out.sort();
        devices
    }
}
