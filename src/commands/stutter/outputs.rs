//! The files of a capture: its recording, and the archive that takes that in.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gpusight_analysis::Job;
use gpusight_driver::live::System;
use gpusight_formats::driver_text::{self, Layout};
use gpusight_model::driver::DriverLog;
use gpusight_render::plots::Look;
use gpusight_render::web;
use tempfile::TempDir;

use super::Args;
use crate::cli::wrong_usage;
use crate::commands::report;
use crate::input::{Loaded, ReadArgs, StepArg};
use crate::invoker::Invoker;
use crate::output::files;
use crate::pages;

/// What a user should know before sending an archive.
pub fn privacy(has_bug_reports: bool) -> String {
    let reports = " NVIDIA's bug reports in it also have the whole kernel log, the host's and users' names, serial numbers and settings.";
    format!(
        "The archive has the names of your programs and the driver's lines of the kernel's log.{} Nothing was uploaded. NVIDIA \
         takes it at linux-bugs@nvidia.com, on forums.developer.nvidia.com, and for the open driver at \
         github.com/NVIDIA/open-gpu-kernel-modules; the last two are public",
        if has_bug_reports { reports } else { "" }
    )
}

pub struct Outputs {
    /// It lies beside the archive until that is whole, so that a crash loses nothing.
    pub recording: PathBuf,
    pub archive: Option<PathBuf>,
    /// For what else goes into the archive.
    pub scratch: TempDir,
    layout: Layout,
}

fn system_facts(system: &System, log: &DriverLog) -> String {
    let facts = system.facts.iter().map(|(name, value)| format!("{name}: {value}\n"));
    let gpus = system.gpus.iter().map(|gpu| {
        let facts = gpu.facts.iter().map(|(name, value)| format!(", {name} {value}"));
        format!("{}, at {}{}\n", gpu.title(), gpu.address, String::from_iter(facts))
    });
    let layers = log.state.layers.iter().map(|layer| {
        format!("layer {}: {}{}\n", layer.name, if layer.is_active { "" } else { "unavailable: " }, layer.detail)
    });
    let files = [
        "/proc/driver/nvidia/params",
        "/sys/module/nvidia_drm/parameters/modeset",
        "/sys/module/nvidia_drm/parameters/fbdev",
    ];
    let files = files.iter().filter_map(|path| Some(format!("\n{path}\n{}", fs::read_to_string(path).ok()?)));
    [format!("gpusight: {}\n", env!("CARGO_PKG_VERSION"))]
        .into_iter()
        .chain(facts)
        .chain(gpus)
        .chain(layers)
        .chain(files)
        .collect()
}

impl Outputs {
    /// Fails now if they cannot be written.
    pub fn choose(args: &Args) -> Result<Self> {
        let (lead, layout) = if args.is_nvtrace {
            ("nvtrace-%Y%m%d%H%M%S", Layout::Nvtrace)
        } else {
            ("gpusight-stutter-%Y%m%d-%H%M%S", Layout::Own)
        };
        let (stamp, folder) = (
            jiff::Zoned::now().strftime(lead).to_string(),
            args.output.as_deref().and_then(Path::parent).unwrap_or(Path::new("")),
        );
        let names = |number| {
            [".gpusight", ".tar.gz"].map(|ending| {
                folder.join(if number == 1 { format!("{stamp}{ending}") } else { format!("{stamp}-{number}{ending}") })
            })
        };
        let [recording, archive] =
            (1..).map(names).find(|names| names.iter().all(|name| !name.exists())).unwrap_or_default();
        let ends_with =
            |ending: &str| args.output.as_ref().is_some_and(|path| path.to_string_lossy().ends_with(ending));
        if args.trace_only && (ends_with(".tar.gz") || ends_with(".tgz")) {
            wrong_usage("--trace-only writes a recording and no archive; give -o a name that ends in .gpusight");
        }
        if [".zip", ".7z", ".tar", ".xz", ".zst", ".bz2"].into_iter().any(ends_with) {
            wrong_usage("give -o a name that ends in .tar.gz for the archive, or in .gpusight for the recording alone");
        }
        let (recording, archive) = match args.trace_only || ends_with(".gpusight") {
            true => (args.output.clone().unwrap_or(recording), None),
            false => (recording, Some(args.output.clone().unwrap_or(archive))),
        };
        let last = archive.as_ref().unwrap_or(&recording);
        files::check_writable(last)
            .with_context(|| format!("cannot write {} (-o chooses another file)", last.display()))?;
        let is_free = fs::metadata(last).map_or(true, |existing| existing.len() == 0);
        ensure!(is_free, "{} exists, and a capture is never overwritten; choose another file with -o", last.display());
        let scratch = tempfile::Builder::new()
            .prefix("gpusight-stutter-")
            .tempdir()
            .context("cannot make a temporary folder; set TMPDIR")?;
        let is_passing = args.is_nvtrace && args.trace_only;
        Ok(Self {
            recording: if is_passing { scratch.path().join("recording.gpusight") } else { recording },
            archive,
            scratch,
            layout,
        })
    }

    /// Writes the archive, and then removes the recording that is in it.
    pub fn pack(&self, archive: &Path, loaded: &Loaded, log: &DriverLog, system: &System) -> Result<()> {
        let within = |name| self.scratch.path().join(name);
        let mut text = BufWriter::new(File::create(within(if self.layout == Layout::Own {
            "calls.log"
        } else {
            "bpftrace.log"
        }))?);
        driver_text::write(log, self.layout, &mut text).and_then(|()| text.flush())?;
        fs::write(within("system.txt"), system_facts(system, log))?;
        let job = Job::new(&loaded.trace);
        let viewer = pages::silent_viewer(&StepArg::default(), &ReadArgs::default(), loaded, &job)?;
        let pictures = report::pictures(&job, &viewer, Look::default())?;
        fs::write(
            within("report.html"),
            web::report(&[(viewer, pictures)]).context("the capture does not fit a report")?,
        )?;

        let others = fs::read_dir(self.scratch.path())?.flatten().filter(|entry| entry.path().is_file());
        let mut members =
            Vec::from_iter(others.map(|entry| (entry.file_name().to_string_lossy().into(), entry.path())));
        members.sort();
        members.insert(0, ("recording.gpusight".into(), self.recording.clone()));
        files::replace(archive, |file| {
            Invoker::find().inspect(|invoker| invoker.give(file.as_file()));
            gpusight_formats::archive::write(&members, BufWriter::new(file.as_file()))?;
            Ok(file.as_file().sync_all()?)
        })?;
        Ok(fs::remove_file(&self.recording)?)
    }
}
