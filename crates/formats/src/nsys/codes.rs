//! nsys's enumerations. Exports before 2022.4 do not list them, but use the same numbers.

use gpusight_model::{Direction, MemoryKind};

/// By `copyKind`: nsys's label, and the direction. A CUDA array is device memory.
pub(crate) const COPY_KINDS: [(&str, Direction); 14] = [
    ("Unknown", Direction::Unknown),
    ("Host-to-Device", Direction::HostToDevice),
    ("Device-to-Host", Direction::DeviceToHost),
    ("Host-to-Array", Direction::HostToDevice),
    ("Array-to-Host", Direction::DeviceToHost),
    ("Array-to-Array", Direction::DeviceToDevice),
    ("Array-to-Device", Direction::DeviceToDevice),
    ("Device-to-Array", Direction::DeviceToDevice),
    ("Device-to-Device", Direction::DeviceToDevice),
    ("Host-to-Host", Direction::HostToHost),
    ("Peer-to-Peer", Direction::PeerToPeer),
    ("Unified Host-to-Device", Direction::UnifiedHostToDevice),
    ("Unified Device-to-Host", Direction::UnifiedDeviceToHost),
    ("Unified Device-to-Device", Direction::UnifiedDeviceToDevice),
];

/// Values of `memKind`, `srcKind` and `dstKind`.
pub(super) const PAGEABLE: i64 = 0;
pub(super) const PINNED: i64 = 1;
pub(super) const DEVICE: i64 = 2;
pub(super) const MANAGED: i64 = 4;
pub(super) const UNKNOWN_MEMORY: i64 = 7;

pub(super) fn memory_kind(code: i64) -> MemoryKind {
    match code {
        PINNED => MemoryKind::Pinned,
        // With arrays and static variables.
        DEVICE | 3 | 5 => MemoryKind::Device,
        MANAGED | 6 => MemoryKind::Managed,
        _ => MemoryKind::Other,
    }
}

/// The `migrationCause` of `cudaMemPrefetchAsync`. The rest follow from faults or from the driver's own choices.
pub(super) const USER_PREFETCH: i64 = 1;

/// Values of `eventClass`.
pub(super) const OS_CALL: i64 = 27;
pub(super) const CUDA_BACKTRACE: i64 = 67;

/// Values of NVTX's `eventType`. The `TEXT_` ones were imported from an NVTXT file.
pub(super) const MARK: i64 = 34;
pub(super) const THREAD_NAME: i64 = 39;
pub(super) const PUSH_POP: i64 = 59;
pub(super) const START_END: i64 = 60;
pub(super) const TEXT_MARK: i64 = 65;
pub(super) const TEXT_PUSH_POP: i64 = 70;
pub(super) const TEXT_START_END: i64 = 71;
pub(super) const DOMAIN_CREATE: i64 = 75;

/// The `EXPORT_PRODUCT_NAME` of the traces that we invent.
pub(super) const MADE_UP_PRODUCT: &str = "gpusight demo";
