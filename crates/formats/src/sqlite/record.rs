//! SQLite's record format: a header with a type code for each column, then the values.
//!
//! A table of millions of rows has only a few hundred different headers. Each is parsed once, into a plan that says
//! where the wanted values lie, and a record then costs one look-up and a load for each of them.

use rustc_hash::FxHashMap;

use super::batch::{Batch, Column};
use crate::Error;
use crate::memo::Memo;

/// Plans are forgotten when there are this many, which bounds the memory that an odd table can take.
const MAX_PLANS: usize = if cfg!(test) { 16 } else { 4096 };

/// Headers of up to so many bytes are looked up as six numbers. That of nsys's widest event table has 40.
const KEY_BYTES: usize = 48;
/// So many bytes can be read from the start of any record, however short, which spares checking each offset.
pub(super) const SLACK: usize = u8::MAX as usize + 8;

/// Reads the variable-length integer at `*at`, and steps past it.
#[inline(always)]
pub(super) fn varint(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let mut value = 0;
    for position in 0..9 {
        let byte = *bytes.get(*at)?;
        *at += 1;
        if position == 8 {
            return Some(value << 8 | u64::from(byte));
        }
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            break;
        }
    }
    Some(value)
}

/// The bytes that a value of this type takes; `None` for the reserved types.
fn size_of(code: u64) -> Option<u32> {
    match code {
        0..10 => Some([0, 1, 2, 3, 4, 6, 8, 8, 0, 0][code as usize]),
        10 | 11 => None,
        _ => ((code - 12) / 2).try_into().ok(),
    }
}

/// Where the wanted values lie in all records with one header.
#[derive(Default)]
struct Plan {
    /// The length of those records. A damaged type code would shift all values that follow it, and change this.
    length: usize,
    /// One for each wanted column. Those in `integer_mask` give its value, and the rest give 0.
    integers: Vec<Integer>,
    integer_mask: i64,
    /// The few wanted values that are not integers near the record's start, wanted as integers.
    others: Vec<Value>,
}

/// An integer is the eight bytes at `offset`, shifted down to its own. 0 and 1 take no bytes, and are `constant`.
#[derive(Clone, Default)]
struct Integer {
    offset: u8,
    shift: u8,
    /// All ones, or none for a constant.
    stored: i64,
    constant: i64,
}

impl Integer {
    fn new(code: u64, offset: u8) -> Option<Self> {
        match code {
            1..=6 => Some(Self { offset, shift: 64 - 8 * size_of(code)? as u8, stored: -1, constant: 0 }),
            8 | 9 => Some(Self { constant: code as i64 - 8, ..Self::default() }),
            _ => None,
        }
    }

    #[inline(always)]
    fn read(&self, record: &[u8]) -> i64 {
        word(&record[self.offset.into()..]) >> self.shift & self.stored | self.constant
    }
}

struct Value {
    offset: usize,
    size: usize,
    column: usize,
    code: u64,
}

#[inline(always)]
fn word(bytes: &[u8]) -> i64 {
    bytes.first_chunk().map_or(0, |&bytes| i64::from_be_bytes(bytes))
}

/// One thread's plans for one [`Layout`].
#[derive(Default)]
pub(super) struct Plans {
    all: Vec<Plan>,
    by_header: FxHashMap<Box<[u8]>, u32>,
    recent: Memo<6, Option<u32>>,
}

/// The first `length` bytes of `record`, and zeros after them.
#[inline(always)]
fn key(record: &[u8], length: usize) -> Option<[i64; 6]> {
    const MASKS: [[u8; KEY_BYTES]; 2] = [[0xff; KEY_BYTES], [0; KEY_BYTES]];
    let mask = MASKS.as_flattened()[KEY_BYTES.checked_sub(length)?..].first_chunk::<KEY_BYTES>()?.as_chunks().0;
    let bytes = record.first_chunk::<KEY_BYTES>()?.as_chunks().0;
    Some(std::array::from_fn(|at| i64::from_le_bytes(bytes[at]) & i64::from_le_bytes(mask[at])))
}

