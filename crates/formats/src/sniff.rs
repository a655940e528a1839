//! Tells what a file is from its first bytes, never from its name.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use crate::{Error, LogFormat, logs, recording};

/// A log shows what it is within so many bytes: the header of all that nvidia-smi can tell has 8,000.
pub(crate) const HEAD_BYTES: u64 = 64 * 1024;

/// The kinds of file that we know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A SQLite database, such as an nsys export.
    Sqlite,
    /// JSON, such as PyTorch and rocprofv3 write.
    Json,
    /// rocprofv3's CSV of kernels.
    KernelCsv,
    /// A `.gpusight` file.
    Recording,
    /// A text log of counters.
    Log(LogFormat),
    /// A recording of `i915-perf-recorder` or `xe-perf-recorder`.
    IntelReports,
    /// nvtrace's log of the driver's calls.
    Nvtrace,
    /// A tar archive, such as `stutter` and nvtrace write.
    Archive,
    /// An `.nsys-rep` or `.qdrep`, which only nsys can read.
    NsysReport,
    /// A `.qdstrm`: nsys's raw stream, not yet made into a report.
    NsysStream,
    /// One of the others, compressed.
    Compressed(Compression),
}

impl FileKind {
    /// Whether such a file holds sampled counters or the driver's calls, and no GPU work.
    pub fn is_counters(self) -> bool {
        matches!(self, Self::Recording | Self::Log(_) | Self::IntelReports | Self::Nvtrace | Self::Archive)
    }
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
    sniff_from(File::open(path)?)
}

/// What the file at `path` is once it is unpacked, if it is compressed.
pub fn sniff_unpacked(path: &Path) -> Result<FileKind, Error> {
    match sniff(path)? {
        FileKind::Compressed(compression) => sniff_from(crate::compression::decoder(File::open(path)?, compression)?),
        kind => Ok(kind),
    }
}

pub(crate) fn sniff_from(input: impl Read) -> Result<FileKind, Error> {
    let mut head = Vec::new();
    match input.take(HEAD_BYTES).read_to_end(&mut head) {
        // What is left of a compressed file that is cut short may still be of use.
        Err(error) if error.kind() != std::io::ErrorKind::UnexpectedEof || head.is_empty() => {
            return Err(crate::stream::failure(error));
        }
        _ => {}
    }
    if head.is_empty() {
        return Err(Error::Empty);
    }
    let text = encoding_rs::UTF_8.decode(&head).0;
    let text = text.trim_start().as_bytes();
    let signed = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature));
    if signed.is_none() && head.get(257..262) == Some(b"ustar") {
        return Ok(FileKind::Archive);
    }
    if signed.is_none()
        && (text.starts_with(b"{")
            || text.strip_prefix(b"[").is_some_and(|rest| rest.trim_ascii_start().starts_with(b"{")))
    {
        return Ok(FileKind::Json);
    }
    if signed.is_none() && crate::rocm::kernel_trace::is_one(text) {
        return Ok(FileKind::KernelCsv);
    }
    if signed.is_none() && crate::nvtrace::is_log(&head) {
        return Ok(FileKind::Nvtrace);
    }
    if let Some(format) = signed.is_none().then(|| logs::sniff(&head)).flatten() {
        return Ok(FileKind::Log(format));
    }
    match signed {
        Some((_, FileKind::Sqlite)) if head.get(68..72) == Some(&recording::APPLICATION_ID.to_be_bytes()) => {
            Ok(FileKind::Recording)
        }
        Some(&(_, kind)) => Ok(kind),
        None if crate::oa::is_recording(&head) => Ok(FileKind::IntelReports),
        None if head.starts_with(b"version https://git-lfs") => {
            Err(Error::Foreign("this is a Git LFS pointer, so fetch the file with `git lfs pull`"))
        }
        None if SIGNATURES.iter().any(|(signature, _)| signature.starts_with(&head)) => {
            Err(Error::Damaged("truncated within its first bytes".into()))
        }

        None if text.starts_with(b"<?xml") => Err(Error::Foreign("this is XML, as the Visual Profiler's session is; its trace is in the file beside it")),
None if text.starts_with(b"Timestamp,") => Err(Error::Unreadable(
            "this looks like the CSV of `gpusight log`, which is for other programs; to plot or replay counters, record them with -o NAME.gpusight".into(),
        )),
        None if text.starts_with(b"# gpu") => Err(Error::Foreign("this is the output of `nvidia-smi dmon` or `pmon`")),
        None if text.starts_with(b"\"Kind\"") => Err(Error::Foreign("this CSV of rocprofv3 has no kernels, which are in its `kernel_trace.csv`")),
        None => Err(Error::Foreign("this is not a trace")),
    }
}
