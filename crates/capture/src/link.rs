//! Runs shell scripts on this machine, or on another through one connection of the system's `ssh`.
//!
//! A script travels on the standard input of a plain `sh`. So the login shell, which may be csh or fish, never parses
//! it, and no argument or password shows in a list of processes.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::Duration;

/// What a script prints first. A login may print anything before it.
const BEGIN: &str = "gpusight-begins";
/// How ssh exits when it fails itself. No script of ours does.
const SSH_FAILED: i32 = 255;
/// They come after the user's, and so give way to those.
const DEFAULTS: [&str; 3] = ["ConnectTimeout=20", "ServerAliveInterval=5", "ServerAliveCountMax=4"];

/// Why something could not be done on the target.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// ssh failed, and said this.
    #[error("{0}")]
    Link(String),
    /// Anything else, with its remedy.
    #[error("{0}")]
    Failed(String),
    /// A file or a process here.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Another machine.
#[derive(Clone, Debug)]
pub struct Host {
    /// As ssh takes it.
    pub name: String,
    /// Each for `ssh -o`.
    pub options: Vec<String>,
}

/// The text of a script, with its variables and arguments before it.
#[derive(Clone, Default)]
pub(crate) struct Script(pub Vec<u8>);

impl Script {
    fn quote(&mut self, word: &[u8]) {
        let parts: Vec<_> = word.split(|&byte| byte == b'\'').collect();
        self.0.extend([b"'", &parts.join(&br"'\''"[..])[..], b"'"].concat());
    }

    /// Sets `gs_NAME`. The prefix keeps ours apart from the variables that the program gets.
    pub fn set(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.embed(name, &Self(value.as_ref().as_encoded_bytes().into()))
    }

    /// Sets a variable to another script.
    pub fn embed(mut self, name: &str, inner: &Self) -> Self {
        self.0.extend(format!("gs_{name}=").bytes());
        self.quote(&inner.0);
        self.then("")
    }

    pub fn arguments(mut self, words: &[impl AsRef<OsStr>]) -> Self {
        self.0.extend(b"set --");
        for word in words {
            self.0.push(b' ');
            self.quote(word.as_ref().as_encoded_bytes());
        }
        self.then("")
    }

    pub fn then(mut self, text: &str) -> Self {
        self.0.extend(text.bytes().chain([b'\n']));
        self
    }
}

/// The way to the target.
pub struct Link {
    host: Option<Host>,
    /// ssh makes it for its owner alone, and removes it.
    socket: String,
    may_prompt: bool,
}

/// A script that runs. It is cut off when this is dropped.
pub(crate) struct Running {
    child: Child,
    pub output: BufReader<ChildStdout>,
    errors: std::fs::File,
    is_remote: bool,
}

