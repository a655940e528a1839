//! Each step's duration, and where its time went.

use gpusight_analysis::Job;
use gpusight_analysis::diagnosis::GpuTime;
use gpusight_analysis::steps::Steps;
use gpusight_model::units::duration;

use super::page::{MARGIN, Page, Swatch, WIDTH};
use crate::axis::{TIME_UNITS, count_ticks, linear_ticks};
use crate::colour::{Colour, INK, ORANGE, PURPLE, RULE, SKY, SLATE, hex};
use crate::scene::{Align, Marker, Rect, Scene, Style, snap};

const PANEL_HEIGHT: f32 = 220.0;
const LEFT: f32 = MARGIN + 56.0;
/// As [`gpusight_analysis::breakdown::Breakdown::parts`] has them.
const PARTS: [(&str, Colour); 4] =
    [("compute", SLATE), ("exposed communication", PURPLE), ("exposed copies", SKY), ("idle", RULE)];
const WARM_UP: Colour = hex(0xfdf0dc);
/// The axis ends at this many times the p95, so that one long step does not flatten all others.
const MOST_HEIGHT: f64 = 3.0;
const POINTER: Marker = Marker::Pointer(3.5);

/// A bar for each step of each GPU that has steps.
pub(super) fn steps(job: &Job<'_>, gpus: &[GpuTime], trace_name: &str) -> Option<Scene> {
    gpus.iter().find(|gpu| gpu.steps.is_some())?;
    let mut page = Page::new("Steps", trace_name);
    page.caption("A bar for each step; where a pixel has several, the longest. The line is the median.");
    let mut is_cut = false;
    for (gpu, steps) in gpus.iter().filter_map(|gpu| Some((gpu, gpu.steps.as_ref()?))) {
        let [median, p95] = [steps.summary.median.round() as i64, steps.summary.p95].map(duration);
        page.heading(
            &gpu.device.title(),
            &format!("median {median}, p95 {p95}; {}", steps.phrase(job).replace('`', "\"")),
        );
        page.y += 20.0;
        is_cut |= panel(&mut page, gpu, steps);
    }
    page.axis_title(Rect::new(LEFT, 0.0, WIDTH - MARGIN - LEFT, 0.0), "step, counted from 1");
    let y = page.take(0.0, 0.0, 26.0).y + 14.0;
    let used = |part: usize| gpus.iter().flat_map(|gpu| &gpu.step_breakdowns).any(|step| step.parts()[part] > 0);
    let mut keys: Vec<_> =
        (0..4).filter(|&part| used(part)).map(|part| (Swatch::Box(PARTS[part].1), PARTS[part].0)).collect();
    keys.extend(
        gpus.iter()
            .flat_map(|gpu| &gpu.steps)
            .any(|steps| steps.warm_up > 0)
            .then_some((Swatch::Box(WARM_UP), "warm-up")),
    );
    keys.extend(is_cut.then_some((Swatch::Marker(POINTER, ORANGE), "cut off, with its duration")));
    keys.into_iter().fold(MARGIN, |x, (swatch, label)| page.key(x, y, swatch, label));
    Some(page.finish())
}

/// Says whether any bar was cut off.
fn panel(page: &mut Page, gpu: &GpuTime, steps: &Steps) -> bool {
    let area = page.take(LEFT, WIDTH - MARGIN, PANEL_HEIGHT);
    let (all, count) = (&gpu.step_breakdowns, gpu.step_breakdowns.len());
    let fitting =
        all.iter().map(|step| step.total_ns() as f64).filter(|&ns| ns <= MOST_HEIGHT * steps.summary.p95 as f64);
    let (ticks, top) = linear_ticks(fitting.fold(1.0, f64::max), 5, TIME_UNITS);
    let y = |ns: i64| snap(area.bottom() - area.height * (ns as f64 / top).min(1.0) as f32);
    let bars = count.min(area.width as usize);
    let x = |bar: usize| snap(area.x + area.width * bar as f32 / bars as f32);
    if steps.warm_up > 0 {
        page.scene.rect(Rect { width: x((steps.warm_up * bars).div_ceil(count)) - area.x, ..area }, WARM_UP);
    }
    page.y_axis(area, &ticks);
    page.x_axis(Rect { y: area.bottom(), height: 0.0, ..area }, &count_ticks(count, 12));

    let longest =
        |bar: usize| all[bar * count / bars..(bar + 1) * count / bars].iter().max_by_key(|step| step.total_ns());
    let shown: Vec<_> = (0..bars).filter_map(longest).collect();
    let gap = if area.width / bars as f32 >= 4.0 { snap(0.12 * area.width / bars as f32).max(0.5) } else { 0.0 };
    for (part, &(_, colour)) in PARTS.iter().enumerate() {
        for (bar, parts) in shown.iter().map(|step| step.parts()).enumerate() {
            let (low, high) = (y(parts[..part].iter().sum()), y(parts[..=part].iter().sum()));
            if high < low {
                page.scene.rect(Rect::new(x(bar) + gap, high, x(bar + 1) - x(bar) - 2.0 * gap, low - high), colour);
            }
        }
    }
    page.scene.level(area.x, area.right(), y(steps.summary.median as i64), INK);

    let cut: Vec<_> = shown.iter().enumerate().filter(|(_, step)| step.total_ns() as f64 > top).collect();
    let mut free_from = 0.0;
    for &(bar, step) in &cut {
        let (centre, label) = ((x(bar) + x(bar + 1)) / 2.0, duration(step.total_ns()));
        page.scene.markers(POINTER, vec![[centre, area.y - 4.0]], ORANGE);
        let width = Style::SMALL.width(&label);
        if centre - width / 2.0 > free_from {
            page.scene.text(centre, area.y - 15.0, Align::Centre, Style::SMALL, &label);
            free_from = centre + width / 2.0 + 6.0;
        }
    }
    !cut.is_empty()
}
