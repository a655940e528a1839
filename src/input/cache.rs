//! Keeps converted traces in the user's cache folder, by the content of the original.
//!
//! An entry appears only by a rename, once it is whole. The least recently used go when the cache is over its size.
//! An export holds the captured environment, so only the user may enter the folder.

use std::fs::{self, DirBuilder, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, io};

use anyhow::{Context, Result};
use gpusight_formats::nsys;
use gpusight_model::Progress;
use tempfile::TempDir;

use crate::output::console;

const SIZE_VARIABLE: &str = "GPUSIGHT_CACHE_MB";
const DEFAULT_MB: u64 = 10_000;
const SCRATCH_PREFIX: &str = "scratch-";
/// Scratch folders this old were left by a run that was killed.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

/// A SQLite export, ready to read.
pub struct Export {
    path: PathBuf,
    is_cached: bool,
    /// Holds an export that is not kept.
    _scratch: Option<TempDir>,
}

impl Export {
    /// The user's own file.
    pub fn users(path: &Path) -> Self {
        Self { path: path.into(), is_cached: false, _scratch: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Drops an entry that proved unreadable, so that the next run makes it anew.
    pub fn forget(&self) {
        if self.is_cached {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// The export of `source`, which `make` writes to the path that it is given unless the cache has it.
pub fn get_or_make(source: &Path, progress: &dyn Progress, make: impl FnOnce(&Path) -> Result<()>) -> Result<Export> {
    let limit = limit_bytes()?;
    let name = format!("{:032x}.sqlite", digest(source, progress)?);
    let folder = dirs::cache_dir().map(|cache| cache.join("gpusight").join("exports"));
    if let Some(path) = folder.as_ref().map(|folder| folder.join(&name)).filter(|path| nsys::check(path).is_ok()) {
        let _ = File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        return Ok(Export { path, is_cached: true, _scratch: None });
    }

    let usable = folder.and_then(|folder| Some((scratch_in(&folder).ok()?, Some(folder))));
    let (scratch, folder) = match usable {
        Some(usable) => usable,
        None => {
            console::note("the cache folder cannot be written, so the converted trace is not kept");
            (scratch_in(&env::temp_dir()).context("cannot make a temporary folder; set TMPDIR")?, None)
        }
    };
    let made = scratch.path().join(&name);
    make(&made)?;
    let size = fs::metadata(&made)?.len();
    let Some(folder) = folder.filter(|_| size <= limit) else {
        return Ok(Export { path: made, is_cached: false, _scratch: Some(scratch) });
    };
    evict(&folder, limit - size);
    let path = folder.join(name);
    fs::rename(made, &path)?;
    Ok(Export { path, is_cached: true, _scratch: None })
}

fn limit_bytes() -> Result<u64> {
    let megabytes = env::var_os(SIZE_VARIABLE).map_or(Some(DEFAULT_MB), |text| text.to_str()?.parse().ok());
    Ok(megabytes
        .with_context(|| format!("{SIZE_VARIABLE} must be a whole number of megabytes"))?
        .saturating_mul(1_000_000))
}

fn digest(path: &Path, progress: &dyn Progress) -> io::Result<u128> {
    let mut file = File::open(path)?;
    progress.begin("looking in the cache", Some(file.metadata()?.len()));
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    let mut buffer = vec![0; 1 << 18];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.digest128()),
            length => {
                hasher.update(&buffer[..length]);
                progress.advance(length as u64);
            }
        }
    }
}

fn scratch_in(folder: &Path) -> io::Result<TempDir> {
    let (mut parents, mut scratch) = (DirBuilder::new(), tempfile::Builder::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
        parents.mode(0o700);
        scratch.permissions(fs::Permissions::from_mode(0o700));
    }
    parents.recursive(true).create(folder)?;
    scratch.prefix(SCRATCH_PREFIX).tempdir_in(folder)
}

/// Leaves at most `room` bytes of entries. Another run may be doing the same, so failures mean nothing.
fn evict(folder: &Path, mut room: u64) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry))).collect();
    entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    for (metadata, entry) in entries {
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) {
            if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED)) {
                let _ = fs::remove_dir_all(entry.path());
            }
        } else if metadata.len() <= room {
            room -= metadata.len();
        } else {
            room = 0;
            let _ = fs::remove_file(entry.path());
        }
    }
}
