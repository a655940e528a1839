//! Readers and writers of trace files. A reader fills the model; nothing downstream knows a format.

pub mod archive;
mod compression;
mod counters;
pub mod driver_text;
mod error;
pub mod jetson;
mod logs;
mod memo;
pub mod nsys;
pub mod nvtrace;
pub mod oa;
pub mod parquet;
pub mod perfetto;
mod recording;
mod sniff;
mod sqlite;

pub use compression::decompress;
pub use counters::Samples;
pub use error::Error;
pub use logs::LogFormat;
pub use recording::{Recorder, read_driver};
pub use sniff::{Compression, FileKind, sniff, sniff_unpacked};
