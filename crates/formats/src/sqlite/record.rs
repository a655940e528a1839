//! SQLite's record format: a header with a type code for each column, then the values.
//!
//! A table of millions of rows has only a few hundred different headers. Each is parsed once, into a plan that says
//! where the wanted values lie, and a record then costs one look-up and a load for each of them.

use rustc_hash::FxHashMap;

use super::batch::{Batch, Column};
use crate::Error;

/// Plans are forgotten when there are this many, which bounds the memory that an odd table can take.
const MAX_PLANS: usize = if cfg!(test) { 16 } else { 4096 };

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
    /// The integers that are wanted as integers, which is nearly everything, and a mask of their columns.
    integers: Vec<Integer>,
    integer_mask: i64,
    others: Vec<Value>,
}

/// An integer is the eight bytes at `offset`, shifted down to its own. 0 and 1 take no bytes, and are `constant`.
struct Integer {
    offset: u32,
    column: u8,
    shift: u8,
    /// All ones, or none for a constant.
    stored: i8,
    constant: i8,
}

struct Value {
    offset: usize,
    size: usize,
    column: usize,
    code: u64,
}

impl Value {
    fn as_integer(&self) -> Option<Integer> {
        let (shift, stored, constant) = match self.code {
            1..=6 => (64 - 8 * self.size as u8, -1, 0),
            8 | 9 => (0, 0, self.code as i8 - 8),
            _ => return None,
        };
        Some(Integer { offset: self.offset as u32, column: self.column as u8, shift, stored, constant })
    }
}

#[inline(always)]
fn word(record: &[u8], offset: usize) -> i64 {
    record.get(offset..offset + 8).and_then(|bytes| bytes.try_into().ok()).map_or(0, i64::from_be_bytes)
}

impl Integer {
    #[inline(always)]
    fn read(&self, record: &[u8]) -> i64 {
        word(record, self.offset as usize) >> self.shift & i64::from(self.stored) | i64::from(self.constant)
    }
}

/// One thread's plans for one [`Layout`], by header.
#[derive(Default)]
pub(super) struct Plans(FxHashMap<Box<[u8]>, Plan>);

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

    /// Appends the record in the first `length` bytes of `record`, which has eight bytes more to spare.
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
        let plan = match plans.0.get(header) {
            Some(plan) => plan,
            None => self.learn(header, plans).ok_or_else(unsound)?,
        };
        if plan.length != length {
            return Err(unsound());
        }
        let mut row = batch.add_row();
        row.integers(plan.integer_mask, plan.integers.iter().map(|cell| (cell.column.into(), cell.read(record))));
        for value in &plan.others {
            match value.as_integer() {
                Some(integer) => row.integer(value.column, integer.read(record)),
                None if value.code == 7 => row.real(value.column, f64::from_bits(word(record, value.offset) as u64)),
                None => row.bytes(value.column, &record[value.offset..][..value.size])?,
            }
        }
        if let Some(column) = self.rowid_target {
            row.integer(column, rowid);
        }
        row.finish()
    }

    /// A header may end early: its table has gained columns since the record was written.
    #[cold]
    fn learn<'a>(&self, header: &[u8], plans: &'a mut Plans) -> Option<&'a Plan> {
        let mut plan = Plan::default();
        let (mut at, mut offset) = (0, u32::try_from(header.len()).ok()?);
        varint(header, &mut at)?;
        let mut targets = self.targets.iter();
        while at < header.len() {
            let code = varint(header, &mut at)?;
            let size = size_of(code)?;
            if let (Some(&Some(column)), 1..) = (targets.next(), code) {
                let value = Value { offset: offset as usize, size: size as usize, column, code };
                match value.as_integer().filter(|_| !self.columns[column].text) {
                    Some(integer) => {
                        plan.integers.push(integer);
                        plan.integer_mask |= 1 << column;
                    }
                    None => plan.others.push(value),
                }
            }
            offset = offset.checked_add(size)?;
        }
        plan.length = offset as usize;
        if plans.0.len() >= MAX_PLANS {
            plans.0.clear();
        }
        Some(plans.0.entry(header.into()).or_insert(plan))
    }
}
