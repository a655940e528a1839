//! Ctrl-C and SIGTERM for a command that must finish its work all the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, Result};

#[derive(Default)]
pub struct Interrupts {
    last: Arc<AtomicUsize>,
    fresh: Arc<AtomicBool>,
}

impl Interrupts {
    #[cfg(unix)]
    fn with(self, signal: i32) -> Result<Self> {
        signal_hook::flag::register_usize(signal, self.last.clone(), signal as usize)
            .and_then(|_| signal_hook::flag::register(signal, self.fresh.clone()))
            .context("cannot catch signals")?;
        Ok(self)
    }

    /// From now on neither ends us.
    pub fn catch() -> Result<Self> {
        #[cfg(unix)]
        return Self::default().with(signal_hook::consts::SIGINT)?.with(signal_hook::consts::SIGTERM);
        #[cfg(not(unix))]
        Ok(Self::default())
    }

    /// Nor does the terminal's closing. Under `nohup` that is no signal to us either.
    #[cfg(target_os = "linux")]
    pub fn catch_also_hangup() -> Result<Self> {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        if ignored.is_some_and(|bits| bits & 1 == 1) {
            Self::catch()
        } else {
            Self::catch()?.with(signal_hook::consts::SIGHUP)
        }
    }

    /// The latest signal.
    pub fn last(&self) -> Option<i32> {
        Some(self.last.load(Ordering::Relaxed) as i32).filter(|&signal| signal != 0)
    }

    pub fn any(&self) -> bool {
        self.last().is_some()
    }

    /// Whether one has come since this was last asked.
    pub fn take(&self) -> bool {
        self.fresh.swap(false, Ordering::Relaxed)
    }
}
