//! `gpusight log`: live counters as rows, or as a recording.

pub mod columns;
mod rows;
mod session;
mod sink;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{self, ExitCode, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use gpusight_model::live::{BASIC, Catalog, Control, Gpu, SECOND, Wish};
use gpusight_model::text::printable;
use gpusight_model::units::counted;
use gpusight_sensors::Family;

use self::columns::{Choices, Column};
use self::rows::{Rows, Style};
use self::session::Session;
use self::sink::{Recording, Sink, Text};
use crate::cli::wrong_usage;
use crate::gputop::wrapper;
use crate::live::child::Child;
use crate::live::feed::Feed;
use crate::live::source::ClientArgs;
use crate::live::{self, names};
use crate::output::{Format, console, files};

const LIST: &str = "list";

/// With a longer period, a command is not kept waiting for a server's tick.
const LONGEST_AWAITED_NS: i64 = 2 * gpusight_model::live::SECOND;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight log --fake\n  gpusight log -P 0.1 -c Timestamp,GpuBusy,Power -o power.csv -- ./app\n  \
                        gpusight log -H jetson -o run.gpusight --duration 10min\n  gpusight log --replay tegrastats.log -P 0"
)]
pub struct Args {
    /// Seconds for each row; with a replay or a server, 0 gives a row for each sample [default: 1, or 0 from a replay
    /// into a recording]
    #[arg(short = 'P', long, value_name = "SECONDS", value_parser = live::period)]
    period: Option<i64>,
    /// The set of counters, or `list` [default: Basic, or the set of a replay]
    #[arg(short, long, value_name = "SET")]
    pub metric: Option<String>,
    /// The counters, separated by commas; or `all`, or `list`
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// Only these GPUs
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    device: Vec<u32>,
    /// Write to this file: a recording if its name ends in .gpusight, JSON lines for .jsonl or .json, else CSV
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How to write the rows; JSON is an object on each line [default: a table on a terminal, else CSV]
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    /// Add a row with the most that each counter can be
    #[arg(short = 'M', long)]
    max: bool,
    /// Show plain numbers in the table
    #[arg(short, long)]
    no_human_units: bool,
    /// Leave out the rows of names, units and maxima
    #[arg(short = 'N', long)]
    no_headers: bool,
    /// Stop after this time, such as 30 or 10min
    #[arg(long, value_name = "SECONDS", value_parser = duration)]
    duration: Option<i64>,
    /// Stop after so many samples
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    samples: Option<u64>,
    /// Write the command's standard output to this file [default: stderr, while the rows take stdout]
    #[arg(short = 'O', long, value_name = "FILE")]
    pub child_output: Option<PathBuf>,
    /// After the command's end, wait so long for a server's last row, if that is more than a period
    #[arg(short = 'w', long, value_name = "SECONDS", default_value = "0", hide_default_value = true, value_parser = live::seconds)]
    max_inactive_time: i64,
    /// A command to run and to follow. The log ends with it, and has its exit status
    #[arg(trailing_var_arg = true, value_name = "COMMAND", conflicts_with = "replay")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub source: ClientArgs,
    /// Whether to say and lay out everything as gputop-wrapper did.
    #[arg(skip)]
    pub is_gputop: bool,
}

/// A set's name, the GPUs that have it, and what can be logged of them.
type Chosen = (String, Vec<Arc<Gpu>>, Choices);

fn duration(text: &str) -> Result<i64, &'static str> {
    Some(live::seconds(text)?).filter(|&ns| ns >= gpusight_serve::LEAST_PERIOD_NS).ok_or("give a time of 1ms or more")
}

fn list_sets(gpus: &[Arc<Gpu>]) -> String {
    let of_gpu = |gpu: &Arc<Gpu>| {
        let width = gpu.sets.iter().map(|set| set.name.chars().count()).max().unwrap_or(0);
        let lines =
            gpu.sets.iter().map(|set| console::wrapped(&format!("  {:width$}  ", printable(&set.name)), &set.meaning));
        format!("{}\n{}", console::heading(&gpu.title()), lines.collect::<String>())
    };
    gpus.iter().map(of_gpu).collect()
}

