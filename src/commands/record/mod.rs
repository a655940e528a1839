//! `gpusight record`: profiles a program with nsys, here or over SSH, and ends with its plots and findings.

mod args;
mod driver;
mod home;
mod results;
mod session;
mod telemetry;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use gpusight_capture::{Error, Help, Link, Plan, Run, Target};
use gpusight_model::condition;

pub use self::args::Args;
use self::driver::DriverProbes;
use self::home::{Home, Unfinished};
pub use self::results::problem;
use self::session::Session;
use self::telemetry::OwnSensors;
use crate::interrupts::Interrupts;
use crate::live::child::quoted;
use crate::output::console;
use crate::target;

/// Who the user is, and the password, if nsys is to run under sudo.
fn sudo(args: &Args, link: &Link, target: &Target) -> Result<Option<(String, Option<String>)>> {
    if !args.sudo || target.is_root() {
        return Ok(None);
    }
    let (uid, user) = target.get("uid").zip(target.get("user")).context("--sudo needs a user with a name")?;
    if args.dry_run || link.has_free_sudo()? {
        return Ok(Some((uid.into(), None)));
    }
    let unasked =
        format!("sudo on {} needs a password, which cannot be asked for here; allow it with NOPASSWD", link.name());
    ensure!(!args.oacis, unasked);
    let prompt = format!("[sudo] password for {user} on {}: ", link.name());
    let password = rpassword::prompt_password(gpusight_model::text::printable(&prompt)).context(unasked)?;
    Ok(Some((uid.into(), Some(password))))
}

fn dry_run(link: &Link, run: &Run, plan: &Plan, help: &Help) -> Result<ExitCode> {
    let when = |is_so: bool, word: &str| Vec::from_iter(is_so.then(|| OsString::from(word)));
    let variables = [when(!plan.variables.is_empty(), "env"), plan.variables.clone()].concat();
    let words = [when(plan.sudo.is_some(), "sudo"), variables, run.nsys_command(plan, help)?, plan.command.clone()];
    let workdir = plan.workdir.iter().map(|folder| format!("cd {}\n", quoted(&[folder.into()])));
    let beside = plan.sampler.map_or(String::new(), |sampler| format!(", beside {sampler}"));
    console::note(&format!("this would run on {}, detached{beside}:", link.name()));
    console::print(&format!("{}{}\n", String::from_iter(workdir), quoted(&words.concat())))?;
    Ok(ExitCode::SUCCESS)
}

/// Follows a capture to its end, brings it home and shows it.
fn finish(
    session: &Session<'_>,
    home: Home,
    mut sensors: Option<OwnSensors>,
    mut probes: Option<&mut DriverProbes>,
) -> Result<ExitCode> {
    let (run, name) = (&home.unfinished.run, session.link.name());
    let resume = || {
        let folder = quoted(&[home.folder.clone().into()]);
        format!(
            "the capture is safe in {} on {name}; `gpusight record --resume {folder}` finishes it. It was cut short by",
            run.folder()
        )
    };
    let mut stop_measuring = || {
        sensors = None;
        probes.iter_mut().for_each(|probes| probes.stop());
    };
    let followed = session.follow(run, &home.folder.join(home::OUTPUT), &mut stop_measuring);
    stop_measuring();
    followed.with_context(resume)?;
    let outcome = session.fetch(run, &home.folder).with_context(resume)?;
    telemetry::store(&home.folder, &home.unfinished).with_context(resume)?;
    match session.persist(|| run.remove(session.link)) {
        Err(Error::Failed(why)) => console::warning(&format!("{} is left on {name}: {why}", run.folder())),
        removed => removed.with_context(resume)?,
    }
    // An earlier try may have come this far.
    let is_home = outcome.is_some() || crate::input::holds_trace(&home.folder);
    let shown = match is_home {
        true => results::show(&home, outcome.as_ref()),
        false => Err(anyhow!("{} is no longer on {name}, so the capture is lost; record it again", run.folder())),
    };
    if shown.is_err() && home.unfinished.is_scratch {
        console::note(&format!("what was recorded is kept in {}", home.folder.display()));
    }
    home.close(shown.is_ok());
    shown
}

