//! Decoded rows, as both readers hand them over.

use std::borrow::Cow;

use gpusight_model::text;

use crate::Error;

/// A column to read. One that the table lacks reads as NULL.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Column {
    pub(super) name: &'static str,
    text: bool,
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
    cells: Vec<i64>,
    /// Where each text begins in `bytes`, and where the last one ends.
    texts: Vec<usize>,
    bytes: Vec<u8>,
}

impl Batch {
    pub fn new(columns: &[Column]) -> Self {
        let mask = |has: fn(&Column) -> bool| columns.iter().rev().fold(0, |mask, c| mask << 1 | i64::from(has(c)));
        Self {
            columns: columns.to_vec(),
            text_mask: mask(|column| column.text),
            required_mask: mask(|column| column.required),
            cells: Vec::new(),
            texts: vec![0],
            bytes: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.texts.truncate(1);
        self.bytes.clear();
    }

    /// Begins a row of NULLs.
    #[inline]
    pub fn add_row(&mut self) -> NewRow<'_> {
        let at = self.cells.len();
        self.cells.resize(at + 1 + self.columns.len(), 0);
        NewRow { batch: self, at, present: 0 }
    }

    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.cells.chunks_exact(1 + self.columns.len()).map(|cells| Row { batch: self, cells })
    }
}

/// The row that is being filled.
pub(super) struct NewRow<'a> {
    batch: &'a mut Batch,
    at: usize,
    present: i64,
}

impl NewRow<'_> {
    #[inline]
    pub fn integer(&mut self, column: usize, value: i64) {
        if self.is_text(column) { self.text(column, value.to_string().as_bytes()) } else { self.set(column, value) }
    }

    pub fn real(&mut self, column: usize, value: f64) {
        match value {
            // SQLite reads a stored NaN as NULL.
            _ if value.is_nan() => {}
            _ if self.is_text(column) => self.text(column, value.to_string().as_bytes()),
            _ => self.set(column, value.round() as i64),
        }
    }

    pub fn bytes(&mut self, column: usize, bytes: &[u8]) -> Result<(), Error> {
        if !self.is_text(column) {
            return Err(Error::Damaged(format!("text where {} should be a number", self.batch.columns[column].name)));
        }
        self.text(column, bytes);
        Ok(())
    }

    #[inline]
    pub fn finish(self) -> Result<(), Error> {
        self.batch.cells[self.at] = self.present;
        match self.batch.required_mask & !self.present {
            0 => Ok(()),
            missing => {
                let column = self.batch.columns[missing.trailing_zeros() as usize];
                Err(Error::Damaged(format!("a row has no {}", column.name)))
            }
        }
    }

    #[inline]
    fn is_text(&self, column: usize) -> bool {
        self.batch.text_mask >> column & 1 != 0
    }

    #[inline]
    fn set(&mut self, column: usize, value: i64) {
        self.batch.cells[self.at + 1 + column] = value;
        self.present |= 1 << column;
    }

    fn text(&mut self, column: usize, bytes: &[u8]) {
        self.set(column, self.batch.texts.len() as i64 - 1);
        self.batch.bytes.extend_from_slice(bytes);
        self.batch.texts.push(self.batch.bytes.len());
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
        Some(&self.batch.bytes[self.batch.texts[index]..self.batch.texts[index + 1]])
    }

    /// The text in a text column, unless it is NULL.
    pub fn text(self, column: usize) -> Option<Cow<'a, str>> {
        self.bytes(column).map(text::decode)
    }
}
