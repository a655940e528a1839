//! Writes `run.gpusight`: the run's conditions, and the counters from our own sensors or from the target's log.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow};
use gpusight_formats::{Recorder, Samples, sniff};
use gpusight_model::live::{Catalog, Control, SECOND, Source, Wish};

use super::home::Unfinished;
use crate::input::RUN_FILE;
use crate::live::source::SourceArgs;
use crate::output::{console, files};

const PERIOD_NS: i64 = SECOND / 10;

/// Samples this machine until it is dropped.
pub struct OwnSensors {
    control: Arc<Control>,
    thread: Option<JoinHandle<Result<()>>>,
}

fn sample(mut machine: Box<dyn Source>, control: &Control, path: &Path, catalog: &Catalog) -> Result<()> {
    files::replace(path, |file| Ok(Recorder::prepare(file.path(), catalog)?))?;
    let mut recorder = Recorder::open(path)?;
    while let Some(sample) = machine.next(control).map_err(|failure| anyhow!(failure))? {
        recorder.add(&sample)?;
        if recorder.due().is_some_and(|due| due <= std::time::Instant::now()) {
            recorder.commit()?;
        }
    }
    Ok(recorder.finish()?)
}

impl OwnSensors {
    /// This machine, if it has a GPU.
    pub fn find() -> Option<Box<dyn Source>> {
        SourceArgs::default().open(true).ok()
    }

    pub fn start(machine: Box<dyn Source>, folder: &Path, conditions: &[(String, String)]) -> Self {
        let control = Control::new(Wish { period_ns: PERIOD_NS, ..Wish::default() });
        let (own, path) = (control.clone(), folder.join(RUN_FILE));
        let catalog = Catalog { facts: conditions.into(), ..Catalog::default() };
        Self { control, thread: Some(thread::spawn(move || sample(machine, &own, &path, &catalog))) }
    }
}

impl Drop for OwnSensors {
    fn drop(&mut self) {
        self.control.change(|wish| wish.stop = true);
        if let Some(Ok(Err(error))) = self.thread.take().map(JoinHandle::join) {
            console::warning(&format!("power, clocks and heat were not recorded to the end: {error:#}"));
        }
    }
}

fn read(log: &Path) -> Result<Vec<gpusight_model::live::Sample>> {
    // The job runs nvidia-smi in UTC, which its times do not say.
    let text = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    let dated = regex::Regex::new(r"(?m)^(\d{4}/\d\d/\d\d [\d:.]+),")?.replace_all(&text, "${1}Z,");
    let copy = tempfile::NamedTempFile::new()?;
    fs::write(copy.path(), dated.as_bytes())?;
    Ok(Samples::open(copy.path(), sniff(copy.path())?, RUN_FILE, None)?.rest.collect::<Result<_, _>>()?)
}

/// Unless our own sensors have. A log that cannot be read stays as it is.
pub fn store(folder: &Path, unfinished: &Unfinished) -> Result<()> {
    let (path, log) = (folder.join(RUN_FILE), folder.join("telemetry.log"));
    if path.exists() && !log.exists() {
        return Ok(());
    }
    let samples = log.exists().then(|| read(&log)).transpose().unwrap_or_else(|error| {
        console::warning(&format!("{}: {error:#}; the run has no power, clocks or heat", log.display()));
        None
    });
    let write = |file: &mut tempfile::NamedTempFile| {
        Recorder::prepare(file.path(), &Catalog { facts: unfinished.conditions.clone(), ..Catalog::default() })?;
        let mut recorder = Recorder::open(file.path())?;
        samples.iter().flatten().try_for_each(|sample| recorder.add(sample))?;
        Ok(recorder.finish()?)
    };
    files::replace(&path, write).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(samples.map_or(Ok(()), |_| fs::remove_file(log))?)
}
