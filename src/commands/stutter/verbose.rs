//! The driver's verbose log. Its rules outlive us, so a child holds the old ones, and puts them back if we are killed.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use gpusight_driver::live::Control;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::output::console;

pub struct Verbose {
    control: Control,
    before: Vec<u8>,
    guard: Child,
}

/// The child. It says that it has the old rules, and sets them when its input ends.
pub fn guard() -> Result<ExitCode> {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let control = Control::open()?;
    let before = control.rules()?;
    std::io::stdout().write_all(b"\n")?;
    let _ = std::io::stdin().read_to_end(&mut Vec::new());
    control.set_rules(&before).map(|()| ExitCode::SUCCESS).context("cannot restore the driver's RmMsg")
}

impl Verbose {
    pub fn start(rules: &str) -> Result<Self> {
        let control = Control::open()?;
        let before = control.rules()?;
        let mut command = Command::new("/proc/self/exe");
        command
            .arg0("gpusight")
            .args(["stutter", "--guard-rmmsg"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut own = Self { control, before, guard: command.spawn()? };
        let is_ready = own.guard.stdout.as_mut().is_some_and(|output| output.read_exact(&mut [0]).is_ok());
        ensure!(is_ready, "the process that would restore the old rules did not start");
        own.control.set_rules(rules.as_bytes())?;
        Ok(own)
    }
}

impl Drop for Verbose {
    fn drop(&mut self) {
        drop(self.guard.stdin.take());
        let is_restored = self.guard.wait().is_ok_and(|status| status.success());
        if let Some(Err(error)) = (!is_restored).then(|| self.control.set_rules(&self.before)) {
            console::warning(&format!("the driver's verbose log is still on, until it is loaded again: {error}"));
        }
    }
}
