//! `gpusight diff`: what changed between two runs.

mod driver;
mod html;
mod json;
mod markdown;
mod summary;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use gpusight_analysis::diagnosis::{self, GpuTime};
use gpusight_analysis::diff::{Diff, Options, Side, Verdict};
use gpusight_analysis::{Job, gpus};
use gpusight_render::{ImageFormat, plots};

use self::summary::Summary;
use crate::input::{Loaded, ReadArgs, StepArg};
use crate::output::{self, console, files};

/// The exit status of a gate that tripped.
const TRIPPED: u8 = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight diff before after\n  gpusight diff main.sqlite pr.sqlite --fail-above 5 --format markdown"
)]
pub struct Args {
    /// The earlier run's trace
    before: PathBuf,
    /// The later run's
    after: PathBuf,
    /// Exit with 3 if the later run is slower by more than this percentage, or cannot be compared
    #[arg(long, value_name = "PCT", value_parser = percentage)]
    fail_above: Option<f64>,
    /// The least change that matters, in percent [default: 2 between steps, 5 between whole runs, or the gate if that is lower]
    #[arg(long, value_name = "PCT", value_parser = percentage)]
    min_change: Option<f64>,
    /// Compare the whole runs, also where they have steps
    #[arg(long, conflicts_with = "name")]
    per_run: bool,
    #[command(flatten)]
    step: StepArg,
    /// How to print it; CSV has the parts of the change only
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    /// Draw before against after, as .png, .svg or .pdf [default: PREFIX_diff.png beside AFTER]
    #[arg(long, value_name = "FILE", num_args = 0..=1, value_parser = picture)]
    plot: Option<Option<(PathBuf, ImageFormat)>>,
    /// Also write the comparison as one offline HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse::<f64>().ok();
    number.filter(|percent| percent.is_finite() && *percent >= 0.0).ok_or("give a percentage, such as 5")
}

fn picture(text: &str) -> Result<(PathBuf, ImageFormat), &'static str> {
    let is_it = |format: &ImageFormat| {
        Path::new(text).extension().is_some_and(|end| end.eq_ignore_ascii_case(format.extension()))
    };
    let format = [ImageFormat::Png, ImageFormat::Svg, ImageFormat::Pdf].into_iter().find(is_it);
    Ok((text.into(), format.ok_or("the name must end in .png, .svg or .pdf")?))
}

/// The two runs, and how they compare.
struct Outcome<'a> {
    loaded: &'a [Loaded; 2],
    sides: [Side<'a>; 2],
    diff: Diff,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let needs = diagnosis::STEP_NEEDS;
    let loaded = [args.read.load(&args.before, needs)?, args.read.load(&args.after, needs)?];
    if let [Some(before), Some(after)] = loaded.each_ref().map(|loaded| loaded.trace.driver_alone()) {
        return driver::run(args, &loaded, [before, after]);
    }
    let jobs = loaded.each_ref().map(|loaded| Job::new(&loaded.trace));
    let gpus = loaded.each_ref().map(|loaded| gpus(&loaded.trace));
    // An empty capture has no steps to name, and is to be called empty.
    let times = |at: usize| {
        let step = args.step.name().filter(|_| gpus.iter().all(|gpus| !gpus.is_empty()));
        GpuTime::of(&jobs[at], &gpus[at], step).with_context(|| loaded[at].path.display().to_string())
    };
    let (before, after) = rayon::join(|| times(0), || times(1));
    let times = [before?, after?];
    let sides = [0, 1].map(|at| Side { job: &jobs[at], gpus: &gpus[at], times: &times[at] });

    let mut diff = Diff::of(
        sides,
        Options { least_percent: args.min_change, gate_percent: args.fail_above, per_run: args.per_run },
    );
    // These go into pages and comments, which must not show a home folder.
    for loaded in &loaded {
        let warnings = loaded.warnings(gpusight_model::Needs::WORK).into_iter();
        diff.warnings.extend(warnings.map(|warning| format!("{}: {warning}", loaded.prefix().display())));
    }
    let main = diff.comparisons.first();
    let tripped = args
        .fail_above
        .is_some_and(|limit| main.is_none_or(|main| main.verdict == Verdict::Slower && main.change_percent > limit));
    if let Some(least) =
        main.map(|main| main.least_percent).filter(|&least| args.fail_above.is_some_and(|limit| limit < least))
    {
        console::note(&format!(
            "a change under {least}% counts as none, so it passes the gate; --min-change lowers that"
        ));
    }
    let outcome = Outcome { loaded: &loaded, sides, diff };

    if !matches!(args.format, Format::Markdown) {
        outcome.diff.warnings.iter().for_each(|warning| console::warning(warning));
    }
    match args.format {
        Format::Table => console::print(&Summary::of(&outcome).text()),
        Format::Markdown => console::print(&markdown::of(&Summary::of(&outcome), &outcome.diff.warnings)),
        Format::Csv => console::print(&json::parts(outcome.diff.comparisons.first()).csv()?),
        Format::Json => output::json::print(json::of(&outcome)),
    }?;
    if let Some(chosen) = &args.plot {
        plot(&outcome, chosen.clone())?;
    }
    if let Some(path) = &args.html {
        write(&loaded, path, html::of(&outcome)?.as_bytes())?;
    }
    Ok(if tripped { TRIPPED.into() } else { ExitCode::SUCCESS })
}

impl Outcome<'_> {
    /// `None` if the runs cannot be compared.
    fn picture(&self, format: ImageFormat) -> Result<Option<Vec<u8>>> {
        let names = self.loaded.each_ref().map(Loaded::description);
        let scene = self.diff.comparisons.first().map(|main| plots::diff(main, &names, &Summary::of(self).headline));
        Ok(scene.map(|scene| format.encode(&scene)).transpose()?)
    }
}

fn write(loaded: &[Loaded; 2], path: &Path, bytes: &[u8]) -> Result<()> {
    loaded.iter().try_for_each(|loaded| files::spare(&loaded.path, path))?;
    files::write(path, bytes)?;
    console::note(&format!("wrote {}", path.display()));
    Ok(())
}

fn plot(outcome: &Outcome<'_>, chosen: Option<(PathBuf, ImageFormat)>) -> Result<()> {
    let after = &outcome.loaded[1];
    let beside = || files::beside(&after.path).join(OsString::from_iter([after.prefix(), "_diff.png".as_ref()]));
    let (path, format) = chosen.unwrap_or_else(|| (beside(), ImageFormat::Png));
    let Some(bytes) = outcome.picture(format)? else {
        console::note("no plot: the runs cannot be compared");
        return Ok(());
    };
    write(outcome.loaded, &path, &bytes)
}
