//! Everything that a live command waits for, in one queue. The source has a thread of its own, so that a slow disk or
//! terminal delays no sample.

use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use gpusight_model::live::{Control, Merger, Sample, Source, Wish};
use gpusight_sensors::Family;

/// So many samples may wait for their reader.
const QUEUE: usize = 256;

pub enum Event {
    Sample(Sample),
    /// The source has no more samples.
    Ended(Result<()>),
    /// A signal that asks us to stop.
    Signal(i32),
    /// The user's command has ended.
    Exited(ExitStatus),
    /// From the terminal.
    Input(ratatui::crossterm::event::Event),
}

pub struct Feed {
    pub control: Arc<Control>,
    pub sender: SyncSender<Event>,
    events: Option<Receiver<Event>>,
    sampler: Option<JoinHandle<()>>,
}

impl Feed {
    /// From now on, the signals that would end the process are events.
    pub fn new(wish: Wish) -> Result<Self> {
        let (sender, events) = mpsc::sync_channel(QUEUE);
        #[cfg(unix)]
        {
            use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
            // Under nohup, a hang-up is to be ignored.
            let wanted = [SIGINT, SIGTERM, SIGQUIT, SIGHUP]
                .into_iter()
                .filter(|&signal| signal != SIGHUP || !is_ignored(signal));
            let mut signals = signal_hook::iterator::Signals::new(wanted).context("cannot catch signals")?;
            let sender = sender.clone();
            thread::spawn(move || {
                for signal in &mut signals {
                    // Whoever no longer listens, or is stuck in writing, can still be ended.
                    if sender.try_send(Event::Signal(signal)).is_err() {
                        thread::sleep(std::time::Duration::from_millis(200));
                        if sender.try_send(Event::Signal(signal)).is_err() {
                            let _ = signal_hook::low_level::emulate_default_handler(signal);
                        }
                    }
                }
            });
        }
        Ok(Self { control: Control::new(wish), sender, events: Some(events), sampler: None })
    }

    /// Starts sampling. With `merges`, a source that ignores the period, as a replay does, is brought to it.
    pub fn start(&mut self, mut source: Box<dyn Source>, merges: bool, mut family: Option<Family>) {
        let (control, sender) = (self.control.clone(), self.sender.clone());
        self.sampler = Some(thread::spawn(move || {
            let mut merger = Merger::default();
            let end = loop {
                let mut sample = match source.next(&control) {
                    Ok(Some(sample)) => sample,
                    end => break end.map(drop).map_err(|error| anyhow!(error)),
                };
                family.iter_mut().for_each(|family| family.mark(&mut sample));
                let rows = merger.add(sample, if merges { control.wish().period_ns } else { 0 });
                if rows.into_iter().any(|row| sender.send(Event::Sample(row)).is_err()) {
                    return;
                }
            };
            drop(source);
            let _ = merger.finish().map(|rest| sender.send(Event::Sample(rest)).is_ok());
            let _ = sender.send(Event::Ended(end));
        }));
    }

    /// The next event, or `None` at the deadline.
    pub fn next(&self, deadline: Option<Instant>) -> Option<Event> {
        let events = self.events.as_ref()?;
        match deadline {
            Some(deadline) => events.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => events.recv().ok(),
        }
    }

    pub fn stop(&self) {
        self.control.change(|wish| wish.stop = true);
    }
}

impl Drop for Feed {
    /// Lets the source give back what it holds of the hardware.
    fn drop(&mut self) {
        self.stop();
        self.events = None;
        let _ = self.sampler.take().map(JoinHandle::join);
    }
}

/// Whether this process was started with the signal ignored. Only Linux tells without unsafe code.
#[cfg(unix)]
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
