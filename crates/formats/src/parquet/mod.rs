//! Writes a trace as Parquet: a table for each kind of event, with its names resolved.

mod columns;
mod driver;

use std::fs::File;
use std::io;

use columns::{Column, Values, integer, text};
use gpusight_model::driver::DriverLog;
use gpusight_model::{Annotations, Calls, Events, HostMemory, Id, NameId, ThreadId, Trace, WorkKind};
use parquet::data_type::ByteArray;

type Rows<'a> = Box<dyn Iterator<Item = usize> + 'a>;
type Table = for<'a> fn(&'a Tables<'a>) -> (Vec<Column<'a>>, Rows<'a>);

const TABLES: [(&str, Table); 16] = [
    ("kernels", |tables| tables.work("kernel")),
    ("graphs", |tables| tables.work("graph")),
    ("copies", |tables| tables.work("copy")),
    ("memsets", |tables| tables.work("memset")),
    ("api_calls", |tables| tables.calls(&tables.trace.api_calls, true)),
    ("os_calls", |tables| tables.calls(&tables.trace.os_calls, false)),
    ("overheads", |tables| tables.calls(&tables.trace.overheads, false)),
    ("ranges", |tables| tables.annotations(&tables.trace.ranges)),
    ("marks", |tables| tables.annotations(&tables.trace.marks)),
    ("allocations", |tables| tables.allocations()),
    ("counters", |tables| tables.counters()),
    ("devices", |tables| tables.devices()),
    ("driver_calls", |tables| driver::calls(tables.driver())),
    ("driver_waits", |tables| driver::waits(tables.driver())),
    ("driver_messages", |tables| driver::messages(tables.driver())),
    ("driver_markers", |tables| driver::markers(tables.driver())),
];

/// The tables of one trace.
pub struct Tables<'a> {
    trace: &'a Trace,
    names: Vec<ByteArray>,
    labels: Vec<ByteArray>,
    no_driver: DriverLog,
}

fn times<'a, W: Copy, P: Copy>(events: &'a Events<W, P>) -> Vec<Column<'a>> {
    vec![
        integer("start_ns", |row| Some(events.time(row).start)),
        integer("end_ns", |row| Some(events.time(row).end)),
        integer("duration_ns", |row| Some(events.time(row).duration())),
    ]
}

fn correlation<'a, W: Copy, P: Copy>(events: &'a Events<W, P>) -> Column<'a> {
    integer("correlation_id", |row| Some(events.get(row).correlation).filter(|&id| id != 0))
}

