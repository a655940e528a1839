//! A capture from its checks to its result.

use std::ffi::OsString;
use std::process::{Child, Command, ExitCode, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gpusight_driver::live::{System, layer};
use gpusight_driver::{Options, Part};
use gpusight_formats::driver_text::Layout;
use gpusight_model::Needs;
use signal_hook::consts::SIGUSR1;

use super::outputs::{Outputs, privacy};
use super::verbose::{self, Verbose};
use super::{Args, bug_report};
use crate::commands::analyze::{self, stutter};
use crate::input::ReadArgs;
use crate::interrupts::Interrupts;
use crate::invoker::Invoker;
use crate::live::child::{exit_code, pass_on, quoted};
use crate::output::{Format, console};
use crate::probing::{self, Beside, Probing};

const PAUSE: Duration = Duration::from_millis(10);

fn start(words: &[OsString], format: Format) -> Result<Option<Child>> {
    let Some((program, arguments)) = words.split_first() else { return Ok(None) };
    let mut command = Command::new(program);
    command.args(arguments).stdout(if matches!(format, Format::Table) {
        Stdio::inherit()
    } else {
        std::io::stderr().into()
    });
    let child = match Invoker::find() {
        Some(invoker) => invoker.spawn(&mut command),
        None => command.spawn(),
    };
    child.map(Some).with_context(|| format!("cannot run {}", program.display()))
}

fn announce(args: &Args, options: &Options, probing: &Probing) {
    stutter::text::layers(&probing.layers).lines().for_each(console::remark);
    let has_key = probing.layers.iter().any(|layer| layer.name == Part::Key.name() && layer.is_active);
    let how = if has_key {
        format!("double-tap {}", options.key)
    } else {
        format!("run `sudo kill -USR1 {}`", std::process::id())
    };
    let until = if args.command.is_empty() { "Ctrl-C ends it" } else { "it ends with the program, or with Ctrl-C" };
    console::note(&format!("capturing; after a hitch, {how}; {until}"));
}

/// Returns the program, if there is one. It may still run.
fn capture(
    args: &Args,
    options: &Options,
    system: &System,
    outputs: &Outputs,
    beside: Beside,
    interrupts: &Interrupts,
) -> Result<Option<Child>> {
    let verbose = args.rmmsg.as_deref().map(|rules| (rules, Verbose::start(rules)));
    let layers = Vec::from_iter(verbose.iter().map(|(rules, verbose)| {
        layer("rmmsg", verbose.as_ref().map(|_| format!("the rules {rules}")).map_err(|error| format!("{error:#}")))
    }));
    let mut probing = Probing::start(system.clone(), options, &outputs.recording, Beside { layers, ..beside })?;
    let end = args.duration.map(|ns| Instant::now() + Duration::from_nanos(ns.unsigned_abs()));
    announce(args, options, &probing);
    let mut child = start(&args.command, args.format)
        .inspect_err(|_| _ = (probing.finish(), std::fs::remove_file(&outputs.recording)))?;
    let is_running = |child: &mut Child| matches!(child.try_wait(), Ok(None));
    while !interrupts.take()
        && !probing.has_failed()
        && end.is_none_or(|end| Instant::now() < end)
        && child.as_mut().is_none_or(is_running)
    {
        thread::sleep(PAUSE);
    }
    if let Some(signal) = interrupts.last().filter(|_| child.as_mut().is_some_and(is_running)) {
        child.iter().for_each(|child| pass_on(child.id(), signal));
    }
    let kept = || format!("the capture was cut short; what came before is in {}", outputs.recording.display());
    probing.finish().map(|()| child).with_context(kept)
}

fn conclude(args: &Args, system: &System, outputs: &Outputs, end_report: impl FnOnce()) -> Result<()> {
    let mut loaded = ReadArgs::default().load(&outputs.recording, Needs::ALL)?;
    loaded.path = outputs.archive.clone().unwrap_or(loaded.path);
    let log = loaded.trace.driver.as_ref().context("the recording has no calls")?;
    analyze::warnings(&loaded).iter().for_each(|warning| console::warning(warning));
    // People read while the archive is made; programs expect it to be there when they are told of it.
    let (is_for_people, print) =
        (matches!(args.format, Format::Table), || stutter::print(&loaded, log, args.format, false));
    let printed = is_for_people.then(|| console::print("\n").and_then(|()| print()));
    if let Some(archive) = &outputs.archive {
        end_report();
        let kept =
            || format!("cannot write {}; the recording is in {}", archive.display(), outputs.recording.display());
        outputs.pack(archive, &loaded, log, system).with_context(kept)?;
    }
    printed.unwrap_or_else(print)?;
    if !loaded.path.starts_with(outputs.scratch.path()) {
        let name = quoted(&[loaded.path.clone().into()]);
        console::note(&format!("wrote {name}; `gpusight view {name}` shows its timeline"));
    }
    Ok(())
}

/// A program is never ended, unless we are told to end.
fn wait(mut child: Child, interrupts: &Interrupts) -> Result<ExitCode> {
    for turn in 0.. {
        if let Some(status) = child.try_wait()? {
            return Ok(exit_code(status));
        } else if turn == 100 {
            console::note("waiting for the program to end");
        }
        interrupts.last().filter(|_| interrupts.take()).inspect(|&signal| pass_on(child.id(), signal));
        thread::sleep(PAUSE);
    }
    Ok(ExitCode::FAILURE)
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if args.guard_rmmsg {
        return verbose::guard();
    }
    let (options, interrupts) = (args.options(), Interrupts::catch_also_hangup()?);
    let beside =
        Beside { layout: Some(if args.is_nvtrace { Layout::Nvtrace } else { Layout::Own }), ..Beside::default() };
    signal_hook::flag::register(SIGUSR1, beside.mark.clone())?;
    let (system, outputs) = (probing::survey(&options)?, Outputs::choose(args)?);
    let report = |when| bug_report::collect(outputs.scratch.path(), when, &interrupts);
    let has_script = outputs.archive.is_some() && report("start");
    ensure!(!interrupts.any(), "interrupted before the capture began");

    let child = capture(args, &options, &system, &outputs, beside, &interrupts)?;
    conclude(args, &system, &outputs, || _ = has_script && report("end"))?;
    outputs.archive.iter().for_each(|_| console::wrapped("", &privacy(has_script)).lines().for_each(console::remark));
    child.map_or(Ok(ExitCode::SUCCESS), |child| wait(child, &interrupts))
}
