//! The archive of a stutter capture, ours or nvtrace's. No path in an archive is ever written to.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::sniff::{HEAD_BYTES, sniff_from};
use crate::{Error, FileKind, compression, sniff};

/// Packs these files, under these names, as a `.tar.gz`. It tells nobody's name.
pub fn write(files: &[(String, PathBuf)], output: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(output, flate2::Compression::new(3)));
    for (name, path) in files {
        let (file, mut header) = (File::open(path)?, tar::Header::new_gnu());
        let metadata = file.metadata()?;
        header.set_size(metadata.len());
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(metadata.modified()?.duration_since(std::time::UNIX_EPOCH).map_or(0, |since| since.as_secs()));
        archive.append_data(&mut header, name, file)?;
    }
    archive.into_inner()?.finish()?.flush()
}

/// Copies the archive's first recording or nvtrace log to `output`. Ours has its recording first.
pub fn extract(path: &Path, output: &mut dyn Write) -> Result<(), Error> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let unpacked = match sniff(path)? {
        FileKind::Compressed(compression) => compression::decoder(file, compression)?,
        _ => Box::new(file),
    };
    let damaged = |error: io::Error| Error::Damaged(format!("unpacking failed: {error}"));
    let mut archive = tar::Archive::new(unpacked.take(compression::room(size)));
    for entry in archive.entries().map_err(damaged)? {
        let (mut entry, mut head) = (entry.map_err(damaged)?, Vec::new());
        entry.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(damaged)?;
        if matches!(sniff_from(&head[..]), Ok(FileKind::Recording | FileKind::Nvtrace)) {
            let mut rest = entry.by_ref().take(u64::MAX);
            compression::copy(&mut head.chain(&mut rest), output, size)?;
            let actual = u64::MAX - rest.limit() + head.len() as u64;
            let expected = entry.size();
            if actual < expected {
                return Err(Error::Truncated { expected, actual });
            }
            // gzip's checksum is at its very end.
            return io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(damaged);
        }
    }
    Err(Error::Foreign("this archive holds no recording of `gpusight stutter` and no log of nvtrace"))
}
