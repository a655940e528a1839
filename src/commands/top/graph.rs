//! Readings as bars, one column for each.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
/// Where there is no reading, which must not look like a reading of zero.
const MISSING: &str = "·";

pub struct Graph {
    /// The newest is last, and is drawn at the right edge.
    pub values: Vec<Option<f64>>,
    /// The value of a full bar.
    pub top: f64,
    pub style: Style,
}

impl Graph {
    /// Its top is `max`, or the highest value if that is higher.
    pub fn new(values: Vec<Option<f64>>, max: Option<f64>, style: Style) -> Self {
        let top = values.iter().flatten().copied().fold(max.unwrap_or(0.0), f64::max);
        Self { values, top, style }
    }
}

impl Widget for Graph {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        for (x, value) in (area.left()..area.right()).rev().zip(self.values.iter().rev()) {
            // Even zero shows as the thinnest bar.
            let eighths =
                value.map(|value| ((value / self.top * 8.0 * f64::from(area.height)).round() as usize).max(1));
            for (row, y) in (area.top()..area.bottom()).rev().enumerate() {
                let symbol = eighths
                    .map_or(if row == 0 { MISSING } else { " " }, |all| EIGHTHS[all.saturating_sub(8 * row).min(8)]);
                buffer[(x, y)].set_symbol(symbol).set_style(if value.is_some() {
                    self.style
                } else {
                    Style::new().dim()
                });
            }
        }
    }
}