fn resume(folder: &Path) -> Result<ExitCode> {
    let home = Home::open(folder)?;
    let (link, interrupts) = (Link::new(home.unfinished.host.clone(), !home.unfinished.is_oacis), Interrupts::catch()?);
    link.connect(&|| interrupts.any()).map_err(|error| target::refusal(&link, error))?;
    finish(&Session { link: &link, interrupts: &interrupts }, home, None, None)
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let Some(folder) = &args.resume {
        return resume(folder);
    }
    let mut profile = args.profile();
    Home::check(args.output.as_deref())?;
    let mut probes = DriverProbes::check(args)?;
    let (link, interrupts) = (args.target.link(!args.oacis), Interrupts::catch()?);
    link.connect(&|| interrupts.any()).map_err(|error| target::refusal(&link, error))?;
    let on_target = |why: String| anyhow!("{}: {why}", link.name());
    let target = Target::probe(&link, args.target.places())?;
    let nsys = target.nsys(args.target.nsys.as_deref()).map_err(on_target)?;
    let run = Run::within(target.scratch().map_err(on_target)?.0);
    let (help, sudo) = (Help::of(&link, &nsys.path)?, sudo(args, &link, &target)?);
    let (invoker, her_variables) = probes.as_ref().and_then(DriverProbes::user).unzip();
    profile.run_as = sudo.as_ref().and(target.get("user")).map(String::from).or(invoker);
    let machine = link.host().is_none().then(OwnSensors::find).flatten();
    let plan = Plan {
        nsys: nsys.path.clone(),
        profile,
        command: args.command.clone(),
        workdir: args.workdir.clone(),
        variables: [her_variables.unwrap_or_default(), args.env.clone()].concat(),
        sampler: target.sampler().filter(|_| machine.is_none()),
        sudo,
    };
    run.nsys_command(&plan, &help).with_context(|| format!("{} on {}", nsys.path, link.name()))?;
    if args.dry_run {
        return dry_run(&link, &run, &plan, &help);
    }
    ensure!(!interrupts.any(), "interrupted before anything was started");

    let unfinished = Unfinished {
        host: link.host().cloned(),
        run: run.clone(),
        conditions: target.conditions(),
        seconds: plan.profile.duration.map(|duration| duration + plan.profile.delay.unwrap_or(0)),
        nsys_remedy: target.nsys_remedy().into(),
        is_oacis: args.oacis,
        is_scratch: args.oacis && args.output.is_none(),
    };
    let home = Home::make(args.output.as_deref(), unfinished)?;
    let conditions = condition::line(&home.unfinished.conditions).map_or(String::new(), |line| format!(" ({line})"));
    console::note(&format!("recording on {}{conditions} into {}; Ctrl-C stops it", link.name(), home.folder.display()));
    if machine.is_none() && plan.sampler.is_none() {
        console::note("power, clocks and heat are not recorded: there is no tegrastats, and nvidia-smi finds no GPU");
    }
    let session = Session { link: &link, interrupts: &interrupts };
    let sensors = machine.map(|machine| OwnSensors::start(machine, &home.folder, &home.unfinished.conditions));
    let started = probes.iter_mut().try_for_each(|probes| probes.start(&home.folder)).and_then(|()| {
        match session.persist(|| run.start(&link, &plan, &help)) {
            Err(Error::Failed(why)) => Err(on_target(why)),
            _ => Ok(()),
        }
    });
    if let Err(error) = started {
        drop((sensors, probes));
        home.discard();
        return Err(error);
    }
    let folder = home.folder.clone();
    let finished = finish(&session, home, sensors, probes.as_mut());
    probes.inspect(|probes| probes.hand_over(&folder));
    finished
}
