//! Runs the binary as a user would, in a folder of its own.
#![allow(dead_code, reason = "each suite uses a part of this")]

pub mod live;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use gpusight_model::{Script, Trace};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_gpusight");
pub const US: i64 = 1_000;
pub const MS: i64 = 1_000_000;

/// The path that scripts/test puts in this variable.
pub fn installed(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set; run scripts/test")).into()
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self
    }

    /// Exit status 1, no results, and one message, which has all these words.
    #[track_caller]
    pub fn fails_with(self, words: &[&str]) {
        assert_eq!((self.code, self.out.as_str(), self.err.lines().count()), (Some(1), "", 1), "{self:#?}");
        assert!(words.iter().all(|word| self.err.contains(word)), "{words:?} are not all in {}", self.err);
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }

    #[track_caller]
    pub fn csv(self) -> Vec<Vec<String>> {
        parse_csv(&self.ok().out)
    }
}

pub fn parse_csv(text: &str) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.records().map(|record| record.unwrap().iter().map(String::from).collect()).collect()
}

/// The data in a report, with its events unpacked.
pub fn report_data(html: &[u8]) -> Value {
    use base64::Engine;
    let html = str::from_utf8(html).unwrap();
    let text = html.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    let mut data: Value = serde_json::from_str(text).unwrap();
    for trace in data["traces"].as_array_mut().into_iter().flatten().filter(|trace| trace["events"].is_string()) {
        let packed = base64::engine::general_purpose::STANDARD.decode(trace["events"].as_str().unwrap()).unwrap();
        trace["events"] =
            serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(&packed[..]))).unwrap();
    }
    data
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no array"))
}

pub fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is no whole number"))
}

/// A home, a cache and a current folder, with nothing on the `PATH`.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With the made-up program that `play` plays in `t.sqlite`.
    pub fn with(play: impl FnOnce(&mut Script)) -> Self {
        let sandbox = Self::new();
        sandbox.play("t.sqlite", play);
        sandbox
    }

    pub fn play(&self, name: &str, play: impl FnOnce(&mut Script)) {
        let mut script = Script::new(name.bytes().map(u64::from).sum());
        play(&mut script);
        self.save(name, &script.finish());
    }

    pub fn save(&self, name: &str, trace: &Trace) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        gpusight_formats::nsys::write(trace, &self.path(name)).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn sql(&self, name: &str, sql: &str) {
        rusqlite::Connection::open(self.path(name)).unwrap().execute_batch(sql).unwrap();
    }

    /// The names in a folder, in order.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env_clear().env("HOME", self.0.path()).env("PATH", "/nonexistent");
        // The GPUs of the machine that runs the tests must not show up in them.
        command.env("GPUSIGHT_NVML", "/nonexistent").env("TZ", "UTC");
        command
    }

    /// Runs gpusight with these arguments, which have no spaces in them.
    pub fn run(&self, arguments: &str) -> Run {
        self.run_with(arguments.split(' '))
    }

    pub fn run_with<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Run {
        Run::of(self.program(BINARY).args(arguments))
    }
}
