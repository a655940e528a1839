//! The little of a trace that a job needs. `summarize` stores it, so its keys may only be added to.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gpusight_analysis::diagnosis::{self, Diagnosis};
use gpusight_analysis::ranks::Timing;
use gpusight_analysis::{Job, gpus};
use gpusight_formats::{Error, FileKind, read_summary, sniff, write_summary};
use gpusight_model::Progress;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commands::analyze;
use crate::input::{ReadArgs, StepArg};
use crate::output::files;

/// How traces are to be summarised.
pub struct Wish<'a> {
    pub read: &'a ReadArgs,
    pub step: &'a StepArg,
    /// Whether the findings that cost too little to matter are wanted.
    pub all: bool,
}

impl Wish<'_> {
    /// The same as options of `summarize`.
    pub fn words(&self) -> Vec<OsString> {
        let own =
            self.step.name().map(|name| format!("--step={name}")).into_iter().chain(self.all.then(|| "--all".into()));
        own.map(OsString::from).chain(self.read.words()).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// The trace's file name, without its folder.
    pub name: String,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    /// What `analyze --format json` says of the trace.
    pub analysis: Value,
    pub timing: Timing,
    /// Whether the user has given it, and not its trace.
    #[serde(skip)]
    pub was_stored: bool,
}

impl Summary {
    pub fn is_in(path: &Path) -> bool {
        // One that is damaged is more likely a rank that must be named than a recording.
        sniff(path).ok() == Some(FileKind::Recording) && !matches!(read_summary(path), Ok(None))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = read_summary(path)?.context("it holds no summary")?;
        let summary: Self =
            serde_json::from_str(&text).map_err(|error| Error::Damaged(format!("its summary is amiss: {error}")))?;
        let has_all = summary.analysis["devices"]
            .as_array()
            .is_some_and(|devices| devices.len() == summary.timing.gpus.len() && devices.iter().all(Value::is_object));
        ensure!(has_all && summary.timing.is_sound(), Error::Damaged("its summary contradicts itself".into()));
        Ok(summary)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::replace(path, |file| Ok(write_summary(file.path(), &serde_json::to_string(self)?)?))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Of a trace, or from a file that holds one already.
    pub fn of(path: &Path, wish: &Wish<'_>, progress: &dyn Progress) -> Result<Self> {
        if Self::is_in(path) {
            let own = Self::read(path).with_context(|| path.display().to_string())?;
            let is_plain = wish.step.name().is_none() && !wish.read.filters.filter().is_set();
            ensure!(
                is_plain,
                "{}: a summary has no events to filter or to find steps in; give those options to `summarize`",
                path.display()
            );
            return Ok(Self { was_stored: true, ..own });
        }
        let mut loaded = wish.read.load_with(path, diagnosis::NEEDS, progress)?;
        ensure!(
            !loaded.trace.about.counters_only,
            "{}: it has no GPU work to summarise; `analyze` takes it as it is",
            path.display()
        );
        loaded.path = loaded.path.file_name().unwrap_or_default().into();
        let (job, gpus, about) = (Job::new(&loaded.trace), gpus(&loaded.trace), &loaded.trace.about);
        let diagnosis =
            Diagnosis::of(&job, &gpus, wish.step.name(), wish.all).with_context(|| path.display().to_string())?;
        let (analysis, timing) =
            (analyze::json::of(&loaded, &job, &diagnosis), Timing::of(&job, &gpus, &diagnosis.gpus));
        ensure!(
            timing.is_sound(),
            "{}: its events are over a year apart, so its times cannot be right",
            path.display()
        );
        let name = loaded.path.to_string_lossy().into();
        Ok(Self { name, rank: about.rank, world_size: about.world_size, analysis, timing, was_stored: false })
    }

    /// One of the lists of its analysis.
    pub fn list(&self, key: &str) -> &[Value] {
        self.analysis[key].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.list("warnings").iter().filter_map(Value::as_str)
    }
}
