//! What a trace holds, in columns, whatever file it came from.
//!
//! Time is signed integer nanoseconds on the trace's own clock. This crate knows no file format and does no I/O.

mod about;
pub mod condition;
mod counter;
pub mod driver;
mod events;
mod gpu;
mod host;
pub mod live;
mod merge;
mod pixels;
mod pool;
mod progress;
mod script;
pub mod text;
mod time;
pub mod timeline;
mod trace;
pub mod units;

pub use about::{About, Api, Diagnostic, Process, Severity};
pub use counter::{Counter, Unit};
pub use events::{Event, Events};
pub use gpu::{
    Device, Direction, HostMemory, LaunchShape, MemoryEvent, MemoryKind, Op, OpId, Stream, StreamId, Work, WorkKind,
};
pub use host::{Annotations, Calls, Label, LabelId, RangeStyle, Thread, ThreadId};
pub use pixels::{Pixel, PixelRow};
pub use pool::{Id, NameId, Names, Pool};
pub use progress::{Progress, Silent};
pub use script::Script;
pub use time::{Interval, Union};
pub use trace::{Needs, SpanTrack, Trace};
