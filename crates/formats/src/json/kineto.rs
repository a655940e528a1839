//! The traces of PyTorch's profiler, Kineto, on CUDA and ROCm. Times are microseconds, with up to three decimals.

use std::io::Read;

use gpusight_model::{About, Api, Device, Direction, HostMemory, LaunchShape, Thread, Trace};
use rustc_hash::FxHashMap;

use super::cursor::{self, Cursor, Stop, number, scaled, text};
use super::window::{Result, Window};
use crate::Error;
use crate::builder::{Builder, Queue};

/// 2001. An earlier time counts from a machine's boot, and not from 1970.
const EARLIEST_UTC_NS: i64 = 1_000_000_000_000_000_000;

/// The parts of an event that we read, as they are written.
#[derive(Default)]
struct Event<'a> {
    phase: &'a [u8],
    category: &'a [u8],
    name: &'a [u8],
    pid: &'a [u8],
    tid: &'a [u8],
    start: &'a [u8],
    length: &'a [u8],
    device: &'a [u8],
    stream: &'a [u8],
    correlation: &'a [u8],
    bytes: &'a [u8],
    /// A thread's or process's name, in an event that gives one.
    given_name: &'a [u8],
    group: &'a [u8],
    grid: Option<[u32; 3]>,
    block: Option<[u32; 3]>,
}

fn sides(cursor: &mut Cursor<'_>) -> cursor::Result<Option<[u32; 3]>> {
    let (mut sides, mut count) = ([1; 3], 0);
    cursor.array(|cursor| {
        let side = number(cursor.scalar()?).unwrap_or(0) as u32;
        sides.get_mut(count).into_iter().for_each(|own| *own = side);
        count += 1;
        Ok(())
    })?;
    Ok((count > 0).then_some(sides))
}

impl<'a> Event<'a> {
    fn argument(&mut self, cursor: &mut Cursor<'a>, key: &[u8]) -> cursor::Result<()> {
        let field = match key {
            b"device" => &mut self.device,
            b"stream" => &mut self.stream,
            b"correlation" => &mut self.correlation,
            b"bytes" => &mut self.bytes,
            b"name" => &mut self.given_name,
            b"Process Group Name" => &mut self.group,
            b"grid" => return sides(cursor).map(|sides| self.grid = sides),
            b"block" => return sides(cursor).map(|sides| self.block = sides),
            _ => return cursor.skip(),
        };
        cursor.scalar().map(|value| *field = value)
    }

    /// PyTorch does not escape the quotes in the names of Python functions.
    fn read(cursor: &mut Cursor<'a>) -> cursor::Result<Self> {
        let start = cursor.at;
        Self::members(cursor, false).or_else(|stop| {
            if !matches!(stop, Stop::Expected(_)) {
                return Err(stop);
            }
            let failed_at = std::mem::replace(&mut cursor.at, start);
            match Self::members(cursor, true) {
                Ok(event) if event.category == b"python_function" => Ok(event),
                Err(Stop::End) => Err(Stop::End),
                _ => {
                    cursor.at = failed_at;
                    Err(stop)
                }
            }
        })
    }

    fn members(cursor: &mut Cursor<'a>, is_loose: bool) -> cursor::Result<Self> {
        let mut event = Self::default();
        cursor.object(|cursor, key| {
            let field = match key {
                b"ph" => &mut event.phase,
                b"cat" => &mut event.category,
                b"name" if is_loose => return cursor.loose_string().map(|name| event.name = name),
                b"name" => &mut event.name,
                b"pid" => &mut event.pid,
                b"tid" => &mut event.tid,
                b"ts" => &mut event.start,
                b"dur" => &mut event.length,
                b"args" => return cursor.object(|cursor, key| event.argument(cursor, key)),
                _ => return cursor.skip(),
            };
            cursor.scalar().map(|value| *field = value)
        })?;
        Ok(event)
    }
}

/// An id is a number, a number in a string, or in 2021 such as `stream 7`.
fn id(token: &[u8]) -> Option<u32> {
    number(token.strip_prefix(b"stream ").unwrap_or(token).trim_ascii()).map(|id| id as u32)
}

