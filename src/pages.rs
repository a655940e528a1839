//! What `view` and `report` share: their traces, made ready for the front end.

use std::path::PathBuf;

use anyhow::{Context, Result};
use gpusight_analysis::diagnosis::Diagnosis;
use gpusight_analysis::{Filter, Job, gpus};
use gpusight_model::timeline::Timeline;
use gpusight_model::{Needs, Progress};
use gpusight_render::web::Viewer;

use crate::commands::analyze;
use crate::input::{Loaded, ReadArgs, StepArg};
use crate::output::console;
use crate::output::progress::ProgressBar;

#[derive(clap::Args)]
pub struct PageArgs {
    /// Reports, SQLite exports, their names without the ending, or their folders; the page shows one at a time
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

    pub fn load(&self) -> Result<Vec<Loaded>> {
        let load = |trace: &PathBuf| {
            let mut loaded = self.read.load(trace, Needs::ALL)?;
            // What happens outside a range may still explain a gap in it.
            Filter { range: None, ..loaded.filter.clone() }.narrow_host(&mut loaded.trace);
            Ok(loaded)
        };
        self.traces.iter().map(load).collect()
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
    Ok(Viewer::new(name, analyze::warnings(loaded), job, diagnosis, timeline))
}
