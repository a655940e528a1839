//! Unpacks a compressed trace.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use gpusight_model::Progress;

use crate::{Compression, Error};

/// Real exports shrink 3 to 30 times. The limit keeps a hostile file from filling the disk.
pub(crate) const MAX_RATIO: u64 = 500;
/// Below this size any ratio is accepted: a nearly empty database is mostly zeros.
const ALWAYS_ACCEPTED_BYTES: u64 = 256_000_000;

pub(crate) fn decoder<'a>(input: impl Read + 'a, compression: Compression) -> std::io::Result<Box<dyn Read + 'a>> {
    Ok(match compression {
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(input)),
        Compression::Zstd => Box::new(zstd::Decoder::new(input)?),
    })
}

/// Writes the content of the compressed file at `path` to `output`.
pub fn decompress(
    path: &Path,
    compression: Compression,
    output: &mut dyn Write,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    progress.begin("unpacking", Some(size));
    let mut decoder = decoder(Counted { file, progress }, compression)?;
    copy(&mut decoder, output, size)
}

/// The most that a file of this size may unpack to.
pub(crate) fn room(size: u64) -> u64 {
    size.saturating_mul(MAX_RATIO).max(ALWAYS_ACCEPTED_BYTES)
}

/// Copies what is unpacked from a file of this size.
pub(crate) fn copy(decoder: &mut dyn Read, output: &mut dyn Write, size: u64) -> Result<(), Error> {
    let mut room = room(size);
    let mut buffer = vec![0; 1 << 18];
    loop {
        let length = decoder.read(&mut buffer).map_err(|error| Error::Damaged(format!("unpacking failed: {error}")))?;
        if length == 0 {
            return Ok(());
        }
        room = room.checked_sub(length as u64).ok_or(Error::TooLarge(MAX_RATIO))?;
        output.write_all(&buffer[..length])?;
    }
}

pub(crate) struct Counted<'a> {
    pub file: File,
    pub progress: &'a dyn Progress,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.file.read(buffer).inspect(|&length| self.progress.advance(length as u64))
    }
}
