//! Readers and writers of trace files. A reader fills the model; nothing downstream knows a format.

pub mod archive;
mod builder;
mod compression;
mod counters;
pub mod driver_text;
mod error;
pub mod jetson;
mod json;
mod logs;
mod memo;
pub mod nsys;
mod nvprof;
pub mod nvtrace;
pub mod oa;
pub mod parquet;
pub mod perfetto;
mod recording;
mod rocm;
mod sniff;
mod sqlite;
mod stream;
mod timing;
mod traces;

pub use compression::decompress;
pub use counters::Samples;
pub use error::Error;
pub use logs::LogFormat;
pub use recording::{Recorder, read_driver, read_summary, write_summary};
pub use sniff::{Compression, FileKind, sniff, sniff_unpacked};
pub use traces::{check_database, is_json_trace, read_trace};
