//! `gpusight top`: live graphs and processes in the terminal.

mod graph;
mod history;
mod processes;
mod screen;
mod state;
mod view;

use std::io::{self, IsTerminal};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use gpusight_model::live::Wish;
use ratatui::crossterm::event;

use self::screen::Screen;
use self::state::{Action, State};
use crate::live::feed::{Event, Feed};
use crate::live::source::ClientArgs;
use crate::live::{self, names};

/// However short the period, the screen is drawn no more often.
const FRAME: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[command(
    after_help = "Press ? in it for the keys.\n\nExamples:\n  gpusight top\n  gpusight top --fake\n  gpusight top -H jetson"
)]
pub struct Args {
    /// Seconds between samples
    #[arg(short = 'P', long, value_name = "SECONDS", default_value = "1", value_parser = live::period)]
    period: i64,
    /// Begin with the counters of this set
    #[arg(short, long, value_name = "SET")]
    metric: Option<String>,
    #[command(flatten)]
    source: ClientArgs,
}

pub fn run(args: &Args) -> Result<()> {
    args.source.check_period(args.period);
    let source = args.source.open(true)?;
    let catalog = source.catalog();
    let set =
        args.metric.as_ref().or(catalog.origin.set.as_ref()).map(|name| names::set(&catalog.gpus, name)).transpose()?;
    ensure!(
        io::stdout().is_terminal(),
        "top needs a terminal; `gpusight log` writes the same counters to a pipe or a file"
    );

    let place = args.source.address().map(|address| address.to_string());
    let mut state = State::new(catalog, place, args.period, set);
    let mut feed = Feed::new(Wish { hurry: true, ..state.wish() })?;
    feed.start(source, args.source.local.replay.is_some(), None);
    let mut screen = Screen::take()?;
    let sender = feed.sender.clone();
    thread::spawn(move || {
        while event::read().is_ok_and(|input| sender.send(Event::Input(input)).is_ok()) {}
        // The terminal is gone.
        sender.send(Event::Signal(1)).is_ok()
    });

    let (mut drawn, mut is_stale) = (Instant::now() - FRAME, true);
    loop {
        if is_stale && drawn.elapsed() >= FRAME {
            screen.draw(|frame| view::draw(frame, &mut state))?;
            (drawn, is_stale) = (Instant::now(), false);
        }
        let Some(event) = feed.next(is_stale.then(|| drawn + FRAME)) else { continue };
        is_stale = true;
        match event {
            Event::Sample(sample) => state.add(sample),
            Event::Ended(result) => result.map(|()| state.has_ended = true)?,
            Event::Input(event::Event::Key(key)) if key.is_press() => match state.press(key) {
                Action::Quit => return Ok(()),
                Action::Suspend => screen.suspend()?,
                Action::None => {
                    let Wish { period_ns, sets, .. } = state.wish();
                    feed.control.change(|wish| (wish.period_ns, wish.sets) = (period_ns, sets));
                }
            },
            Event::Signal(_) => return Ok(()),
            Event::Input(_) | Event::Exited(_) => {}
        }
    }
}
