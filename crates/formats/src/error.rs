//! Why a file could not be read. The caller adds the file's name.

use rusqlite::ErrorCode;

/// Why a file could not be read, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file has no bytes.
    #[error("the file is empty; copy or export it again")]
    Empty,
    /// The file ends early.
    #[error("the file is truncated ({actual} of {expected} bytes); copy or export it again")]
    Truncated {
        /// The size that its header gives.
        expected: u64,
        /// Its size.
        actual: u64,
    },
    /// The file contradicts itself.
    #[error("the file is damaged ({0}); copy or export it again")]
    Damaged(String),
    /// The file is sound, but not a trace that we read.
    #[error(
        "{0}; gpusight reads traces of Nsight Systems (.nsys-rep, .qdrep, or their SQLite exports), PyTorch, rocprofv3, \
         rocmProfileData and nvprof, its own recordings, logs of tegrastats and nvtrace, and the CSV of \
         `nvidia-smi --query-gpu` with its header (so without `noheader`)"
    )]
    Foreign(&'static str),
    /// The file is another profiler's, where one of nsys is wanted.
    #[error(
        "this is {0}, and only traces of Nsight Systems can be scrubbed; `gpusight summarize` writes a file without its events"
    )]
    NotNsys(&'static str),
    /// A summary, where events are wanted.
    #[error(
        "this is a summary, which has no events; `analyze` takes it, and so do `report`, `view` and `plot` with other ranks"
    )]
    OnlySummary,
    /// The file is a trace, where counters are wanted.
    #[error(
        "this is a trace, which `gpusight view` shows; a replay needs a .gpusight recording, or a log of tegrastats or `nvidia-smi --query-gpu`"
    )]
    NoCounters,
    /// A file that cannot be read, with the place and the remedy.
    #[error("{0}")]
    Unreadable(String),
    /// Intel's XML is malformed.
    #[error("the XML is malformed at line {line}: {why}")]
    BadDefinitions {
        /// The line, from 1.
        line: usize,
        /// What is wrong.
        why: String,
    },
    /// A file of records ends within one.
    #[error(
        "the recording is truncated: it ends at byte {actual}, within a record that goes on to {expected}. All before that was read"
    )]
    CutRecord {
        /// Its size.
        actual: u64,
        /// Where the record would end.
        expected: u64,
    },
    /// Intel's reports, where samples are wanted.
    #[error(
        "this is a recording of Intel's raw reports; make it one of counters first, with `gpusight log --replay FILE -P 0.01 -o NAME.gpusight`"
    )]
    RawReports,
    /// A recording of a later format.
    #[error("the recording has format version {found}, and this gpusight reads up to version {known}; update gpusight")]
    NewerRecording {
        /// The file's version.
        found: i64,
        /// Ours.
        known: u32,
    },
    /// What `nsys export` leaves behind when it fails.
    #[error(
        "this is the remnant of an `nsys export` that failed or was stopped; delete it, and export the report again \
         with an nsys at least as new as the one that recorded it"
    )]
    UnfinishedExport,
    /// A compressed file unpacks to more than we accept.
    #[error("it unpacks to more than {0} times its size, which no real trace does; unpack it yourself to read it")]
    TooLarge(u64),
    /// SQLite failed for a reason other than damage.
    #[error("SQLite says: {0}")]
    Sqlite(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Sqlite(error.to_string()),
        }
    }
}
