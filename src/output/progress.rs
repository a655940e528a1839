//! A progress bar on stderr, for work that takes more than half a second, and only on a terminal.

use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use gpusight_model::Progress;
use indicatif::{ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// The bar that may be on the screen.
static CURRENT: Mutex<Option<indicatif::WeakProgressBar>> = Mutex::new(None);

/// Takes any bar off the screen while `write` writes there.
pub fn suspended(write: impl FnOnce()) {
    match CURRENT.lock().ok().and_then(|current| current.as_ref()?.upgrade()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Shows until it is dropped.
pub struct ProgressBar {
    bar: indicatif::ProgressBar,
    /// The thread that shows and animates the bar until the sender is dropped.
    ticker: Option<(Sender<()>, JoinHandle<()>)>,
}

impl ProgressBar {
    pub fn start() -> Self {
        let bar = indicatif::ProgressBar::hidden();
        if let Ok(mut current) = CURRENT.lock() {
            *current = Some(bar.downgrade());
        }
        let ticker = io::stderr().is_terminal().then(|| {
            let (bar, (sender, receiver)) = (bar.clone(), mpsc::channel());
            let still_going = move |time| receiver.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            let tick = move || {
                if still_going(PATIENCE) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while still_going(TICK) {
                        bar.tick();
                    }
                }
            };
            (sender, thread::spawn(tick))
        });
        Self { bar, ticker }
    }
}

impl Progress for ProgressBar {
    fn begin(&self, what: &str, total: Option<u64>) {
        let template = if total.is_some() { "{msg} [{bar:30}] {percent}%" } else { "{msg} {spinner} {elapsed}" };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.bar.set_style(style.progress_chars("=> "));
        }
        self.bar.set_position(0);
        self.bar.set_length(total.unwrap_or(0));
        self.bar.set_message(what.to_owned());
    }

    fn advance(&self, units: u64) {
        self.bar.inc(units);
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some((sender, ticker)) = self.ticker.take() {
            drop(sender);
            let _ = ticker.join();
        }
        self.bar.finish_and_clear();
    }
}
