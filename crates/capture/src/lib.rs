//! Finding and running the user's `nsys`.

mod export;
mod locate;

pub use export::{ExportError, export};
pub use locate::installations;
