//! An event as the probes send it; `bpf/events.h` has the same layout.

use gpusight_model::text::decode;

pub(crate) const SIZE: usize = 160;

pub(crate) const CALL: u8 = 0;
pub(crate) const RPC: u8 = 1;
pub(crate) const WAIT: u8 = 2;
pub(crate) const HOLD: u8 = 3;

/// Whose entry point a call went through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Module {
    Nvidia,
    Modeset,
    Drm,
    Uvm,
    /// A node that the user named.
    Node,
}

impl Module {
    pub const DRIVERS: [Self; 4] = [Self::Nvidia, Self::Modeset, Self::Drm, Self::Uvm];

    pub fn name(self) -> &'static str {
        ["nvidia", "nvidia-modeset", "nvidia-drm", "nvidia-uvm", "nodes"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Ioctl,
    Open,
    Close,
    Mmap,
    /// nvidia-drm's call of modeset.
    FromKernel,
}

/// The number at `offset`, if the bytes reach so far.
pub(crate) fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) fn long(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// A thread's numbers and names, as they were sent.
pub(crate) type Who = (u32, u32, [u8; 32]);

/// The name in the kernel's 16 bytes.
pub(crate) fn name(bytes: &[u8]) -> String {
    decode(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

#[derive(Clone, Copy)]
pub(crate) struct Raw<'a>(pub &'a [u8; SIZE]);

impl<'a> Raw<'a> {
    fn word(self, offset: usize) -> u32 {
        word(self.0, offset).unwrap_or(0)
    }

    /// On the monotonic clock, and cut at 36 years, so that no sum overflows.
    fn time(self, offset: usize) -> i64 {
        long(self.0, offset).unwrap_or(0).min(1 << 60) as i64
    }

    pub fn start(self) -> i64 {
        self.time(0)
    }

    pub fn end(self) -> i64 {
        self.time(8).max(self.start())
    }

    /// A lock, or the slot of an RPC.
    pub fn address(self) -> u64 {
        long(self.0, 16).unwrap_or(0)
    }

    pub fn who(self) -> Who {
        (self.word(24), self.word(28), std::array::from_fn(|at| self.0[56 + at]))
    }

    pub fn kind(self) -> u8 {
        self.0[32]
    }

    pub fn module(self) -> Module {
        Module::DRIVERS.get(usize::from(self.0[33])).copied().unwrap_or(Module::Node)
    }

    /// `None` for a lock that was used outside any call.
    pub fn operation(self) -> Option<Operation> {
        use Operation::*;
        [Ioctl, Open, Close, Mmap, FromKernel].get(usize::from(self.0[34]).checked_sub(1)?).copied()
    }

    pub fn is_semaphore(self) -> bool {
        self.0[35] & 1 != 0
    }

    pub fn request(self) -> u32 {
        self.word(36)
    }

    pub fn result(self) -> i32 {
        self.word(40) as i32
    }

    /// The kernel's number of the device node.
    pub fn device(self) -> u32 {
        self.word(44)
    }

    /// The instance that a new device object is of.
    pub fn instance(self) -> u32 {
        self.word(52)
    }

    pub fn parameters(self) -> &'a [u8] {
        &self.0[88..SIZE.min(88 + self.word(48) as usize)]
    }
}
