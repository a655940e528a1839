//! NVTX ranges and marks, and the names that NVTX gives to domains and threads.

use gpusight_model::units::counted;
use gpusight_model::{Diagnostic, Event, Id, Label, LabelId, NameId, Pool, RangeStyle, Severity};
use rustc_hash::FxHashMap;

use super::codes::{DOMAIN_CREATE, MARK, PUSH_POP, START_END, TEXT_MARK, TEXT_PUSH_POP, TEXT_START_END, THREAD_NAME};
use super::{Reader, thread_of};
use crate::Error;
use crate::sqlite::Column;

const COLUMNS: [Column; 8] = [
    Column::integer("start").required(),
    Column::integer("end"),
    Column::integer("eventType").required(),
    Column::integer("globalTid"),
    Column::integer("endGlobalTid"),
    Column::integer("domainId"),
    Column::integer("textId"),
    Column::text("text"),
];

/// A domain is known by its process and its number there.
type Domain = (u32, i64);

pub(super) fn read(reader: &mut Reader<'_>) -> Result<(), Error> {
    // A domain's name may come after its first range, so labels get theirs once all rows are read.
    let mut drafts: Pool<LabelId, (Domain, NameId, RangeStyle)> = Pool::default();
    let mut domains: FxHashMap<Domain, NameId> = FxHashMap::default();
    let mut by_text: FxHashMap<Box<[u8]>, NameId> = FxHashMap::default();
    let mut unclosed = Vec::new();
    let mut last_time = i64::MIN;
    reader.trace.ranges.reserve(reader.database.estimate_rows("NVTX_EVENTS")?);

    reader.database.scan("NVTX_EVENTS", &COLUMNS, reader.progress, |row| {
        let (start, end, kind) = (row.number(0), row.optional(1), row.number(2));
        last_time = last_time.max(start).max(end.unwrap_or(start));
        let text = row.bytes(7).unwrap_or_default();
        let name = match (row.optional(6), by_text.get(text)) {
            (Some(id), _) => reader.strings.name(id, &mut reader.trace.names),
            (None, Some(&name)) => name,
            (None, None) => {
                *by_text.entry(text.into()).or_insert(reader.trace.names.intern(&row.text(7).unwrap_or_default()))
            }
        };
        let thread = thread_of(row.number(3));
        let domain = (thread.pid, row.number(5));
        let style = match kind {
            PUSH_POP | TEXT_PUSH_POP | MARK | TEXT_MARK => RangeStyle::PushPop,
            START_END | TEXT_START_END if row.optional(4).is_some_and(|other| other != row.number(3)) => {
                RangeStyle::AcrossThreads
            }
            START_END | TEXT_START_END => RangeStyle::StartEnd,
            DOMAIN_CREATE => {
                domains.entry(domain).or_insert(name);
                return Ok(());
            }
            THREAD_NAME => {
                reader.trace.thread_names.insert(thread, reader.trace.names[name].into());
                return Ok(());
            }
            _ => return Ok(()),
        };
        let (what, place) = (drafts.intern((domain, name, style)), reader.thread(row.number(3)));
        let (table, end) = match end {
            _ if matches!(kind, MARK | TEXT_MARK) => (&mut reader.trace.marks, start),
            Some(end) => (&mut reader.trace.ranges, end),
            None => {
                unclosed.push((start, what, place));
                return Ok(());
            }
        };
        if let Some(time) = reader.timing.accept(start, end)? {
            table.push(Event { time, what, place, correlation: 0 });
        }
        Ok(())
    })?;

    let trace = &mut reader.trace;
    if !unclosed.is_empty() {
        let text =
            format!("{} never closed, and counted up to the last NVTX event", counted(unclosed.len(), "NVTX range"));
        trace.diagnostics.push(Diagnostic { severity: Severity::HostDataSuspect, text, pid: None });
    }
    for (start, what, place) in unclosed {
        if let Some(time) = reader.timing.accept(start, last_time)? {
            trace.ranges.push(Event { time, what, place, correlation: 0 });
        }
    }
    let labels = drafts.map(|&(domain, name, style)| {
        trace.labels.intern(Label { domain: domains.get(&domain).copied(), name, style })
    });
    trace.ranges.rename(|draft| labels[draft.index()]);
    trace.marks.rename(|draft| labels[draft.index()]);
    Ok(())
}
