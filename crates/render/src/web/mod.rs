//! The viewer and the report: one front end, `web/`, which gets its data from a server or from its own file.
//!
//! Times reach the browser as offsets from an origin, since JavaScript's numbers cannot hold nanoseconds since 1970.

mod detail;
mod overview;
mod page;
mod report;
mod stutter;
mod tracks;
mod viewer;

pub use page::{Picture, comparison_page, live_page, viewer_page};
pub use report::{MAX_REPORT_BYTES, report};
pub use viewer::Viewer;