impl<'a> Tables<'a> {
    /// `label` gives the short name of some GPU work.
    pub fn new<'b>(trace: &'a Trace, label: impl Fn(NameId) -> &'b str) -> Self {
        Self {
            trace,
            names: trace.names.map(|name| name.into()),
            labels: trace.ops.map(|op| label(op.name).into()),
            no_driver: DriverLog::default(),
        }
    }

    /// The names of all tables. Those without rows are written too, so that a query on them works.
    pub fn names() -> [&'static str; TABLES.len()] {
        TABLES.map(|table| table.0)
    }

    /// Writes the table at this position of [`Tables::names`].
    pub fn write(&self, table: usize, file: &File) -> io::Result<()> {
        let (columns, rows) = TABLES[table].1(self);
        columns::write(file, &columns, rows).map_err(io::Error::other)
    }

    fn driver(&self) -> &DriverLog {
        self.trace.driver.as_ref().unwrap_or(&self.no_driver)
    }

    fn name(&self, name: NameId) -> Option<ByteArray> {
        Some(self.names[name.index()].clone())
    }

    fn work(&'a self, noun: &'static str) -> (Vec<Column<'a>>, Rows<'a>) {
        let (trace, work) = (self.trace, &self.trace.work);
        let (op, stream) = (move |row| trace.ops[work.what(row)], move |row| trace.streams[work.get(row).place]);
        let mut columns = times(work);
        columns.extend([
            text("name", move |row| self.name(op(row).name)),
            integer("device", move |row| Some(stream(row).device)),
            integer("pid", move |row| Some(stream(row).pid)),
            integer("stream", move |row| Some(stream(row).number)),
            correlation(work),
        ]);
        let copy = move |row| {
            if let WorkKind::Copy { direction, host, .. } = op(row).kind { Some((direction, host)) } else { None }
        };
        let host = |host| if host == HostMemory::Pinned { "pinned" } else { "pageable" };
        if noun == "kernel" {
            columns.push(text("label", move |row| Some(self.labels[work.what(row).index()].clone())));
            for (at, name) in ["grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z"].into_iter().enumerate() {
                columns.push(integer(name, move |row| {
                    op(row).kind.shape().map(|shape| [shape.grid, shape.block][at / 3][at % 3])
                }));
            }
        } else if noun != "graph" {
            columns.push(integer("bytes", move |row| op(row).kind.bytes()));
        }
        if noun == "copy" {
            columns.push(text("direction", move |row| Some(copy(row)?.0.phrase().into())));
            columns.push(text("host_memory", move |row| Some(host(copy(row)?.1?).into())));
        }
        (columns, Box::new((0..work.len()).filter(move |&row| op(row).kind.noun() == noun)))
    }

    fn on_threads<W: Copy>(
        &self,
        events: &'a Events<W, ThreadId>,
        more: Vec<Column<'a>>,
    ) -> (Vec<Column<'a>>, Rows<'a>) {
        let trace = self.trace;
        let thread = move |row| trace.threads[events.get(row).place];
        let ids = [integer("pid", move |row| Some(thread(row).pid)), integer("tid", move |row| Some(thread(row).tid))];
        (times(events).into_iter().chain(more).chain(ids).collect(), Box::new(0..events.len()))
    }

    fn calls(&'a self, calls: &'a Calls, launch: bool) -> (Vec<Column<'a>>, Rows<'a>) {
        let name = text("name", |row| self.name(calls.what(row)));
        self.on_threads(calls, [name].into_iter().chain(launch.then(|| correlation(calls))).collect())
    }

    fn annotations(&'a self, events: &'a Annotations) -> (Vec<Column<'a>>, Rows<'a>) {
        let label = |row| self.trace.labels[events.what(row)];
        let names = vec![
            text("name", move |row| self.name(label(row).name)),
            text("domain", move |row| self.name(label(row).domain?)),
        ];
        self.on_threads(events, names)
    }

    fn allocations(&'a self) -> (Vec<Column<'a>>, Rows<'a>) {
        let events = &self.trace.memory;
        let columns = vec![
            integer("time_ns", |row| Some(events[row].time)),
            text("operation", |row| Some(if events[row].freed { "free" } else { "allocate" }.into())),
            text("kind", |row| Some(events[row].kind.phrase().into())),
            integer("bytes", |row| Some(events[row].bytes)),
            integer("address", |row| Some(events[row].address as i64)),
            integer("device", |row| Some(events[row].device)),
            integer("pid", |row| Some(events[row].pid)),
        ];
        (columns, Box::new(0..events.len()))
    }

    /// A row's number is made of its counter and its sample.
    fn counters(&'a self) -> (Vec<Column<'a>>, Rows<'a>) {
        let counters = &self.trace.counters;
        let names: Vec<ByteArray> = counters.iter().map(|counter| counter.name.as_str().into()).collect();
        let (counter, sample) = (|row: usize| &counters[row % counters.len()], |row: usize| row / counters.len());
        let columns = vec![
            integer("time_ns", move |row| Some(counter(row).times[sample(row)])),
            text("name", move |row| Some(names[row % names.len()].clone())),
            (
                "value",
                Values::Real(Box::new(move |row| {
                    Some(counter(row).values[sample(row)]).filter(|value| !value.is_nan())
                })),
            ),
            integer("device", move |row| counter(row).device),
        ];
        let rows =
            (0..counters.len()).flat_map(move |at| (0..counters[at].times.len()).map(move |n| n * counters.len() + at));
        (columns, Box::new(rows))
    }

    fn devices(&'a self) -> (Vec<Column<'a>>, Rows<'a>) {
        let devices = &self.trace.devices;
        let columns = vec![
            integer("device", |row| Some(devices[row].id)),
            text("name", |row| devices[row].name.as_deref().map(ByteArray::from)),
            integer("multiprocessors", |row| devices[row].multiprocessors),
            integer("memory_bytes", |row| devices[row].memory_bytes),
        ];
        (columns, Box::new(0..devices.len()))
    }
}
