//! A copy of an export that says nothing about its user or machine.
//!
//! What is known to be private goes whole. Of the metadata, only what is known to be harmless stays, and of the strings,
//! only those that an event refers to. All remaining text is redacted. The copy is then written out afresh, since
//! SQLite leaves deleted values in the unused parts of its pages.

mod secrets;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use gpusight_model::text::decode;
use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use secrets::Secrets;

use crate::Error;
use crate::sqlite::quoted;

/// The program's output, and nsys's logs and configuration.
const EMPTIED: [&str; 2] = ["ProcessStreams", "ANALYSIS_FILE"];
/// Tables of names and values.
const METADATA: [&str; 4] = ["TARGET_INFO_SYSTEM_ENV", "META_DATA_CAPTURE", "META_DATA_EXPORT", "EXPORT_META_DATA"];
/// An entry with one of these in its name goes, whatever its value.
const PRIVATE_WORDS: [&str; 6] = ["ENVIRONMENT", "ARGUMENT", "USER", "HOST", "PATH", "DIR"];
/// Otherwise it stays if its value is a number or a truth value, or its name begins with one of these.
const HARMLESS: [&str; 20] = [
    "EXPORT_PRODUCT_",
    "EXPORT_SCHEMA_",
    "EXPORT_PLATFORM",
    "EXPORT_ARCH",
    "EXPORT_TIME",
    "CAPTURE_EVENT_TYPE",
    "CUDA_",
    "DEVICE_TYPE",
    "Cpu",
    "ArmCores",
    "GpuMetrics",
    "HardwarePlatform",
    "SoftwarePlatform",
    "OsDescription",
    "L4TVersion",
    "NvDriverVersion",
    "CudaDriverVersion",
    "SocInfo",
    "START_TRIGGER",
    "STOP_TRIGGER",
];
/// Tables whose names are identifiers of code or hardware, which a user's or host's name may equal by chance.
const CODE: [&str; 5] = [
    "CUPTI_ACTIVITY_KIND_KERNEL",
    "CUPTI_ACTIVITY_KIND_RUNTIME",
    "OSRT_API",
    "TARGET_INFO_GPU",
    "TARGET_INFO_CUDA_GPU",
];

/// What was taken out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scrubbed {
    /// Entries of the metadata, messages, logs and lists of processes.
    pub entries: usize,
    /// Strings that no event refers to, such as variables and the program's output.
    pub strings: usize,
    /// Texts that stay, with something replaced in them.
    pub redacted: usize,
}

struct Column {
    table: String,
    name: String,
    is_text: bool,
    /// Whether it holds ids of `StringIds`.
    refers: bool,
}

/// The rows of a query, as text.
fn texts(connection: &Connection, sql: &str, mut each: impl FnMut(&[String])) -> Result<(), Error> {
    let mut statement = connection.prepare(sql)?;
    let count = statement.column_count();
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        let cell = |at| Ok(decode(row.get_ref(at)?.as_bytes().unwrap_or_default()).into_owned());
        each(&(0..count).map(cell).collect::<Result<Vec<_>, Error>>()?);
    }
    Ok(())
}

fn columns(connection: &Connection) -> Result<Vec<Column>, Error> {
    let sql = "SELECT t.name, c.name, upper(c.type), t.sql FROM sqlite_master t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%'";
    let mut columns = Vec::new();
    texts(connection, sql, |row| {
        let [table, name, kind, definition] = row else { return };
        // nsys says so in a comment, but not in its oldest exports, and not in files that were copied table by table.
        let is_said = definition
            .lines()
            .any(|line| line.split_whitespace().next() == Some(name) && line.contains("REFERENCES StringIds"));
        let lower = name.to_lowercase();
        let is_named_so =
            ["name", "nameid", "textid", "symbol", "module", "srcfile"].iter().any(|end| lower.ends_with(end));
        let is_text = !kind.contains("INT") && !kind.contains("REAL");
        let refers = (is_said || is_named_so && !kind.contains("TEXT")) && table != "StringIds";
        columns.push(Column { table: table.clone(), name: name.clone(), is_text, refers });
    })?;
    Ok(columns)
}

/// Writes the scrubbed copy of the export at `path` to the empty or absent file `output`.
pub fn scrub(path: &Path, output: &Path) -> Result<Scrubbed, Error> {
    // The first copy still holds everything, so it goes into a folder that only the user can enter.
    let mut folder = tempfile::Builder::new();
    #[cfg(unix)]
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = folder.prefix(".gpusight-").tempdir_in(output.parent().unwrap_or(Path::new("")))?;
    let copy = folder.path().join("copy.sqlite");
    super::open(path)?.copy_to(&copy)?;

    let connection = Connection::open(&copy)?;
    connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF")?;
    let scrubbed = clean(&connection)?;
    crate::sqlite::vacuum_into(&connection, output)?;
    Ok(scrubbed)
}