/// Which of a table's columns are wanted, and where each goes in a [`Batch`].
pub(super) struct Layout {
    columns: Vec<Column>,
    /// For each stored column up to the last wanted one, its position in the batch.
    targets: Vec<Option<usize>>,
    rowid_target: Option<usize>,
}

impl Layout {
    /// `positions` gives each column's place in the table. No column may be asked for twice.
    pub fn new(columns: &[Column], positions: &[Option<usize>], rowid_alias: Option<usize>) -> Self {
        let target = |stored| positions.iter().position(|&position| position == Some(stored));
        let stored = 0..positions.iter().flatten().max().map_or(0, |last| last + 1);
        Self {
            columns: columns.to_vec(),
            targets: stored.map(|at| target(at).filter(|_| Some(at) != rowid_alias)).collect(),
            rowid_target: rowid_alias.and_then(target),
        }
    }

    pub fn batch(&self) -> Batch {
        Batch::new(&self.columns)
    }

    /// Appends the record in the first `length` bytes of `record`, which has [`SLACK`] bytes more to spare.
    #[inline(always)]
    pub fn decode(
        &self,
        record: &[u8],
        length: usize,
        rowid: i64,
        plans: &mut Plans,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        let unsound = || Error::Damaged(format!("row {rowid} is not a sound record"));
        let header = varint(record, &mut 0).and_then(|end| record[..length].get(..end as usize)).ok_or_else(unsound)?;
        if plans.all.len() >= MAX_PLANS {
            *plans = Plans::default();
        }
        let Plans { all, by_header, recent } = plans;
        let mut find = || self.find(header, all, by_header);
        let position = match key(record, header.len()) {
            Some(key) => recent.get(key, find),
            None => find(),
        };
        let plan = &all[position.ok_or_else(unsound)? as usize];
        if plan.length != length {
            return Err(unsound());
        }
        let start = &record[..SLACK];
        let mut row = batch.add_row();
        row.fill(plan.integer_mask, plan.integers.iter().map(|integer| integer.read(start)));
        for &Value { offset, size, column, code } in &plan.others {
            let bytes = &record[offset..];
            match Integer::new(code, 0) {
                Some(integer) => row.integer(column, integer.read(bytes)),
                None if code == 7 => row.real(column, f64::from_bits(word(bytes) as u64)),
                None => row.bytes(column, &bytes[..size])?,
            }
        }
        if let Some(column) = self.rowid_target {
            row.integer(column, rowid);
        }
        row.finish()
    }

    /// The position in `all` of the plan for `header`, unless that is unsound.
    #[inline(never)]
    fn find(&self, header: &[u8], all: &mut Vec<Plan>, by_header: &mut FxHashMap<Box<[u8]>, u32>) -> Option<u32> {
        if let Some(&position) = by_header.get(header) {
            return Some(position);
        }
        all.push(self.plan(header)?);
        Some(*by_header.entry(header.into()).or_insert(all.len() as u32 - 1))
    }

    /// A header may end early: its table has gained columns since the record was written.
    fn plan(&self, header: &[u8]) -> Option<Plan> {
        let mut plan = Plan { integers: vec![Integer::default(); self.columns.len()], ..Plan::default() };
        let (mut at, mut offset) = (0, u32::try_from(header.len()).ok()?);
        varint(header, &mut at)?;
        let mut targets = self.targets.iter();
        while at < header.len() {
            let code = varint(header, &mut at)?;
            let size = size_of(code)?;
            if let (Some(&Some(column)), 1..) = (targets.next(), code) {
                let near = u8::try_from(offset).ok().filter(|_| !self.columns[column].text);
                match near.and_then(|offset| Integer::new(code, offset)) {
                    Some(integer) => {
                        plan.integers[column] = integer;
                        plan.integer_mask |= 1 << column;
                    }
                    None => plan.others.push(Value { offset: offset as usize, size: size as usize, column, code }),
                }
            }
            offset = offset.checked_add(size)?;
        }
        plan.length = offset as usize;
        Some(plan)
    }
}
