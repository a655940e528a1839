//! SQLite's record format: a header with a type code for each column, then the values.

use super::batch::{Batch, Column};
use crate::Error;

/// Reads the variable-length integer at `*at`, and steps past it.
#[inline]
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

/// Too large for any record, so that the reserved type codes fail the check of the record's length.
const IMPOSSIBLE: u32 = u32::MAX;

/// The bytes that a value takes, for the type codes that fit one byte.
const SIZES: [u32; 128] = {
    let mut sizes = [0; 128];
    let mut code = 0;
    while code < 128 {
        sizes[code] = match code {
            0..12 => [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, IMPOSSIBLE, IMPOSSIBLE][code],
            _ => (code as u32 - 12) / 2,
        };
        code += 1;
    }
    sizes
};

/// Reads the type code at `*at`, steps past it, and also gives the size of its value.
#[inline]
fn type_code(header: &[u8], at: &mut usize) -> Option<(u64, u64)> {
    let code = varint(header, at)?;
    Some((code, SIZES.get(code as usize).map_or_else(|| ((code - 12) / 2).min(IMPOSSIBLE.into()), |&size| size.into())))
}

/// Which of a table's columns are wanted, and where each goes in a [`Batch`].
pub(super) struct Layout {
    columns: Vec<Column>,
    /// For each stored column up to the last wanted one, its position in the batch.
    targets: Vec<Option<u8>>,
    rowid_target: Option<usize>,
}

impl Layout {
    /// `positions` gives each column's place in the table. No column may be asked for twice.
    pub fn new(columns: &[Column], positions: &[Option<usize>], rowid_alias: Option<usize>) -> Self {
        let target = |stored| positions.iter().position(|&position| position == Some(stored));
        let stored = 0..positions.iter().flatten().max().map_or(0, |last| last + 1);
        Self {
            columns: columns.to_vec(),
            targets: stored.map(|at| target(at).filter(|_| Some(at) != rowid_alias).map(|to| to as u8)).collect(),
            rowid_target: rowid_alias.and_then(target),
        }
    }

    pub fn batch(&self) -> Batch {
        Batch::new(&self.columns)
    }

    /// Appends the record in the first `length` bytes of `record`, which has eight bytes more to spare.
    #[inline]
    pub fn decode(&self, record: &[u8], length: usize, rowid: i64, batch: &mut Batch) -> Result<(), Error> {
        let unsound = || Error::Damaged(format!("row {rowid} is not a sound record"));
        let mut at = 0;
        let mut value_at = varint(record, &mut at).ok_or_else(unsound)?;
        let header = record[..length].get(..value_at as usize).ok_or_else(unsound)?;
        let mut row = batch.add_row();
        // A record may end early: its table has gained columns since it was written.
        for &target in &self.targets {
            if at >= header.len() {
                break;
            }
            let (code, size) = type_code(header, &mut at).ok_or_else(unsound)?;
            let value = value_at as usize;
            value_at += size;
            let Some(column) = target.map(usize::from) else { continue };
            if value_at > length as u64 {
                return Err(unsound());
            }
            let word = || record[value..].first_chunk().map_or(0, |&bytes| i64::from_be_bytes(bytes));
            match code {
                0 => {}
                1..=6 => row.integer(column, word() >> (64 - 8 * size)),
                7 => row.real(column, f64::from_bits(word() as u64)),
                8 | 9 => row.integer(column, code as i64 - 8),
                _ => row.bytes(column, &record[value..value_at as usize])?,
            }
        }
        // The values must fill the record exactly. A damaged type code would shift all that follow it.
        while at < header.len() {
            value_at += type_code(header, &mut at).ok_or_else(unsound)?.1;
        }
        if value_at != length as u64 {
            return Err(unsound());
        }
        if let Some(column) = self.rowid_target {
            row.integer(column, rowid);
        }
        row.finish()
    }
}