fn said(errors: &mut std::fs::File) -> String {
    let mut bytes = Vec::new();
    let _ = errors.rewind().and_then(|()| errors.take(2000).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A name that nobody else has, or can guess.
pub(crate) fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("gpusight-{:012x}", RandomState::new().hash_one(std::process::id()) >> 16)
}

impl Running {
    /// Waits for its end, which fails unless that is a good one.
    pub fn finish(&mut self) -> Result<(), Error> {
        io::copy(&mut self.output, &mut io::sink())?;
        let (status, said) = (self.child.wait()?, said(&mut self.errors));
        match status.code() {
            Some(0) => Ok(()),
            Some(SSH_FAILED) | None if self.is_remote => Err(Error::Link("the connection was lost".into())),
            _ => Err(Error::Failed(if said.is_empty() { format!("a script ended with {status}") } else { said })),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Link {
    /// To `host`, or to this machine. It is not connected yet.
    pub fn new(host: Option<Host>, may_prompt: bool) -> Self {
        // A socket's path must be short, which TMPDIR need not be.
        Self { host, socket: format!("/tmp/{}", unique_name()), may_prompt }
    }

    /// The other machine.
    pub fn host(&self) -> Option<&Host> {
        self.host.as_ref()
    }

    /// What a message calls the target.
    pub fn name(&self) -> &str {
        self.host.as_ref().map_or("this machine", |host| &host.name)
    }

    /// Of two equal options ssh takes the first, so `fixed` cannot be overruled.
    fn ssh_arguments(&self, host: &Host, fixed: &[&str], flags: &[&str]) -> Vec<String> {
        let always = ["RemoteCommand=none", "ClearAllForwardings=yes"];
        let options =
            fixed.iter().copied().chain(always).chain(host.options.iter().map(String::as_str)).chain(DEFAULTS);
        let words = ["-T", "-S", &self.socket].into_iter().chain(flags.iter().copied());
        words.chain(options.flat_map(|option| ["-o", option])).chain(["--", &host.name]).map(String::from).collect()
    }

    /// Logs in, which may ask the user for a password, unless `gives_up` says so first. The connection stays for all
    /// later scripts. If we die, it closes by itself.
    pub fn connect(&self, gives_up: &dyn Fn() -> bool) -> Result<(), Error> {
        let Some(host) = &self.host else { return Ok(()) };
        self.close();
        let mut fixed = vec!["ControlMaster=yes", "ControlPersist=120"];
        fixed.extend((!self.may_prompt).then_some("BatchMode=yes"));
        let mut errors = tempfile::tempfile()?;
        // It must be in the terminal's group to prompt, and yet outlive a Ctrl-C, as must the ssh of a jump host.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "trap '' INT; exec ssh \"$@\"", "sh"]).args(self.ssh_arguments(host, &fixed, &[]));
        let mut child =
            command.arg("true").stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.try_clone()?).spawn()?;
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if gives_up() => child.kill()?,
                None => thread::sleep(Duration::from_millis(10)),
            }
        };
        match status.code() {
            Some(0) => Ok(()),
            None => Err(Error::Link("interrupted".into())),
            Some(127) => Err(Error::Failed("there is no ssh on the PATH; install OpenSSH's client".into())),
            _ => Err(Error::Link(said(&mut errors).trim_end_matches('.').into())),
        }
    }

    fn close(&self) {
        if let Some(host) = self.host.as_ref().filter(|_| std::fs::exists(&self.socket).unwrap_or(false)) {
            let _ = Command::new("ssh").args(self.ssh_arguments(host, &[], &["-O", "exit"])).output();
            let _ = std::fs::remove_file(&self.socket);
        }
    }

    pub(crate) fn start(&self, script: &Script) -> Result<Running, Error> {
        let mut command = Command::new(if self.host.is_some() { "ssh" } else { "/bin/sh" });
        if let Some(host) = &self.host {
            // Without the shared connection ssh would make its own, and ask for the password again.
            let fixed = ["ControlMaster=no", "ProxyCommand=false", "BatchMode=yes"];
            command.args(self.ssh_arguments(host, &fixed, &[])).arg("sh");
        }
        // A Ctrl-C is for us alone.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let errors = tempfile::tempfile()?;
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?).spawn()?;
        // The braces make the shell read all before it runs any, so a script that is cut short does nothing.
        let text = [format!("{{\nprintf '\\n%s\\n' {BEGIN}\n").as_bytes(), &script.0, b"} </dev/null\n"].concat();
        let _ = child.stdin.take().map(|mut input| input.write_all(&text));
        let output = BufReader::new(child.stdout.take().ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?);
        let mut running = Running { child, output, errors, is_remote: self.host.is_some() };
        if !running.output.by_ref().split(b'\n').map_while(Result::ok).any(|line| line == BEGIN.as_bytes()) {
            running.finish()?;
            return Err(Error::Failed(format!("{} did not run `sh`; the login needs a shell", self.name())));
        }
        Ok(running)
    }

    /// What a script prints.
    pub(crate) fn run(&self, script: &Script) -> Result<String, Error> {
        let (mut running, mut bytes) = (self.start(script)?, Vec::new());
        running.output.read_to_end(&mut bytes)?;
        running.finish()?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// Whether `sudo` works there without a password. It fails if there is none.
    pub fn has_free_sudo(&self) -> Result<bool, Error> {
        let text = "command -v sudo >/dev/null || { echo 'there is no sudo; log in as root instead' >&2; exit 1; }
            $(command -v setsid) sudo -n /bin/sh -c 'echo yes' || :";
        Ok(self.run(&Script::default().then(text))?.trim() == "yes")
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}
