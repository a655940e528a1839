//! `gputop [options] [program [args]]`, which is our `serve`.

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use super::wrapper;
use crate::commands::log::columns::Choices;
use crate::commands::serve;
use crate::live::child::quoted;
use crate::live::names;
use crate::output::console;

#[derive(Parser)]
#[command(name = "gputop", about = "Serve live GPU counters. This is `gpusight serve`, with the options of gputop.")]
#[group(id = "gputop")]
pub struct Args {
    /// Does nothing: no library is put into the program
    #[arg(long)]
    disable_ioctl_intercept: bool,
    #[arg(long, hide = true, value_parser = refuse)]
    libgl: Option<String>,
    #[arg(long, hide = true, value_parser = refuse)]
    libegl: Option<String>,
    #[arg(long, hide = true, num_args = 0, default_missing_value = "", value_parser = refuse)]
    debug_gl_context: Option<String>,
    #[arg(long, hide = true, num_args = 0, default_missing_value = "", value_parser = refuse)]
    enable_gl_scissor_test: Option<String>,
    #[command(flatten)]
    serve: serve::Args,
}

fn refuse(_: &str) -> Result<String, &'static str> {
    Err("this option is for gputop's OpenGL interposer. gpusight puts no library into the program, and reads the \
         counters from the driver, whatever API the program uses; leave the option out")
}

pub fn parse(arguments: Vec<OsString>) -> Args {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
    let mut args = <Args as clap::CommandFactory>::command()
        .mut_arg("metric", |metric| metric.help("List the counters of this set, or with `list` the sets"))
        .try_get_matches_from(arguments)
        .and_then(|matches| clap::FromArgMatches::from_arg_matches(&matches))
        .unwrap_or_else(|error| -> Args { error.exit() });
    args.serve.source.fake |= is_set("GPUTOP_FAKE_MODE") && args.serve.source.replay.is_none();
    args.serve.source.disable_oaconfig |= is_set("GPUTOP_DISABLE_OACONFIG");
    args.serve.port = args.serve.port.or_else(|| env::var("GPUTOP_PORT").ok()?.parse().ok());
    args
}

fn list(args: &serve::Args, name: &str) -> Result<()> {
    let catalog = args.source.open(false)?.catalog();
    if name == "list" {
        return console::print(&wrapper::list_sets(&catalog.gpus));
    }
    let set = names::set(&catalog.gpus, name)?;
    console::print(&wrapper::list_columns(&Choices::new(&catalog, &catalog.gpus, &set), args.period))
}

pub fn run(Args { serve: args, .. }: &Args) -> Result<ExitCode> {
    if let Some(name) = &args.metric {
        return list(args, name).map(|()| ExitCode::SUCCESS);
    }
    let program = env::current_exe().unwrap_or("gpusight".into());
    let environment = args
        .source
        .fake
        .then(|| "GPUTOP_FAKE_MODE=1".into())
        .into_iter()
        .chain([args.environment()])
        .collect::<Vec<_>>();
    let command =
        if args.command.is_empty() { quoted(&[program.clone().into(), "serve".into()]) } else { quoted(&args.command) };
    let mut lines = vec!["Resources found:".into(), format!("  gpusight: {}", program.display()), String::new()];
    lines.push(if args.dry_run { "Would run:" } else { "Effectively running:" }.into());
    lines.extend(environment.iter().map(|assignment| format!("{assignment} \\")).chain([command.clone()]));
    for (tool, start) in [("gdb", "gdb --args"), ("valgrind", "valgrind")] {
        lines.extend([String::new(), format!("Under {tool}:"), format!("{} {start} {command}", environment.join(" "))]);
    }
    lines.iter().for_each(|line| console::remark(line));
    if args.dry_run { Ok(ExitCode::SUCCESS) } else { serve::run(args) }
}
