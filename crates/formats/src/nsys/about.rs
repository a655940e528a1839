//! The small tables that describe a capture: who wrote it, on what, which processes, and what went wrong.
//!
//! These tables also hold the captured environment, so facts are taken from them by name, never wholesale.

use std::collections::{BTreeMap, BTreeSet};

use gpusight_model::{About, Diagnostic, Process, Severity};

use super::codes::MADE_UP_PRODUCT;
use super::{Reader, thread_of};
use crate::Error;
use crate::sqlite::{Column, Database};

pub(super) fn read(reader: &mut Reader<'_>) -> Result<(), Error> {
    reader.trace.about = about(reader.database)?;
    processes(reader)?;
    diagnostics(reader)
}

fn about(database: &Database) -> Result<About, Error> {
    let mut facts = BTreeMap::new();
    for table in ["EXPORT_META_DATA", "META_DATA_EXPORT", "TARGET_INFO_SYSTEM_ENV"] {
        database.read(table, &["name", "value"].map(Column::text), |row| {
            if let (Some(name), Some(value)) = (row.text(0), row.text(1).filter(|value| !value.is_empty())) {
                facts.insert(name.into_owned(), value.into_owned());
            }
        })?;
    }
    let first_number = |table, column| {
        let mut first = None;
        database.read(table, &[Column::integer(column)], |row| first = first.or(row.optional(0))).map(|()| first)
    };
    let mut ranks = Vec::new();
    database.read("MPI_RANKS", &[Column::integer("rank")], |row| {
        ranks.extend(row.optional(0).and_then(|rank| u32::try_from(rank).ok()))
    })?;
    let fact = |name: &str| facts.get(name).cloned();

    let system = fact("SoftwarePlatform").map(|platform| match (platform.as_str(), fact("L4TVersion")) {
        ("L4T", Some(version)) => format!("Jetson Linux {version}"),
        ("L4T", None) => "Jetson Linux".into(),
        ("L4X" | "L4A", _) => "Linux".into(),
        _ => platform,
    });
    let platform = [system, fact("CpuArchitecture")].into_iter().flatten().reduce(|a, b| format!("{a} {b}"));
    let cuda = fact("CudaDriverVersion").and_then(|number| number.parse::<u32>().ok()).filter(|&number| number > 0);
    Ok(About {
        format: "Nsight Systems SQLite export",
        is_of_nsys: true,
        rank: ranks.first().copied().filter(|first| ranks.iter().all(|rank| rank == first)),
        made_up: fact("EXPORT_PRODUCT_NAME").is_some_and(|name| name == MADE_UP_PRODUCT),
        producer: fact("EXPORT_PRODUCT_NAME"),
        producer_version: fact("EXPORT_PRODUCT_VERSION"),
        schema_version: fact("EXPORT_SCHEMA_VERSION"),
        reader: database.reader(),
        platform,
        driver_version: fact("NvDriverVersion").filter(|version| version != "0").map(dotted),
        cuda_version: cuda.map(|number| format!("{}.{}", number / 1000, number % 1000 / 10)),
        start_utc_ns: first_number("TARGET_INFO_SESSION_START_TIME", "utcEpochNs")?,
        duration_ns: first_number("ANALYSIS_DETAILS", "duration")?.filter(|&ns| ns > 0),
        ..About::default()
    })
}

/// Some exports drop the dots from a driver's version. `58160` is 581.60; `52510517` could be more than one.
fn dotted(version: String) -> String {
    match version.len() {
        5 if version.bytes().all(|byte| byte.is_ascii_digit()) => format!("{}.{}", &version[..3], &version[3..]),
        _ => version,
    }
}

/// nsys lists every process and thread of the machine. We keep those that have events.
fn processes(reader: &mut Reader<'_>) -> Result<(), Error> {
    let trace = &mut reader.trace;
    let threads: BTreeSet<_> = trace.threads.values().iter().copied().collect();
    let streams = trace.streams.values().iter().map(|stream| stream.pid);
    let pids = streams.chain(threads.iter().map(|thread| thread.pid)).chain(trace.memory.iter().map(|event| event.pid));
    let mut names: BTreeMap<u32, Option<String>> = BTreeMap::new();
    for pid in pids {
        names.entry(pid).or_default();
    }

    reader.database.read("ThreadNames", &["globalTid", "nameId"].map(Column::integer), |row| {
        let thread = thread_of(row.number(0));
        let name = || reader.strings.get(row.number(1)).map(String::from).filter(|name| !name.is_empty());
        if let Some(process) = names.get_mut(&thread.pid).filter(|_| thread.pid == thread.tid) {
            *process = name();
        }
        if let Some(name) = threads.contains(&thread).then(name).flatten() {
            trace.thread_names.entry(thread).or_insert(name);
        }
    })?;
    reader.database.read("PROCESSES", &[Column::integer("pid"), Column::text("name")], |row| {
        if let (Some(process), Some(path)) = (names.get_mut(&(row.number(0) as u32)), row.text(1)) {
            let name = path.rsplit(['/', '\\']).next().filter(|name| !name.is_empty());
            *process = name.map(String::from).or(process.take());
        }
    })?;
    trace.processes = names.into_iter().map(|(pid, name)| Process { pid, name }).collect();
    Ok(())
}

fn diagnostics(reader: &mut Reader<'_>) -> Result<(), Error> {
    const WARNING: i64 = 2;
    const ERROR: i64 = 3;
    let columns = [Column::integer("severity"), Column::integer("globalPid"), Column::text("text")];
    reader.database.read("DIAGNOSTIC_EVENT", &columns, |row| {
        // Informative messages are left out: they quote command lines and paths.
        if let (WARNING | ERROR, Some(text)) = (row.number(0), row.text(2)) {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            let pid = Some(thread_of(row.number(1)).pid).filter(|&pid| pid != 0);
            reader.trace.diagnostics.push(Diagnostic {
                severity: severity(&text, reader.database),
                text: format!("nsys: {text}"),
                pid,
            });
        }
    })
}

/// Most of nsys's warnings are about things that were not asked for, such as OpenGL. A few say that events were lost.
fn severity(text: &str, database: &Database) -> Severity {
    let text = text.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match () {
        () if !mentions(&["not all", "dropped", "lost", "overflow", "incomplete", "missing"]) => Severity::Notice,
        () if mentions(&["cuda", "cupti"]) => Severity::GpuDataSuspect,
        // It says so also of a program that makes no such events.
        () if mentions(&["nvtx"]) && database.has("NVTX_EVENTS") => Severity::HostDataSuspect,
        () if mentions(&["os runtime"]) && database.has("OSRT_API") => Severity::HostDataSuspect,
        () => Severity::Notice,
    }
}
