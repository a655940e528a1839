//! The commands on real traces, against what nsys and plain SQL say of them.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod fdinfo;
mod logs;
mod overview;
mod reports;
mod sysfs;

use std::fs;
use std::path::PathBuf;

use support::{Run, Sandbox, installed};

fn folder(name: &str) -> PathBuf {
    installed("GPUSIGHT_TEST_CORPUS").join("traces").join(name)
}

fn devices(name: &str) -> PathBuf {
    installed("GPUSIGHT_TEST_CORPUS").join("devices").join(name)
}

fn path(trace: &str) -> PathBuf {
    folder("nsys").join(format!("{trace}.sqlite"))
}

/// The names of all nsys exports.
fn traces() -> Vec<String> {
    let names = fs::read_dir(folder("nsys")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter_map(|name| name.strip_suffix(".sqlite").map(String::from)).collect();
    names.sort();
    assert!(names.len() >= 26);
    names
}

fn run(arguments: &str, trace: &str) -> Run {
    Sandbox::new().run_with(arguments.split(' ').map(PathBuf::from).chain([path(trace)]))
}

/// The rows of whole numbers that a query gives; none if the trace lacks its tables.
fn query(trace: &str, sql: &str) -> Vec<Vec<i64>> {
    let database =
        rusqlite::Connection::open_with_flags(path(trace), rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    let mut statement = match database.prepare(sql) {
        Err(error) if error.to_string().contains("no such table") => return Vec::new(),
        statement => statement.unwrap(),
    };
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| (0..columns).map(|column| row.get(column)).collect()).unwrap();
    rows.map(Result::unwrap).collect()
}
