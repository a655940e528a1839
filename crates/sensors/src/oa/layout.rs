//! The five layouts of a report. All numbers in one are little-endian, and a counter wraps at its width.

/// Where each raw counter's sum is kept: the timestamp, the clock, and the banks. PEC's share the place of A's.
pub(super) const TIME: usize = 0;
pub(super) const CLOCK: usize = 1;
pub(super) const A: usize = 2;
pub(super) const B: usize = A + 64;
pub(super) const C: usize = B + 8;
pub(super) const SLOTS: usize = C + 8;

pub(super) type Sums = [u64; SLOTS];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// `A45_B8_C8`.
    Haswell,
    /// `A32u40_A4u32_B8_C8`, up to Gen12.
    Gen8,
    /// `A24u40_A14u32_B8_C8`.
    XeHp,
    /// `MPEC8u32_B8_C8`.
    Media,
    /// `PEC64u64`.
    Pec,
}

/// The offset of the high bytes of the 40-bit counters.
const HIGH_BYTES: usize = 160;

fn word(report: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(report.as_chunks().0[at])
}

fn long(report: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(report.as_chunks().0[at])
}

/// Two reports, whose differences are added to sums.
struct Pair<'a>(&'a [u8], &'a [u8]);

impl Pair<'_> {
    /// 32-bit counters, from the word at `first` on.
    #[inline(always)]
    fn narrow(&self, first: usize, sums: &mut [u64]) {
        let (old, new) = (&self.0.as_chunks().0[first..], &self.1.as_chunks().0[first..]);
        for (sum, (&old, &new)) in sums.iter_mut().zip(old.iter().zip(new)) {
            *sum = sum.wrapping_add(u32::from_le_bytes(new).wrapping_sub(u32::from_le_bytes(old)).into());
        }
    }

    /// The 40-bit A counters from this one on.
    #[inline(always)]
    fn wide(&self, first: usize, sums: &mut [u64]) {
        let value =
            |report: &[u8], at: usize| u64::from(word(report, 4 + at)) | u64::from(report[HIGH_BYTES + at]) << 32;
        for (at, sum) in (first..).zip(sums) {
            *sum = sum.wrapping_add(value(self.1, at).wrapping_sub(value(self.0, at)) & ((1 << 40) - 1));
        }
    }

    /// 64-bit counters, from the one at `first` on.
    #[inline(always)]
    fn long(&self, first: usize, sums: &mut [u64]) {
        (first..)
            .zip(sums)
            .for_each(|(at, sum)| *sum = sum.wrapping_add(long(self.1, at).wrapping_sub(long(self.0, at))));
    }
}

impl Layout {
    pub fn bytes(self) -> usize {
        match self {
            Self::Media => 128,
            Self::Pec => 576,
            _ => 256,
        }
    }

    /// The place of the sum of a bank's counter, if reports have it.
    pub fn slot(self, bank: &str, number: usize) -> Option<usize> {
        let (first, count) = match (bank, self) {
            ("GPU_TIME", _) => (TIME, 1),
            ("GPU_CLOCK", layout) if layout != Self::Haswell => (CLOCK, 1),
            ("PEC", Self::Pec) => (A, 64),
            (_, Self::Pec) => return None,
            ("A", Self::Haswell) => (A, 45),
            ("A", Self::Gen8) => (A, 36),
            ("A", Self::XeHp) => (A, 38),
            ("A", Self::Media) => (A, 8),
            ("B", _) => (B, 8),
            ("C", _) => (C, 8),
            _ => return None,
        };
        (number < count).then_some(first + number)
    }

    /// Whether the hardware has written this report. The kernel clears those that it has read.
    pub fn is_written(self, report: &[u8]) -> bool {
        report[..if matches!(self, Self::Media | Self::Pec) { 16 } else { 8 }].iter().any(|&byte| byte != 0)
    }

    /// The timestamp's ticks between two reports.
    pub fn ticks(self, old: &[u8], new: &[u8]) -> u64 {
        match self {
            Self::Media | Self::Pec => long(new, 1).wrapping_sub(long(old, 1)),
            _ => word(new, 1).wrapping_sub(word(old, 1)).into(),
        }
    }

