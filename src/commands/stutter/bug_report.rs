//! NVIDIA's own report on the machine, which it wants with any complaint.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::interrupts::Interrupts;
use crate::output::console;

const SCRIPT: &str = "nvidia-bug-report.sh";
/// It hangs where the GPU does.
const PATIENCE: Duration = Duration::from_secs(180);

/// Writes the report of the capture's `start` or `end` into `folder`. Says whether there is such a script.
pub fn collect(folder: &Path, when: &str, interrupts: &Interrupts) -> bool {
    let mut command = Command::new(SCRIPT);
    command.args(["--output-file", &format!("nvidia-bug-report-{when}.log")]).current_dir(folder).process_group(0);
    let mut script = match command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
        Ok(script) => script,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            console::note(&format!("there is no {SCRIPT} on the PATH, so the archive will lack NVIDIA's reports"));
            return false;
        }
        Err(error) => {
            console::warning(&format!("cannot run {SCRIPT}: {error}"));
            return false;
        }
    };
    console::note(&format!("running {SCRIPT}, which may take a minute"));
    let start = Instant::now();
    let status = loop {
        match script.try_wait() {
            Ok(None) if start.elapsed() < PATIENCE && !interrupts.take() => thread::sleep(Duration::from_millis(50)),
            Ok(None) => break kill_process_group(Pid::from_child(&script), Signal::KILL).ok().and(None),
            status => break status.ok().flatten(),
        }
    };
    if !status.is_some_and(|status| status.success()) {
        console::warning(&format!("{SCRIPT} did not finish, so its report of the {when} may be missing or cut short"));
    }
    true
}
