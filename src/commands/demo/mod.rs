//! `gpusight demo`: writes a made-up trace, and treats it as any other.

mod program;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use gpusight_formats::{nsys, read_trace};
use gpusight_model::{Needs, Silent};

use super::{analyze, plot, report};
use crate::input::TraceArgs;
use crate::output::{console, files};
use crate::pages::PageArgs;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gpusight demo -o /tmp/demo")]
pub struct Args {
    /// The folder for the trace and its pictures
    #[arg(short, long, value_name = "DIR", default_value = "gpusight-demo")]
    output: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let path = args.output.join("demo.sqlite");
    if path.exists() && !read_trace(&path, Needs::default(), &Silent).is_ok_and(|trace| trace.about.made_up) {
        bail!("{} exists and is not from an earlier demo; choose another folder with -o", path.display());
    }
    files::create_folder(&args.output)?;
    files::replace(&path, |file| Ok(nsys::write(&program::trace(), file.path())?))
        .with_context(|| format!("cannot write {}", path.display()))?;
    console::print(&format!(
        "This trace is made up: no GPU ran it. It is a training loop with planted faults:\n{}\n",
        program::FAULTS
    ))?;
    console::print_path(&path)?;
    plot::run(&plot::Args::with_defaults(TraceArgs::of(path.clone())))?;
    report::run(&report::Args::with_defaults(PageArgs::of(path.clone())))?;
    console::print("\n")?;
    analyze::run(&analyze::Args::with_defaults(TraceArgs::of(path)))
}
