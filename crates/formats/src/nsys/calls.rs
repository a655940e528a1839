//! Calls on the host: of CUDA, of the operating system, and the profiler's own.

use gpusight_model::{Calls, Event, NameId, Needs, ThreadId};
use rustc_hash::FxHashSet;

use super::Reader;
use super::codes::{CUDA_BACKTRACE, OS_CALL};
use crate::Error;
use crate::memo::Memo;
use crate::sqlite::Column;

type Call = Event<NameId, ThreadId>;

pub(super) fn read(reader: &mut Reader<'_>, needs: Needs) -> Result<(), Error> {
    if needs.any(Needs::API_CALLS) {
        reader.trace.api_calls = api_calls(reader)?;
    }
    if needs.any(Needs::OS_CALLS) {
        let mut calls = Calls::default();
        // Rows of other classes only mark where the tracing of a thread began and ended.
        table(reader, "OSRT_API", |class, call| {
            if class.is_none_or(|class| class == OS_CALL) {
                calls.push(Call { correlation: 0, ..call });
            }
        })?;
        reader.trace.os_calls = calls;
    }
    if needs.any(Needs::OVERHEADS) {
        let mut calls = Calls::default();
        for name in ["PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"] {
            table(reader, name, |_, call| calls.push(call))?;
        }
        reader.trace.overheads = calls;
    }
    Ok(())
}

/// With CUDA backtraces on, nsys stores a call twice: once as traced, and once around that with the backtrace.
/// The second is kept only where it is the call's only record.
fn api_calls(reader: &mut Reader<'_>) -> Result<Calls, Error> {
    let mut calls = Calls::default();
    calls.reserve(reader.database.estimate_rows("CUPTI_ACTIVITY_KIND_RUNTIME")?);
    let mut with_backtrace = Vec::new();
    table(reader, "CUPTI_ACTIVITY_KIND_RUNTIME", |class, call| match class {
        Some(CUDA_BACKTRACE) => with_backtrace.push(call),
        _ => calls.push(call),
    })?;
    if !with_backtrace.is_empty() {
        let traced: FxHashSet<_> = calls.iter().map(|call| (call.place, call.correlation)).collect();
        with_backtrace.retain(|call| call.correlation == 0 || !traced.contains(&(call.place, call.correlation)));
        with_backtrace.into_iter().for_each(|call| calls.push(call));
    }
    Ok(calls)
}

/// Gives `each` the `eventClass` and the call of every row.
fn table(reader: &mut Reader<'_>, table: &str, mut each: impl FnMut(Option<i64>, Call)) -> Result<(), Error> {
    const COLUMNS: [Column; 6] = [
        Column::integer("start").required(),
        Column::integer("end").required(),
        Column::integer("eventClass"),
        Column::integer("globalTid"),
        Column::integer("correlationId"),
        Column::integer("nameId"),
    ];
    let mut known = Memo::default();
    reader.database.scan(table, &COLUMNS, reader.progress, |row| {
        let Some(time) = reader.timing.accept(row.number(0), row.number(1))? else { return Ok(()) };
        let (what, place) = known.get([row.optional(5).unwrap_or(-1), row.number(3)], || {
            let what = match row.optional(5) {
                Some(id) => reader.strings.name(id, &mut reader.trace.names),
                None => reader.trace.names.intern("[unnamed]"),
            };
            (what, reader.thread(row.number(3)))
        });
        each(row.optional(2), Call { time, what, place, correlation: row.number(4) as u32 });
        Ok(())
    })
}
