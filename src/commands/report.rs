//! `gpusight report`: one HTML file with the findings, the plots and the timeline.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use gpusight_analysis::{Job, gpus};
use gpusight_model::Progress;
use gpusight_render::ImageFormat;
use gpusight_render::plots::{self, Look};
use gpusight_render::web::{self, MAX_REPORT_BYTES, Picture, Viewer};

use crate::output::progress::ProgressBar;
use crate::output::{console, files};
use crate::pages::{self, PageArgs};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gpusight report report1 -o slow-run.html")]
pub struct Args {
    /// The file to write [default: PREFIX_report.html beside the trace, or for a job ranks_report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    traces: PageArgs,
}

impl Args {
    pub fn with_defaults(traces: PageArgs) -> Self {
        Self { output: None, traces }
    }
}

pub fn pictures(job: &Job<'_>, viewer: &Viewer<'_>, look: Look) -> Result<Vec<Picture>> {
    let gpus = gpus(job.trace);
    if viewer.ranks.is_some() && gpus.is_empty() {
        return Ok(Vec::new());
    } else if gpus.len() > plots::MAX_GPUS {
        console::note(&format!("no plots: {} GPUs do not fit a picture", gpus.len()));
        return Ok(Vec::new());
    }
    let plots = plots::all(job, gpus, &viewer.diagnosis.gpus, &viewer.name, look, ImageFormat::Png)?;
    Ok(plots.plots.into_iter().filter_map(|plot| Some(Picture { title: plot.name.into(), png: plot.bytes? })).collect())
}

pub fn run(args: &Args) -> Result<()> {
    let loaded = args.traces.load()?;
    let first = &loaded[0];
    let beside = || {
        files::beside(&first.path).join(OsString::from_iter([
            if first.job.is_some() { "ranks".as_ref() } else { first.prefix() },
            "_report.html".as_ref(),
        ]))
    };
    let path = args.output.clone().unwrap_or_else(beside);
    loaded
        .iter()
        .map(|loaded| &loaded.path)
        .chain(args.traces.inputs())
        .try_for_each(|input| files::spare(input, &path))?;

    let jobs: Vec<_> = loaded.iter().map(|loaded| Job::new(&loaded.trace)).collect();
    let viewers =
        loaded.iter().zip(&jobs).map(|(loaded, job)| pages::viewer(&args.traces.step, &args.traces.read, loaded, job));
    let viewers = viewers.collect::<Result<Vec<_>>>()?;
    let progress = ProgressBar::start();
    progress.begin("writing the report", None);
    let traces = jobs
        .iter()
        .zip(viewers)
        .map(|(job, viewer)| pictures(job, &viewer, Look::default()).map(|pictures| (viewer, pictures)));
    let html = web::report(&traces.collect::<Result<Vec<_>>>()?).with_context(|| {
        format!("{} traces do not fit a report of {} MB; give fewer", jobs.len(), MAX_REPORT_BYTES / 1_000_000)
    })?;
    drop(progress);
    files::write(&path, html.as_bytes())?;
    console::print_path(&path)
}
