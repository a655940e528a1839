//! Remembers recent answers to a question that is asked for every row.
//!
//! Each key has one slot, so a hit is one load and a branch that the processor predicts. A hash map's probing makes
//! all later work on the row wait for it.

const SLOT_BITS: u32 = if cfg!(test) { 2 } else { 10 };

type Slot<const N: usize, V> = ([i64; N], Option<V>);

pub(crate) struct Memo<const N: usize, V> {
    slots: Vec<Slot<N, V>>,
    last: Slot<N, V>,
}

impl<const N: usize, V: Copy> Default for Memo<N, V> {
    fn default() -> Self {
        Self { slots: vec![([0; N], None); 1 << SLOT_BITS], last: ([0; N], None) }
    }
}

#[inline(always)]
fn recall<const N: usize, V: Copy>(slot: &Slot<N, V>, key: [i64; N]) -> Option<V> {
    // Compared as arrays, the key would be stored and read back as a vector, which stalls the processor.
    slot.1.filter(|_| (0..N).fold(0, |differences, at| differences | (slot.0[at] ^ key[at])) == 0)
}

impl<const N: usize, V: Copy> Memo<N, V> {
    /// The answer for `key`. `answer` may be asked more than once for one key, and must then say the same.
    #[inline(always)]
    pub fn get(&mut self, key: [i64; N], answer: impl FnOnce() -> V) -> V {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed = |at: usize| (key[at] as u64).wrapping_mul(GOLDEN.wrapping_pow(at as u32 + 1));
        let hash = (0..N).map(mixed).fold(0, u64::wrapping_add);
        let slot = &mut self.slots[((hash ^ hash >> 32).wrapping_mul(GOLDEN) >> (64 - SLOT_BITS)) as usize];
        if let Some(value) = recall(slot, key) {
            return value;
        }
        let value = answer();
        *slot = (key, Some(value));
        value
    }

    /// As [`Memo::get`], for a key that seldom changes from one row to the next.
    #[inline(always)]
    pub fn get_likely_last(&mut self, key: [i64; N], answer: impl FnOnce() -> V) -> V {
        if let Some(value) = recall(&self.last, key) {
            return value;
        }
        let value = self.get(key, answer);
        self.last = (key, Some(value));
        value
    }
}
