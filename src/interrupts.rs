//! Ctrl-C and SIGTERM for a command that must finish its work all the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};

#[derive(Default)]
pub struct Interrupts {
    any: Arc<AtomicBool>,
    fresh: Arc<AtomicBool>,
}

impl Interrupts {
    /// From now on neither ends us.
    pub fn catch() -> Result<Self> {
        let own = Self::default();
        #[cfg(unix)]
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
            for flag in [&own.any, &own.fresh] {
                signal_hook::flag::register(signal, flag.clone()).context("cannot catch signals")?;
            }
        }
        Ok(own)
    }

    pub fn any(&self) -> bool {
        self.any.load(Ordering::Relaxed)
    }

    /// Whether one has come since this was last asked.
    pub fn take(&self) -> bool {
        self.fresh.swap(false, Ordering::Relaxed)
    }
}
