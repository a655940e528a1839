//! A recording of `i915-perf-recorder` or `xe-perf-recorder`: records, each after its type and its size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

const HEADER_BYTES: usize = 8;
const DEVICE_BYTES: usize = 336;
const BUFFER_BYTES: usize = 256 * 1024;

/// One of Intel's kernel drivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// The older.
    I915,
    /// The newer.
    Xe,
}

impl Driver {
    /// Its name in the kernel.
    pub fn name(self) -> &'static str {
        if self == Self::Xe { "xe" } else { "i915" }
    }

    /// The type of its recordings' first record. Those of the device and of its topology are the next two.
    fn version_type(self) -> u32 {
        if self == Self::Xe { 4 } else { 0x10000 }
    }
}

/// What a recording says of its GPU and its set.
#[derive(Clone, Debug)]
pub struct Head {
    /// Whose recorder wrote it.
    pub driver: Driver,
    /// The rate of the reports' timestamps.
    pub timestamp_hertz: u64,
    /// The GPU's PCI id.
    pub pci_id: u32,
    /// Its revision.
    pub revision: u32,
    /// Its lowest and its highest clock.
    pub hertz: [u64; 2],
    /// The set's symbol.
    pub set: String,
    /// The id of the set's configuration.
    pub guid: String,
    /// The GPU's topology, as i915 gives it.
    pub topology: Vec<u8>,
}

/// What a stream of reports is made of. i915's live stream has the same records.
#[derive(Clone, Copy, Debug)]
pub enum Record<'a> {
    /// The counters at one moment.
    Report(&'a [u8]),
    /// The hardware has left out one or more reports.
    ReportsLost,
    /// The buffer has overflowed, and all that was in it is lost.
    BufferLost,
    /// Any other record, with its type.
    Other(u32, &'a [u8]),
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

impl<'a> Record<'a> {
    /// The size of the record with which `bytes` begin, if its header is there.
    pub fn size(bytes: &[u8]) -> Option<usize> {
        bytes.get(6..HEADER_BYTES).map(|size| usize::from(u16::from_le_bytes([size[0], size[1]])))
    }

    /// The record that these bytes are, unless they are too few for one.
    pub fn of(bytes: &'a [u8]) -> Option<Self> {
        let payload = bytes.get(HEADER_BYTES..)?;
        Some(match word(bytes, 0) {
            1 => Self::Report(payload),
            2 => Self::ReportsLost,
            3 => Self::BufferLost,
            kind => Self::Other(kind, payload),
        })
    }
}

fn driver_of(head: &[u8]) -> Option<Driver> {
    let begins = |driver: &Driver| {
        head.len() >= 16 && word(head, 0) == driver.version_type() && head[4..HEADER_BYTES] == [0, 0, 16, 0]
    };
    [Driver::I915, Driver::Xe].into_iter().find(begins)
}

/// Whether a file that begins so is one. It has no signature, but always begins with the record of its version.
pub(crate) fn is_recording(head: &[u8]) -> bool {
    driver_of(head).is_some()
}

/// The records of a file.
pub struct Records {
    file: File,
    buffer: Vec<u8>,
    /// What is read but not yet given.
    unread: std::ops::Range<usize>,
    /// The position in the file of the next record.
    offset: u64,
}

impl Records {
    /// Reads a recording up to its reports.
    pub fn open(path: &Path) -> Result<(Head, Self), Error> {
        let mut records = Self { file: File::open(path)?, buffer: vec![0; BUFFER_BYTES], unread: 0..0, offset: 0 };
        records.fill(16)?;
        let driver = driver_of(&records.buffer[records.unread.clone()])
            .ok_or(Error::Foreign("this is no recording of Intel's counters"))?;
        let (mut device, mut topology) = (None, None);
        loop {
            match records.read()? {
                Some(Record::Other(kind, payload)) => match kind.wrapping_sub(driver.version_type()) {
                    0 if payload.len() >= 4 && word(payload, 0) != 1 => {
                        return Err(Error::Unreadable(format!(
                            "the recording has version {}, and only version 1 is known",
                            word(payload, 0)
                        )));
                    }
                    1 if payload.len() >= DEVICE_BYTES => device = Some(payload.to_vec()),
                    2 => topology = Some(payload.to_vec()),
                    _ => {}
                },
                _ => return Err(Error::Damaged("it does not describe its GPU before its reports".into())),
            }
            if let (Some(device), Some(topology)) = (&device, &topology) {
                let text = |bytes: &[u8]| {
                    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
                };
                let head = Head {
                    driver,
                    timestamp_hertz: u64::from(word(device, 0)) | u64::from(word(device, 4)) << 32,
                    pci_id: word(device, 8),
                    revision: word(device, 12),
                    hertz: [16, 20].map(|at| word(device, at).into()),
                    set: text(&device[36..292]),
                    guid: text(&device[292..332]),
                    topology: topology.clone(),
                };
                return Ok((head, records));
            }
        }
    }

    /// Reads until so many bytes are at hand. Returns whether the file has them.
    fn fill(&mut self, wanted: usize) -> io::Result<bool> {
        if self.unread.len() < wanted {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        while self.unread.len() < wanted {
            match self.file.read(&mut self.buffer[self.unread.end..])? {
                0 => return Ok(false),
                length => self.unread.end += length,
            }
        }
        Ok(true)
    }

    /// The next record, or `None` at the end.
    pub fn read(&mut self) -> Result<Option<Record<'_>>, Error> {
        self.fill(HEADER_BYTES)?;
        let size = Record::size(&self.buffer[self.unread.clone()]).unwrap_or(HEADER_BYTES);
        if !self.fill(size)? {
            let (actual, expected) = (self.offset + self.unread.len() as u64, self.offset + size as u64);
            return if self.unread.is_empty() { Ok(None) } else { Err(Error::CutRecord { actual, expected }) };
        }
        let (start, offset) = (self.unread.start, self.offset);
        (self.unread.start, self.offset) = (start + size, offset + size as u64);
        let record = Record::of(&self.buffer[start..start + size]);
        record
            .map(Some)
            .ok_or_else(|| Error::Damaged(format!("the record at byte {offset} is shorter than its header")))
    }
}
