//! The table of processes.

use std::cmp::Ordering;

use gpusight_model::live::{Client, Sample};
use gpusight_model::text::printable;
use gpusight_model::units::{bytes, percent};
use ratatui::layout::Constraint;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Row, Table};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SortBy {
    Pid,
    Gpu,
    Busy,
    Memory,
    Name,
}

impl SortBy {
    pub const ALL: [Self; 5] = [Self::Pid, Self::Gpu, Self::Busy, Self::Memory, Self::Name];

    /// Whether the largest come first, unless the user turns it round.
    pub fn descends(self) -> bool {
        matches!(self, Self::Busy | Self::Memory)
    }

    fn compare(self, (gpu, a): &(u32, &Client), (other_gpu, b): &(u32, &Client)) -> Ordering {
        match self {
            Self::Pid => a.pid.cmp(&b.pid),
            Self::Gpu => gpu.cmp(other_gpu),
            Self::Busy => {
                a.busy.unwrap_or(-1.0).total_cmp(&b.busy.unwrap_or(-1.0)).then(a.memory_bytes.cmp(&b.memory_bytes))
            }
            Self::Memory => a.memory_bytes.cmp(&b.memory_bytes),
            Self::Name => {
                a.name.as_ref().map(|name| name.to_lowercase()).cmp(&b.name.as_ref().map(|name| name.to_lowercase()))
            }
        }
    }
}

/// Each process with its GPU's id.
pub fn sorted(sample: &Sample, by: SortBy, descends: bool) -> Vec<(u32, &Client)> {
    let mut all: Vec<_> =
        sample.gpus.iter().flat_map(|gpu| gpu.processes.iter().flatten().map(|client| (gpu.gpu.id, client))).collect();
    all.sort_by(|a, b| if descends { by.compare(b, a) } else { by.compare(a, b) });
    all
}

pub fn table(processes: &[(u32, &Client)], by: SortBy, descends: bool, followed: Style) -> Table<'static> {
    let cells = |texts: [String; 6]| {
        let align = |(at, text)| if [3, 5].contains(&at) { Line::from(text) } else { Line::from(text).right_aligned() };
        Row::new(texts.into_iter().enumerate().map(align))
    };
    let title = |text: &str, own| {
        format!(
            "{text}{}",
            if own != Some(by) {
                ""
            } else if descends {
                "▼"
            } else {
                "▲"
            }
        )
    };
    let titles = [
        ("PID", Some(SortBy::Pid)),
        ("GPU", Some(SortBy::Gpu)),
        ("BUSY", Some(SortBy::Busy)),
        ("ENGINE", None),
        ("MEMORY", Some(SortBy::Memory)),
        ("NAME", Some(SortBy::Name)),
    ];
    let row = |(gpu, client): &(u32, &Client)| {
        let text = |text: &Option<String>| printable(text.as_deref().unwrap_or("-")).into_owned();
        let (busy, memory) = (client.busy.map(percent), client.memory_bytes.map(|size| bytes(size as f64)));
        let name = text(&client.name) + if client.followed { " *" } else { "" };
        let row =
            cells([client.pid.to_string(), gpu.to_string(), text(&busy), text(&client.engine), text(&memory), name]);
        if client.followed { row.style(followed) } else { row }
    };
    let widths = [8, 4, 6, 13, 8].map(Constraint::Length).into_iter().chain([Constraint::Fill(1)]);
    Table::new(processes.iter().map(row), widths)
        .column_spacing(2)
        .header(cells(titles.map(|(text, own)| title(text, own))).style(Style::new().reversed()))
}
