//! The text logs of other tools' counters.

mod clock;
mod nvidia_smi;
mod table;
mod tegrastats;

use std::fs;
use std::path::Path;

use crate::{Error, Samples};

/// A log is held in memory while it is read. This is three weeks of tegrastats at a line a second.
const MAX_BYTES: u64 = 1_000_000_000;

/// The tool that wrote a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// Jetson's `tegrastats`.
    Tegrastats,
    /// `nvidia-smi --query-gpu=... --format=csv`.
    NvidiaSmi,
}

/// The text in a file's bytes. PowerShell writes UTF-16, with a byte-order mark.
fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The lines with their numbers, however they end.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r')))
}

/// The format of a log that begins so.
pub(crate) fn sniff(head: &[u8]) -> Option<LogFormat> {
    lines(&decode(head)).find_map(|(_, line)| {
        let tegrastats = tegrastats::is_sample(line).then_some(LogFormat::Tegrastats);
        tegrastats.or_else(|| nvidia_smi::separator_of_header(line).map(|_| LogFormat::NvidiaSmi))
    })
}

pub(crate) fn read(path: &Path, format: LogFormat, name: &str, interval_ns: Option<i64>) -> Result<Samples, Error> {
    if fs::metadata(path)?.len() > MAX_BYTES {
        return Err(Error::Unreadable(format!("the log is larger than {} GB; split it", MAX_BYTES / 1_000_000_000)));
    }
    let bytes = fs::read(path)?;
    let (table, producer) = match format {
        LogFormat::Tegrastats => (tegrastats::read(&decode(&bytes)), "tegrastats"),
        LogFormat::NvidiaSmi => (nvidia_smi::read(&decode(&bytes))?, "nvidia-smi"),
    };
    table.into_samples(producer, name, interval_ns)
}
