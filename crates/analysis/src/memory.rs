//! Memory in use over time, from allocations and releases.

use std::collections::BTreeMap;

use gpusight_model::{MemoryKind, Trace};
use rustc_hash::FxHashMap;

/// The nsys option that records allocations.
pub const RECORDING_OPTION: &str = "--cuda-memory-usage=true";

/// One kind of memory, allocated for one GPU by all traced processes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// The GPU's id.
    pub device: u32,
    /// The kind.
    pub kind: MemoryKind,
    /// From each time on, so many bytes are in use; none before the first.
    pub levels: Vec<(i64, u64)>,
    /// Releases of memory from before the capture. It is not counted, so the true use was higher.
    pub unmatched_releases: usize,
}

impl Usage {
    /// When use was first at its highest, and how high.
    pub fn peak(&self) -> (i64, u64) {
        self.levels.iter().rev().max_by_key(|level| level.1).copied().unwrap_or_default()
    }
}

/// The use of memory by GPU and kind, within the trace's window.
pub fn usage(trace: &Trace) -> Vec<Usage> {
    let mut usages = BTreeMap::new();
    let mut live: FxHashMap<_, Vec<u64>> = FxHashMap::default();
    for event in &trace.memory {
        let (device, kind) = (event.device, event.kind);
        let usage =
            usages.entry((device, kind)).or_insert(Usage { device, kind, levels: Vec::new(), unmatched_releases: 0 });
        let before = usage.levels.last().map_or(0, |level| level.1);
        // Some allocations, such as arrays, have no address of their own, so an address may be live more than once.
        let sizes = live.entry((event.pid, device, kind, event.address)).or_default();
        let after = if !event.freed {
            sizes.push(event.bytes);
            before.saturating_add(event.bytes)
        } else if let Some(last) = sizes.len().checked_sub(1) {
            let same_size = sizes.iter().rev().take(64).position(|&size| size == event.bytes);
            before.saturating_sub(sizes.swap_remove(last - same_size.unwrap_or(0)))
        } else {
            usage.unmatched_releases += 1;
            before
        };
        usage.levels.push((event.time, after));
    }
    let mut usages: Vec<Usage> = usages.into_values().collect();
    if let Some(window) = trace.window {
        for usage in &mut usages {
            usage.levels.drain(..usage.levels.partition_point(|level| level.0 <= window.start).saturating_sub(1));
            usage.levels.iter_mut().take(1).for_each(|level| level.0 = level.0.max(window.start));
        }
    }
    usages
}

#[cfg(test)]
mod tests {
    use gpusight_model::{Interval, MemoryEvent};

    use super::*;

    #[test]
    fn releases_pair_with_allocations_and_a_window_keeps_what_was_in_use() {
        let event =
            |(time, address, bytes, kind, freed)| MemoryEvent { time, device: 0, pid: 1, address, bytes, kind, freed };
        let memory = [
            (1, 0xa, 100, MemoryKind::Device, false),
            (2, 0xb, 999, MemoryKind::Device, true),
            (3, 0xc, 5000, MemoryKind::Pinned, false),
            (4, 0xd, 20, MemoryKind::Device, false),
            (6, 0xa, 0, MemoryKind::Device, true),
        ];
        let mut trace = Trace { memory: memory.map(event).into(), ..Trace::default() };
        let all = usage(&trace);
        assert_eq!(all[0].levels, [(1, 100), (2, 100), (4, 120), (6, 20)]);
        assert_eq!((all[0].unmatched_releases, all[0].peak(), all[1].peak()), (1, (4, 120), (3, 5000)));
        trace.window = Some(Interval::new(5, 9));
        assert_eq!(usage(&trace)[0].levels, [(5, 120), (6, 20)]);
    }
}
