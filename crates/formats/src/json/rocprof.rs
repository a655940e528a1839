//! rocprofv3's `results.json`. Its records refer to lists that may come after them.

use std::io::Read;

use gpusight_model::{Device, Thread, Trace};
use rustc_hash::FxHashMap;

use super::cursor::{self, Cursor, number, text};
use super::kineto::direction;
use super::window::{Result, Window};
use crate::Error;
use crate::builder::{Builder, Queue};
use crate::rocm::{about, shape_of_threads};

const GPU_AGENT: i64 = 2;

#[derive(Clone, Copy, Default)]
struct Record {
    times: [i64; 2],
    /// Positions in the names of kinds and of their operations.
    what: [usize; 2],
    tid: u32,
    correlation: i64,
    agents: [i64; 2],
    queue: u32,
    stream: u32,
    /// A kernel's id, or a copy's bytes.
    detail: i64,
    sides: [[u32; 3]; 2],
}

#[derive(Clone, Copy)]
enum Table {
    Kernels,
    Copies,
    Calls,
    Markers,
}

fn whole(cursor: &mut Cursor<'_>) -> cursor::Result<i64> {
    Ok(number(cursor.scalar()?).unwrap_or(0))
}

fn field(cursor: &mut Cursor<'_>, key: &str) -> cursor::Result<i64> {
    Ok(number(cursor.fields([key])?[0]).unwrap_or(0))
}

impl Record {
    fn member(&mut self, cursor: &mut Cursor<'_>, key: &[u8]) -> cursor::Result<()> {
        let mut sides = || Ok(cursor.fields(["x", "y", "z"])?.map(|side| number(side).unwrap_or(0) as u32));
        match key {
            b"grid_size" => self.sides[0] = sides()?,
            b"workgroup_size" => self.sides[1] = sides()?,
            b"start_timestamp" => self.times[0] = whole(cursor)?,
            b"end_timestamp" => self.times[1] = whole(cursor)?,
            b"kind" => self.what[0] = whole(cursor)? as usize,
            b"operation" => self.what[1] = whole(cursor)? as usize,
            b"thread_id" => self.tid = whole(cursor)? as u32,
            b"correlation_id" => self.correlation = field(cursor, "internal")?,
            b"agent_id" | b"dst_agent_id" => self.agents[0] = field(cursor, "handle")?,
            b"src_agent_id" => self.agents[1] = field(cursor, "handle")?,
            b"queue_id" => self.queue = field(cursor, "handle")? as u32,
            b"stream_id" => self.stream = field(cursor, "handle")? as u32,
            b"kernel_id" | b"bytes" => self.detail = whole(cursor)?,
            _ => cursor.skip()?,
        }
        Ok(())
    }

    fn read(cursor: &mut Cursor<'_>) -> cursor::Result<Self> {
        let mut record = Self { times: [0, -1], ..Self::default() };
        cursor.object(|cursor, key| match key {
            b"dispatch_info" => cursor.object(|cursor, key| record.member(cursor, key)),
            _ => record.member(cursor, key),
        })?;
        Ok(record)
    }
}

/// One process.
#[derive(Default)]
pub(super) struct Rocprof {
    pid: u32,
    /// The number of each GPU's handle.
    gpus: FxHashMap<i64, u32>,
    kernels: FxHashMap<i64, String>,
    operations: Vec<Vec<String>>,
    messages: FxHashMap<i64, String>,
    records: Vec<(Table, Record)>,
}

impl Rocprof {
    fn agent(&mut self, cursor: &mut Cursor<'_>, builder: &mut Builder) -> cursor::Result<()> {
        let (mut handle, mut kind, mut device) = (0, 0, Device { id: self.gpus.len() as u32, ..Device::default() });
        cursor.object(|cursor, key| {
            match key {
                b"id" => handle = field(cursor, "handle")?,
                b"type" => kind = whole(cursor)?,
                b"gpu_index" => device.id = whole(cursor)? as u32,
                b"cu_count" => device.multiprocessors = Some(whole(cursor)? as u32),
                b"product_name" => device.name = Some(text(cursor.scalar()?).into()),
                _ => cursor.skip()?,
            }
            Ok(())
        })?;
        if kind == GPU_AGENT {
            self.gpus.insert(handle, device.id);
            builder.describe(Some(device));
        }
        Ok(())
    }

