//! The tables of the kernel driver's log.

use gpusight_model::Interval;
use gpusight_model::driver::{Caller, DriverLog};

use super::Rows;
use super::columns::{Column, integer, text};

type Table<'a> = (Vec<Column<'a>>, Rows<'a>);

fn spans<'a>(
    time: impl Fn(usize) -> Interval + Copy + Sync + 'a,
    caller: impl Fn(usize) -> &'a Caller + Copy + Sync + 'a,
) -> Vec<Column<'a>> {
    vec![
        integer("start_ns", move |row| Some(time(row).start)),
        integer("end_ns", move |row| Some(time(row).end)),
        integer("duration_ns", move |row| Some(time(row).duration())),
        integer("pid", move |row| Some(caller(row).pid)),
        integer("tid", move |row| Some(caller(row).tid)),
        text("process", move |row| Some(caller(row).process.as_str().into())),
        text("thread", move |row| Some(caller(row).thread.as_str().into())),
    ]
}

pub(super) fn calls(log: &DriverLog) -> Table<'_> {
    let request = |row: usize| log.request(log.calls[row].request);
    let mut columns = spans(|row| log.calls[row].time, |row| log.caller(log.calls[row].caller));
    columns.extend([
        text("module", move |row| Some(request(row).module.as_str().into())),
        text("name", move |row| Some(request(row).name.as_str().into())),
        text("parameters", move |row| Some(request(row).parameters.as_str().into())),
        text("status", move |row| request(row).status.as_deref().map(Into::into)),
        integer("wait_by_design", move |row| Some(u32::from(request(row).is_wait))),
        integer("device", |row| log.calls[row].gpu.map(u32::from)),
    ]);
    (columns, Box::new(0..log.calls.len()))
}

pub(super) fn waits(log: &DriverLog) -> Table<'_> {
    let holder = |row: usize| log.waits[row].holder;
    let mut columns = spans(|row| log.waits[row].time, |row| log.caller(log.waits[row].caller));
    columns.extend([
        text("call", |row| Some(log.request(log.waits[row].request?).name.as_str().into())),
        text("lock", |row| Some(if log.waits[row].is_gpu_lock { "gpu" } else { "driver" }.into())),
        integer("holder_pid", move |row| Some(log.caller(holder(row)?.caller).pid)),
        text("holder", move |row| Some(log.caller(holder(row)?.caller).name().as_str().into())),
        text("holder_call", move |row| Some(log.request(holder(row)?.request?).name.as_str().into())),
        integer("held_ns", move |row| Some(holder(row)?.ns)),
    ]);
    (columns, Box::new(0..log.waits.len()))
}

pub(super) fn messages(log: &DriverLog) -> Table<'_> {
    let columns = vec![
        integer("time_ns", |row| Some(log.messages[row].time)),
        integer("device", |row| log.messages[row].gpu.map(u32::from)),
        integer("xid", |row| log.messages[row].xid),
        text("text", |row| Some(log.messages[row].text.as_str().into())),
    ];
    (columns, Box::new(0..log.messages.len()))
}

pub(super) fn markers(log: &DriverLog) -> Table<'_> {
    let columns = vec![
        integer("time_ns", |row| Some(log.markers[row].time)),
        text("source", |row| Some(log.markers[row].trigger.key().into())),
    ];
    (columns, Box::new(0..log.markers.len()))
}