fn clean(connection: &Connection) -> Result<Scrubbed, Error> {
    // A trigger could undo what follows, a view may quote anything, and the planner's statistics hold samples of values.
    let mut drops = String::new();
    let extras = "SELECT type, name FROM sqlite_master WHERE type IN ('trigger', 'view') OR name LIKE 'sqlite_stat%'";
    texts(connection, extras, |row| drops += &format!("DROP {} IF EXISTS {};", row[0], quoted(&row[1])))?;
    connection.execute_batch(&drops)?;
    let columns = columns(connection)?;
    let has = |table: &str, name: &str| {
        columns.iter().any(|column| column.table == table && (name.is_empty() || column.name == name))
    };
    let run = |sql: String| connection.execute(&sql, []);

    let (mut secrets, mut scrubbed) = (Secrets::default(), Scrubbed::default());
    for table in METADATA.into_iter().filter(|table| has(table, "value")) {
        texts(connection, &format!("SELECT name, value FROM {table}"), |row| secrets.learn_fact(&row[0], &row[1]))?;
        let private = PRIVATE_WORDS.map(|word| format!("name LIKE '%{word}%'")).join(" OR ");
        let harmless = HARMLESS.map(|start| format!("name GLOB '{start}*'")).join(" OR ");
        let is_plain = "value IN ('true', 'false') OR (length(value) < 20 AND value NOT GLOB '*[^0-9-]*')";
        let is_kept = format!("coalesce(NOT ({private}) AND ({harmless} OR {is_plain}), 0)");
        // nsys's recipes look the host's name up, and need one.
        run(format!("UPDATE {table} SET value = 'host' WHERE name = 'Hostname'"))?;
        scrubbed.entries += run(format!("DELETE FROM {table} WHERE NOT {is_kept} AND name IS NOT 'Hostname'"))?;
    }
    for table in EMPTIED.into_iter().filter(|table| has(table, "")) {
        scrubbed.entries += run(format!("DELETE FROM {table}"))?;
    }
    if has("DIAGNOSTIC_EVENT", "severity") {
        scrubbed.entries += run("DELETE FROM DIAGNOSTIC_EVENT WHERE severity NOT IN (2, 3)".into())?;
    }
    for Column { table, name, .. } in
        columns.iter().filter(|column| ["devStateName", "stateName"].contains(&&*column.name))
    {
        run(format!("UPDATE {} SET {name} = 'Local (CLI)'", quoted(table)))?;
    }

    // nsys lists everything that runs on the machine. Only what has events stays.
    connection.execute_batch("CREATE TEMP TABLE active (pid INTEGER PRIMARY KEY)")?;
    let ids = || columns.iter().filter(|column| ["globalPid", "globalTid"].contains(&&*column.name));
    let is_list = |column: &&Column| ["PROCESSES", "ThreadNames"].contains(&&*column.table);
    for Column { table, name, .. } in ids().filter(|column| !is_list(column)) {
        let table = quoted(table);
        run(format!(
            "INSERT OR IGNORE INTO active SELECT DISTINCT {name} >> 24 & 0xffffff FROM {table} WHERE {name} NOT NULL"
        ))?;
    }
    for Column { table, name, .. } in ids().filter(is_list) {
        scrubbed.entries += run(format!("DELETE FROM {table} WHERE {name} >> 24 & 0xffffff NOT IN active"))?;
    }

    connection.execute_batch("CREATE TEMP TABLE used (id INTEGER PRIMARY KEY, is_code)")?;
    for Column { table, name, .. } in columns.iter().filter(|column| column.refers) {
        let (is_code, table, name) = (CODE.contains(&table.as_str()), quoted(table), quoted(name));
        run(format!(
            "INSERT INTO used SELECT DISTINCT {name}, {is_code} FROM {table} WHERE typeof({name}) = 'integer'
             ON CONFLICT DO UPDATE SET is_code = is_code OR {is_code}"
        ))?;
    }
    if has("StringIds", "value") {
        let unused = "FROM StringIds WHERE id NOT IN (SELECT id FROM used)";
        texts(connection, &format!("SELECT value {unused}"), |row| secrets.learn_environment(&row[0]))?;
        scrubbed.strings = run(format!("DELETE {unused}"))?;
    }

    let redactor = secrets.redactor().map_err(|error| Error::Sqlite(error.to_string()))?;
    // Names that differed must still differ, or their statistics would be added up.
    let given: Mutex<HashMap<String, HashMap<String, usize>>> = Mutex::default();
    // It gives NULL for a value that needs no change.
    connection.create_scalar_function("redacted", 2, FunctionFlags::SQLITE_DETERMINISTIC, move |call| {
        let text = decode(call.get_raw(0).as_bytes().unwrap_or_default());
        let numbered = |redacted: String| {
            let mut given = given.lock().unwrap_or_else(PoisonError::into_inner);
            let originals = given.entry(redacted.clone()).or_default();
            let next = originals.len() + 1;
            match *originals.entry(text.to_string()).or_insert(next) {
                1 => redacted,
                number => format!("{redacted} ({number})"),
            }
        };
        Ok(Some(redactor.apply(&text, call.get(1)?)).filter(|redacted| *redacted != text).map(numbered))
    })?;
    for Column { table, name, .. } in
        columns.iter().filter(|column| column.is_text && !column.table.starts_with("ENUM_"))
    {
        let is_code = match table.as_str() {
            "StringIds" => "(SELECT is_code FROM used WHERE used.id = StringIds.id)".into(),
            table => (CODE.contains(&table) || METADATA.contains(&table)).to_string(),
        };
        let (table, name) = (quoted(table), quoted(name));
        let redacted = format!("redacted({name}, {is_code})");
        // A payload has a layout, so it cannot be changed in part.
        let new = format!("iif(typeof({name}) = 'blob', x'', {redacted})");
        scrubbed.redacted += run(format!(
            "UPDATE {table} SET {name} = {new} WHERE typeof({name}) IN ('text', 'blob') AND {redacted} NOT NULL"
        ))?;
    }
    Ok(scrubbed)
}
