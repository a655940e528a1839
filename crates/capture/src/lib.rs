//! Finding and running the user's `nsys`, here or over SSH.

mod export;
mod fetch;
mod jetson;
mod link;
mod locate;
mod profile;
mod run;
mod target;

pub use export::{ExportError, export};
pub use fetch::Outcome;
pub use link::{Error, Host, Link};
pub use locate::installations;
pub use profile::{Help, Profile};
pub use run::{Event, Plan, Run};
pub use target::{LEAST_FREE_BYTES, Nsys, Places, Target};