    fn strings(&mut self, window: &mut Window<impl Read>, key: &[u8]) -> Result<()> {
        match key {
            b"buffer_records" => window.each(|cursor| {
                let mut names = Vec::new();
                let mut take = |cursor: &mut Cursor<'_>| cursor.scalar().map(|name| names.push(text(name).into()));
                cursor
                    .object(|cursor, key| if key == b"operations" { cursor.array(&mut take) } else { cursor.skip() })?;
                self.operations.push(names);
                Ok(())
            }),
            b"marker_api" => window.each(|cursor| {
                let [key, value] = cursor.fields(["key", "value"])?;
                self.messages.extend(number(key).map(|key| (key, text(value).into())));
                Ok(())
            }),
            _ => window.skip(),
        }
    }

    fn member(&mut self, window: &mut Window<impl Read>, key: &[u8], builder: &mut Builder) -> Result<()> {
        match key {
            b"metadata" => window.take(|cursor| field(cursor, "pid")).map(|pid| self.pid = pid as u32),
            b"agents" => window.each(|cursor| self.agent(cursor, builder)),
            b"strings" => window.members(|window, key| self.strings(window, key)),
            b"kernel_symbols" => window.each(|cursor| {
                let [id, formatted, plain] = cursor.fields(["kernel_id", "formatted_kernel_name", "kernel_name"])?;
                let name = text(if formatted.is_empty() { plain } else { formatted });
                self.kernels.extend(number(id).map(|id| (id, name.trim_end_matches(".kd").into())));
                Ok(())
            }),
            b"buffer_records" => window.members(|window, key| {
                let table = match key {
                    b"kernel_dispatch" => Table::Kernels,
                    b"memory_copy" => Table::Copies,
                    b"hip_api" => Table::Calls,
                    b"marker_api" => Table::Markers,
                    _ => return window.skip(),
                };
                window.each(|cursor| Record::read(cursor).map(|record| self.records.push((table, record))))
            }),
            _ => window.skip(),
        }
    }

    /// Adds the process that has been read, and makes way for the next.
    fn flush(&mut self, builder: &mut Builder) {
        let Self { pid, gpus, kernels, operations, messages, records } = std::mem::take(self);
        for (table, record) in records {
            let Record { times, what, tid, correlation, agents, queue, stream, detail, sides } = record;
            let operation =
                operations.get(what[0]).and_then(|names| names.get(what[1])).map_or("unknown", String::as_str);
            let device = agents.iter().find_map(|agent| gpus.get(agent)).copied().unwrap_or(0);
            let (thread, queue) =
                (Thread { pid, tid }, Queue { device, pid, number: if stream == 0 { queue } else { stream } });
            match table {
                Table::Kernels => {
                    let unnamed = || format!("kernel {detail}").into();
                    let name = kernels.get(&detail).map_or_else(unnamed, std::borrow::Cow::from);
                    let op = builder.kernel(&name, shape_of_threads(sides[0], sides[1]));
                    builder.work(times, op, queue, correlation as u32);
                }
                Table::Copies => {
                    let op = builder.copy(direction(operation), None, detail);
                    builder.work(times, op, queue, correlation as u32);
                }
                Table::Calls => builder.call(times, operation, thread, correlation as u32),
                Table::Markers => {
                    builder.range(times, None, messages.get(&correlation).map_or(operation, String::as_str), thread)
                }
            }
        }
    }

    pub fn read(&mut self, window: &mut Window<impl Read>, builder: &mut Builder) -> Result<()> {
        window.elements(|window| {
            window.members(|window, key| self.member(window, key, builder)).map(|()| self.flush(builder))
        })
    }

    pub fn finish(mut self, mut builder: Builder) -> std::result::Result<Trace, Error> {
        self.flush(&mut builder);
        builder.finish(about("rocprofv3 JSON", "rocprofv3", "json"), |_| None)
    }
}
