//! The options of `stutter`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gpusight_driver::{CallFilter, Key, Options, Part};
use gpusight_model::units::parse_time;
use regex::{Regex, RegexBuilder};

use crate::cli::wrong_usage;
use crate::output::Format;

#[derive(clap::Args)]
#[command(after_help = "Play, double-tap ALT after each hitch, and press Ctrl-C. SIGUSR1 sets a marker too.\n\n\
                        Examples:\n  sudo gpusight stutter\n  sudo -E gpusight stutter --trace-only -- ./game")]
pub struct Args {
    /// A program to run as the user who ran sudo. Only it and its children are traced, until it ends
    #[arg(last = true)]
    pub command: Vec<OsString>,
    /// The archive, or with the ending .gpusight the recording alone [default: gpusight-stutter-TIMESTAMP.tar.gz]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write only the recording: no bug reports, and no archive
    #[arg(long)]
    pub trace_only: bool,
    /// How to print the result; CSV has the calls only
    #[arg(short, long, value_enum, default_value_t)]
    pub format: Format,
    /// Stop after this time, such as 90s or 1h
    #[arg(short, long, value_name = "TIME", value_parser = time)]
    pub duration: Option<i64>,
    /// A call of this length is slow: it is highlighted, and sets a marker
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "2ms")]
    pub warn_time: i64,
    /// The key whose double tap sets a marker: alt, ctrl, shift, super, pause, f1 to f24, or a code
    #[arg(long, value_name = "KEY", default_value = "alt")]
    key: Key,
    /// Turn on the driver's verbose log meanwhile, with these rules [default: @2,gsp]
    #[arg(long, value_name = "RULES", num_args = 0..=1, require_equals = true, default_missing_value = RULES, value_parser = rules)]
    pub rmmsg: Option<String>,
    /// Show calls from this length on, and keep shorter ones only around markers; all still count in the totals
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = WHAT)]
    pub min_time: Option<i64>,
    /// Only this process; may be repeated
    #[arg(long, value_delimiter = ',', value_parser = process, conflicts_with = "command", help_heading = WHAT)]
    pid: Vec<u32>,
    /// Only processes or threads of this name; may be repeated
    #[arg(long, value_name = "NAME", value_parser = name, help_heading = WHAT)]
    pub comm: Vec<String>,
    /// No process or thread of this name; may be repeated
    #[arg(long, value_name = "NAME", value_parser = name, help_heading = WHAT)]
    pub exclude_comm: Vec<String>,
    /// Only calls whose name has this pattern, or with this number, such as RM_ALLOC or 0x2a; may be repeated
    #[arg(long, value_name = "REGEX", value_parser = pattern, help_heading = WHAT)]
    call: Vec<Regex>,
    /// Also time the ioctls on this device node; no NVIDIA driver is then needed; may be repeated
    #[arg(long, value_name = "PATH", help_heading = WHAT)]
    node: Vec<PathBuf>,
    /// Leave these layers out
    #[arg(long, value_name = "LAYERS", value_delimiter = ',', value_parser = parts(), help_heading = WHAT)]
    without: Vec<Part>,
    /// The most that the recording may take, in MB. It keeps less as it nears that
    #[arg(long, value_name = "MB", default_value_t = 200, value_parser = clap::value_parser!(u32).range(2..), help_heading = WHAT)]
    max_size: u32,
    /// Our own child, which restores the driver's rules however we end.
    #[arg(long, hide = true, exclusive = true)]
    pub guard_rmmsg: bool,
    /// Only these escapes, and none of those.
    #[arg(skip)]
    pub escapes: [Vec<u32>; 2],
    /// Whether we stand in for nvtrace, with its files and layouts.
    #[arg(skip)]
    pub is_nvtrace: bool,
}

const WHAT: &str = "What to capture";
/// Notices and worse, and all about the firmware.
pub const RULES: &str = "@2,gsp";

pub fn time(text: &str) -> Result<i64, &'static str> {
    parse_time(text).filter(|ns| (0..1 << 55).contains(ns)).ok_or("give a number and a unit, such as 500us, 4ms or 30s")
}

pub fn name(text: &str) -> Result<String, &'static str> {
    Some(text.into()).filter(|_| !text.is_empty()).ok_or("give a name as `ps -eo comm` shows it")
}

fn rules(text: &str) -> Result<String, &'static str> {
    Some(text.into()).filter(|_| text.len() < 512).ok_or("the driver takes up to 511 bytes")
}

fn pattern(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).case_insensitive(true).build()
}

fn process(text: &str) -> Result<u32, String> {
    let pid: u32 = text.parse().map_err(|_| "give the number of a process")?;
    let status = std::fs::read(format!("/proc/{pid}/status")).map_err(|_| "there is no such process")?;
    match String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok()) {
        Some::<u32>(process) if process != pid => Err(format!("that is a thread; give its process, {process}")),
        _ => Ok(pid),
    }
}

fn parts() -> impl TypedValueParser<Value = Part> {
    PossibleValuesParser::new(Part::ALL.map(Part::name))
        .try_map(|name| Part::ALL.into_iter().find(|part| part.name() == name).ok_or("no such layer"))
}

impl Args {
    pub fn options(&self) -> Options {
        if [self.pid.len(), self.comm.len(), self.exclude_comm.len()].iter().any(|&count| count > Options::MOST_FILTERS)
        {
            wrong_usage(&format!("--pid, --comm and --exclude-comm take up to {} values each", Options::MOST_FILTERS));
        }
        let [numbers, not_numbers] = self.escapes.clone();
        Options {
            nodes: self.node.clone(),
            without: self.without.clone(),
            pids: self.pid.clone(),
            names: self.comm.clone(),
            excluded: self.exclude_comm.clone(),
            follows: !self.command.is_empty(),
            calls: CallFilter { patterns: self.call.clone(), numbers, not_numbers },
            min_ns: self.min_time.unwrap_or(0),
            warn_ns: self.warn_time,
            show_ns: self.min_time.unwrap_or(self.warn_time),
            max_bytes: u64::from(self.max_size) * 1_000_000,
            key: self.key.clone(),
        }
    }
}