/// Such as `Memcpy HtoD (Pageable -> Device)`, or on ROCm `CopyHostToDevice`.
pub(crate) fn direction(name: &str) -> Direction {
    const WORDS: [(&[&str], Direction); 5] = [
        (&["HtoD", "HtoA", "HostToDevice", "HOST_TO_DEVICE"], Direction::HostToDevice),
        (&["DtoH", "AtoH", "DeviceToHost", "DEVICE_TO_HOST"], Direction::DeviceToHost),
        (&["DtoD", "AtoA", "AtoD", "DtoA", "DeviceToDevice", "DEVICE_TO_DEVICE"], Direction::DeviceToDevice),
        (&["PtoP"], Direction::PeerToPeer),
        (&["HtoH", "HostToHost", "HOST_TO_HOST"], Direction::HostToHost),
    ];
    WORDS
        .iter()
        .find(|known| known.0.iter().any(|word| name.contains(word)))
        .map_or(Direction::Unknown, |known| known.1)
}

#[derive(Default)]
pub(super) struct Kineto {
    about: About,
    has_events: bool,
    /// Whether anything shows that PyTorch wrote it, and not another user of Chrome's format.
    is_pytorchs: bool,
    base_ns: i64,
    /// The calls of each process. GPU work does not name its own.
    calls: FxHashMap<u32, usize>,
}

impl Kineto {
    fn work(event: &Event<'_>, [start, end]: [i64; 2], builder: &mut Builder) {
        let [device, number] =
            [[event.device, event.pid], [event.stream, event.tid]].map(|ids| id(ids[0]).or(id(ids[1])).unwrap_or(0));
        let (name, correlation) = (text(event.name), id(event.correlation).unwrap_or(0));
        let (queue, bytes) = (Queue { device, pid: 0, number }, cursor::number(event.bytes).unwrap_or(0));
        // ROCm once called all its work kernels.
        let op = match event.category {
            _ if name == "Marker" || name == "Barrier" => return,
            b"gpu_memset" | b"Memset" => builder.memset(bytes),
            _ if name == "FillBuffer" => builder.memset(bytes),
            b"kernel" | b"Kernel"
                if !name.starts_with("Copy")
                    || name.contains(['(', '<', '_'])
                    || direction(&name) == Direction::Unknown =>
            {
                if !event.group.is_empty() && correlation != 0 {
                    let group = builder.trace.names.intern(&text(event.group));
                    builder.trace.communicators.insert(correlation, group);
                }
                builder.kernel(&name, event.grid.zip(event.block).map(|(grid, block)| LaunchShape { grid, block }))
            }
            _ => {
                let hosts = [("Pageable", HostMemory::Pageable), ("Pinned", HostMemory::Pinned)];
                builder.copy(
                    direction(&name),
                    hosts.into_iter().find_map(|(word, host)| name.contains(word).then_some(host)),
                    bytes,
                )
            }
        };
        builder.work([start, end], op, queue, correlation);
    }

