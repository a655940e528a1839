//! Pictures and pages of a trace.
//!
//! A plot lays analysis results out as a [`Scene`] of rectangles, lines and text; `draw` turns any scene into PNG, SVG
//! or PDF. The font is built in and nothing depends on the time or the machine, so the same input gives the same bytes.

mod axis;
mod colour;
mod draw;
mod font;
pub mod plots;
mod scene;
pub mod web;

pub use colour::Palette;
pub use draw::{DrawError, ImageFormat};
pub use scene::Scene;
