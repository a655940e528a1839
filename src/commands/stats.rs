//! `gpusight stats`: tables of what took how long.

use anyhow::{Context, Result};
use gpusight_analysis::overview::{GRAPH_NODES_OPTION, hidden_in_graphs};
use gpusight_model::Needs;
use gpusight_model::units::parse_time;
use serde_json::{Value, json};

use crate::input::{StepArg, TraceArgs};
use crate::output::{Format, console, json};
use crate::reports::{self, Options, Report, Scope};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight stats report1\n  gpusight stats report1 -r cuda_gpu_kern_sum --format csv"
)]
pub struct Args {
    /// The tables to print; repeat it, or separate names with commas [default: work, or counters for a log]
    #[arg(short, long = "report", value_name = "REPORT", value_enum, value_delimiter = ',')]
    reports: Vec<Report>,
    /// Split each kernel of the `work` table
    #[arg(long, value_enum, default_value_t, value_name = "WHAT")]
    by: By,
    #[command(flatten)]
    step: StepArg,
    /// The shortest gap that the `gaps` table lists
    #[arg(long, value_name = "TIME", default_value = "100us", value_parser = length)]
    min_gap: i64,
    /// How to print them; the CSV of nsys's reports has nsys's columns and numbers
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    trace: TraceArgs,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum By {
    /// One row for each name
    #[default]
    Name,
    /// One row for each name, grid and block
    Grid,
}

fn length(text: &str) -> Result<i64, &'static str> {
    parse_time(text).filter(|&ns| ns >= 0).ok_or("give a number and a unit, such as 50us")
}

pub fn run(args: &Args) -> Result<()> {
    let usual = || reports::named(if args.trace.holds_counters() { reports::COUNTERS } else { reports::WORK });
    let mut reports = if args.reports.is_empty() { usual() } else { args.reports.clone() };
    let options = Options { by_grid: args.by == By::Grid, step: args.step.name(), least_gap_ns: args.min_gap };
    if options.step.is_some() && !reports.iter().any(|report| report.name == "steps") {
        crate::cli::wrong_usage(
            "--step chooses the steps of -r steps; to narrow another table to a range, use --range",
        );
    }
    if options.by_grid && !reports.iter().any(|report| report.name == reports::WORK) {
        crate::cli::wrong_usage("--by grid splits the `work` table; nsys's report by grid is -r cuda_gpu_kern_gb_sum");
    }
    let shapes = if options.by_grid { Needs::SHAPES } else { Needs::default() };
    let needs = reports.iter().fold(shapes, |needs, report| needs | report.needs);
    let mut loaded = args.trace.load(needs)?;
    let mut warnings = loaded.warnings(needs);
    if args.reports.is_empty() && loaded.trace.driver_alone().is_some() {
        reports = reports::named(reports::DRIVER);
    }

    // Reports on GPU work may follow launches to calls that the filter leaves out, so they come first.
    let build = |trace: &_, on_host| -> Result<Vec<_>> {
        reports
            .iter()
            .map(|report| {
                ((report.scope == Scope::Host) == on_host).then(|| (report.build)(trace, &options)).transpose()
            })
            .collect()
    };
    let on_gpu = build(&loaded.trace, false).with_context(|| loaded.path.display().to_string())?;
    if on_gpu.iter().any(Option::is_none) {
        loaded.filter.narrow_host(&mut loaded.trace);
    }
    let tables = on_gpu.into_iter().zip(build(&loaded.trace, true)?).filter_map(|(gpu, host)| gpu.or(host));
    let results: Vec<_> = reports.iter().zip(tables).collect();

    for (Report { name, scope, subject, .. }, table) in &results {
        match scope {
            Scope::GpuWithoutGraphs => warnings.extend(hidden_in_graphs(&loaded.trace).map(|amount| {
                format!(
                    "{name} leaves out {amount}, as nsys does. `gpusight stats` without -r counts them, and nsys \
                     records their kernels with {GRAPH_NODES_OPTION}"
                )
            })),
            Scope::Host if *name != reports::DRIVER && loaded.filter.selects_gpu_work_only() => {
                warnings.push(format!("--device and --kernel choose GPU work, so they do not narrow {name}"));
            }
            _ => {}
        }
        if table.is_empty() {
            warnings.push(format!("{name} is empty: the {} has no {subject}", loaded.selection()));
        }
    }
    warnings.iter().for_each(|warning| console::warning(warning));

    match args.format {
        Format::Table => {
            let shown = results.iter().filter(|(_, table)| !table.is_empty());
            let texts = shown.map(|(report, table)| table.text(&format!("{} ({})", report.title, report.name)));
            console::print(&texts.collect::<Vec<_>>().join("\n"))
        }
        Format::Csv => {
            console::print(&results.iter().map(|(_, table)| table.csv()).collect::<Result<Vec<_>>>()?.join("\n"))
        }
        Format::Json => {
            let reports = results.iter().map(|(report, table)| json!({ "name": report.name, "rows": table.json() }));
            json::print(
                json!({ "trace": loaded.path.to_string_lossy(), "reports": Value::from_iter(reports), "warnings": warnings }),
            )
        }
    }
}