    fn event(&mut self, event: &Event<'_>, builder: &mut Builder) {
        let thread = || id(event.pid).zip(id(event.tid)).map(|(pid, tid)| Thread { pid, tid });
        if event.phase == b"M" {
            let name = String::from(text(event.given_name).trim());
            match (event.name, thread()) {
                (b"process_name", Some(thread)) => builder.name_process(thread.pid, name),
                // Such as `thread 123 (python)`.
                (b"thread_name", Some(thread)) => {
                    let own = name
                        .split_once(" (")
                        .filter(|_| name.starts_with("thread "))
                        .and_then(|parts| parts.1.strip_suffix(')'));
                    builder.trace.thread_names.insert(thread, own.unwrap_or(&name).into());
                }
                _ => {}
            }
        }
        if event.phase != b"X" {
            return;
        }
        let start = scaled(event.start, 3);
        // An end before its start has the event counted as impossible.
        let times = start
            .zip(scaled(event.length, 3))
            .and_then(|(start, length)| Some([start, start.checked_add(length)?]))
            .unwrap_or([0, -1]);
        match (event.category, thread()) {
            (b"kernel" | b"Kernel" | b"gpu_memcpy" | b"Memcpy" | b"gpu_memset" | b"Memset", _) => {
                Self::work(event, times, builder)
            }
            (b"cuda_runtime" | b"cuda_driver" | b"Runtime" | b"runtime", Some(thread)) => {
                *self.calls.entry(thread.pid).or_default() += 1;
                if event.name.starts_with(b"hip") {
                    self.about.api = Api::Hip;
                }
                builder.call(times, &text(event.name), thread, id(event.correlation).unwrap_or(0));
            }
            (b"cpu_op" | b"user_annotation" | b"Operator" | b"operator", Some(thread)) => {
                builder.range(times, None, &text(event.name), thread)
            }
            // Threads that were there before the profiler have no ids.
            (b"python_function", Some(thread @ Thread { pid: 1.., .. })) => {
                let name = text(event.name);
                let plain = name.rsplit_once(" at 0x").map_or(name.clone(), |(object, _)| format!("{object}>").into());
                builder.range(times, Some("python"), &plain, thread);
            }
            // The rest repeat what the host's events say: `cuda_sync` that a thread waits, and `gpu_user_annotation` a range.
            _ => return,
        }
        self.is_pytorchs = true;
    }

    pub fn events(&mut self, window: &mut Window<impl Read>, builder: &mut Builder) -> Result<()> {
        self.has_events = true;
        window.each(|cursor| Event::read(cursor).map(|event| self.event(&event, builder)))
    }

    /// Reads the value of a key of the whole file.
    pub fn member(&mut self, window: &mut Window<impl Read>, key: &[u8], builder: &mut Builder) -> Result<()> {
        let mut whole = || window.take(|cursor| cursor.scalar().map(number));
        match key {
            b"traceEvents" => self.events(window, builder)?,
            b"baseTimeNanoseconds" => self.base_ns = whole()?.unwrap_or(0),
            b"schemaVersion" => {
                (self.about.schema_version, self.is_pytorchs) = (whole()?.map(|version| version.to_string()), true)
            }
            b"cuda_driver_version" => {
                self.about.cuda_version = whole()?.map(|number| format!("{}.{}", number / 1000, number % 1000 / 10))
            }
            b"distributedInfo" => {
                [self.about.rank, self.about.world_size] =
                    window.take(|cursor| Ok(cursor.fields(["rank", "world_size"])?.map(id)))?;
            }
            b"deviceProperties" => window.each(|cursor| {
                let [number, name, memory, units] = cursor.fields(["id", "name", "totalGlobalMem", "numSms"])?;
                let (name, memory_bytes) =
                    (Some(text(name).into_owned()), cursor::number(memory).map(i64::unsigned_abs));
                builder.describe(id(number).map(|own| Device {
                    id: own,
                    name,
                    multiprocessors: id(units),
                    memory_bytes,
                    address: None,
                }));
                Ok(())
            })?,
            _ => window.skip()?,
        }
        Ok(())
    }

    pub fn finish(self, mut builder: Builder) -> std::result::Result<Trace, Error> {
        if !self.has_events || !self.is_pytorchs {
            return Err(Error::Foreign("this JSON is no trace of PyTorch's profiler or of rocprofv3"));
        }
        builder.give_work_to(self.calls.into_iter().max_by_key(|&(pid, calls)| (calls, pid)).map(|most| most.0));
        let (format, producer, reader) = ("PyTorch profiler trace", Some("PyTorch's profiler".into()), "json");
        let about = About {
            format,
            producer,
            reader,
            range_noun: Some("range"),
            step_range: Some("ProfilerStep#"),
            ..self.about
        };
        builder.finish(about, |zero| {
            zero.checked_add(self.base_ns)
                .filter(|utc| (EARLIEST_UTC_NS..gpusight_model::Interval::LIMIT).contains(utc))
        })
    }
}
