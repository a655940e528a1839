//! The JSON of `/api/v1/`, which docs/serve.md describes. Keys may be added; none may change.

mod decode;
mod encode;

pub(crate) use decode::{read_catalog, read_sample};
pub use encode::{catalog, sample};
