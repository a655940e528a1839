//! Where a log goes: rows of text, or a recording.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use gpusight_formats::Recorder;
use gpusight_model::live::{Catalog, Sample};

use super::columns::{Cell, Origin};
use super::rows::Rows;
use crate::output::{console, files};

pub trait Sink {
    /// Takes a sample, and returns whether anyone still reads.
    fn add(&mut self, sample: &Sample) -> Result<bool>;

    /// Whether it tells which GPU a reading is of.
    fn names_gpus(&self) -> bool {
        true
    }

    /// When [`Sink::flush`] must be called next.
    fn due(&self) -> Option<Instant> {
        None
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// Rows, each written as soon as it is complete.
pub struct Text {
    rows: Rows,
    /// The file is made with the first row, so that a log that cannot start destroys no earlier one.
    path: Option<PathBuf>,
    output: Option<Box<dyn Write>>,
    /// What goes before the first row.
    head: String,
    /// The reasons that have been given on stderr, each with its GPU.
    explained: BTreeSet<(u32, String)>,
}

impl Text {
    pub fn new(rows: Rows, head: String, path: Option<&Path>) -> Result<Self> {
        if let Some(path) =
            path.filter(|path| fs::metadata(path).map_or(true, |existing| existing.is_file() || existing.is_dir()))
        {
            let is_new = !path.exists();
            File::options()
                .append(true)
                .create(true)
                .open(path)
                .with_context(|| format!("cannot write {}", path.display()))?;
            let _ = is_new.then(|| fs::remove_file(path));
        }
        Ok(Self { rows, path: path.map(Path::to_owned), output: None, head, explained: BTreeSet::new() })
    }

    /// Says once why cells are empty.
    fn explain(&mut self, gpu: u32, cells: &[Cell]) {
        let reason = |cell: &Cell| if let Cell::Reading(Err(reason)) = cell { Some(reason.to_string()) } else { None };
        let counters =
            self.rows.columns.iter().zip(cells).filter(|(column, _)| matches!(column.origin, Origin::Counter { .. }));
        let lacking: Vec<_> =
            counters.filter_map(|(column, cell)| Some((&*column.metric.name, reason(cell)?))).collect();
        for (_, why) in &lacking {
            if self.explained.insert((gpu, why.clone())) {
                let names: Vec<_> = lacking.iter().filter(|other| other.1 == *why).map(|other| other.0).collect();
                let more = if names.len() > 8 { format!(" and {} more", names.len() - 8) } else { String::new() };
                console::note(&format!(
                    "GPU {gpu}: {}{more} unavailable: {why}",
                    names[..names.len().min(8)].join(", ")
                ));
            }
        }
    }

    fn write(&mut self, text: &str) -> Result<bool> {
        let name = || self.path.as_ref().map_or("to the standard output".into(), |path| path.display().to_string());
        let output = match (&mut self.output, &self.path) {
            (Some(output), _) => output,
            (none, Some(path)) => {
                none.insert(Box::new(File::create(path).with_context(|| format!("cannot write {}", name()))?))
            }
            (none, None) => none.insert(Box::new(io::stdout())),
        };
        match output.write_all((std::mem::take(&mut self.head) + text).as_bytes()).and_then(|()| output.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            result => result.map(|()| true).with_context(|| format!("cannot write {}", name())),
        }
    }
}

impl Sink for Text {
    fn names_gpus(&self) -> bool {
        self.rows.columns.iter().any(|column| column.origin == Origin::Gpu)
    }

    fn add(&mut self, sample: &Sample) -> Result<bool> {
        let mut text = String::new();
        for gpu in &sample.gpus {
            let cells: Vec<_> = self.rows.columns.iter().map(|column| column.cell(sample, gpu)).collect();
            if !sample.is_gap {
                self.explain(gpu.gpu.id, &cells);
                // Not every layout has a place for it in the row.
                let fresh = gpu.note.as_ref().filter(|note| self.explained.insert((gpu.gpu.id, note.to_string())));
                fresh.iter().for_each(|note| {
                    console::warning(&format!(
                        "GPU {}, first at {:.3} s: {note}",
                        gpu.gpu.id,
                        sample.time_ns as f64 / 1e9
                    ))
                });
            }
            text += &self.rows.row(sample, gpu, &cells)?;
        }
        self.write(&text)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let would_destroy = self.output.is_none() && self.path.as_ref().is_some_and(|path| path.exists());
        if would_destroy { Ok(()) } else { self.write("").map(drop) }
    }
}

/// A `.gpusight` file. It too is made with the first sample.
pub struct Recording {
    path: PathBuf,
    recorder: Option<Recorder>,
}

impl Recording {
    pub fn new(path: &Path) -> Result<Self> {
        files::spare_if_in_use(path)?;
        files::check_writable(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.into(), recorder: None })
    }

    fn create(&self, catalog: &Catalog) -> Result<Recorder> {
        files::replace(&self.path, |file| {
            Recorder::prepare(file.path(), catalog)?;
            // A journal that an earlier recording of this name left would be played into this one.
            let mut journal = self.path.clone().into_os_string();
            journal.push("-journal");
            let _ = fs::remove_file(journal);
            Ok(())
        })?;
        Ok(Recorder::open(&self.path)?)
    }

    fn failure(&self) -> String {
        let kept = if self.recorder.is_some() {
            " any more (unless it was moved or replaced, it holds all but the last second)"
        } else {
            ""
        };
        format!("cannot write {}{kept}", self.path.display())
    }
}

impl Sink for Recording {
    fn add(&mut self, sample: &Sample) -> Result<bool> {
        if self.recorder.is_none() {
            self.recorder = Some(self.create(&sample.catalog).with_context(|| self.failure())?);
        }
        self.recorder.iter_mut().try_for_each(|recorder| recorder.add(sample)).with_context(|| self.failure())?;
        Ok(true)
    }

    fn due(&self) -> Option<Instant> {
        self.recorder.as_ref()?.due()
    }

    fn flush(&mut self) -> Result<()> {
        self.recorder.iter_mut().try_for_each(Recorder::commit).with_context(|| self.failure())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let failure = self.failure();
        let recorder = self
            .recorder
            .take()
            .with_context(|| format!("{} was not written, since no sample came", self.path.display()))?;
        recorder.finish().context(failure)
    }
}
