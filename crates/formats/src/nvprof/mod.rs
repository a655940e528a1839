//! nvprof's databases, under any ending. Their times count from 1970.

use gpusight_model::text::demangle;
use gpusight_model::{About, Device, Direction, HostMemory, LaunchShape, Needs, Progress, Thread, Trace};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::builder::{Builder, Queue};
use crate::nsys::COPY_KINDS;
use crate::sqlite::{Column, Database, Row};

/// Values of a marker's `flags`.
const INSTANT: i64 = 1;
const START: i64 = 2;
const END: i64 = 4;
/// The first columns of each table of work.
const WORK: [&str; 5] = ["start", "end", "deviceId", "streamId", "correlationId"];

/// The names of the runtime's functions and of the driver's, by their ids less one.
fn functions() -> [Vec<&'static str>; 2] {
    let mut sections = include_str!("functions.txt").split('[').skip(1);
    [(); 2].map(|()| sections.next().unwrap_or_default().split_whitespace().skip(1).collect())
}

pub(crate) fn read(database: &Database, needs: Needs, progress: &dyn Progress) -> Result<Trace, Error> {
    let scan = |table: &str, needed: &[&'static str], others: &[Column], each: &mut dyn FnMut(Row<'_>)| {
        let columns =
            Vec::from_iter(needed.iter().map(|&name| Column::integer(name).required()).chain(others.iter().cloned()));
        database.scan(table, &columns, progress, |row| {
            each(row);
            Ok(())
        })
    };
    let table = |kind: &str| format!("CUPTI_ACTIVITY_KIND_{kind}");
    let (mut builder, mut strings) = (Builder::new(needs), FxHashMap::default());
    scan("StringTable", &["_id_"], &[Column::text("value")], &mut |row| {
        strings.extend(
            row.text(1)
                .filter(|_| row.number(0) != 0)
                .map(|text| (row.number(0), demangle(&text).unwrap_or_else(|| text.into()))),
        );
    })?;
    let string = |id| strings.get(&id).map(String::as_str);
    scan(
        &table("DEVICE"),
        &["id"],
        &["name", "numMultiprocessors", "globalMemorySize"].map(Column::integer),
        &mut |row| {
            let (name, memory_bytes) =
                (string(row.number(1)).map(String::from), row.optional(3).map(i64::unsigned_abs));
            builder.describe(Some(Device {
                id: row.number(0) as u32,
                name,
                multiprocessors: row.optional(2).map(|n| n as u32),
                memory_bytes,
                address: None,
            }));
        },
    )?;

    let mut pid = None;
    for (kind, names) in ["RUNTIME", "DRIVER"].into_iter().zip(functions()) {
        scan(&table(kind), &["start", "end", "cbid", "processId", "threadId", "correlationId"], &[], &mut |row| {
            let known = (row.number(2) as usize).checked_sub(1).and_then(|at| names.get(at));
            let name = known.map_or_else(
                || format!("{} call {}", kind.to_lowercase(), row.number(2)).into(),
                |&name| std::borrow::Cow::from(name),
            );
            let thread = Thread { pid: *pid.insert(row.number(3) as u32), tid: row.number(4) as u32 };
            builder.call([row.number(0), row.number(1)], &name, thread, row.number(5) as u32);
        })?;
    }
    let work = |builder: &mut Builder, row: Row<'_>, op| {
        builder.work(
            [row.number(0), row.number(1)],
            op,
            Queue { device: row.number(2) as u32, pid: 0, number: row.number(3) as u32 },
            row.number(4) as u32,
        );
    };
    // Which of these has the kernels depends on nvprof's options.
    for kind in ["CONCURRENT_KERNEL", "KERNEL", "CDP_KERNEL"] {
        scan(
            &table(kind),
            &WORK,
            &["name", "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"].map(Column::integer),
            &mut |row| {
                let [grid, block] = [6, 9].map(|first| [0, 1, 2].map(|axis| row.number(first + axis) as u32));
                let op =
                    builder.kernel(string(row.number(5)).unwrap_or("[unnamed]"), Some(LaunchShape { grid, block }));
                work(&mut builder, row, op);
            },
        )?;
    }
    for kind in ["MEMCPY", "MEMCPY2"] {
        scan(&table(kind), &WORK, &["bytes", "copyKind", "srcKind", "dstKind"].map(Column::integer), &mut |row| {
            let direction = COPY_KINDS[..11].get(row.number(6) as usize).map_or(Direction::Unknown, |known| known.1);
            let hosts = [(1, HostMemory::Pageable), (2, HostMemory::Pinned)];
            let host = hosts
                .into_iter()
                .find_map(|(code, host)| [row.number(7), row.number(8)].contains(&code).then_some(host));
            let op = builder.copy(direction, host, row.number(5));
            work(&mut builder, row, op);
        })?;
    }
    scan(&table("MEMSET"), &WORK, &[Column::integer("bytes")], &mut |row| {
        let op = builder.memset(row.number(5));
        work(&mut builder, row, op);
    })?;

    // A range is two rows, of which the first has its name.
    let (mut starts, mut ends) = (Vec::new(), FxHashMap::default());
    scan(
        &table("MARKER"),
        &["flags", "timestamp", "id"],
        &[Column::integer("name"), Column::integer("domain"), Column::text("objectId")],
        &mut |row| {
            let word = |at: usize| {
                row.bytes(5)
                    .and_then(|bytes| bytes.get(at..)?.first_chunk())
                    .map_or(0, |&bytes| u32::from_le_bytes(bytes))
            };
            if row.number(0) & END != 0 {
                ends.insert(row.number(2), row.number(1));
            } else if row.number(0) & (START | INSTANT) != 0 {
                starts.push(([0, 1, 2, 3, 4].map(|column| row.number(column)), Thread { pid: word(0), tid: word(4) }));
            }
        },
    )?;
    for ([flags, start, id, name, domain], thread) in starts {
        let end = if flags & INSTANT != 0 { Some(&start) } else { ends.get(&id) };
        end.into_iter()
            .for_each(|&end| builder.range([start, end], string(domain), string(name).unwrap_or(""), thread));
    }
    builder.give_work_to(pid);
    let about = About {
        format: "nvprof database",
        producer: Some("nvprof".into()),
        reader: database.reader(),
        ..About::default()
    };
    builder.finish(about, |zero| (zero > 0).then_some(zero))
}
