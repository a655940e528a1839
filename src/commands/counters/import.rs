//! `gpusight counters import`: stores Intel's definitions of its hardware counters.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use gpusight_model::Progress;
use gpusight_model::units::counted;
use gpusight_sensors::{Checked, Library};

use crate::live::source::library_folder;
use crate::output::progress::ProgressBar;
use crate::output::{console, files};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  curl -LO https://xorg.freedesktop.org/archive/individual/app/igt-gpu-tools-2.2.tar.xz\n  \
                        gpusight counters import igt-gpu-tools-2.2.tar.xz"
)]
pub struct Args {
    /// A source tarball of IGT GPU Tools or Mesa, a folder with oa-*.xml files at any depth, or one such file
    path: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let (folder, progress) = (library_folder()?, ProgressBar::start());
    progress.begin("importing", None);
    let (mut stored, mut sets, mut faults) = (0, 0, 0);
    let mut store = |checked: Result<Checked, String>| {
        let Checked { place, sets: own, bytes } = checked.map_err(anyhow::Error::msg)?;
        let path = folder.join(place);
        std::fs::create_dir_all(path.parent().unwrap_or(&folder))
            .with_context(|| format!("cannot make {}", folder.display()))?;
        files::write(&path, &bytes)?;
        (stored, sets) = (stored + 1, sets + own);
        anyhow::Ok(())
    };
    let scanned = Library::scan(&args.path, |checked| {
        if let Err(error) = store(checked) {
            faults += 1;
            console::error(&format!("{error:#}"));
        }
    });
    drop(progress);
    if stored > 0 {
        console::note(&format!(
            "stored {} with {}; `gpusight log -m list` shows this machine's",
            counted(stored, "file"),
            counted(sets, "set")
        ));
        console::print_path(&folder)?;
    }
    scanned.with_context(|| args.path.display().to_string())?;
    ensure!(faults == 0, "{} could not be imported", counted(faults, "file"));
    ensure!(
        stored > 0,
        "{} has no definitions of Intel's counters, which are files named oa-*.xml in IGT's and Mesa's source",
        args.path.display()
    );
    Ok(())
}
