//! Judges a capture by its files, since nsys exits with 0 after most of its failures, and shows what it holds.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use gpusight_analysis::Job;
use gpusight_analysis::overview::Coverage;
use gpusight_capture::Outcome;
use gpusight_model::Needs;
use gpusight_render::plots::Look;

use super::home::Home;
use crate::commands::analyze;
use crate::input::{ReadArgs, StepArg};
use crate::output::console;
use crate::{bundle, oacis, pages};

/// How nsys exits after it has ended the program, with SIGTERM.
const TERMINATED: u8 = 143;

/// Why `folder` has no report, if it has none, and what to do.
pub fn problem(folder: &Path, outcome: &Outcome, nsys_remedy: &str) -> Option<String> {
    if ["report.nsys-rep", "report.qdrep"].iter().any(|name| folder.join(name).exists()) {
        return None;
    }
    let (stream, said) = (folder.join("report.qdstrm"), outcome.said.join(" "));
    let lacks_rights =
        ["permission", "privilege", "nvgpuctrperm", "as root"].iter().any(|word| said.to_lowercase().contains(word));
    let problem = match outcome {
        Outcome { has_ended: false, .. } => {
            "there is no report: the capture was killed, as by a reboot or a lack of memory. Record less, with --duration".into()
        }
        Outcome { ran_out_of_room: true, .. } => "there is no report: the disk ran full. Name a larger one with --scratch".into(),
        _ if stream.exists() => format!(
            "nsys left only its raw stream, {}, as it does when its importer is missing. Convert it with `QdstrmImporter -i \
             report.qdstrm` of the very same version. For the next run, {nsys_remedy}",
            stream.display()
        ),
        _ if lacks_rights => "there is no report: nsys lacks privileges. Add --sudo".into(),
                Outcome { was_stopped: true, .. } => "there is no report: it was stopped before the capture began".into(),
        Outcome { status: Some(status), .. } if *status == 0 || said.is_empty() => format!(
            "there is no report, since the capture never began: the program ended with status {status} before the --delay \
             did, or never reached its capture range"
        ),
_ => "there is no report: nsys failed. Check --trace and --nsys-arg, and run `gpusight doctor`".into(),
    };
    Some(if said.is_empty() { problem } else { format!("{problem}. nsys said: {said}") })
}

fn status(outcome: &Outcome, seconds: Option<u64>) -> u8 {
    // A program that handles the signal may exit as it likes.
    let was_ended = outcome.was_terminated || outcome.status == Some(TERMINATED);
    let was_due = seconds.is_some_and(|seconds| outcome.seconds >= seconds) && !outcome.was_stopped;
    if was_ended && was_due { 0 } else { outcome.status.unwrap_or(1) }
}

/// Returns the program's status if all is well.
pub fn show(home: &Home, outcome: Option<&Outcome>) -> Result<ExitCode> {
    let (folder, unfinished) = (&home.folder, &home.unfinished);
    if let Some(problem) = outcome.and_then(|outcome| problem(folder, outcome, &unfinished.nsys_remedy)) {
        bail!(problem);
    }
    let read = ReadArgs::default();
    let loaded = read.load(folder, Needs::ALL).with_context(|| {
        let said = outcome.map_or(String::new(), |outcome| outcome.said.join(" "));
        format!(
            "the report is in {}, but the target could not export it ({said}), nor can this machine",
            folder.display()
        )
    })?;
    if unfinished.is_oacis {
        oacis::of_run(&loaded)?;
    } else {
        let job = Job::new(&loaded.trace);
        let viewer = pages::viewer(&StepArg::default(), &read, &loaded, &job)?;
        let findings = analyze::text::of(&loaded, &job, &viewer.diagnosis, false);
        bundle::write(&job, viewer, Look::default(), folder, ["report", "report.html"])?;
        console::print(&format!("\n{findings}"))?;
    }
    if !unfinished.is_scratch {
        console::note(&format!(
            "`gpusight view {0}` opens the timeline. The raw trace holds the program's whole environment, so share only \
             what `gpusight scrub {0}` writes",
            folder.display()
        ));
    }
    if let Some(Coverage::LaunchesLost(_)) = loaded.coverage {
        bail!(
            "the trace has launches but no GPU work; `gpusight doctor` checks nsys, and --sudo helps on older Jetsons"
        );
    }
    let Some(outcome) = outcome else {
        console::warning("the program's exit status is no longer known");
        return Ok(ExitCode::SUCCESS);
    };
    if outcome.ran_out_of_room {
        bail!(
            "the capture was stopped early, since the target's disk was nearly full; name a larger one with --scratch"
        );
    }
    let status = status(outcome, unfinished.seconds);
    if status != 0 {
        console::note(&format!("the program's exit status is {status}"));
    }
    Ok(status.into())
}
