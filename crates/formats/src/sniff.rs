//! Tells what a file is from its first bytes, never from its name.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use crate::Error;

/// The kinds of file that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A SQLite database, such as an nsys export.
    Sqlite,
    /// An `.nsys-rep` or `.qdrep`, which only nsys can read.
    NsysReport,
    /// A `.qdstrm`: nsys's raw stream, not yet made into a report.
    NsysStream,
    /// One of the others, compressed.
    Compressed(Compression),
}

/// The compressions that we undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// gzip, with any number of members.
    Gzip,
    /// Zstandard.
    Zstd,
}

const SIGNATURES: [(&[u8], FileKind); 7] = [
    (b"SQLite format 3\0", FileKind::Sqlite),
    (b"NVIDIA Tegra Profiler Report ", FileKind::NsysReport),
    (b"\0\xff\0\xff\0\xff\0\xff", FileKind::NsysStream),
    (b"NVIDIA Nsight Systems Stream", FileKind::NsysStream),
    (b"\x1f\x8b", FileKind::Compressed(Compression::Gzip)),
    (b"\x28\xb5\x2f\xfd", FileKind::Compressed(Compression::Zstd)),
    // A skippable frame, with which pzstd begins.
    (b"\x50\x2a\x4d\x18", FileKind::Compressed(Compression::Zstd)),
];

/// What the file at `path` is.
pub fn sniff(path: &Path) -> Result<FileKind, Error> {
    // Opening a pipe would wait for ever, and no reader could seek in it.
    if !fs::metadata(path)?.is_file() {
        return Err(Error::Foreign("this is a pipe, a device or a folder, not a file"));
    }
    let mut head = Vec::new();
    File::open(path)?.take(64).read_to_end(&mut head)?;
    if head.is_empty() {
        return Err(Error::Empty);
    }
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&head).trim_ascii_start();
    match SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
        Some(&(_, kind)) => Ok(kind),
        None if head.starts_with(b"version https://git-lfs") => {
            Err(Error::Foreign("this is a Git LFS pointer, so fetch the file with `git lfs pull`"))
        }
        None if SIGNATURES.iter().any(|(signature, _)| signature.starts_with(&head)) => {
            Err(Error::Damaged("truncated within its first bytes".into()))
        }
        None if text.starts_with(b"{") || text.starts_with(b"[") => {
            Err(Error::Foreign("this is JSON, as the PyTorch and ROCm profilers write"))
        }
        None if text.starts_with(b"\"Kind\"") => Err(Error::Foreign("this is rocprofv3's CSV")),
        None => Err(Error::Foreign("this is not a trace")),
    }
}
