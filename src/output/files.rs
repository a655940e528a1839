//! Output files, which appear whole or not at all.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {} (-o chooses another)", folder.display()))
}

fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    // Made as any other file is, where the library's own way would hide it from other users.
    let create = |path: &Path| fs::File::options().read(true).write(true).create_new(true).open(path);
    tempfile::Builder::new().prefix(".gpusight-").suffix(".partial").make_in(folder, create)
}

/// Whether files cannot be made in `folder`. Only trying tells, given mounts and access lists.
fn is_read_only(folder: &Path) -> bool {
    temporary_in(folder)
        .is_err_and(|error| matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem))
}

/// The folder for what is made from `trace`: its own, or the current one if that is read-only.
pub fn beside(trace: &Path) -> PathBuf {
    let folder = trace.parent().unwrap_or(Path::new(""));
    if is_read_only(folder) && !is_read_only(Path::new("")) {
        super::console::note(&format!("{} is read-only, so the output goes to the current folder", folder.display()));
        return PathBuf::new();
    }
    folder.into()
}

fn temporary_for(path: &Path) -> Result<NamedTempFile> {
    // A rename would put a plain file in the place of a device such as /dev/null.
    ensure!(fs::metadata(path).map_or(true, |existing| existing.is_file()), "it is a folder or a device, not a file");
    Ok(temporary_in(path.parent().unwrap_or(Path::new("")))?)
}

/// Fails now if [`replace`] would later.
pub fn check_writable(path: &Path) -> Result<()> {
    temporary_for(path).map(drop)
}

/// Lets `fill` write a temporary file beside `path`, and then renames it.
pub fn replace(path: &Path, fill: impl FnOnce(&mut NamedTempFile) -> Result<()>) -> Result<()> {
    let mut file = temporary_for(path)?;
    fill(&mut file)?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Writes a whole file.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |file| Ok(file.write_all(bytes)?)).with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses an `output` that would replace the `input`.
pub fn spare(input: &Path, output: &Path) -> Result<()> {
    let is_same =
        fs::canonicalize(output).is_ok_and(|output| fs::canonicalize(input).is_ok_and(|input| input == output));
    ensure!(!is_same, "{} is the input itself, which is never changed; choose another output", output.display());
    Ok(())
}

/// Refuses a file that another process is writing. A lock of our own would get in the way of SQLite's on NFS, so this
/// looks through `/proc`, and sees only this user's processes on this machine.
pub fn spare_if_in_use(path: &Path) -> Result<()> {
    let Some(real) = fs::canonicalize(path).ok().filter(|real| real.is_file()) else { return Ok(()) };
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    // Such a link has the permissions with which its file is open.
    let writes = |link: PathBuf| {
        fs::read_link(&link).is_ok_and(|file| file == real)
            && fs::symlink_metadata(link).is_ok_and(|link| !link.permissions().readonly())
    };
    let is_other = |process: &PathBuf| {
        process
            .file_name()
            .and_then(|name| name.to_str()?.parse().ok())
            .is_some_and(|pid: u32| pid != std::process::id())
    };
    let writer = entries(Path::new("/proc")).filter(is_other).find(|process| entries(&process.join("fd")).any(writes));
    writer.map_or(Ok(()), |process| {
        anyhow::bail!(
            "process {} is writing {}; choose another output",
            process.file_name().unwrap_or_default().display(),
            path.display()
        )
    })
}
