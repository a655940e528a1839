//! The page reader against SQLite's own, on sound files of every shape and on damaged ones.

use std::fs;
use std::path::Path;

use gpusight_model::Silent;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rusqlite::types::Value;
use rusqlite::{Connection, params};

use super::{Column, Database, Row};
use crate::Error;

const COLUMNS: [Column; 6] = [
    Column::text("words"),
    Column::integer("ID"),
    Column::integer("absent"),
    Column::integer("number"),
    Column::integer("late"),
    Column::integer("ratio"),
];

type Cells = (Option<Vec<u8>>, [Option<i64>; 5]);

fn cells(row: Row<'_>) -> Cells {
    (row.bytes(0).map(<[u8]>::to_vec), [1, 2, 3, 4, 5].map(|column| row.optional(column)))
}

fn scanned(database: &Database) -> Result<Vec<Cells>, Error> {
    let mut rows = Vec::new();
    database.scan("t", &COLUMNS, &Silent, |row| {
        rows.push(cells(row));
        Ok(())
    })?;
    Ok(rows)
}

fn selected(database: &Database) -> Result<Vec<Cells>, Error> {
    let mut rows = Vec::new();
    database.read("t", &COLUMNS, |row| rows.push(cells(row)))?;
    Ok(rows)
}

#[derive(Clone, Debug)]
struct Shape {
    page_size: u32,
    reserved: u8,
    key: &'static str,
    auto_vacuum: bool,
    /// Rows whose id this divides are deleted again, which leaves free blocks and gaps.
    holes: i64,
    rows: Vec<(i64, Option<i64>, Value, Option<f64>)>,
}

fn shapes() -> impl Strategy<Value = Shape> {
    let number = || (any::<i64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift);
    let words = prop_oneof![
        2 => Just(Value::Null),
        6 => "\\PC{0,30}".prop_map(Value::Text),
        1 => number().prop_map(Value::Integer),
        1 => (0..3000usize).prop_map(|length| Value::Blob((0..length).map(|n| (n % 251) as u8).collect())),
        1 => (0..17u32, 0..80usize).prop_map(|(bits, less)| Value::Text("x".repeat((2usize << bits).saturating_sub(less)))),
    ];
    let row = (number(), prop::option::of(number()), words, prop::option::of(prop_oneof![Just(3.0), -1e12..1e12]));
    let key =
        prop::sample::select(vec!["INTEGER PRIMARY KEY", "INTEGER", "INT PRIMARY KEY", "INTEGER PRIMARY KEY DESC"]);
    (9..=16u32, prop_oneof![Just(0), 1..=32u8], key, any::<bool>(), 2..20i64, prop::collection::vec(row, 0..400))
        .prop_map(|(bits, reserved, key, auto_vacuum, holes, rows)| Shape {
            page_size: 1 << bits,
            reserved,
            key,
            auto_vacuum,
            holes,
            rows,
        })
}

