//! Commands that run for a while, and the made-up machines that they watch.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::Value;

use super::{BINARY, Run, Sandbox};

/// Only a test that fails waits so long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The cells of a row of CSV, by their columns' names.
pub type Row = BTreeMap<String, String>;

impl Run {
    #[track_caller]
    pub fn rows(self) -> Vec<Row> {
        let rows = self.csv();
        rows[1..].iter().map(|row| rows[0].iter().cloned().zip(row.iter().cloned()).collect()).collect()
    }
}

/// These cells of a row, joined by spaces, with a dash for one that is empty.
#[track_caller]
pub fn cells(row: &Row, names: &str) -> String {
    let cell = |name| row.get(name).unwrap_or_else(|| panic!("no {name} in {row:?}"));
    names.split(',').map(cell).map(|cell| if cell.is_empty() { "-" } else { cell }).collect::<Vec<_>>().join(" ")
}

/// Tries until it gives something.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A process, which is killed when this is dropped.
pub struct Running {
    pub child: Child,
    lines: Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let ((sender, lines), output) = (mpsc::channel(), BufReader::new(child.stdout.take().unwrap()));
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("it wrote no more")
    }

    /// The next of its JSON lines that passes `test`.
    #[track_caller]
    pub fn until(&self, test: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            let row = serde_json::from_str(&self.line()).unwrap();
            if test(&row) {
                return row;
            }
            assert!(start.elapsed() < PATIENCE, "no row passed; the last is {row}");
        }
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }

    /// Waits for its end. The output is what has not been read.
    pub fn finish(mut self) -> Run {
        let code = eventually(|| self.child.try_wait().unwrap()).code();
        let mut err = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut err).unwrap();
        Run { code, out: self.lines.iter().map(|line| line + "\n").collect(), err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A running `gpusight serve`.
pub struct Served {
    pub process: Running,
    pub url: String,
    pub port: u16,
}

impl Served {
    pub fn start(command: &mut Command) -> Self {
        let process = Running::start(command);
        let url = process.line();
        let port = url.rsplit(':').next().unwrap().split('/').next().unwrap().parse().unwrap();
        Self { process, url, port }
    }

    /// Sends a GET with these lines of header, and reads nothing.
    pub fn open(&self, target: &str, headers: &str) -> BufReader<TcpStream> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let host = if headers.contains("Host:") { String::new() } else { format!("Host: 127.0.0.1:{}\r\n", self.port) };
        write!(stream, "GET {target} HTTP/1.0\r\n{host}{headers}\r\n").unwrap();
        BufReader::new(stream)
    }

    /// The status, the head and the body.
    pub fn get(&self, target: &str, headers: &str) -> (u16, String, String) {
        let mut answer = String::new();
        self.open(target, headers).read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.into(), body.into())
    }

    pub fn snapshot(&self) -> Value {
        serde_json::from_str(&self.get("/api/v1/snapshot", "").2).unwrap()
    }

    /// The events of a stream, each with its name. The request is sent at once.
    pub fn stream(&self, query: &str) -> impl Iterator<Item = (String, Value)> + use<> {
        let mut lines = self.open(&format!("/api/v1/stream?{query}"), "").lines().map_while(Result::ok);
        std::iter::from_fn(move || {
            let name = lines.find_map(|line| line.strip_prefix("event: ").map(String::from))?;
            Some((name, serde_json::from_str(lines.next()?.strip_prefix("data: ")?).unwrap()))
        })
    }
}

impl Sandbox {
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments.split(' '));
        command
    }

    pub fn start(&self, arguments: &str) -> Running {
        Running::start(&mut self.command(arguments))
    }

    pub fn serve(&self, arguments: &str) -> Served {
        Served::start(&mut self.command(&format!("serve --port 0 {arguments}")))
    }

    /// Replaces a file so that no reader sees half of it.
    pub fn put(&self, name: &str, text: impl AsRef<[u8]>) {
        self.write("new", text);
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::rename(self.path("new"), self.path(name)).unwrap();
    }

    /// Writes files in a folder from lines of `NAME=CONTENT`, in which `|` begins another line of the content.
    pub fn tree(&self, folder: &str, files: &str) {
        for (name, content) in files.lines().filter_map(|line| line.trim().split_once('=')) {
            self.put(&format!("{folder}/{name}"), content.replace('|', "\n") + "\n");
        }
    }

    /// A card of this driver under `root`, with these files of its device. Returns the device's folder.
    pub fn card(&self, number: u32, driver: &str, files: &str) -> String {
        let device = format!("root/sys/class/drm/card{number}/device");
        self.tree(
            &device,
            &format!(
                "{files}\ndrm/renderD{}/dev=226\nuevent=DRIVER={driver}|PCI_SLOT_NAME=0000:0{number}:00.0",
                128 + number
            ),
        );
        device
    }

    /// A process under `root` that has this node of `/dev/dri` open as file `fd`.
    #[cfg(unix)]
    pub fn client(&self, pid: u32, name: &str, (fd, node): (u32, &str), fdinfo: &str) {
        self.put(&format!("root/proc/{pid}/comm"), format!("{name}\n"));
        self.put(&format!("root/proc/{pid}/fdinfo/{fd}"), fdinfo);
        fs::create_dir_all(self.path(&format!("root/proc/{pid}/fd"))).unwrap();
        let _ = std::os::unix::fs::symlink(format!("/dev/dri/{node}"), self.path(&format!("root/proc/{pid}/fd/{fd}")));
    }

    /// The first sample of the machine under `root`.
    pub fn sample(&self) -> Value {
        self.run("counters list --rootfs root -f json").json()["sample"].take()
    }
}
