//! Kernels, graph launches, copies and memsets.

use gpusight_model::{Event, HostMemory, LaunchShape, Needs, Op, OpId, Stream, StreamId, WorkKind};

use super::codes::{COPY_KINDS, PAGEABLE, PINNED, USER_PREFETCH};
use super::{Reader, thread_of};
use crate::Error;
use crate::memo::Memo;
use crate::sqlite::{Column, Row};

/// A table's own columns come after this many that all four share.
const SHARED: usize = 6;

pub(super) fn read(reader: &mut Reader<'_>, needs: Needs) -> Result<(), Error> {
    if needs.any(Needs::COMPUTE) {
        if needs.any(Needs::SHAPES) {
            let own = ["demangledName", "shortName", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"];
            table(reader, needs, "CUPTI_ACTIVITY_KIND_KERNEL", own, |reader, row| {
                let three = |first| [0, 1, 2].map(|axis| row.number(SHARED + first + axis) as u32);
                let shape = row.optional(SHARED + 2).map(|_| LaunchShape { grid: three(2), block: three(5) });
                kernel(reader, row, shape)
            })?;
        } else {
            let own = ["demangledName", "shortName"];
            table(reader, needs, "CUPTI_ACTIVITY_KIND_KERNEL", own, |reader, row| kernel(reader, row, None))?;
        }
        table(reader, needs, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", ["graphId", "graphExecId"], |reader, row| {
            let exec = row.optional(SHARED + 1).map_or(String::new(), |exec| format!(" exec {exec}"));
            let name = reader.trace.names.intern(&format!("[CUDA graph {}{exec}]", row.number(SHARED)));
            Op { name, kind: WorkKind::Graph }
        })?;
    }
    if needs.any(Needs::COPIES) {
        let own = ["bytes", "copyKind", "srcKind", "dstKind", "migrationCause"];
        table(reader, needs, "CUPTI_ACTIVITY_KIND_MEMCPY", own, |reader, row| {
            let &(label, direction) = COPY_KINDS.get(row.number(SHARED + 1) as usize).unwrap_or(&COPY_KINDS[0]);
            let ends = [2, 3].map(|end| row.optional(SHARED + end).filter(|_| !direction.is_migration()));
            let host = [(PAGEABLE, HostMemory::Pageable), (PINNED, HostMemory::Pinned)]
                .into_iter()
                .find_map(|(code, host)| ends.contains(&Some(code)).then_some(host));
            let name = reader.trace.names.intern(&format!("[CUDA memcpy {label}]"));
            let prefetch = row.number(SHARED + 4) == USER_PREFETCH;
            Op { name, kind: WorkKind::Copy { direction, host, prefetch, bytes: bytes(row) } }
        })?;
        table(reader, needs, "CUPTI_ACTIVITY_KIND_MEMSET", ["bytes"], |reader, row| Op {
            name: reader.trace.names.intern("[CUDA memset]"),
            kind: WorkKind::Memset { bytes: bytes(row) },
        })?;
    }
    Ok(())
}

fn kernel(reader: &mut Reader<'_>, row: Row<'_>, shape: Option<LaunchShape>) -> Op {
    let id = row.optional(SHARED).or(row.optional(SHARED + 1)).unwrap_or(-1);
    Op { name: reader.strings.name(id, &mut reader.trace.names), kind: WorkKind::Kernel(shape) }
}

fn bytes(row: Row<'_>) -> u64 {
    row.number(SHARED).max(0) as u64
}

/// Reads one table. `op` may look only at the table's `own` columns, since its answers are remembered by them.
fn table<const N: usize>(
    reader: &mut Reader<'_>,
    needs: Needs,
    table: &str,
    own: [&'static str; N],
    op: impl Fn(&mut Reader<'_>, Row<'_>) -> Op,
) -> Result<(), Error> {
    let shared: [Column; SHARED] = [
        Column::integer("start").required(),
        Column::integer("end").required(),
        Column::integer("deviceId"),
        Column::integer("globalPid"),
        Column::integer("streamId"),
        Column::integer("correlationId").only_if(needs.any(Needs::API_CALLS)),
    ];
    reader.trace.work.reserve(reader.database.estimate_rows(table)?);
    let (mut ops, mut streams) = (Memo::<N, OpId>::default(), Memo::<3, StreamId>::default());
    reader.database.scan(table, &[&shared[..], &own.map(Column::integer)].concat(), reader.progress, |row| {
        let Some(time) = reader.timing.accept(row.number(0), row.number(1))? else { return Ok(()) };
        let key = std::array::from_fn(|column| row.optional(SHARED + column).unwrap_or(-1));
        let what = ops.get(key, || {
            let op = op(reader, row);
            reader.trace.ops.intern(op)
        });
        let place = streams.get_likely_last([row.number(2), row.number(3), row.number(4)], || {
            let (ordinal, pid) = (row.number(2) as u32, thread_of(row.number(3)).pid);
            let device = reader.devices.id(pid, ordinal);
            reader.trace.streams.intern(Stream { device, ordinal, pid, number: row.number(4) as u32 })
        });
        reader.trace.work.push(Event { time, what, place, correlation: row.number(5) as u32 });
        Ok(())
    })
}