fn list_columns(set: &str, choices: &Choices) -> String {
    let others: Vec<_> = choices.others().collect();
    let width = |cell: fn(&Column) -> String| {
        choices.of_set().iter().chain(&others).map(|column| cell(column).chars().count()).max().unwrap_or(0)
    };
    let (name, unit) = (width(|column| column.metric.name.clone()), width(|column| column.metric.unit_label()));
    let line = |Column { metric, .. }: &Column| {
        console::wrapped(
            &format!("  {:name$}  {:unit$}  ", printable(&metric.name), metric.unit_label()),
            &metric.meaning,
        )
    };
    let section = |title: &str, columns: &[Column]| {
        format!("{}\n{}", console::heading(title), columns.iter().map(line).collect::<String>())
    };
    format!("{}\n{}", section(set, choices.of_set()), section("Beside it", &others))
}

impl Args {
    fn has_ending(&self, endings: &[&str]) -> bool {
        self.output
            .as_ref()
            .and_then(|path| path.extension())
            .is_some_and(|own| endings.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
    }

    pub fn period_ns(&self) -> i64 {
        let is_conversion = self.source.local.replay.is_some() && self.has_ending(&["gpusight"]);
        self.period.unwrap_or(if is_conversion { 0 } else { SECOND })
    }

    /// Exits if the options do not go together.
    fn check(&self) {
        self.source.check_period(self.period_ns());
        if !self.command.is_empty() && self.source.address().is_some_and(|address| !address.is_loopback()) {
            wrong_usage(
                "a command runs on this machine, so it can be followed only here or through a server on localhost",
            );
        }
        let absolute =
            |path: &Option<PathBuf>| std::path::absolute(path.as_ref()?).ok().filter(|path| !path.starts_with("/dev"));
        if absolute(&self.output).is_some() && absolute(&self.output) == absolute(&self.child_output) {
            wrong_usage("the rows and the command's output need a file each");
        }
        if self.has_ending(&["gz", "zst", "xz"]) {
            wrong_usage("rows are written as they come, and are not compressed; pipe them through the compressor");
        }
    }

    fn style(&self) -> Style {
        let is_human = !self.no_human_units && self.output.is_none();
        match self.format {
            None if self.is_gputop => Style::Gputop { is_human },
            None if self.output.is_none() && io::stdout().is_terminal() => Style::Table { is_human },
            None if self.has_ending(&["json", "jsonl", "ndjson"]) => Style::JsonLines,
            Some(Format::Table) => Style::Table { is_human: !self.no_human_units },
            Some(Format::Json) => Style::JsonLines,
            Some(Format::Csv) | None => Style::Csv,
        }
    }

    fn sink(&self, choices: &Choices, period_ns: i64) -> Result<Box<dyn Sink>> {
        let style = self.style();
        let columns = match &self.columns[..] {
            [] => choices.usual(!self.command.is_empty(), matches!(style, Style::Table { .. }))?,
            names => choices.pick(names, !self.is_gputop)?,
        };
        for (input, output) in self.source.local.replay.iter().zip(&self.output) {
            files::spare(input, output)?;
        }
        if let Some(path) = self.output.as_deref().filter(|_| self.has_ending(&["gpusight"])) {
            if !self.columns.is_empty() || self.format.is_some() {
                console::note("a recording keeps all counters and the processes; `log --replay` takes -c and --format");
            }
            return Ok(Box::new(Recording::new(path)?));
        }
        let rows = Rows { style, columns };
        let maxima = if self.max { rows.maxima(period_ns)? } else { String::new() };
        let head = if self.no_headers { String::new() } else { rows.header()? + &maxima };
        Ok(Box::new(Text::new(rows, head, self.output.as_deref())?))
    }

    fn child_output(&self) -> Result<Stdio> {
        Ok(match self.child_output.as_ref().filter(|_| !self.command.is_empty()) {
            Some(path) => File::create(path).with_context(|| format!("cannot write {}", path.display()))?.into(),
            None if self.output.is_none() => io::stderr().into(),
            None => Stdio::inherit(),
        })
    }

    /// `None` if a list was wanted, and is printed.
    fn choose(&self, catalog: &Catalog) -> Result<Option<Chosen>> {
        let mut gpus = names::gpus(catalog, &self.device)?;
        let sets = || if self.is_gputop { wrapper::list_sets(&gpus) } else { list_sets(&gpus) };
        if self.metric.as_deref() == Some(LIST) {
            names::say_missing_sets(&gpus);
            return console::print(&sets()).map(|()| None);
        }
        anyhow::ensure!(catalog.gpus.iter().any(|gpu| !gpu.sets.is_empty()), "there are no readings of any GPU to log");
        let set = names::set(&catalog.gpus, self.metric.as_deref().or(catalog.origin.set.as_deref()).unwrap_or(BASIC));
        let set = set.inspect_err(|_| drop(self.is_gputop.then(|| console::print(&sets()))))?;
        gpus.retain(|gpu| gpu.set(&set).is_some());
        anyhow::ensure!(!gpus.is_empty(), "only other GPUs than those of --device have the set {set}");
        if self.is_gputop && self.device.is_empty() {
            // Its rows have no column for the GPU.
            gpus.truncate(1);
        }
        let choices = Choices::new(catalog, &gpus, &set);
        if self.columns == [LIST] {
            let text = if self.is_gputop {
                wrapper::list_columns(&choices, self.period_ns())
            } else {
                list_columns(&set, &choices)
            };
            return console::print(&text).map(|()| None);
        }
        Ok(Some((set, gpus, choices)))
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.check();
    let mut source = args.source.open(false)?;
    let catalog = source.catalog();
    args.is_gputop.then(|| wrapper::say_connected(&catalog));
    let Some((set, gpus, choices)) = args.choose(&catalog)? else { return Ok(ExitCode::SUCCESS) };
    let (period_ns, is_live) =
        (args.period_ns().min(args.duration.unwrap_or(i64::MAX)), args.source.local.replay.is_none());
    let mut sink = args.sink(&choices, period_ns)?;
    args.is_gputop.then(|| wrapper::say_gpu(&gpus[0]));

    let wish = Wish { period_ns, sets: vec![set.clone()], ..Wish::default() };
    // A server's first row begins at its next tick, so a command that starts before that would be missed in part.
    if args.source.address().is_some() && !args.command.is_empty() && period_ns <= LONGEST_AWAITED_NS {
        source.next(&Control::new(wish.clone())).map_err(|failure| anyhow::anyhow!(failure))?;
    }
    let mut feed = Feed::new(wish)?;
    let mark = format!("log-{}", process::id());
    let mut child = Child::start(&args.command, &mark, args.child_output()?, &feed)?;
    child.iter().filter(|_| args.is_gputop).for_each(|child| wrapper::say_started(child.pid, &args.command));
    feed.start(
        source,
        !is_live,
        child.as_ref().map(|child| Family::new(args.source.local.root(), Some(child.pid), &mark)),
    );

    let mut session = Session {
        period_ns,
        set,
        devices: gpus.iter().map(|gpu| gpu.id).collect(),
        known: catalog.gpus.iter().map(|gpu| gpu.id).collect(),
        takes_new_gpus: args.device.is_empty() && sink.names_gpus(),
        can_hurry: is_live && args.source.address().is_none(),
        duration_ns: args.duration,
        samples: args.samples,
        linger_ns: args.max_inactive_time,
        is_live,
    };
    let taken = session.run(&feed, &mut *sink, child.as_mut());
    feed.stop();
    let result = match taken {
        Ok(taken) => sink.finish().map(|()| taken),
        Err(error) => sink.flush().and(Err(error)),
    };
    let result = result.map_err(|error| {
        if let Some(path) = &args.source.local.replay {
            error.context(format!("replaying {}", path.display()))
        } else {
            error
        }
    });
    if let (Ok(taken), Some(path), false) = (&result, &args.output, args.is_gputop) {
        console::note(&format!("wrote {} to {}", counted(*taken as usize, "sample"), path.display()));
    }
    if child.as_ref().is_some_and(Child::is_running) {
        let why = result.as_ref().err().map_or(String::new(), |error| format!(" ({error:#})"));
        console::note(&format!("the log has ended{why}; waiting for the command"));
    }
    let status = child.map(|child| child.wait(&feed));
    result?;
    args.is_gputop.then(|| wrapper::say_finished(status.is_some()));
    Ok(status.unwrap_or(ExitCode::SUCCESS))
}
