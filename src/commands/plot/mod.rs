//! `gpusight plot`: pictures of a trace, as files.

mod tables;

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gpusight_analysis::diagnosis::{self, GpuTime};
use gpusight_analysis::{Job, gpus};
use gpusight_model::{Needs, Progress};
use gpusight_render::plots::{self, ColourBy, Look, MAX_GPUS, Plot, Plots};
use gpusight_render::{ImageFormat, Palette};

use crate::input::{StepArg, TraceArgs};
use crate::job::Wish;
use crate::oacis;
use crate::output::progress::ProgressBar;
use crate::output::{console, files};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight plot report1\n  gpusight plot report1 --from 1.5s --to 1.6s --as pdf -o figures"
)]
#[command(mut_arg("trace", |trace| trace.required(false).required_unless_present("oacis").default_value_if("oacis", "true", oacis::INPUT)))]
pub struct Args {
    /// The folder to write to [default: the trace's]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Give a row to each kernel or graph above this percentage of its GPU's kernel and graph time
    #[arg(long, value_name = "PERCENT", default_value_t = Look::default().threshold, value_parser = percentage)]
    threshold: f64,
    /// What the colour of a launch stands for
    #[arg(long, value_enum, default_value_t, value_name = "WHAT")]
    color_by: ColorBy,
    /// The colours from the shortest launch to the longest
    #[arg(long, value_enum, default_value_t)]
    palette: PaletteName,
    /// The file format
    #[arg(long = "as", value_enum, default_value_t, value_name = "FORMAT")]
    format: FormatName,
    /// Also write PREFIX_timeline.csv and PREFIX_top_kernels.txt
    #[arg(long)]
    tables: bool,
    /// For OACIS: write the pictures, the report and numbers in _output.json into the current folder, under fixed
    /// names. TRACE is then _input, unless it is given
    #[arg(long, conflicts_with_all = ["output", "format", "tables"])]
    oacis: bool,
    #[command(flatten)]
    step: StepArg,
    #[command(flatten)]
    trace: TraceArgs,
    /// The traces of further ranks, for ranks.png, the map of ranks against steps; or logs that were made beside TRACE
    #[arg(index = 2, value_name = "MORE", conflicts_with = "oacis", help_heading = None::<&str>)]
    more: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum ColorBy {
    /// Its duration
    #[default]
    Duration,
    /// Its duration against its kernel's median
    Relative,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum PaletteName {
    /// Green to red
    #[default]
    Default,
    /// Blue to orange
    Colorblind,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum FormatName {
    #[default]
    Png,
    Svg,
    Pdf,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|percent| (0.0..=100.0).contains(percent)).ok_or("give a percentage from 0 to 100")
}

impl Args {
    pub fn with_defaults(trace: TraceArgs) -> Self {
        let (color_by, palette, format) = Default::default();
        Self {
            output: None,
            threshold: Look::default().threshold,
            color_by,
            palette,
            format,
            tables: false,
            oacis: false,
            step: StepArg::default(),
            trace,
            more: Vec::new(),
        }
    }
}

fn look(args: &Args) -> Look {
    let colour_by = match args.color_by {
        ColorBy::Duration => ColourBy::Duration,
        ColorBy::Relative => ColourBy::Relative,
    };
    let palette = match args.palette {
        PaletteName::Default => Palette::GreenToRed,
        PaletteName::Colorblind => Palette::BlueToOrange,
    };
    Look { threshold: args.threshold, colour_by, palette }
}

pub fn run(args: &Args) -> Result<()> {
    if args.oacis {
        return oacis::of_runs(&args.trace.trace, &args.step, &args.trace.read, look(args));
    }
    let format = match args.format {
        FormatName::Png => ImageFormat::Png,
        FormatName::Svg => ImageFormat::Svg,
        FormatName::Pdf => ImageFormat::Pdf,
    };
    let files = args.trace.read.files(&[std::slice::from_ref(&args.trace.trace), &args.more].concat())?;
    let read = args.trace.read.joining(files.joined());
    let Some(path) = files.single() else {
        let job = crate::job::Job::of(&files, &Wish { read: &read, step: &args.step, all: false }, None)?;
        job.warnings().iter().for_each(|warning| console::warning(warning));
        let bytes = job
            .picture(format)?
            .context("the ranks have no steps and no collective in common to draw; plot them one by one")?;
        return write(&folder(args, &job.traces[0].path)?.join("ranks").with_extension(format.extension()), |file| {
            Ok(file.write_all(&bytes)?)
        });
    };
    let loaded = read.load(path, diagnosis::STEP_NEEDS | Needs::MEMORY)?;
    let trace = &loaded.trace;
    loaded.warnings(Needs::WORK).iter().for_each(|warning| console::warning(warning));
    if trace.devices.len() > MAX_GPUS && !(1..=MAX_GPUS).contains(&loaded.filter.devices.len()) {
        bail!(
            "{}: {} GPUs do not fit a picture; choose up to {MAX_GPUS} with --device",
            loaded.path.display(),
            trace.devices.len()
        );
    }

    let progress = ProgressBar::start();
    progress.begin("drawing", None);
    let (job, gpus) = (Job::new(trace), gpus(trace));
    let times = GpuTime::of(&job, &gpus, args.step.name()).with_context(|| loaded.path.display().to_string())?;
    let name = format!("{}{}", loaded.description(), args.trace.read.filters.description());
    let Plots { plots, rankings } = plots::all(&job, gpus, &times, &name, look(args), format)?;
    drop(progress);

    let folder = folder(args, &loaded.path)?;
    let path = |suffix: &str| folder.join(OsString::from_iter([loaded.prefix(), suffix.as_ref()]));
    for Plot { name, bytes, lacking } in plots {
        let path = path(&format!("_{name}.{}", format.extension()));
        match bytes {
            Some(bytes) => write(&path, |file| Ok(file.write_all(&bytes)?))?,
            None => {
                console::note(&format!("no {name} plot: the {} has no {lacking}", loaded.selection()));
                if path.exists() {
                    console::warning(&format!("{} is left from an earlier run", path.display()));
                }
            }
        }
    }
    if args.tables {
        write(&path("_timeline.csv"), |file| tables::timeline(trace, file))?;
        write(&path("_top_kernels.txt"), |file| tables::top_kernels(trace, rankings.iter(), file))?;
    }
    Ok(())
}

fn folder(args: &Args, trace: &Path) -> Result<PathBuf> {
    if let Some(folder) = &args.output {
        files::create_folder(folder)?;
        return Ok(folder.clone());
    }
    Ok(files::beside(trace))
}

fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    files::replace(path, |file| fill(file.as_file_mut()))
        .with_context(|| format!("cannot write {} (-o chooses another folder)", path.display()))?;
    console::print_path(path)
}
