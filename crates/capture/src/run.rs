//! A capture on the target: starting it, following it and stopping it. Each step may be repeated after a lost link.

use std::ffi::OsString;
use std::io::{BufRead, Read};

use crate::link::{Error, Link, Script, unique_name};
use crate::profile::{Help, Profile};

/// What to run, and how.
#[derive(Default)]
pub struct Plan {
    /// The path of nsys.
    pub nsys: String,
    /// What it records.
    pub profile: Profile,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Its folder.
    pub workdir: Option<String>,
    /// Its variables, each as `NAME=VALUE`.
    pub variables: Vec<OsString>,
    /// The tool that samples beside it.
    pub sampler: Option<&'static str>,
    /// The user's id, if nsys runs under sudo, and the password if that needs one.
    pub sudo: Option<(String, Option<String>)>,
}

/// What a capture sends while it runs.
pub enum Event<'a> {
    /// A piece of the program's standard output.
    Output(&'a [u8]),
    /// A piece of its standard error.
    Errors(&'a [u8]),
    /// It still records. This comes several times a second.
    Recording,
    /// nsys has ended, and its report is being exported.
    Exporting,
}

/// A capture, which is known by its folder on the target.
#[derive(Clone, Debug)]
pub struct Run {
    folder: String,
}

impl Run {
    /// A new one, within the folder `scratch`.
    pub fn within(scratch: &str) -> Self {
        Self { folder: format!("{}/{}", scratch.trim_end_matches('/'), unique_name()) }
    }

    /// An earlier one, if the folder is named as ours are. It will be removed, so no other will do.
    pub fn at(folder: &str) -> Option<Self> {
        let id = folder.rsplit_once("/gpusight-")?.1;
        (id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self { folder: folder.into() })
    }

    /// Its folder.
    pub fn folder(&self) -> &str {
        &self.folder
    }

    pub(crate) fn script(&self) -> Script {
        Script::default().set("folder", &self.folder)
    }

    /// nsys and its arguments, without the program.
    pub fn nsys_command(&self, plan: &Plan, help: &Help) -> Result<Vec<OsString>, Error> {
        Ok([vec![plan.nsys.clone().into()], plan.profile.arguments(help, &self.folder)?].concat())
    }

    /// Starts it, detached. If this fails with anything but a lost link, nothing is left there.
    pub fn start(&self, link: &Link, plan: &Plan, help: &Help) -> Result<(), Error> {
        let launcher = self.script().arguments(&plan.command).then(include_str!("scripts/launch.sh"));
        let mut arguments = plan.profile.arguments(help, &self.folder)?;
        arguments.extend(["/bin/sh".into(), format!("{}/launch.sh", self.folder).into()]);
        let (owner, password) = plan.sudo.clone().unwrap_or_default();
        let job = self.script().set("nsys", &plan.nsys).set("sampler", plan.sampler.unwrap_or_default());
        let job = job.set("owner", &owner).arguments(&arguments).then(include_str!("scripts/job.sh"));
        let script = self
            .script()
            .set("workdir", plan.workdir.as_deref().unwrap_or_default())
            .set("program", plan.command.first().cloned().unwrap_or_default())
            .set("sudo", owner)
            .set("password", password.unwrap_or_default())
            .embed("job", &job)
            .embed("launcher", &launcher)
            .arguments(&plan.variables);
        link.run(&script.then(include_str!("scripts/start.sh"))).map(drop)
    }

    /// Passes on what happens until the job has ended. `seen` counts the bytes of the two streams that `take` has had.
    pub fn follow(
        &self,
        link: &Link,
        seen: &mut [u64; 2],
        take: &mut dyn FnMut(Event<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let script = self.script().set("stdout", seen[0].to_string()).set("stderr", seen[1].to_string());
        let mut running = link.start(&script.then(include_str!("scripts/follow.sh")))?;
        let (mut line, mut piece) = (String::new(), vec![0; 1 << 16]);
        loop {
            line.clear();
            running.output.read_line(&mut line)?;
            let header = line.strip_suffix('\n').and_then(|line| line.split_once(' '));
            let Some((what, Ok(size))) = header.map(|(what, size)| (what, size.parse())) else {
                return running.finish();
            };
            let mut rest = running.output.by_ref().take(size);
            while let read @ 1.. = rest.read(&mut piece)? {
                take(if what == "stdout" { Event::Output(&piece[..read]) } else { Event::Errors(&piece[..read]) })?;
                seen[usize::from(what != "stdout")] += read as u64;
            }
            match what {
                "running" => take(Event::Recording)?,
                "recorded" => take(Event::Exporting)?,
                _ => {}
            }
        }
    }

    /// Asks it to stop. However often it is asked, nsys gets one SIGINT.
    pub fn stop(&self, link: &Link) -> Result<(), Error> {
        link.run(&self.script().then(r#"touch "$gs_folder/stop" || :"#)).map(drop)
    }

    /// Removes its folder.
    pub fn remove(&self, link: &Link) -> Result<(), Error> {
        link.run(&self.script().then(r#"chmod -R u+rwX "$gs_folder" 2>/dev/null; rm -rf "$gs_folder""#)).map(drop)
    }
}
