//! The options of `record`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use gpusight_capture::Profile;
use gpusight_model::live::SECOND;
use gpusight_model::units::parse_time;

use crate::cli::wrong_usage;
use crate::target::TargetArgs;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gpusight record -- python train.py\n  \
                        gpusight record --host jetson --duration 10s -- ./app --model x.engine")]
pub struct Args {
    /// The program and its arguments. No shell reads them
    #[arg(required_unless_present = "resume", trailing_var_arg = true)]
    pub command: Vec<OsString>,
    /// A new folder for the results [default: gpusight-run-1, or the next number that is free]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Finish the run of this folder, after gpusight was ended or the connection was lost for good
    #[arg(long, value_name = "DIR", exclusive = true)]
    pub resume: Option<PathBuf>,
    /// The target's folder in which the program runs [default: the current one, or over SSH the home]
    #[arg(long, value_name = "DIR")]
    pub workdir: Option<String>,
    /// Set a variable for the program; may be repeated
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(variable))]
    pub env: Vec<OsString>,
    /// Run nsys as root, and the program as you, with your variables
    #[arg(long)]
    pub sudo: bool,
    /// Print what would run, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// For OACIS: never prompt, and write the pictures, the report and numbers in _output.json into the current
    /// folder. The trace is kept only with -o
    #[arg(long)]
    pub oacis: bool,
    /// The APIs to trace, as nsys names them [default: cuda,nvtx,osrt]
    #[arg(short, long, value_name = "LIST", help_heading = WHAT)]
    trace: Option<String>,
    /// Begin after this time, in whole seconds
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = WHAT)]
    delay: Option<u64>,
    /// End the capture and the program after this time, in whole seconds
    #[arg(short, long, value_name = "TIME", value_parser = seconds, help_heading = WHAT)]
    duration: Option<u64>,
    /// Also the GPU's hardware counters; mostly needs --sudo
    #[arg(long, help_heading = WHAT)]
    gpu_metrics: bool,
    /// Also the counters of a Jetson's whole chip; mostly needs --sudo
    #[arg(long, help_heading = WHAT)]
    soc_metrics: bool,
    /// Also a Jetson's DLA and video engines; mostly needs --sudo
    #[arg(long, help_heading = WHAT)]
    accelerators: bool,
    /// Also allocations, which slows the program
    #[arg(long, help_heading = WHAT)]
    memory: bool,
    /// Each kernel within a CUDA graph, and not the graph as a whole
    #[arg(long, help_heading = WHAT)]
    graph_nodes: bool,
    /// Also the program's calls of NVIDIA's kernel driver, as `stutter` captures them; only here, and needs root
    #[arg(long, conflicts_with = "host", help_heading = WHAT)]
    pub driver: bool,
    /// With --driver: also the ioctls on this device node; may be repeated
    #[arg(long, value_name = "PATH", requires = "driver", help_heading = WHAT)]
    pub node: Vec<PathBuf>,
    /// With --driver: a call of this length is a stall [default: 2ms]
    #[arg(long, value_name = "TIME", requires = "driver", value_parser = crate::commands::stutter::time, help_heading = WHAT)]
    pub warn_time: Option<i64>,
    /// Give `nsys profile` this argument, such as --sample=process-tree; may be repeated
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, help_heading = WHAT)]
    nsys_arg: Vec<OsString>,
    #[command(flatten)]
    pub target: TargetArgs,
}

const WHAT: &str = "What to record";

fn variable(text: OsString) -> Result<OsString, &'static str> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if text.to_string_lossy().starts_with("TMPDIR=") {
        return Err("the program shares TMPDIR with nsys, and it is removed afterwards; --scratch says where it lies");
    }
    let is_sound = text.to_string_lossy().split_once('=').is_some_and(|(name, _)| is_name(name));
    is_sound.then_some(text).ok_or("give NAME=VALUE, with a name of letters, digits and _")
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    let ns = parse_time(text).or_else(|| parse_time(&format!("{text}s"))).filter(|ns| *ns >= 0 && ns % SECOND == 0);
    ns.map(|ns| (ns / SECOND) as u64).ok_or("nsys counts whole seconds; give a time such as 10s")
}

impl Args {
    pub fn profile(&self) -> Profile {
        let Self { gpu_metrics, soc_metrics, accelerators, memory, graph_nodes, .. } = *self;
        let profile = Profile {
            trace: self.trace.clone(),
            delay: self.delay.filter(|&seconds| seconds > 0),
            duration: self.duration.filter(|&seconds| seconds > 0),
            gpu_metrics,
            soc_metrics,
            accelerators,
            memory,
            graph_nodes,
            run_as: None,
            more: self.nsys_arg.clone(),
        };
        if profile.overrides("--output", Some("-o")) || profile.overrides("--session-new", None) {
            wrong_usage(
                "--nsys-arg cannot name the report or the session, by which the capture is found; -o names the folder",
            );
        }
        if profile.overrides("--duration", Some("-d")) {
            wrong_usage("give --duration to gpusight itself, which must know that the program's end is no failure");
        }
        profile
    }
}
