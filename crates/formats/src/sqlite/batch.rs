//! Decoded rows, as both readers hand them over.

use std::borrow::Cow;

use gpusight_model::text;

use crate::Error;

/// A column to read. One that the table lacks reads as NULL.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Column {
    pub(super) name: &'static str,
    pub(super) text: bool,
    required: bool,
}

impl Column {
    /// A column of whole numbers. A real number in it is rounded; text in it is damage.
    pub const fn integer(name: &'static str) -> Self {
        Self { name, text: false, required: false }
    }

    /// A column of text. A number in it is spelled out.
    pub const fn text(name: &'static str) -> Self {
        Self { name, text: true, required: false }
    }

    /// A row without a value in this column is damage.
    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// Reads as NULL unless `wanted`, which saves decoding it and keeps the positions of the other columns.
    pub const fn only_if(self, wanted: bool) -> Self {
        if wanted { self } else { Self::integer("") }
    }
}

/// Rows of up to 63 columns, one after another: a mask of the cells that are not NULL, then the cells.
/// A text cell holds its index in `texts`.
#[derive(Debug)]
pub(super) struct Batch {
    columns: Vec<Column>,
    text_mask: i64,
    required_mask: i64,
    /// Only the first `filled` count.
    cells: Vec<i64>,
    filled: usize,
    texts: Texts,
}

#[derive(Debug)]
struct Texts {
    /// Where each text begins in `bytes`, and where the last one ends.
    starts: Vec<usize>,
    bytes: Vec<u8>,
}

impl Texts {
    #[inline(never)]
    fn add(&mut self, bytes: &[u8]) -> i64 {
        self.bytes.extend_from_slice(bytes);
        self.starts.push(self.bytes.len());
        self.starts.len() as i64 - 2
    }

    #[cold]
    fn spell(&mut self, number: &dyn ToString) -> i64 {
        self.add(number.to_string().as_bytes())
    }
}

impl Batch {
    pub fn new(columns: &[Column]) -> Self {
        let mask = |has: fn(&Column) -> bool| columns.iter().rev().fold(0, |mask, c| mask << 1 | i64::from(has(c)));
        Self {
            columns: columns.to_vec(),
            text_mask: mask(|column| column.text),
            required_mask: mask(|column| column.required),
            cells: Vec::new(),
            filled: 0,
            texts: Texts { starts: vec![0], bytes: Vec::new() },
        }
    }

    pub fn clear(&mut self) {
        self.filled = 0;
        self.texts.starts.truncate(1);
        self.texts.bytes.clear();
    }

    /// Begins a row, which must first be given to [`NewRow::fill`].
    #[inline(always)]
    pub fn add_row(&mut self) -> NewRow<'_> {
        let at = self.filled;
        self.filled += 1 + self.columns.len();
        if self.cells.len() < self.filled {
            self.cells.resize(self.filled.max(2 * at), 0);
        }
        NewRow {
            cells: &mut self.cells[at..self.filled],
            present: 0,
            text_mask: self.text_mask,
            required_mask: self.required_mask,
            columns: &self.columns,
            texts: &mut self.texts,
        }
    }

    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.cells[..self.filled].chunks_exact(1 + self.columns.len()).map(|cells| Row { batch: self, cells })
    }
}

/// The row that is being filled.
pub(super) struct NewRow<'a> {
    cells: &'a mut [i64],
    present: i64,
    text_mask: i64,
    required_mask: i64,
    columns: &'a [Column],
    texts: &'a mut Texts,
}

// All of this is inlined, so that the row stays in registers.
impl NewRow<'_> {
    /// Gives every column a number, which must be 0 for all but the integer columns in `mask`. The rest are NULL.
    #[inline(always)]
    pub fn fill(&mut self, mask: i64, numbers: impl Iterator<Item = i64>) {
        self.present = mask;
        self.cells[1..].iter_mut().zip(numbers).for_each(|(cell, number)| *cell = number);
    }

    #[inline(always)]
    pub fn integer(&mut self, column: usize, value: i64) {
        let cell = if self.is_text(column) { self.texts.spell(&{ value }) } else { value };
        self.set(column, cell);
    }

    #[inline(always)]
    pub fn real(&mut self, column: usize, value: f64) {
        // SQLite reads a stored NaN as NULL.
        if !value.is_nan() {
            let cell = if self.is_text(column) { self.texts.spell(&{ value }) } else { value.round() as i64 };
            self.set(column, cell);
        }
    }

    #[inline(always)]
    pub fn bytes(&mut self, column: usize, bytes: &[u8]) -> Result<(), Error> {
        if !self.is_text(column) {
            return Err(Error::Damaged(format!("text where {} should be a number", self.columns[column].name)));
        }
        let cell = self.texts.add(bytes);
        self.set(column, cell);
        Ok(())
    }

    #[inline(always)]
    pub fn finish(self) -> Result<(), Error> {
        self.cells[0] = self.present;
        match self.required_mask & !self.present {
            0 => Ok(()),
            missing => {
                Err(Error::Damaged(format!("a row has no {}", self.columns[missing.trailing_zeros() as usize].name)))
            }
        }
    }

    #[inline(always)]
    fn is_text(&self, column: usize) -> bool {
        self.text_mask >> column & 1 != 0
    }

    #[inline(always)]
    fn set(&mut self, column: usize, value: i64) {
        self.cells[1 + column] = value;
        self.present |= 1 << column;
    }
}

/// One row. Its columns are numbered in the order in which they were asked for.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    batch: &'a Batch,
    cells: &'a [i64],
}

impl<'a> Row<'a> {
    /// The number in a column, with NULL as 0.
    #[inline]
    pub fn number(self, column: usize) -> i64 {
        self.cells[1 + column]
    }

    /// The number in a column, unless it is NULL.
    #[inline]
    pub fn optional(self, column: usize) -> Option<i64> {
        (self.cells[0] >> column & 1 != 0).then(|| self.number(column))
    }

    /// The bytes in a text column, unless it is NULL.
    #[inline]
    pub fn bytes(self, column: usize) -> Option<&'a [u8]> {
        let index = self.optional(column)? as usize;
        let Texts { starts, bytes } = &self.batch.texts;
        Some(&bytes[starts[index]..starts[index + 1]])
    }

    /// The text in a text column, unless it is NULL.
    pub fn text(self, column: usize) -> Option<Cow<'a, str>> {
        self.bytes(column).map(text::decode)
    }
}
