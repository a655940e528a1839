//! Takes over the terminal, and gives it back on every way out that a process has a say in.

use anyhow::{Context, Result};
use ratatui::crossterm::{cursor, execute};
use ratatui::{DefaultTerminal, Frame};

pub struct Screen(std::mem::ManuallyDrop<DefaultTerminal>);

fn restore() {
    let _ = ratatui::try_restore();
    let _ = execute!(std::io::stdout(), cursor::Show);
}

impl Screen {
    /// A panic restores the terminal too, before its message is printed.
    pub fn take() -> Result<Self> {
        let terminal = ratatui::try_init().inspect_err(|_| restore()).context("cannot take over the terminal")?;
        // Its own drop would panic if the terminal is gone.
        Ok(Self(std::mem::ManuallyDrop::new(terminal)))
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> Result<()> {
        self.0.draw(draw).map(drop).context("cannot draw on the terminal")
    }

    /// Does what Ctrl-Z would, if the terminal still made a signal of it.
    pub fn suspend(&mut self) -> Result<()> {
        #[cfg(unix)]
        {
            use ratatui::crossterm::terminal;
            restore();
            signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
            terminal::enable_raw_mode()?;
            execute!(std::io::stdout(), terminal::EnterAlternateScreen)?;
            let area = self.0.size()?.into();
            self.0.resize(area)?;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}
