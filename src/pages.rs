//! What `view` and `report` share: their traces, made ready for the front end.

use std::path::PathBuf;

use anyhow::{Context, Result};
use gpusight_analysis::diagnosis::Diagnosis;
use gpusight_analysis::{Job, gpus};
use gpusight_model::timeline::Timeline;
use gpusight_model::{Needs, Progress};
use gpusight_render::web::Viewer;

use crate::commands::analyze;
use crate::input::{Loaded, ReadArgs, StepArg};
use crate::job::{Summary, Wish};
use crate::output::console;
use crate::output::progress::ProgressBar;

#[derive(clap::Args)]
pub struct PageArgs {
    /// A trace, a recording or a log; or the traces or summaries of a job's ranks, or their folder
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    pub step: StepArg,
    #[command(flatten)]
    pub read: ReadArgs,
}

impl PageArgs {
    /// The whole of this trace.
    pub fn of(trace: PathBuf) -> Self {
        Self { traces: vec![trace], step: StepArg::default(), read: ReadArgs::default() }
    }

    /// One trace, the ranks of a job as one, or runs that have nothing to do with each other, to be shown one at a time.
    pub fn load(&self) -> Result<Vec<Loaded>> {
        const MOST_APART: usize = 16;
        let files = self.read.files(&self.traces)?;
        let read = self.read.joining(files.joined());
        let each = |paths: &[PathBuf]| paths.iter().map(|path| read.load_for_page(path, Needs::ALL)).collect();
        match &files.traces[..] {
            [] => return each(&files.beside),
            [only] if !Summary::is_in(only) => return each(&files.traces),
            _ => {}
        }
        let wish = Wish { read: &read, step: &self.step, all: false };
        let job = crate::job::Job::of(&files, &wish, None)?;
        let is_undated = job.traces.iter().any(|trace| trace.summary.timing.start_utc_ns.is_none());
        let are_apart = job.ranks.exchanges.is_empty()
            && (is_undated
                || !job.ranks.apart.is_empty()
                || job.traces.len() < files.traces.len() && job.traces.len() == 1);
        if are_apart
            && job.left_out.iter().all(|file| file.is_whole)
            && files.traces.len() <= MOST_APART
            && job.traces.iter().all(|trace| !trace.summary.was_stored)
        {
            let why =
                if job.ranks.apart.is_empty() { "have no collective in common" } else { "do not overlap in time" };
            console::warning(&format!(
                "the traces {why}, so the page shows one at a time; to compare two runs, use `gpusight diff`"
            ));
            return each(&files.traces);
        }
        job.warnings().iter().for_each(|warning| console::warning(warning));
        Ok(vec![job.page(&wish)?])
    }

    /// The files that were named.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.traces
    }
}

pub fn viewer<'a>(step: &StepArg, read: &ReadArgs, loaded: &'a Loaded, job: &'a Job<'a>) -> Result<Viewer<'a>> {
    analyze::warnings(loaded).iter().for_each(|warning| console::warning(warning));
    silent_viewer(step, read, loaded, job)
}

/// The same, for one who has printed the warnings.
pub fn silent_viewer<'a>(step: &StepArg, read: &ReadArgs, loaded: &'a Loaded, job: &'a Job<'a>) -> Result<Viewer<'a>> {
    let progress = ProgressBar::start();
    progress.begin("analysing", None);
    let diagnose = || Diagnosis::of(job, &gpus(job.trace), step.name(), false);
    let (diagnosis, timeline) = rayon::join(diagnose, || Timeline::of(job.trace));
    let diagnosis = diagnosis.with_context(|| loaded.path.display().to_string())?;
    let name = format!("{}{}", loaded.description(), read.filters.description());
    let mut viewer = Viewer::new(name, analyze::warnings(loaded), job, diagnosis, timeline);
    viewer.ranks = loaded.job.as_ref().map(|job| job.1.clone());
    Ok(viewer)
}
