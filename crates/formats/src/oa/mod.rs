//! The files of Intel's Observation Architecture: the XML that defines its counters, the archives that this comes in,
//! and the recordings of IGT's recorders.

mod archive;
mod definitions;
mod records;

pub use archive::each_in_archive;
pub use definitions::{Block, CounterDefinition, Definitions, MAX_DEFINITIONS_BYTES, SetDefinition};
pub(crate) use records::is_recording;
pub use records::{Driver, Head, Record, Records};
