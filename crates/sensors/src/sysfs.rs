//! The small files of `/sys` and `/proc`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use gpusight_model::live::{Reading, Reason};
use gpusight_model::text::decode;

/// No file that we read has more, but for `/proc/stat`, whose beginning is all that we need.
const MAX_BYTES: u64 = 256 * 1024;

pub(crate) fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(2048);
    File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Why this file gave no reading.
pub(crate) fn reason(path: &Path, error: &io::Error) -> Reason {
    let name = path.file_name().unwrap_or_default().display();
    match error.kind() {
        ErrorKind::NotFound => format!("the driver has no file {name}"),
        _ => format!("{name} cannot be read: {error}"),
    }
    .into()
}

/// A file's text, without the space around it.
pub(crate) fn text(path: impl AsRef<Path>) -> Result<String, Reason> {
    let bytes = bytes(path.as_ref()).map_err(|error| reason(path.as_ref(), &error))?;
    Ok(decode(&bytes).trim_matches(|c: char| c.is_whitespace() || c == '\0').into())
}

/// The whole number that a file holds.
pub(crate) fn number(path: impl AsRef<Path>) -> Reading {
    let name = || path.as_ref().file_name().unwrap_or_default().display();
    text(&path)?.parse::<i128>().map(|number| number as f64).map_err(|_| format!("{} holds no number", name()).into())
}

/// The value of `key` in lines such as `key=value` or `key: value`.
pub(crate) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(['=', ':'])).map(str::trim)
}

/// The name of a file or folder.
pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// What a folder holds, in order.
pub(crate) fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The entries of a folder whose names are a number between `prefix` and `suffix`, by that number.
pub(crate) fn numbered(folder: impl AsRef<Path>, prefix: &str, suffix: &str) -> Vec<(u32, PathBuf)> {
    let number = |entry: fs::DirEntry| {
        Some((entry.file_name().to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()?, entry.path()))
    };
    let mut found: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(number).collect();
    found.sort();
    found
}

/// Whether the device with this folder is powered down, or on its way there. Asking does not wake it.
pub(crate) fn is_suspended(device: &Path) -> bool {
    text(device.join("power/runtime_status")).is_ok_and(|status| status.starts_with("suspend"))
}
