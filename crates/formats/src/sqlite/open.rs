//! Opens a database so that nothing is written to it or beside it, whatever its journal mode.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::pages::PageFile;
use crate::Error;

pub(crate) struct Opened {
    pub connection: Connection,
    pub(super) pages: Option<PageFile>,
    pub scratch: Option<TempDir>,
}

pub(crate) fn open(path: &Path) -> Result<Opened, Error> {
    // SQLite keeps its journals beside the file itself, not beside a link to it.
    let path = fs::canonicalize(path)?;
    let journals: Vec<&str> = ["-wal", "-journal"].into_iter().filter(|end| is_live(&suffixed(&path, end))).collect();
    if journals.is_empty() {
        let pages = PageFile::open(&path)?;
        // Even read-only, SQLite would create files beside a WAL-mode database, unless told that it is immutable.
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        return Ok(Opened {
            connection: Connection::open_with_flags(immutable_uri(&path), flags)?,
            pages,
            scratch: None,
        });
    }

    // Part of the truth is in a journal. Applying it writes, so SQLite gets a private copy.
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("trace.sqlite");
    for end in journals.into_iter().chain([""]) {
        io::copy(&mut File::open(suffixed(&path, end))?, &mut File::create(suffixed(&copy, end))?)?;
    }
    Ok(Opened { connection: Connection::open(&copy)?, pages: None, scratch: Some(scratch) })
}

fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A journal that is spent is absent, empty, or begins with zeros.
fn is_live(journal: &Path) -> bool {
    let mut first = [0];
    journal.is_file() && File::open(journal).and_then(|mut file| file.read_exact(&mut first)).is_ok() && first != [0]
}

fn immutable_uri(path: &Path) -> String {
    let mut uri = String::from("file:");
    for &byte in path.as_os_str().as_encoded_bytes() {
        let _ = if byte.is_ascii_alphanumeric() { uri.write_char(byte.into()) } else { write!(uri, "%{byte:02X}") };
    }
    uri + "?immutable=1"
}
