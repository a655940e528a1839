//! Allocations, which nsys records under `--cuda-memory-usage=true`.

use gpusight_model::MemoryEvent;

use super::codes::{UNKNOWN_MEMORY, memory_kind};
use super::{Reader, thread_of};
use crate::Error;
use crate::sqlite::Column;

const COLUMNS: [Column; 7] = [
    Column::integer("start").required(),
    Column::integer("globalPid"),
    Column::integer("deviceId"),
    Column::integer("address"),
    Column::integer("bytes").required(),
    Column::integer("memKind"),
    Column::integer("memoryOperationType").required(),
];

pub(super) fn read(reader: &mut Reader<'_>) -> Result<(), Error> {
    reader.database.scan("CUDA_GPU_MEMORY_USAGE_EVENTS", &COLUMNS, reader.progress, |row| {
        let Some(time) = reader.timing.accept(row.number(0), row.number(0))? else { return Ok(()) };
        let pid = thread_of(row.number(1)).pid;
        reader.trace.memory.push(MemoryEvent {
            time: time.start,
            device: reader.devices.id(pid, row.number(2) as u32),
            pid,
            address: row.number(3) as u64,
            bytes: row.number(4).max(0) as u64,
            kind: memory_kind(row.optional(5).unwrap_or(UNKNOWN_MEMORY)),
            freed: row.number(6) != 0,
        });
        Ok(())
    })
}
