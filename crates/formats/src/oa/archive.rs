//! The XML files in a source tarball. They are handed over as bytes: no path in an archive is ever written to.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::MAX_DEFINITIONS_BYTES;
use crate::{Compression, Error, compression};

/// Mesa's source has 400 MB.
const MAX_UNPACKED_BYTES: u64 = 4_000_000_000;

/// Gives `take` the path and the content of each file named `oa-*.xml`. Returns `false` if this is no tarball.
pub fn each_in_archive(path: &Path, mut take: impl FnMut(PathBuf, Vec<u8>)) -> Result<bool, Error> {
    let mut file = BufReader::new(File::open(path)?);
    let unpacked: Box<dyn Read> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => compression::decoder(file, Compression::Gzip)?,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => compression::decoder(file, Compression::Zstd)?,
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [b'B', b'Z', b'h', ..] | [b'P', b'K', 3, 4, ..] => {
            return Err(Error::Unreadable(
                "only tarballs that are plain, or packed by gzip, xz or zstd, are read; unpack it and name the folder"
                    .into(),
            ));
        }
        head if head.get(257..262) == Some(b"ustar") => Box::new(file),
        _ => return Ok(false),
    };
    let damaged = |error: std::io::Error| Error::Damaged(format!("unpacking failed: {error}"));
    let mut archive = tar::Archive::new(unpacked.take(MAX_UNPACKED_BYTES));
    for entry in archive.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let path = entry.path().map_err(damaged)?.into_owned();
        let is_named = path
            .file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| name.starts_with("oa-") && name.ends_with(".xml"));
        if is_named && entry.header().entry_type().is_file() {
            let mut bytes = Vec::new();
            entry.take(MAX_DEFINITIONS_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
            take(path, bytes);
        }
    }
    Ok(true)
}
