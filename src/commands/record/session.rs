//! Stays with a capture through Ctrl-Cs and lost connections.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use gpusight_capture::{Error, Event, Link, Outcome, Run};

use crate::interrupts::Interrupts;
use crate::output::console;
use crate::output::progress::ProgressBar;

/// How long a robot may be out of reach.
const PATIENCE: Duration = Duration::from_secs(600);
const BETWEEN_TRIES: Duration = Duration::from_secs(2);
/// So many connections in a row that were made and lost at once show that trying is of no use.
const MOST_FUTILE: u32 = 20;

pub struct Session<'a> {
    pub link: &'a Link,
    pub interrupts: &'a Interrupts,
}

impl Session<'_> {
    fn reconnect(&self) -> Result<(), Error> {
        console::warning(&format!("the connection to {} was lost; the capture goes on there", self.link.name()));
        let since = Instant::now();
        self.interrupts.take();
        for attempt in 0.. {
            let Err(error) = self.link.connect(&|| attempt > 0 && self.interrupts.take()) else { break };
            // To try a wrong password again and again would lock the user out.
            let is_final =
                ["Permission denied", "Host key", "interrupted"].iter().any(|words| error.to_string().contains(words));
            if is_final || since.elapsed() > PATIENCE {
                return Err(error);
            }
            if attempt == 0 {
                console::note(&format!("{error}. Trying again for ten minutes; Ctrl-C gives up, and loses nothing"));
                self.interrupts.take();
            }
            thread::sleep(BETWEEN_TRIES);
            if self.interrupts.take() {
                return Err(error);
            }
        }
        console::note("connected again");
        Ok(())
    }

    /// Repeats `step` on a new connection whenever one is lost.
    pub fn persist<T>(&self, mut step: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        let mut futile = 0;
        loop {
            let start = Instant::now();
            match step() {
                Err(Error::Link(_)) if futile < MOST_FUTILE => {
                    futile = if start.elapsed() < BETWEEN_TRIES { futile + 1 } else { 0 };
                    self.reconnect()?
                }
                result => return result,
            }
        }
    }

    /// Shows and logs what the program prints, from its start, until the job has ended.
    pub fn follow(&self, run: &Run, log: &Path, on_export: &mut dyn FnMut()) -> Result<(), Error> {
        // It is written over and not emptied, so that it stays if the target no longer has the output.
        let mut log = File::options().create(true).write(true).truncate(false).open(log)?;
        let (mut seen, mut is_exporting) = ([0; 2], false);
        let mut take = |event: Event<'_>| {
            let show = |stream: &mut dyn Write, bytes| drop(stream.write_all(bytes).and_then(|()| stream.flush()));
            match event {
                Event::Output(bytes) => log.write_all(bytes).map(|()| show(&mut io::stdout(), bytes))?,
                Event::Errors(bytes) => log.write_all(bytes).map(|()| show(&mut io::stderr(), bytes))?,
                Event::Exporting if !is_exporting => {
                    is_exporting = true;
                    on_export();
                    console::note("exporting the report");
                }
                Event::Recording | Event::Exporting => {}
            }
            Ok(())
        };
        let has_ended = AtomicBool::new(false);
        thread::scope(|scope| {
            // It has a thread of its own, since showing the output may block, as before a pager.
            scope.spawn(|| self.stop_when_asked(run, &has_ended));
            let followed = self.persist(|| run.follow(self.link, &mut seen, &mut take));
            has_ended.store(true, Ordering::Relaxed);
            followed
        })
    }

    fn stop_when_asked(&self, run: &Run, has_ended: &AtomicBool) {
        while !has_ended.load(Ordering::Relaxed) {
            if self.interrupts.any() && run.stop(self.link).is_ok() {
                return console::note(
                    "stopping the capture; the program has 20 s to end, and then the report comes home",
                );
            }
            thread::sleep(Duration::from_millis(100));
        }
    }

    pub fn fetch(&self, run: &Run, home: &Path) -> Result<Option<Outcome>, Error> {
        self.persist(|| run.fetch(self.link, home, &ProgressBar::start()))
    }
}
