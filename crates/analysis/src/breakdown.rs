//! Where a GPU's time went. Work overlaps, so each moment goes to the first [`Class`] that was running in it.

use std::iter::Sum;

use gpusight_model::{HostMemory, Id, Interval, Trace, WorkKind};

use crate::Gpu;

/// What a piece of work is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// A kernel or graph that computes.
    Compute,
    /// A kernel that exchanges data with other GPUs, or waits for them.
    Communication,
    /// A copy to or from pageable memory.
    PageableCopy,
    /// Any other copy, or a memset.
    Copy,
    /// A migration of unified memory.
    Migration,
}

const CLASSES: usize = 5;

/// Parts of the names of kernels from NCCL, RCCL, MSCCL, NVSHMEM and DeepEP, and of the all-reduces that PyTorch, vLLM
/// and TensorRT-LLM bring along. cuB's and Thrust's own reductions and gathers have none of them.
const COMMUNICATION: [&str; 13] = [
    "nccl",
    "rccl",
    "msccl",
    "nvshmem",
    "deep_ep::",
    "cross_device_reduce",
    "allreduce",
    "all_reduce",
    "allgather",
    "all_gather",
    "reduce_scatter",
    "reducescatter",
    "alltoall",
];

fn communicates(name: &str) -> bool {
    // Only the function's own name counts: a template argument or parameter may be any library's type.
    let name = name.replace("(anonymous namespace)", "").replace("<unnamed>", "");
    let function = name.split(['<', '(']).next().unwrap_or_default().to_ascii_lowercase();
    let is_local = ["warp", "block", "split"].iter().any(|word| function.contains(word));
    COMMUNICATION.iter().enumerate().any(|(at, word)| function.contains(word) && (at < 6 || !is_local))
}

/// The class of each of a trace's ops.
pub fn classes(trace: &Trace) -> Vec<Class> {
    let mut of_name = trace.names.map(|_| None);
    trace.ops.map(|op| match op.kind {
        WorkKind::Kernel(_) if *of_name[op.name.index()].get_or_insert_with(|| communicates(&trace.names[op.name])) => {
            Class::Communication
        }
        WorkKind::Kernel(_) | WorkKind::Graph => Class::Compute,
        WorkKind::Copy { direction, .. } if direction.is_migration() => Class::Migration,
        WorkKind::Copy { host: Some(HostMemory::Pageable), .. } => Class::PageableCopy,
        WorkKind::Copy { .. } | WorkKind::Memset { .. } => Class::Copy,
    })
}

/// A stretch of a GPU's time, in parts that add up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breakdown {
    exposed: [i64; CLASSES],
    /// When nothing ran.
    pub idle_ns: i64,
}

impl Breakdown {
    /// When work of this class ran, and none of an earlier one.
    pub fn of_class(&self, class: Class) -> i64 {
        self.exposed[class as usize]
    }

    /// Compute, communication that compute does not hide, copies that neither hides, and idle time.
    pub fn parts(&self) -> [i64; 4] {
        let [compute, communication, copies @ ..] = self.exposed;
        [compute, communication, copies.iter().sum(), self.idle_ns]
    }

    /// When anything ran.
    pub fn busy_ns(&self) -> i64 {
        self.exposed.iter().sum()
    }

    /// The whole stretch.
    pub fn total_ns(&self) -> i64 {
        self.busy_ns() + self.idle_ns
    }
}

impl Sum for Breakdown {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            exposed: std::array::from_fn(|class| sum.exposed[class] + next.exposed[class]),
            idle_ns: sum.idle_ns + next.idle_ns,
        })
    }
}

/// The breakdown of each of `windows`, which are in order and do not overlap.
pub fn within(gpu: &Gpu<'_>, classes: &[Class], windows: impl IntoIterator<Item = Interval>) -> Vec<Breakdown> {
    // At each position, the length and the end of the union of its class and all earlier ones.
    let (mut lengths, mut ends, mut next) = ([0; CLASSES], [Interval::ALL.start; CLASSES], 0);
    let mut covered_until = |time: i64| -> [i64; CLASSES] {
        for event in gpu.part(next..gpu.count()) {
            if event.time.start >= time {
                break;
            }
            let first = classes[event.what.index()] as usize;
            for class in 0..CLASSES {
                let end = if class >= first { ends[class].max(event.time.end) } else { ends[class] };
                lengths[class] += (end - ends[class].max(event.time.start)).max(0);
                ends[class] = end;
            }
            next += 1;
        }
        std::array::from_fn(|class| lengths[class] - (ends[class] - time).max(0))
    };
    let breakdown = |window: Interval| {
        let (before, after) = (covered_until(window.start), covered_until(window.end));
        let covered = |class: usize| after[class] - before[class];
        Breakdown {
            exposed: std::array::from_fn(|class| covered(class) - class.checked_sub(1).map_or(0, covered)),
            idle_ns: window.duration() - covered(CLASSES - 1),
        }
    };
    windows.into_iter().map(breakdown).collect()
}

#[cfg(test)]
mod tests {
    use gpusight_model::{Device, Event, OpId, StreamId};
    use proptest::prelude::*;

    use super::*;

    const ALL: [Class; CLASSES] =
        [Class::Compute, Class::Communication, Class::PageableCopy, Class::Copy, Class::Migration];

    proptest! {
        #[test]
        fn equals_asking_of_every_nanosecond_what_ran(
            work in prop::collection::vec((0..100i64, 0..25i64, 0..CLASSES), 1..25),
            edges in prop::collection::btree_set(-5..130i64, 0..10),
        ) {
            let mut trace = Trace { devices: vec![Device::default()], ..Trace::default() };
            for &(start, length, class) in &work {
                let time = Interval::new(start, start + length);
                trace.work.push(Event { time, what: OpId::at(class), place: StreamId::at(0), correlation: 0 });
            }
            trace.sort();
            let edges = Vec::from_iter(edges);
            let windows: Vec<_> = edges.chunks_exact(2).map(|pair| Interval::new(pair[0], pair[1])).collect();
            for (found, window) in within(&crate::gpus(&trace)[0], &ALL, windows.clone()).into_iter().zip(windows) {
                let first = |t| work.iter().filter(|w| (w.0..w.0 + w.1).contains(&t)).map(|w| w.2).min();
                let count = |class| (window.start..window.end).filter(|&t| first(t) == class).count() as i64;
                let expected = Breakdown { exposed: std::array::from_fn(|class| count(Some(class))), idle_ns: count(None) };
                prop_assert_eq!(found, expected);
            }
        }
    }

    #[test]
    fn communication_is_told_by_the_functions_own_name() {
        for name in ["ncclDevKernel_SendRecv(ncclDevComm*)", "void vllm::cross_device_reduce_1stage<half, 2>(int)"] {
            assert!(communicates(name), "{name}");
        }
        for name in ["void scale<ncclFloat>(ncclComm*)", "cub::DeviceReduceKernel", "block_all_reduce_sum_kernel"] {
            assert!(!communicates(name), "{name}");
        }
    }
}
