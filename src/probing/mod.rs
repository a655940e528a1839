//! Runs the probes of the kernel driver into a recording, for `stutter` and `record --driver`.
//!
//! One thread empties the probes' ring, which must never wait: the disk, NVML and the terminal each have another.

mod readings;
mod screen;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use gpusight_driver::live::{Capture, LEFT_OUT, System, layer, readiness};
use gpusight_driver::{Options, Part};
use gpusight_formats::Recorder;
use gpusight_formats::driver_text::Layout;
use gpusight_model::driver::{DriverLog, Layer, Marker, Trigger};
use gpusight_model::live::{Catalog, Sample};

use self::readings::Readings;
use self::screen::Screen;
use crate::invoker::Invoker;
use crate::output::files;

const PAUSE: Duration = Duration::from_millis(10);
/// So many parts, of up to 8,192 events each, wait for a slow disk. After that the ring fills, and events are lost.
const MOST_WAITING: usize = 256;
/// A sample of one GPU takes less of the recording than this.
const SAMPLE_BYTES: u64 = 200;

/// Says all that is missing for a capture, before anything starts.
pub fn survey(options: &Options) -> Result<System> {
    let lacks = Vec::from_iter(
        readiness().lacks(!options.nodes.is_empty()).iter().map(|lack| format!("{}: {}", lack.what, lack.remedy)),
    );
    if let Some(all) = lacks.into_iter().reduce(|a, b| format!("{a}. Also, {b}")) {
        bail!(all);
    }
    gpusight_driver::live::check_nodes(&options.nodes)?;
    Ok(System::survey())
}

/// What goes on beside the probes.
#[derive(Default)]
pub struct Beside {
    /// How events are shown as they come, if at all.
    pub layout: Option<Layout>,
    /// Set from outside for a marker.
    pub mark: Arc<AtomicBool>,
    pub layers: Vec<Layer>,
}

enum Stored {
    Part(Box<DriverLog>),
    Sample(Box<Sample>),
}

fn store(mut recorder: Recorder, queue: &Receiver<Stored>) -> Result<()> {
    loop {
        match queue.recv_timeout(
            recorder.due().map_or(Duration::from_secs(1), |due| due.saturating_duration_since(Instant::now())),
        ) {
            Ok(Stored::Part(part)) => recorder.add_driver(&part)?,
            Ok(Stored::Sample(sample)) => recorder.add(&sample)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(recorder.finish()?),
        }
        if recorder.due().is_some_and(|due| due <= Instant::now()) {
            recorder.commit()?;
        }
    }
}

/// Until it is stopped, or nothing is stored any more.
fn capture(
    capture: &mut Capture,
    readings: Option<&Readings>,
    beside: &Beside,
    stop: &AtomicBool,
    queue: &SyncSender<Stored>,
) -> Option<()> {
    let screen = beside.layout.map(Screen::start);
    loop {
        let (is_last, now) = (stop.load(Ordering::Relaxed), capture.now());
        if beside.mark.swap(false, Ordering::Relaxed) {
            capture.pipeline.mark(Marker { time: now, trigger: Trigger::Signal });
        }
        for sample in readings.into_iter().flat_map(|readings| readings.take(now)) {
            if capture.pipeline.spend(SAMPLE_BYTES * sample.gpus.len() as u64, now) {
                queue.send(Stored::Sample(sample.into())).ok()?;
            }
        }
        let (part, has_more) = if is_last { (capture.finish(), false) } else { capture.next_part() };
        if !part.is_empty() {
            queue.send(Stored::Part(part.into())).ok()?;
        }
        let shown = capture.pipeline.take_shown(if is_last { i64::MAX } else { now });
        screen.iter().for_each(|screen| screen.show(&shown));
        if is_last {
            return Some(());
        } else if !has_more {
            thread::sleep(PAUSE);
        }
    }
}

pub struct Probing {
    /// As they were at the start.
    pub layers: Vec<Layer>,
    stop: Arc<AtomicBool>,
    /// It ends when the capture has, and all is on the disk.
    storing: Option<JoinHandle<Result<()>>>,
}

impl Probing {
    /// Returns when the probes run. If they cannot, no file is left.
    pub fn start(system: System, options: &Options, path: &Path, beside: Beside) -> Result<Self> {
        let catalog = Catalog { facts: system.facts.clone(), ..Catalog::default() };
        let (stop, gpus) = (Arc::new(AtomicBool::new(false)), system.gpus.clone());
        let ((queue, stored), (ready, started)) = (mpsc::sync_channel(MOST_WAITING), mpsc::channel());
        let (options, stopped) = (options.clone(), stop.clone());
        thread::spawn(move || {
            let readings = if options.has(Part::Nvml) { Readings::start(&system) } else { Err(LEFT_OUT.into()) };
            let state = readings.as_ref().map(|_| readings::DETAIL.into()).map_err(String::clone);
            let mut running = match Capture::start(system, &options) {
                Ok(running) => running,
                Err(error) => return ready.send(Err(error)).ok(),
            };
            running.more_layers = [layer(Part::Nvml.name(), state)].into_iter().chain(beside.layers.clone()).collect();
            ready.send(Ok(running.layers(false))).ok()?;
            capture(&mut running, readings.as_ref().ok(), &beside, &stopped, &queue);
            // Taking the probes out takes the kernel a while, for which no result need wait.
            drop(queue);
            None
        });
        let layers = started.recv().map_err(|_| anyhow!("the probes ended as they began"))??;
        let open = || -> Result<Recorder> {
            files::replace(path, |file| {
                Invoker::find().inspect(|invoker| invoker.give(file.as_file()));
                Ok(Recorder::prepare(file.path(), &catalog)?)
            })?;
            let mut recorder = Recorder::open(path)?;
            gpus.into_iter().try_for_each(|gpu| recorder.add_gpu(&gpu.into()))?;
            Ok(recorder)
        };
        let recorder = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { layers, stop, storing: Some(thread::spawn(move || store(recorder, &stored))) })
    }

    /// Whether it has ended by itself, as on a full disk.
    pub fn has_failed(&self) -> bool {
        self.storing.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.stop.store(true, Ordering::Relaxed);
        self.storing
            .take()
            .map_or(Ok(()), |storing| storing.join().map_err(|_| anyhow!("the recording's writer failed"))?)
    }
}

impl Drop for Probing {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
