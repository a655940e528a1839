//! The folder here that a run's results go to, and the file in it from which an unfinished run is resumed.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gpusight_capture::{Host, LEAST_FREE_BYTES, Run};
use serde_json::{Value, json};

use crate::input::RUN_FILE;
use crate::output::files;
use crate::target;

/// What the program printed.
pub const OUTPUT: &str = "output.log";
const UNFINISHED: &str = "unfinished.json";

/// All that it takes to finish a run. It holds no password, and none of the program's arguments or variables.
pub struct Unfinished {
    pub host: Option<Host>,
    pub run: Run,
    pub conditions: Vec<(String, String)>,
    /// After how long nsys ends the program.
    pub seconds: Option<u64>,
    pub nsys_remedy: String,
    pub is_oacis: bool,
    /// Whether the folder goes once its results are shown.
    pub is_scratch: bool,
}

impl Unfinished {
    fn json(&self) -> Value {
        json!({
            "host": self.host.as_ref().map(|host| &host.name),
            "ssh_options": self.host.as_ref().map(|host| &host.options),
            "folder": self.run.folder(),
            "conditions": self.conditions,
            "seconds": self.seconds,
            "nsys_remedy": self.nsys_remedy,
            "oacis": self.is_oacis,
        })
    }

    fn of(json: &Value) -> Option<Self> {
        let host = |name| {
            Some(Host {
                name: target::host(name).ok()?,
                options: serde_json::from_value(json["ssh_options"].clone()).ok()?,
            })
        };
        Some(Self {
            host: if json["host"].is_null() { None } else { Some(host(json["host"].as_str()?)?) },
            run: Run::at(json["folder"].as_str()?)?,
            conditions: serde_json::from_value(json["conditions"].clone()).ok()?,
            seconds: json["seconds"].as_u64(),
            nsys_remedy: json["nsys_remedy"].as_str()?.into(),
            is_oacis: json["oacis"].as_bool()?,
            // Only a folder that this process has made is ever removed.
            is_scratch: false,
        })
    }
}

pub struct Home {
    pub folder: PathBuf,
    pub unfinished: Unfinished,
    is_new: bool,
    /// It is locked while a process sees to the run.
    _file: File,
}

fn free_bytes(folder: &Path) -> Option<u64> {
    #[cfg(unix)]
    return rustix::fs::statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    #[cfg(not(unix))]
    None
}

fn next_free() -> Result<PathBuf> {
    for number in 1.. {
        let folder = PathBuf::from(format!("gpusight-run-{number}"));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| folder).context("cannot make a folder here (-o chooses another place)"),
        }
    }
    bail!("every name is taken; choose a folder with -o")
}

impl Home {
    /// Fails if results cannot go to this folder, or to the current one.
    pub fn check(folder: Option<&Path>) -> Result<()> {
        if let Some(folder) = folder.filter(|folder| folder.exists()) {
            let name = folder.display();
            ensure!(
                !folder.join(UNFINISHED).exists(),
                "{name} holds an unfinished run; finish it with `gpusight record --resume {name}`"
            );
            let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
            ensure!(is_empty, "{name} exists, and nothing is ever overwritten; choose a new folder with -o");
        }
        let place = std::path::absolute(folder.unwrap_or(Path::new(".")))?;
        let free = place.ancestors().find_map(free_bytes).unwrap_or(u64::MAX);
        ensure!(
            free >= LEAST_FREE_BYTES,
            "only {} MB are free for {}; free some, or choose a folder with -o",
            free / 1_000_000,
            place.display()
        );
        Ok(())
    }

    pub fn make(folder: Option<&Path>, unfinished: Unfinished) -> Result<Self> {
        let is_new = folder.is_none_or(|folder| !folder.exists());
        let folder = match folder {
            Some(folder) => files::create_folder(folder).map(|()| folder.into())?,
            None if unfinished.is_scratch => tempfile::Builder::new().prefix("gpusight-run-").tempdir()?.keep(),
            None => next_free()?,
        };
        let write = || {
            let mut file = File::create_new(folder.join(UNFINISHED))?;
            let _ = file.try_lock();
            writeln!(file, "{:#}", unfinished.json())?;
            file.sync_all().map(|()| file)
        };
        let file =
            write().with_context(|| format!("cannot write in {} (-o chooses another folder)", folder.display()))?;
        Ok(Self { folder, unfinished, is_new, _file: file })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let (path, name) = (folder.join(UNFINISHED), folder.display());
        ensure!(
            path.exists() || !folder.join(RUN_FILE).exists(),
            "the run in {name} is finished; `gpusight analyze {name}` shows it"
        );
        let file = File::options()
            .read(true)
            .write(true)
            .open(&path)
            .with_context(|| format!("{name} holds no unfinished run"))?;
        ensure!(
            !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)),
            "another gpusight still sees to the run in {name}"
        );
        let unfinished = serde_json::from_reader(&file).ok().as_ref().and_then(Unfinished::of);
        let unfinished = unfinished.with_context(|| {
            format!("{} is damaged; it names the target and the capture's folder there", path.display())
        })?;
        Ok(Self { folder: folder.into(), unfinished, is_new: false, _file: file })
    }

    /// For a run that never began.
    pub fn discard(self) {
        [UNFINISHED, RUN_FILE, crate::input::DRIVER_FILE]
            .iter()
            .for_each(|name| drop(fs::remove_file(self.folder.join(name))));
        let _ = self.is_new.then(|| fs::remove_dir(&self.folder));
    }

    /// For one of which nothing is left on the target.
    pub fn close(self, was_shown: bool) {
        let _ = match self.unfinished.is_scratch && was_shown {
            true => fs::remove_dir_all(&self.folder),
            false => fs::remove_file(self.folder.join(UNFINISHED)),
        };
    }
}
