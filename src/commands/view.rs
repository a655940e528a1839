//! `gpusight view`: the timeline, in a browser.

use std::env;
use std::io::ErrorKind;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use gpusight_analysis::Job;
use gpusight_serve::Server;

use crate::output::console;
use crate::pages::{self, PageArgs};

/// A port that stays the same suits a tunnel.
const USUAL_PORT: u16 = 7891;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gpusight view report1\n  ssh -t -L 7891:127.0.0.1:7891 cluster gpusight view report1 --port 7891"
)]
pub struct Args {
    /// The port on 127.0.0.1; 0 is any free one [default: 7891, or any if that is taken]
    #[arg(short, long)]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    traces: PageArgs,
}

fn has_display() -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if cfg!(any(windows, target_os = "macos")) {
        !is_set("SSH_CONNECTION")
    } else {
        is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
    }
}

pub fn run(args: &Args) -> Result<()> {
    let bind = |port| Server::bind((Ipv4Addr::LOCALHOST, port).into(), Some(gpusight_serve::new_token()?));
    let server = match (bind(args.port.unwrap_or(USUAL_PORT)), args.port) {
        (Err(error), None) if error.kind() == ErrorKind::AddrInUse => bind(0),
        (server, _) => server,
    };
    let server = server.with_context(|| {
        format!("cannot listen on port {} (--port chooses another)", args.port.unwrap_or(USUAL_PORT))
    })?;
    // The traces live as long as the server, which is until the process ends.
    let loaded = args.traces.load()?.leak();
    let jobs = loaded.iter().map(|loaded| Job::new(&loaded.trace)).collect::<Vec<_>>().leak();
    let viewers =
        loaded.iter().zip(&*jobs).map(|(loaded, job)| pages::viewer(&args.traces.step, &args.traces.read, loaded, job));
    let viewers = viewers.collect::<Result<Vec<_>>>()?.leak();

    let (url, port) = (server.url(), server.port());
    console::print(&format!("{url}\n"))?;
    if env::var_os("SSH_CONNECTION").is_some() {
        console::note(&format!("to open it on your own machine, connect with `ssh -L {port}:127.0.0.1:{port}`"));
    }
    if !args.no_open && has_display() && open::that_detached(&url).is_err() {
        console::note("no browser could be started; open the address in one");
    }
    console::note("serving until Ctrl-C");
    server.view(viewers).context("the server stopped")
}
