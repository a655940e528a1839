//! The command that the user wants watched. It is never ended, unless we are told to end.

use std::ffi::OsString;
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::thread;

use anyhow::{Context, Result};
use gpusight_model::text::printable;
use gpusight_sensors::MARK_VARIABLE;

use super::feed::{Event, Feed};
use super::token;

pub struct Child {
    pub pid: u32,
    status: Option<ExitStatus>,
}

/// The words as a shell would take them. A control character is spelled out, for bash and zsh, to keep it off the terminal.
pub fn quoted(words: &[OsString]) -> String {
    let quote = |word: &OsString| match word.to_str().filter(|word| printable(word) == *word).map(shlex::try_quote) {
        Some(Ok(quoted)) => quoted.into_owned(),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

impl Child {
    /// Runs the command with this mark in its environment. Its end is an event of the feed.
    pub fn start(words: &[OsString], mark: &str, output: Stdio, feed: &Feed) -> Result<Option<Self>> {
        let Some((program, arguments)) = words.split_first() else { return Ok(None) };
        let mut command = Command::new(program);
        command.args(arguments).env(MARK_VARIABLE, mark).env_remove(token::VARIABLE).stdout(output);
        let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        let (pid, sender) = (child.id(), feed.sender.clone());
        thread::spawn(move || child.wait().map(|status| sender.send(Event::Exited(status)).is_ok()));
        Ok(Some(Self { pid, status: None }))
    }

    pub fn is_running(&self) -> bool {
        self.status.is_none()
    }

    /// Notes its end, and passes a signal on.
    pub fn take(&mut self, event: &Event) {
        match *event {
            Event::Exited(status) => self.status = Some(status),
            #[cfg(unix)]
            Event::Signal(signal) if self.is_running() => pass_on(self.pid, signal),
            _ => {}
        }
    }

    /// Waits for its end, and gives its status.
    pub fn wait(mut self, feed: &Feed) -> ExitCode {
        while let Some(event) = self.is_running().then(|| feed.next(None)).flatten() {
            self.take(&event);
        }
        self.status.map_or(ExitCode::FAILURE, exit_code)
    }
}

#[cfg(unix)]
pub fn pass_on(pid: u32, signal: i32) {
    use rustix::process::{Pid, Signal, getpgrp, kill_process};
    // The terminal has already sent its Ctrl-C to the command too, and a second would cut its cleaning up short.
    let is_in_front =
        std::fs::File::open("/dev/tty").is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()));
    let signal =
        Signal::from_named_raw(signal).filter(|signal| !is_in_front || ![Signal::INT, Signal::QUIT].contains(signal));
    let _ = Pid::from_raw(pid as i32).zip(signal).map(|(pid, signal)| kill_process(pid, signal));
}

/// As a shell would give it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
