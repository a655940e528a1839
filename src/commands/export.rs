//! `gpusight export`: a trace for other tools.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpusight_analysis::diagnosis::GpuTime;
use gpusight_analysis::{Job, browse, gpus};
use gpusight_formats::{parquet, perfetto};
use gpusight_model::timeline::Timeline;
use gpusight_model::units::duration;
use gpusight_model::{Needs, Progress};
use rayon::prelude::*;

use crate::input::TraceArgs;
use crate::output::progress::ProgressBar;
use crate::output::{console, files};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight export report1 --as perfetto -o report1.pftrace\n  gpusight export report1 --as parquet -o tables"
)]
pub struct Args {
    /// The format
    #[arg(long = "as", value_enum, value_name = "FORMAT")]
    format: Format,
    /// The file for Perfetto, or the folder for Parquet
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    trace: TraceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A native trace for Perfetto's viewer and trace processor
    Perfetto,
    /// A table for each kind of event, for DuckDB, Polars or pandas
    Parquet,
}

pub fn run(args: &Args) -> Result<()> {
    let mut loaded = args.trace.load(Needs::ALL)?;
    files::spare(&loaded.path, &args.output)?;
    loaded.warnings(Needs::ALL).iter().for_each(|warning| console::warning(warning));
    loaded.filter.narrow_host(&mut loaded.trace);
    let job = Job::new(&loaded.trace);
    let progress = ProgressBar::start();
    progress.begin("writing", None);
    let written = match args.format {
        Format::Perfetto => as_perfetto(&job, &args.output, &progress)?,
        Format::Parquet => as_parquet(&job, &args.output)?,
    };
    drop(progress);
    written.iter().try_for_each(|path| console::print_path(path))
}

fn as_perfetto(job: &Job<'_>, path: &Path, progress: &dyn Progress) -> Result<Vec<PathBuf>> {
    let (mut timeline, times) = rayon::join(|| Timeline::of(job.trace), || GpuTime::of(job, &gpus(job.trace), None));
    browse::add_derived_tracks(&mut timeline, &times?);
    let mut zero = 0;
    files::replace(path, |file| {
        zero = perfetto::write(&timeline, &|row| job.launches.call_of(row), file, progress)?;
        Ok(())
    })
    .with_context(|| format!("cannot write {}", path.display()))?;
    if zero < 0 {
        console::note(&format!(
            "Perfetto has no times before zero, so all are {} ({} ns) later there",
            duration(-zero),
            -zero
        ));
    }
    Ok(vec![path.into()])
}

fn as_parquet(job: &Job<'_>, folder: &Path) -> Result<Vec<PathBuf>> {
    files::create_folder(folder)?;
    let tables = parquet::Tables::new(job.trace, |name| job.label(name));
    let write = |(table, name): (usize, &str)| {
        let path = folder.join(format!("{name}.parquet"));
        files::replace(&path, |file| Ok(tables.write(table, file.as_file())?))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    };
    parquet::Tables::names().into_par_iter().enumerate().map(write).collect()
}
