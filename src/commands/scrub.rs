//! `gpusight scrub`: a copy of a trace that is safe to share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use gpusight_formats::{Error, FileKind, nsys, sniff_unpacked};
use gpusight_model::Progress;
use gpusight_model::units::counted;

use crate::input;
use crate::output::progress::ProgressBar;
use crate::output::{console, files};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gpusight scrub report1 -o public.sqlite")]
pub struct Args {
    /// An .nsys-rep, .qdrep or SQLite export, also gzip- or zstd-compressed; its name without the ending; or its folder
    trace: PathBuf,
    /// The SQLite file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The nsys that exports a report [default: from the PATH, or the usual install folders]
    #[arg(long, value_name = "PATH")]
    nsys: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let progress = ProgressBar::start();
    let (path, export) = input::export(&args.trace, args.nsys.as_deref(), &progress)?;
    files::spare(&path, &args.output)?;
    let checked = match sniff_unpacked(export.path()) {
        Ok(FileKind::Json) => Err(Error::NotNsys("JSON, as PyTorch and rocprofv3 write")),
        Ok(FileKind::KernelCsv) => Err(Error::NotNsys("rocprofv3's CSV")),
        _ => nsys::check(export.path()),
    };
    checked.with_context(|| path.display().to_string())?;
    progress.begin("scrubbing", None);
    let mut scrubbed = nsys::Scrubbed::default();
    files::replace(&args.output, |file| {
        scrubbed = nsys::scrub(export.path(), file.path())?;
        Ok(())
    })
    .with_context(|| format!("cannot scrub {} into {}", path.display(), args.output.display()))?;
    drop(progress);

    console::note(&format!(
        "removed {} and {}, and redacted {}. Otherwise the names of kernels, ranges, processes and files stay",
        counted(scrubbed.entries, "metadata entry"),
        counted(scrubbed.strings, "unused string"),
        counted(scrubbed.redacted, "text")
    ));
    console::print_path(&args.output)
}
