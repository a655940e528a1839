//! `gpusight serve`: live counters for a browser, Prometheus and other programs.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::process::{ExitCode, Stdio};
use std::thread;

use anyhow::{Context, Result};
use gpusight_model::live::Wish;
use gpusight_sensors::{Family, MARK_VARIABLE};
use gpusight_serve::{Address, Hub, Server};

use crate::live::child::{Child, quoted};
use crate::live::feed::{Event, Feed};
use crate::live::source::SourceArgs;
use crate::live::token::TokenArg;
use crate::live::{self, names};
use crate::output::console;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gpusight serve --fake\n  gpusight serve -- python train.py\n  \
                        gpusight serve --listen 0.0.0.0 --token-file token")]
pub struct Args {
    /// The port; 0 is any free one [default: 7890]
    #[arg(short, long)]
    pub port: Option<u16>,
    /// The address to listen on, perhaps with :PORT. Beyond loopback, clients need the token [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS", value_parser = listen)]
    listen: Option<(IpAddr, Option<u16>)>,
    #[command(flatten)]
    token: TokenArg,
    /// Seconds between samples, unless a client asks for fewer
    #[arg(short = 'P', long, value_name = "SECONDS", default_value = "1", value_parser = live::period)]
    pub period: i64,
    /// A hardware set to sample beside Basic, unless a client asks for another
    #[arg(short, long, value_name = "SET")]
    pub metric: Option<String>,
    /// Print the environment and the command, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// A command to run, whose processes are highlighted. The server ends with it
    #[arg(trailing_var_arg = true, value_name = "COMMAND", conflicts_with = "replay")]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub source: SourceArgs,
}

fn listen(text: &str) -> Result<(IpAddr, Option<u16>), &'static str> {
    let text = text.replace("localhost", "127.0.0.1");
    let with_port = || text.parse::<SocketAddr>().ok().map(|address| (address.ip(), Some(address.port())));
    let alone = text.trim_matches(['[', ']']).parse().ok().map(|ip| (ip, None));
    alone.or_else(with_port).ok_or("give an IP address of this machine, or 0.0.0.0 for all of them")
}

impl Args {
    fn address(&self) -> SocketAddr {
        let (ip, port) = self.listen.unwrap_or((Ipv4Addr::LOCALHOST.into(), None));
        SocketAddr::new(ip, self.port.or(port).unwrap_or(Address::USUAL_PORT))
    }

    /// The assignment by which the server at this port knows a process for its own.
    pub fn environment(&self) -> String {
        format!("{MARK_VARIABLE}={}", self.address().port())
    }
}

fn dry_run(args: &Args) -> Result<ExitCode> {
    let (environment, command) = (args.environment(), quoted(&args.command));
    console::note(&format!(
        "a server on {} highlights every process with this variable, however it is started",
        args.address()
    ));
    console::print(&match args.command.is_empty() {
        true => format!("export {environment}\n"),
        false => format!("{environment} {command}\n# Under gdb:\n# {environment} gdb --args {command}\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}

pub fn run(args: &Args) -> Result<ExitCode> {
    args.source.check_period(args.period);
    if args.dry_run {
        return dry_run(args);
    }
    let (address, token) = (args.address(), args.token.read()?);
    let is_token_new = token.is_none() && !address.ip().is_loopback();
    let server = Server::bind(address, token)
        .with_context(|| format!("cannot listen on {address} (--port chooses another port)"))?;
    let source = args.source.open(true)?;
    let catalog = source.catalog();
    let sets = args.metric.iter().map(|name| names::set(&catalog.gpus, name)).collect::<Result<_>>()?;
    let mut feed = Feed::new(Wish { period_ns: args.period, sets, hurry: true, stop: false })?;
    let hub = Hub::new(catalog.clone(), feed.control.clone());

    console::print(&format!("{}\n", server.url()))?;
    let gpus = catalog.gpus.iter().map(|gpu| gpu.title()).collect::<Vec<_>>().join(", ");
    console::note(&format!("serving {gpus}; Prometheus scrapes /metrics"));
    if !address.ip().is_loopback() {
        let origin = if is_token_new { "is new for this run" } else { "is the one given" };
        console::note(&format!("clients need the token in that address, which {origin}. It travels unencrypted"));
    }
    let mark = server.port().to_string();
    let (sender, shared) = (feed.sender.clone(), hub.clone());
    thread::spawn(move || server.serve(shared).map_err(|error| sender.send(Event::Ended(Err(error.into()))).is_ok()));
    let mut child = Child::start(&args.command, &mark, Stdio::inherit(), &feed)?;
    let family = Family::new(args.source.root(), child.as_ref().map(|child| child.pid), &mark);
    feed.start(source, false, args.source.replay.is_none().then_some(family));

    while let Some(event) = feed.next(None) {
        child.iter_mut().for_each(|child| child.take(&event));
        match event {
            Event::Sample(sample) => {
                sample.notices.iter().for_each(|notice| console::warning(notice));
                hub.publish(sample);
            }
            Event::Ended(result) => {
                result?;
                console::note("the file has ended; its last samples are served until Ctrl-C");
                hub.end("the file has ended");
            }
            _ if child.as_ref().is_some_and(Child::is_running) => {}
            _ => break,
        }
    }
    Ok(child.map_or(ExitCode::SUCCESS, |child| child.wait(&feed)))
}
