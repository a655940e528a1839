//! Intel's Observation Architecture: hardware counters on i915 and xe, from Haswell to Panther Lake.
//!
//! The GPU writes *reports*, each a snapshot of raw counters. Their differences are summed over a period, and the
//! *equations* of a set, from Intel's XML, turn those sums into the set's counters. A kernel's stream, a recording and
//! the simulation all go through the same `Accumulator` and `Program`.

mod accumulator;
mod equation;
pub(crate) mod fake;
#[cfg(target_os = "linux")]
pub(crate) mod kernel;
#[cfg(not(target_os = "linux"))]
pub(crate) mod kernel {
    use gpusight_model::live::Gpu;

    /// Only Linux has the drivers.
    pub(crate) fn sampler(
        _: &crate::Search,
        _: &crate::drm::Card,
        _: [Option<f64>; 2],
        _: &mut Gpu,
    ) -> Option<super::Sampler> {
        None
    }
}
mod layout;
mod library;
mod pci;
mod program;
mod recording;
mod sampler;
mod silicon;

pub use library::{Checked, Library};
pub(crate) use recording::Recording;
pub(crate) use sampler::Sampler;
