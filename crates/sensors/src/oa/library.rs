//! The folder of Intel's definitions, which we may not ship and users import.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use gpusight_formats::oa::{Definitions, Driver, MAX_DEFINITIONS_BYTES, SetDefinition, each_in_archive};

use super::pci::CHIPS;
use super::program::{Program, Underflow};
use super::silicon::{Chip, Silicon};
use crate::sysfs;

/// The definitions are so many folders below the root of IGT's or Mesa's source, with some to spare.
const MOST_DEPTH: usize = 6;
/// A file names its chipset within so many bytes.
const HEAD_BYTES: u64 = 16 * 1024;
const TARBALL: &str = "igt-gpu-tools-2.2.tar.xz";

/// A file of definitions that is sound.
pub struct Checked {
    /// Where it belongs within a library. It is made of the chipset and the version, and of no path in an archive.
    pub place: PathBuf,
    /// How many sets it has.
    pub sets: usize,
    /// The file.
    pub bytes: Vec<u8>,
}

/// A folder with definitions, at any depth, or one file.
#[derive(Clone, Debug, Default)]
pub struct Library(pub PathBuf);

/// The XML files in a folder. Links to folders are not followed.
fn files(path: &Path, depth: usize) -> Vec<PathBuf> {
    let below = |entry: PathBuf| match fs::symlink_metadata(&entry) {
        Ok(found) if found.is_dir() && depth < MOST_DEPTH && !sysfs::name(&entry).starts_with('.') => {
            files(&entry, depth + 1)
        }
        _ => Vec::from_iter(
            Some(entry).filter(|entry| entry.extension().is_some_and(|ending| ending == "xml") && entry.is_file()),
        ),
    };
    if path.is_file() { vec![path.into()] } else { sysfs::entries(path).into_iter().flat_map(below).collect() }
}

fn read(path: &Path, most: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(most).read_to_end(&mut bytes))
        .map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(bytes)
}

/// The chipset that a file is for. One that is malformed is known by its name, so that it is not passed over in silence.
fn chipset(path: &Path) -> Option<String> {
    let by_name = || Some(sysfs::name(path).strip_prefix("oa-")?.split('.').next()?.into());
    Definitions::chipset_of(&read(path, HEAD_BYTES).unwrap_or_default()).or_else(by_name)
}

/// IGT has a folder of files for each driver, with the same names. Those for xe are in `xe/oa-configs`.
fn driver(path: &Path) -> Driver {
    let folders = path.ancestors().skip(1).take(2).map(sysfs::name);
    if folders.into_iter().any(|name| name.split(['-', '_']).any(|word| word == "xe")) {
        Driver::Xe
    } else {
        Driver::I915
    }
}

fn check(path: &Path, bytes: Vec<u8>) -> Result<Checked, String> {
    let blame = |why: String| format!("{}: {why}", path.display());
    let Definitions { chipset, version, sets } =
        Definitions::parse(&bytes).map_err(|error| blame(error.to_string()))?;
    let (name, generation, _) = *CHIPS.iter().find(|chip| chip.0 == chipset).unwrap_or(&CHIPS[0]);
    for set in &sets {
        Program::compile(set, &Silicon::unknown(Chip { name, generation }), Underflow::Unavailable).map_err(blame)?;
    }
    Ok(Checked {
        place: Path::new(driver(path).name()).join(format!("oa-{chipset}.{version}.xml")),
        sets: sets.len(),
        bytes,
    })
}

impl Library {
    /// Gives `take` each file of definitions in a folder, a tarball or a file, or what is wrong with it.
    pub fn scan(path: &Path, mut take: impl FnMut(Result<Checked, String>)) -> Result<(), gpusight_formats::Error> {
        let is_folder = fs::metadata(path)?.is_dir();
        if is_folder || path.is_file() && !each_in_archive(path, |inner, bytes| take(check(&inner, bytes)))? {
            for file in files(path, 0).iter().filter(|file| !is_folder || chipset(file).is_some()) {
                take(
                    read(file, MAX_DEFINITIONS_BYTES)
                        .and_then(|bytes| check(&std::path::absolute(file).unwrap_or(file.clone()), bytes)),
                );
            }
        }
        Ok(())
    }

    /// All sets for a chip. Of two with one name, the better is first: this driver's, and then the newer.
    pub(super) fn sets(&self, chip: Chip, own: Driver) -> Result<Vec<SetDefinition>, String> {
        let mut found = Vec::new();
        for path in files(&self.0, 0).iter().filter(|path| chipset(path).as_deref() == Some(chip.name)) {
            let definitions = Definitions::parse(&read(path, MAX_DEFINITIONS_BYTES)?)
                .map_err(|error| format!("{}: {error}", path.display()))?;
            found.push((driver(path) != own, Reverse(definitions.version), definitions.sets));
        }
        found.sort_by_key(|file| (file.0, file.1));
        Some(found.into_iter().flat_map(|file| file.2).collect::<Vec<_>>())
            .filter(|sets| !sets.is_empty())
            .ok_or_else(|| self.lacks(chip))
    }

    /// Says that definitions are missing, and how to get them.
    pub(super) fn lacks(&self, chip: Chip) -> String {
        format!(
            "Intel's hardware counters need their definitions (oa-{}.xml), which are not in {}. To get them, run: \
             curl -LO https://xorg.freedesktop.org/archive/individual/app/{TARBALL} && gpusight counters import {TARBALL}",
            chip.name,
            self.0.display()
        )
    }
}