fn write(path: &Path, shape: &Shape) {
    let setup =
        format!("PRAGMA page_size = {}; PRAGMA auto_vacuum = {}; VACUUM", shape.page_size, u8::from(shape.auto_vacuum));
    Connection::open(path).unwrap().execute_batch(&setup).unwrap();
    // No SQL reserves bytes, but a file without tables is easily edited: its one page has no cells to move.
    let mut bytes = fs::read(path).unwrap();
    bytes[20] = shape.reserved;
    bytes[105..107].copy_from_slice(&((shape.page_size - u32::from(shape.reserved)) as u16).to_be_bytes());
    fs::write(path, bytes).unwrap();

    let connection = Connection::open(path).unwrap();
    connection
        .execute_batch(&format!(
            "PRAGMA synchronous = OFF; BEGIN; CREATE TABLE other (x);
             CREATE TABLE t (skipped TEXT, -- a comment, with a comma
                             id {}, number INTEGER, words, ratio REAL)",
            shape.key
        ))
        .unwrap();
    for (position, (id, number, words, ratio)) in shape.rows.iter().enumerate() {
        if position == shape.rows.len() / 2 {
            connection.execute_batch("ALTER TABLE t ADD COLUMN late INTEGER").unwrap();
        }
        let sql = "INSERT OR REPLACE INTO t (skipped, id, number, words, ratio) VALUES (?1, ?1, ?2, ?3, ?4)";
        connection.execute(sql, params![id, number, words, ratio]).unwrap();
        connection.execute("INSERT INTO other VALUES (zeroblob(200))", []).unwrap();
    }
    if !shape.rows.is_empty() {
        connection.execute_batch("UPDATE t SET late = id / 3 WHERE id % 5 = 1").unwrap();
    }
    connection.execute_batch(&format!("DELETE FROM t WHERE id % {} = 0; COMMIT", shape.holes)).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn pages_read_as_sqlite_reads_them(shape in shapes()) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a b?#%.sqlite");
        write(&path, &shape);
        let database = Database::open(&path).unwrap();
        let rows = scanned(&database).unwrap();
        prop_assert_eq!(database.reader(), "pages");
        prop_assert_eq!(rows, selected(&database).unwrap());
    }

    /// A changed value cannot be noticed, since SQLite keeps no checksums. A lost or invented row can.
    #[test]
    fn damage_is_refused_or_changes_no_row_count(
        shape in shapes(),
        hits in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..16usize, 0..512usize], any::<u8>()), 40),
    ) {
        let shape = Shape { page_size: 512, ..shape };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.sqlite");
        write(&path, &shape);
        let whole = selected(&Database::open(&path).unwrap()).unwrap().len();
        let sound = fs::read(&path).unwrap();
        for (page, offset, byte) in hits {
            let mut bytes = sound.clone();
            bytes[(1 + page.index(sound.len() / 512 - 1)) * 512 + offset] = byte;
            fs::write(&path, bytes).unwrap();
            if let Ok(rows) = Database::open(&path).and_then(|database| scanned(&database)) {
                prop_assert_eq!(rows.len(), whole);
            }
        }
    }
}

/// The numbers in the table that `sql` makes, and the reader that read them.
fn numbers(sql: &str) -> (Vec<Option<i64>>, &'static str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.sqlite");
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch(sql).unwrap();
    let database = Database::open(&path).unwrap();
    (scanned(&database).unwrap().iter().map(|row| row.1[2]).collect(), database.reader())
}

#[test]
fn sqlite_takes_over_what_the_page_reader_declines() {
    for sql in [
        "PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (number, words); INSERT INTO t VALUES (7, 'é')",
        "CREATE TABLE t (words, number PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES ('a', 7)",
        "CREATE TABLE t (id); INSERT INTO t VALUES (1); ALTER TABLE t ADD COLUMN number DEFAULT 7",
        "CREATE TABLE t (number AS (id + 6), id); INSERT INTO t VALUES (1)",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (number); INSERT INTO t VALUES (7)",
        // The open transaction has spilled into the file, and only its journal can undo that.
        "CREATE TABLE t (number, words); INSERT INTO t VALUES (7, ''); PRAGMA cache_size = 1; BEGIN;
         UPDATE t SET number = 8; INSERT INTO t VALUES (9, zeroblob(500000))",
    ] {
        assert_eq!(numbers(sql), (vec![Some(7)], "sqlite"), "{sql}");
    }
}

#[test]
fn a_view_is_never_run() {
    let sql = "CREATE VIEW t AS WITH RECURSIVE n(number) AS (SELECT 1 UNION ALL SELECT number FROM n) SELECT * FROM n";
    assert_eq!(numbers(sql).0, []);
}

#[test]
fn a_tree_that_points_at_itself_is_damage() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.sqlite");
    let sql = "PRAGMA page_size = 512; CREATE TABLE t (number);
               WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500) INSERT INTO t SELECT i FROM n";
    Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    let sound = fs::read(&path).unwrap();
    let first_cell = usize::from(u16::from_be_bytes([sound[512 + 12], sound[512 + 13]]));
    for pointer in [512 + 8, 512 + first_cell] {
        let mut bytes = sound.clone();
        bytes[pointer..pointer + 4].copy_from_slice(&2u32.to_be_bytes());
        fs::write(&path, bytes).unwrap();
        assert!(matches!(scanned(&Database::open(&path).unwrap()), Err(Error::Damaged(_))));
    }
}
