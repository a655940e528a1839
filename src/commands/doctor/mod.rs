//! `gpusight doctor`: what works on a machine, and how to mend what does not.

mod checks;
mod trial;

use std::process::ExitCode;

use anyhow::Result;
use gpusight_capture::{Places, Target};
use serde_json::{Value, json};

use self::checks::{Check, Status};
use crate::interrupts::Interrupts;
use crate::output::{Format, console, csv, json};
use crate::target::{self, TargetArgs};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gpusight doctor\n  gpusight doctor --host jetson --format json")]
pub struct Args {
    /// How to print it
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    /// The target's folder under which the system's files are mounted, as in a container
    #[arg(long, value_name = "DIR")]
    rootfs: Option<String>,
    #[command(flatten)]
    target: TargetArgs,
}

fn text(checks: &[Check]) -> String {
    let line = |check: &Check| {
        let lead = format!("{:8} {:12} ", check.status.key(), check.name);
        let remedy =
            check.remedy.iter().map(|remedy| console::wrapped(&format!("{:>1$}", "> ", lead.len() + 2), remedy));
        console::wrapped(&lead, &check.detail) + &String::from_iter(remedy)
    };
    checks.iter().map(line).collect()
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let (link, interrupts) = (args.target.link(true), Interrupts::catch()?);
    let places = Places { root: args.rootfs.as_deref(), ..args.target.places() };
    let target = link.connect(&|| interrupts.any()).and_then(|()| Target::probe(&link, places));
    let (checks, target) = match target {
        Ok(target) => {
            let mut checks = checks::all(&link, &target, places);
            checks.extend((!interrupts.any()).then(|| trial::check(&link, &target, places)));
            (checks, Some(target))
        }
        Err(error) => (vec![Check::new("connection", Status::Failed, target::refusal(&link, error).to_string())], None),
    };
    let can_record = checks.iter().all(|check| check.status != Status::Failed) && !interrupts.any();
    match args.format {
        Format::Table => {
            let verdict = if can_record { "works" } else { "does not work yet" };
            console::print(&format!(
                "{}\n{}",
                text(&checks),
                console::wrapped("", &format!("`gpusight record` {verdict} on {}.", link.name()))
            ))
        }
        Format::Csv => {
            let row = |check: &Check| {
                [check.name, check.status.key(), &check.detail, check.remedy.as_deref().unwrap_or("")].map(csv::text)
            };
            let header = ["name", "status", "detail", "remedy"].map(String::from);
            console::print(&csv::write([header].into_iter().chain(checks.iter().map(row)))?)
        }
        Format::Json => {
            let check = |check: &Check| json!({ "name": check.name, "status": check.status.key(), "detail": check.detail, "remedy": check.remedy });
            let nsys = |nsys: &gpusight_capture::Nsys| json!({ "path": nsys.path, "version": nsys.version, "has_importer": nsys.has_importer });
            json::print(json!({
                "host": link.host().map(|host| &host.name),
                "can_record": can_record,
                "conditions": Value::from_iter(target.iter().flat_map(Target::conditions)),
                "nsys": Value::from_iter(target.iter().flat_map(|target| &target.installations).map(nsys)),
                "checks": Value::from_iter(checks.iter().map(check)),
            }))
        }
    }?;
    Ok(if can_record { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
