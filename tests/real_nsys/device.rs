//! A made-up device: the real sshd, sudo and nsys, an ordinary user, and a network that can be cut.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::live::{Running, eventually};
use crate::support::{BINARY, Run, Sandbox};
use crate::{nsys, program};

pub struct Device {
    _sshd: Running,
    /// The laptop.
    pub here: Sandbox,
    setup: Sandbox,
    port: u16,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

/// What a device has, beyond `./program`.
pub struct Kit<'a> {
    pub disk: &'a str,
    pub sudoers: &'a str,
    /// In `home/` or in `bin/`.
    pub files: &'a [(&'a str, &'a [u8])],
}

impl Default for Kit<'_> {
    fn default() -> Self {
        Self { disk: "2g", sudoers: "ann ALL=(ALL) NOPASSWD: ALL", files: &[] }
    }
}

impl Device {
    pub fn new() -> Self {
        Self::with(Kit::default())
    }

    pub fn with(kit: Kit<'_>) -> Self {
        let setup = Sandbox::new();
        setup.write("home/program", program());
        setup.write("home/.bashrc", "echo a login that talks\n");
        setup.write("bin/nvidia-smi", "#!/bin/sh\nexit 9\n");
        setup.write("sudoers", format!("Defaults env_reset, !fqdn, secure_path=\"/usr/bin:/bin\"\n{}\n", kit.sudoers));
        kit.files.iter().for_each(|(name, bytes)| setup.write(name, bytes));
        Run::of(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(setup.path("key"))).ok();
        let own = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("unshare");
        command.args(["--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c", include_str!("device.sh"), "sh"]);
        let sshd = Running::start(
            command
                .arg(setup.path(""))
                .arg(own.port().to_string())
                .arg(nsys().ancestors().nth(2).unwrap())
                .arg(kit.disk),
        );
        eventually(|| std::fs::read_to_string(setup.path("sshd.log")).ok().filter(|log| log.contains("listening")));

        let (relay, connections) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (port, all) = (relay.local_addr().unwrap().port(), connections.clone());
        thread::spawn(move || {
            for (near, far) in relay.incoming().flatten().map_while(|near| Some((near, TcpStream::connect(own).ok()?)))
            {
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || (io::copy(&mut from, &mut to).is_ok(), to.shutdown(Shutdown::Both)));
                }
                all.lock().unwrap().push(near);
            }
        });
        Self { _sshd: sshd, here: Sandbox::new(), setup, port, connections }
    }

    fn options(&self) -> [String; 5] {
        [
            format!("Port={}", self.port),
            format!("IdentityFile={}", self.setup.path("key").display()),
            format!("UserKnownHostsFile={}", self.setup.path("known").display()),
            "StrictHostKeyChecking=accept-new".into(),
            "LogLevel=ERROR".into(),
        ]
    }

    /// gpusight on a laptop that has no nsys.
    pub fn gpusight(&self) -> Command {
        let mut command = self.here.program(BINARY);
        command.env("PATH", "/usr/bin:/bin").env("TZ", "EST5");
        command
    }

    /// `record` or `doctor`, aimed at the device.
    pub fn command(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = self.gpusight();
        command
            .args([name, "--host", "ann@127.0.0.1"])
            .args(self.options().map(|option| format!("--ssh-option={option}")));
        command.args(arguments);
        command
    }

    /// Records a line of shell into `run`.
    pub fn record(&self, options: &[&str], line: &str) -> Command {
        self.command("record", &[&["-o", "run"], options, &["--", "sh", "-c", line]].concat())
    }

    pub fn shell(&self, line: &str) -> String {
        let mut command = Command::new("ssh");
        command.args(["-F", "/dev/null"]).args(self.options().map(|option| format!("-o{option}")));
        Run::of(command.args(["ann@127.0.0.1", line])).ok().out.replace("a login that talks\n", "")
    }

    pub fn connections(&self) -> usize {
        self.connections.lock().unwrap().len()
    }

    pub fn cut(&self) {
        self.connections.lock().unwrap().iter().for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }

    /// The names of its processes, but for those of sshd and of this question, and its scratch files.
    fn remains(&self) -> Vec<String> {
        let all = self.shell(
            "for p in /proc/[0-9]*; do [ $p = /proc/1 ] || [ $p = /proc/$$ ] || cat $p/comm; done; ls -A /var/tmp",
        );
        all.lines().filter(|name| !name.starts_with("sshd")).map(String::from).collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        let tries = (0..20).map(|_| self.remains());
        assert!(tries.take_while(|left| !left.is_empty()).count() < 20, "left behind: {:?}", self.remains());
        assert!(!self.here.path("run/unfinished.json").exists());
    }

    /// That the run is whole, with the ranges of one `./program`, and that nothing else is left of it.
    #[track_caller]
    pub fn assert_recorded(&self) {
        let files = self.here.files("run").into_iter().filter(|name| !name.ends_with(".png"));
        assert_eq!(
            Vec::from_iter(files),
            ["output.log", "report.html", "report.nsys-rep", "report.sqlite", "run.gpusight"]
        );
        assert_eq!(self.number("report.sqlite", "SELECT count(*) FROM NVTX_EVENTS WHERE text = 'nap'"), 5);
        self.assert_clean();
    }

    pub fn number(&self, file: &str, sql: &str) -> i64 {
        let connection = rusqlite::Connection::open(self.here.path(&format!("run/{file}"))).unwrap();
        connection.query_row(sql, [], |row| row.get(0)).unwrap()
    }
}