    /// The context that the GPU was in, if the report says. No bit is known by which Xe2's would say that it was in none.
    pub fn context(self, report: &[u8], generation: u8) -> Option<u32> {
        let is_valid = self == Self::Pec || word(report, 0) >> (if generation == 8 { 25 } else { 16 }) & 1 == 1;
        let id = match self {
            Self::Haswell => return None,
            Self::Media | Self::Pec => word(report, 4),
            _ => word(report, 2),
        };
        (is_valid && id != u32::MAX).then_some(id)
    }

    /// Adds what each counter but the timestamp has counted between two reports.
    pub fn add(self, old: &[u8], new: &[u8], sums: &mut Sums) {
        let pair = Pair(old, new);
        match self {
            Self::Haswell => pair.narrow(3, &mut sums[A..A + 45]),
            Self::Gen8 => {
                pair.narrow(3, &mut sums[CLOCK..=CLOCK]);
                pair.wide(0, &mut sums[A..A + 32]);
                pair.narrow(36, &mut sums[A + 32..A + 36]);
            }
            Self::XeHp => {
                pair.narrow(3, &mut sums[CLOCK..A + 4]);
                pair.wide(4, &mut sums[A + 4..A + 24]);
                pair.narrow(28, &mut sums[A + 24..A + 28]);
                pair.wide(28, &mut sums[A + 28..A + 32]);
                pair.narrow(36, &mut sums[A + 32..A + 37]);
                pair.narrow(46, &mut sums[A + 37..A + 38]);
            }
            Self::Media => {
                pair.long(3, &mut sums[CLOCK..=CLOCK]);
                pair.narrow(8, &mut sums[A..A + 8]);
                return pair.narrow(16, &mut sums[B..]);
            }
            Self::Pec => return pair.long(3, &mut sums[CLOCK..A + 64]),
        }
        pair.narrow(48, &mut sums[B..]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// For each slot, the offsets of its counter's bytes from the lowest on, as Intel's manuals list them.
    fn places(layout: Layout) -> Vec<(usize, Vec<usize>)> {
        let words = |slot: usize, word: usize, count: usize| {
            (0..count).map(move |n| (slot + n, Vec::from_iter(4 * (word + n)..4 * (word + n + 1))))
        };
        let longs = |slot: usize, long: usize, count: usize| {
            (0..count).map(move |n| (slot + n, Vec::from_iter(8 * (long + n)..8 * (long + n + 1))))
        };
        let mut places: Vec<_> = match layout {
            Layout::Haswell => words(A, 3, 45).chain(words(B, 48, 16)).collect(),
            Layout::Gen8 => words(CLOCK, 3, 37).chain(words(B, 48, 16)).collect(),
            Layout::XeHp => words(CLOCK, 3, 38).chain(words(A + 37, 46, 1)).chain(words(B, 48, 16)).collect(),
            Layout::Media => longs(CLOCK, 3, 1).chain(words(A, 8, 8)).chain(words(B, 16, 16)).collect(),
            Layout::Pec => longs(CLOCK, 3, 65).collect(),
        };
        for (slot, bytes) in places.iter_mut().filter(|place| (A..A + 32).contains(&place.0)) {
            let is_wide = layout == Layout::Gen8 || layout == Layout::XeHp && matches!(*slot - A, 4..24 | 28..32);
            bytes.extend(is_wide.then_some(160 + *slot - A));
        }
        places
    }

    proptest! {
        #[test]
        fn differences_wrap_at_each_counters_own_width(old in prop::collection::vec(any::<u8>(), 576), new in prop::collection::vec(any::<u8>(), 576)) {
            for layout in [Layout::Haswell, Layout::Gen8, Layout::XeHp, Layout::Media, Layout::Pec] {
                let (mut sums, mut expected) = ([0; SLOTS], [0; SLOTS]);
                layout.add(&old[..layout.bytes()], &new[..layout.bytes()], &mut sums);
                for (slot, bytes) in places(layout) {
                    let value = |report: &[u8]| bytes.iter().rev().fold(0i128, |value, &at| value * 256 + i128::from(report[at]));
                    expected[slot] = (value(&new) - value(&old)).rem_euclid(1 << (8 * bytes.len())) as u64;
                }
                prop_assert_eq!(sums, expected, "{:?}", layout);
            }
        }
    }
}
