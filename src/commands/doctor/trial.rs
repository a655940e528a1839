//! A capture of one second, made as `record` makes it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use gpusight_capture::{Error, Help, Link, Places, Plan, Run, Target};
use gpusight_formats::read_trace;
use gpusight_model::{Needs, Progress, Silent};

use super::checks::{Check, Status};
use crate::commands::record;
use crate::output::progress::ProgressBar;

const PATIENCE: Duration = Duration::from_secs(90);

fn capture(link: &Link, target: &Target, places: Places<'_>) -> Result<()> {
    let skipped = |_| anyhow!("it was not tried, because of the above");
    let nsys = target.nsys(places.nsys).map_err(skipped)?.path.clone();
    let (run, help) = (Run::within(target.scratch().map_err(skipped)?.0), Help::of(link, &nsys)?);
    let (home, progress) = (tempfile::tempdir()?, ProgressBar::start());
    progress.begin("trying a capture", None);
    run.start(link, &Plan { nsys, command: vec!["sleep".into(), "1".into()], ..Plan::default() }, &help)?;
    let start = Instant::now();
    let stuck = || {
        Error::Failed(format!("nsys has not ended after {} s; its logs are in {}", PATIENCE.as_secs(), run.folder()))
    };
    run.follow(link, &mut [0; 2], &mut |_| {
        if start.elapsed() < PATIENCE { Ok(()) } else { run.stop(link).and(Err(stuck())) }
    })?;
    let outcome = run.fetch(link, home.path(), &Silent);
    run.remove(link)?;
    let outcome = outcome?.context("its folder vanished; name another with --scratch")?;
    if let Some(problem) = record::problem(home.path(), &outcome, target.nsys_remedy()) {
        bail!(problem.replace(&format!("{}/", home.path().display()), ""));
    }
    let read = read_trace(&home.path().join("report.sqlite"), Needs::ALL, &Silent);
    read.map(drop).with_context(|| format!("nsys could not export its report ({})", outcome.said.join(" ")))
}

pub fn check(link: &Link, target: &Target, places: Places<'_>) -> Check {
    match capture(link, target, places) {
        Ok(()) => Check::new("trial", Status::Ok, "`sleep 1` was recorded, exported and read; it tries no CUDA"),
        Err(error) => Check::new("trial", Status::Failed, format!("{error:#}")),
    }
}
