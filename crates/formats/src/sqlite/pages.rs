//! The pages of a SQLite file, and the b-tree that they form for a table: <https://sqlite.org/fileformat2.html>.
//!
//! Pages are read with `pread`, not mapped: that is faster here, and a file that shrinks meanwhile gives an error and
//! no signal. Every offset is checked, and so is the tree's own bookkeeping, so that damage never passes for data.

use std::fs::File;
use std::io;
use std::path::Path;

use super::batch::Batch;
use super::record::{Layout, Plans, SLACK, varint};
use crate::Error;

const FILE_HEADER_BYTES: usize = 100;
const INTERIOR: u8 = 5;
const LEAF: u8 = 13;
/// SQLite's own limit.
const MAX_DEPTH: usize = 20;

/// A page of a table, and the rowids that its parent allots to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    page: u32,
    min_rowid: i64,
    max_rowid: i64,
}

pub(super) struct PageFile {
    file: File,
    page_size: usize,
    /// The page size less the bytes that are reserved at the end of each page.
    usable: usize,
    page_count: u32,
}

fn damaged(page: u32, what: &str) -> Error {
    Error::Damaged(format!("page {page} {what}"))
}

fn u16_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?).into())
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

impl PageFile {
    /// Checks the file's header and length. Gives `None` for a sound file that is not in UTF-8.
    pub fn open(path: &Path) -> Result<Option<Self>, Error> {
        let file = File::open(path)?;
        let actual = file.metadata()?.len();
        let mut header = [0; FILE_HEADER_BYTES];
        read_at(&file, &mut header, 0)?;
        let field = |at| u32_at(&header, at).unwrap_or(0);
        let page_size = match u16_at(&header, 16).unwrap_or(0) {
            1 => 65536,
            size => size,
        };
        let usable = page_size.saturating_sub(header[20].into());
        if !page_size.is_power_of_two() || usable < 480 {
            return Err(Error::Damaged("its header gives an impossible page size".into()));
        }
        // The header's page count holds only if it was written with the last change.
        let counted = field(28) != 0 && field(24) == field(92);
        let page_count = if counted { field(28) } else { actual.div_ceil(page_size as u64) as u32 };
        let expected = u64::from(page_count) * page_size as u64;
        if actual < expected {
            return Err(Error::Truncated { expected, actual });
        }
        Ok((field(56) <= 1).then_some(Self { file, page_size, usable, page_count }))
    }

    pub fn page_size(&self) -> usize {
        self.page_size
    }

    /// Reads `count` neighbouring pages to the start of `buffer`.
    fn read(&self, first: u32, count: usize, buffer: &mut Vec<u8>) -> Result<(), Error> {
        // Page 1 belongs to the schema, so no table may point to it.
        if first < 2 || u64::from(first) + count as u64 - 1 > self.page_count.into() {
            return Err(damaged(first, "is outside the file"));
        }
        let length = count * self.page_size;
        if buffer.len() < length + SLACK {
            buffer.resize(length + SLACK, 0);
        }
        read_at(&self.file, &mut buffer[..length], u64::from(first - 1) * self.page_size as u64)
    }

    /// The leaves of the table at `root`, in order. All leaves of a b-tree are equally deep, so this reads only one.
    pub fn leaves(&self, root: u32) -> Result<Vec<Node>, Error> {
        let mut level = vec![Node { page: root, min_rowid: i64::MIN, max_rowid: i64::MAX }];
        let mut buffer = Vec::new();
        for _ in 0..MAX_DEPTH {
            let mut below = Vec::new();
            for (position, &node) in level.iter().enumerate() {
                self.read(node.page, 1, &mut buffer)?;
                if position == 0 && buffer[0] == LEAF {
                    return Ok(level);
                }
                children(&buffer[..self.usable], node, &mut below)
                    .filter(|()| below.len() <= self.page_count as usize)
                    .ok_or_else(|| damaged(node.page, "is not a sound branch of the table"))?;
            }
            level = below;
        }
        Err(damaged(root, "begins a tree without end"))
    }

    /// The last rowid of the table at `root`, unless the file is too small to hold so many events.
    pub fn last_rowid(&self, root: u32) -> Option<usize> {
        const LEAST_EVENT_BYTES: usize = 24;
        let (mut page, mut buffer) = (root, Vec::new());
        for _ in 0..MAX_DEPTH {
            self.read(page, 1, &mut buffer).ok()?;
            if let Some(cells) = Cells::of(&buffer[..self.usable], LEAF) {
                let mut at = cells.offsets().last()?;
                varint(&buffer, &mut at)?;
                let rows = usize::try_from(varint(&buffer, &mut at)?).ok();
                return rows.filter(|&rows| rows <= self.page_count as usize * (self.page_size / LEAST_EVENT_BYTES));
            }
            page = u32_at(&buffer, 8)?;
        }
        None
    }

    /// Decodes the rows of these leaves into `batch`.
    pub fn decode(
        &self,
        leaves: &[Node],
        layout: &Layout,
        buffers: &mut Buffers,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        for run in leaves.chunk_by(|a, b| a.page.checked_add(1) == Some(b.page)) {
            self.read(run[0].page, run.len(), &mut buffers.pages)?;
            for (position, &leaf) in run.iter().enumerate() {
                let page = &buffers.pages[position * self.page_size..];
                self.decode_leaf(leaf, page, layout, &mut buffers.spilled, &mut buffers.plans, batch)?;
            }
        }
        Ok(())
    }

