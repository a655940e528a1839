//! AMD's profilers. Their times count from the machine's boot, so their traces have no date.

pub(crate) mod kernel_trace;
pub(crate) mod rpd;

use gpusight_model::{About, Api, LaunchShape};

pub(crate) fn about(format: &'static str, producer: &str, reader: &'static str) -> About {
    About {
        format,
        producer: Some(producer.into()),
        reader,
        api: Api::Hip,
        range_noun: Some("range"),
        ..About::default()
    }
}

/// HSA counts a grid in threads, and we in blocks.
pub(crate) fn shape_of_threads(threads: [u32; 3], block: [u32; 3]) -> Option<LaunchShape> {
    (!block.contains(&0))
        .then(|| LaunchShape { grid: [0, 1, 2].map(|axis| threads[axis].div_ceil(block[axis])), block })
}
