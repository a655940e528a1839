//! Memory in use over time.

use gpusight_analysis::memory::Usage;
use gpusight_model::units::{bytes, counted, duration};
use gpusight_model::{Interval, MemoryKind};

use super::Subject;
use super::page::{MARGIN, Page, WIDTH, at_time};
use crate::axis::{BYTE_UNITS, linear_ticks};
use crate::colour::{BLUE, ORANGE, PALE_BLUE};
use crate::scene::{Align, Marker, Rect, Scene, Style, snap};

const PANEL_HEIGHT: f32 = 170.0;
const LEFT: f32 = MARGIN + 60.0;
const LINE_WIDTH: f32 = 1.5;

/// A panel for each GPU and kind of memory, with the peak marked. Kinds differ too much in size to share one.
pub(super) fn memory(subject: &Subject<'_>, usages: &[Usage]) -> Option<Scene> {
    let times = usages.iter().flat_map(|usage| [usage.levels.first(), usage.levels.last()]).flatten();
    let extent = times.map(|level| Interval::new(level.0, level.0)).reduce(Interval::hull)?;
    let extent = subject.trace.work.extent().map_or(extent, |work| work.hull(extent));
    // With some room, so that the first allocation and the last release do not lie on the edges.
    let room = extent.duration() / 100;
    let window = subject.window(Interval::new(extent.start - room, extent.end + room));

    let mut page = Page::new("Memory in use", subject.name);
    page.caption("What the traced processes allocated through CUDA during the capture.");
    for usage in usages {
        let device = subject.trace.devices.iter().find(|device| device.id == usage.device)?;
        let (peak_time, peak) = usage.peak();
        let mut note = usage.kind.phrase().to_owned();
        if let Some(total) = device.memory_bytes.filter(|_| usage.kind == MemoryKind::Device) {
            note += &format!(", of which it has {}", bytes(total as f64));
        }
        if usage.unmatched_releases > 0 {
            note +=
                &format!("; not counting {} from before the capture", counted(usage.unmatched_releases, "allocation"));
        }
        page.heading(&device.title(), &note);
        page.y += 12.0;
        let area = page.take(LEFT, WIDTH - MARGIN, PANEL_HEIGHT);
        let (ticks, top) = linear_ticks(peak as f64, 5, BYTE_UNITS);
        page.y_axis(area, &ticks);
        page.time_axis(area, window);
        let y = |level: u64| snap(area.bottom() - area.height * (level as f64 / top) as f32);

        let columns = columns(usage, area, window);
        for (x, (_, high)) in (0..).map(|x| area.x + x as f32).zip(&columns).filter(|(_, column)| column.1 > 0) {
            page.scene.rect(Rect::new(x, y(*high), 1.0, area.bottom() - y(*high)), PALE_BLUE);
        }
        for (x, &(low, high)) in (0..).map(|x| area.x + x as f32).zip(&columns) {
            page.scene.rect(Rect::new(x, y(high) - 0.5, 1.0, y(low) - y(high) + LINE_WIDTH), BLUE);
        }

        let (x, y) = (at_time(area, window, peak_time), y(peak) - 8.0);
        page.scene.markers(Marker::Pointer(5.0), vec![[x, y]], ORANGE);
        let (x, align) = if x > area.right() - 200.0 { (x - 10.0, Align::Right) } else { (x + 10.0, Align::Left) };
        page.scene.text(
            x,
            y - 2.0,
            align,
            Style::LABEL,
            &format!("peak {} at {}", bytes(peak as f64), duration(peak_time)),
        );
    }
    Some(page.finish())
}

/// The lowest and highest level in each column of pixels, so that no spike is lost however short it is.
fn columns(usage: &Usage, area: Rect, window: Interval) -> Vec<(u64, u64)> {
    let mut levels = usage.levels.iter().peekable();
    let mut current = levels.next_if(|level| level.0 <= window.start).map_or(0, |level| level.1);
    let width = area.width as usize;
    let column = |x: usize| {
        let (mut low, mut high) = (current, current);
        while let Some(&(_, level)) =
            levels.next_if(|level| x + 1 == width || at_time(area, window, level.0) - area.x < (x + 1) as f32)
        {
            (low, high, current) = (low.min(level), high.max(level), level);
        }
        (low, high)
    };
    (0..width).map(column).collect()
}