    /// `page` runs on past the page's end, by at least [`SLACK`].
    fn decode_leaf(
        &self,
        leaf: Node,
        page: &[u8],
        layout: &Layout,
        spilled: &mut Vec<u8>,
        plans: &mut Plans,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        let unsound = || damaged(leaf.page, "is not a sound leaf of the table");
        let cells = Cells::of(&page[..self.usable], LEAF).ok_or_else(unsound)?;
        let mut used = 0;
        let mut min_rowid = Some(leaf.min_rowid);
        for cell in cells.offsets() {
            let mut at = cell;
            let length = varint(page, &mut at).ok_or_else(unsound)? as usize;
            let rowid = varint(page, &mut at).ok_or_else(unsound)? as i64;
            let local = self.local_bytes(length);
            let end = at + local + if local < length { 4 } else { 0 };
            if cell < cells.content
                || end > self.usable
                || min_rowid.is_none_or(|min| rowid < min)
                || rowid > leaf.max_rowid
            {
                return Err(unsound());
            }
            min_rowid = rowid.checked_add(1);
            used += (end - cell).max(4);
            let record = if local < length {
                self.gather(&page[at..at + local], u32_at(page, at + local).unwrap_or(0), length, spilled)?;
                &spilled[..]
            } else {
                &page[at..]
            };
            layout.decode(record, length, rowid, plans, batch)?;
        }
        if used == cells.used { Ok(()) } else { Err(unsound()) }
    }

    /// How much of a record of this length is on its leaf; the rest is on overflow pages.
    #[inline]
    fn local_bytes(&self, length: usize) -> usize {
        let most = self.usable - 35;
        if length <= most {
            return length;
        }
        let least = (self.usable - 12) * 32 / 255 - 23;
        Some(least + (length - least) % (self.usable - 4)).filter(|&bytes| bytes <= most).unwrap_or(least)
    }

    /// Joins a record's first bytes and its chain of overflow pages in `record`.
    fn gather(&self, local: &[u8], first: u32, length: usize, record: &mut Vec<u8>) -> Result<(), Error> {
        record.clear();
        record.extend_from_slice(local);
        let mut seen = rustc_hash::FxHashSet::default();
        let mut buffer = Vec::new();
        let mut next = first;
        while record.len() < length {
            if !seen.insert(next) {
                return Err(damaged(next, "is in a loop of overflow pages"));
            }
            self.read(next, 1, &mut buffer)?;
            record.extend_from_slice(&buffer[4..4 + (length - record.len()).min(self.usable - 4)]);
            next = u32_at(&buffer, 0).unwrap_or(0);
        }
        record.resize(length + SLACK, 0);
        if next == 0 { Ok(()) } else { Err(damaged(first, "begins too long a chain of overflow pages")) }
    }
}

/// One thread's memory for reading one table.
#[derive(Default)]
pub(super) struct Buffers {
    pages: Vec<u8>,
    spilled: Vec<u8>,
    plans: Plans,
}

/// Where a page's cells are.
struct Cells<'a> {
    pointers: &'a [u8],
    /// No cell begins before this.
    content: usize,
    /// The bytes that the page's own accounting leaves for cells. They must fill exactly that, or some are lost.
    used: usize,
}

impl<'a> Cells<'a> {
    fn of(page: &'a [u8], kind: u8) -> Option<Self> {
        let header = if kind == LEAF { 8 } else { 12 };
        let pointers = page.get(header..header + 2 * u16_at(page, 3)?).filter(|_| page[0] == kind)?;
        let content = Some(u16_at(page, 5)?).filter(|&at| at != 0).unwrap_or(65536);
        let mut used = page.len().checked_sub(content)?.checked_sub(page[7].into())?;
        let (mut previous, mut free) = (0, u16_at(page, 1)?);
        while free > previous {
            used = used.checked_sub(u16_at(page, free + 2)?)?;
            (previous, free) = (free, u16_at(page, free)?);
        }
        (free == 0 && content >= header + pointers.len()).then_some(Self { pointers, content, used })
    }

    #[inline]
    fn offsets(&self) -> impl Iterator<Item = usize> {
        self.pointers.as_chunks().0.iter().map(|&pointer| u16::from_be_bytes(pointer).into())
    }
}

/// Appends the children of an interior page. Their rowids cannot overlap, so no row can be read twice.
fn children(page: &[u8], node: Node, below: &mut Vec<Node>) -> Option<()> {
    let cells = Cells::of(page, INTERIOR)?;
    let mut min_rowid = node.min_rowid;
    let mut used = 0;
    for cell in cells.offsets() {
        let mut at = cell + 4;
        let max_rowid = Some(varint(page, &mut at)? as i64).filter(|key| (min_rowid..=node.max_rowid).contains(key))?;
        below.push(Node { page: u32_at(page, cell)?, min_rowid, max_rowid });
        min_rowid = max_rowid.checked_add(1)?;
        used += at - cell;
    }
    below.push(Node { page: u32_at(page, 8)?, min_rowid, max_rowid: node.max_rowid });
    (used == cells.used).then_some(())
}

fn read_at(file: &File, mut buffer: &mut [u8], mut offset: u64) -> Result<(), Error> {
    while !buffer.is_empty() {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, buffer, offset);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
        match read {
            Ok(0) => return Err(Error::Truncated { expected: offset + buffer.len() as u64, actual: offset }),
            Ok(length) => (buffer, offset) = (&mut buffer[length..], offset + length as u64),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
