//! Shows events as they come. A terminal that does not keep up misses lines, and holds nothing up.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use gpusight_driver::Shown;
use gpusight_formats::driver_text::Layout;
use gpusight_model::units::counted;

use crate::output::console;

pub struct Screen(SyncSender<Shown>);

impl Screen {
    pub fn start(layout: Layout) -> Self {
        let (sender, queue) = mpsc::sync_channel(256);
        thread::spawn(move || {
            for shown in queue {
                let (lines, is_grave) = match shown {
                    Shown::Line(line, is_grave) => (line.text(layout), is_grave),
                    Shown::Skipped(count) => {
                        (vec![format!("(and {} in that second)", counted(count as usize, "more slow event"))], false)
                    }
                };
                lines.iter().for_each(|line| console::event(line, is_grave, layout == Layout::Nvtrace));
            }
        });
        Self(sender)
    }

    pub fn show(&self, shown: &[Shown]) {
        shown.iter().for_each(|shown| _ = self.0.try_send(shown.clone()));
    }
}
