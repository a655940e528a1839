//! The `.rpd` databases of rocmProfileData.

use gpusight_model::{Direction, LaunchShape, Needs, Progress, Thread, Trace};
use rustc_hash::FxHashMap;

use super::{about, shape_of_threads};
use crate::Error;
use crate::builder::{Builder, Queue};
use crate::json::direction;
use crate::sqlite::{Column, Database, Row};

/// What is known of a call that launches work.
#[derive(Clone, Copy, Default)]
struct Launch {
    pid: u32,
    counts_threads: bool,
    sides: Option<[[u32; 3]; 2]>,
    bytes: i64,
}

pub(crate) fn read(database: &Database, needs: Needs, progress: &dyn Progress) -> Result<Trace, Error> {
    let scan = |table, names: &[&'static str], each: &mut dyn FnMut(Row<'_>)| {
        let columns = Vec::from_iter(
            names
                .iter()
                .map(|&name| if name == "string" { Column::text(name) } else { Column::integer(name) }.required()),
        );
        database.scan(table, &columns, progress, |row| {
            each(row);
            Ok(())
        })
    };
    let (mut builder, mut tables) = (Builder::new(needs), [FxHashMap::default(), FxHashMap::default()]);
    for (table, strings) in ["rocpd_string", "rocpd_ustring"].into_iter().zip(&mut tables) {
        scan(table, &["id", "string"], &mut |row| {
            strings.extend(row.text(1).map(|text| (row.number(0), text.into_owned())))
        })?;
    }
    // From schema 3 on, the arguments of calls have a table of their own.
    let (strings, arguments) = (&tables[0], &tables[usize::from(database.has("rocpd_ustring"))]);
    let string = |id| strings.get(&id).map_or("", String::as_str);

    let mut launches: FxHashMap<i64, Launch> = FxHashMap::default();
    scan("rocpd_api", &["id", "pid", "tid", "start", "end", "apiName_id", "args_id"], &mut |row| {
        let (thread, times) =
            (Thread { pid: row.number(1) as u32, tid: row.number(2) as u32 }, [row.number(3), row.number(4)]);
        match string(row.number(5)) {
            "UserMarker" => {
                builder.range(times, None, arguments.get(&row.number(6)).map_or("", String::as_str), thread)
            }
            name if name.starts_with("hip") || name.starts_with("cu") => {
                let counts_threads = name.starts_with("hipExtModule") || name.starts_with("hipHcc");
                launches.insert(row.number(0), Launch { pid: thread.pid, counts_threads, ..Launch::default() });
                builder.call(times, name, thread, row.number(0) as u32);
            }
            // The tracer times its own writing too.
            name if name.contains("::write") || name.ends_with("_callback") => {}
            name => builder.range(times, None, name, thread),
        }
    })?;
    scan(
        "rocpd_kernelapi",
        &["api_ptr_id", "gridX", "gridY", "gridZ", "workgroupX", "workgroupY", "workgroupZ"],
        &mut |row| {
            launches.entry(row.number(0)).or_default().sides =
                Some([1, 4].map(|first| [0, 1, 2].map(|axis| row.number(first + axis) as u32)));
        },
    )?;
    scan("rocpd_copyapi", &["api_ptr_id", "size"], &mut |row| {
        launches.entry(row.number(0)).or_default().bytes = row.number(1)
    })?;
    let mut calls = FxHashMap::default();
    scan("rocpd_api_ops", &["op_id", "api_id"], &mut |row| _ = calls.insert(row.number(0), row.number(1)))?;

    scan("rocpd_op", &["id", "gpuId", "queueId", "start", "end", "description_id", "opType_id"], &mut |row| {
        let call = calls.get(&row.number(0)).copied().unwrap_or(0);
        let Launch { pid, counts_threads, sides, bytes } = launches.get(&call).copied().unwrap_or_default();
        let shape = sides.and_then(|[grid, block]| {
            if counts_threads { shape_of_threads(grid, block) } else { Some(LaunchShape { grid, block }) }
        });
        let op = match (string(row.number(6)), string(row.number(5))) {
            ("Marker" | "Barrier", _) => return,
            ("FillBuffer" | "Memset", _) => builder.memset(bytes),
            (kind, _) if direction(kind) != Direction::Unknown || kind.starts_with("Copy") || kind == "Memcpy" => {
                builder.copy(direction(kind), None, bytes)
            }
            (kind, "") | (_, kind) => builder.kernel(kind, shape),
        };
        builder.work(
            [row.number(3), row.number(4)],
            op,
            Queue { device: row.number(1) as u32, pid, number: row.number(2) as u32 },
            call as u32,
        );
    })?;
    builder.finish(about("rocmProfileData database", "rocmProfileData", database.reader()), |_| None)
}
