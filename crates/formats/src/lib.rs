//! Readers and writers of trace files. A reader fills the model; nothing downstream knows a format.

mod compression;
mod error;
mod memo;
pub mod nsys;
pub mod parquet;
pub mod perfetto;
mod sniff;
mod sqlite;

pub use compression::decompress;
pub use error::Error;
pub use sniff::{Compression, FileKind, sniff};
