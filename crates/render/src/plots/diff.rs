//! One run against another: their steps, and what their time consists of.

use gpusight_analysis::diff::{Basis, Comparison};
use gpusight_model::units::{count, duration, signed_duration};

use super::page::{GAP, MARGIN, Page, Swatch, WIDTH, across, widest};
use crate::axis::{TIME_UNITS, linear_ticks};
use crate::colour::{BAND, BLUE, Colour, INK, ORANGE};
use crate::scene::{Align, Marker, Rect, Scene, Style};

const SIDES: [(&str, Colour); 2] = [("before", BLUE), ("after", ORANGE)];
const MOST_KERNELS: usize = 12;
const ROW_HEIGHT: f32 = 28.0;
const STRIP_HEIGHT: f32 = 52.0;
const COLUMN_WIDTH: f32 = 74.0;

/// `names` are those of the two traces, and `headline` says what the comparison found.
pub fn diff(comparison: &Comparison, names: &[String; 2], headline: &str) -> Scene {
    let mut page = Page::new("Before and after", &names.join(" → "));
    page.caption(headline);
    let rows = rows(comparison);
    let left = MARGIN + widest(Style::LABEL, rows.iter().map(|row| Style::LABEL.fit(&row.0, 420.0))).max(90.0) + GAP;
    let right = WIDTH - MARGIN - 3.0 * COLUMN_WIDTH - GAP;
    let is_run = matches!(comparison.basis, Basis::Run(_));
    if !is_run {
        steps(&mut page, comparison, (left, right));
    }

    page.heading(if is_run { "Time per run" } else { "Time per step" }, "the largest change first");
    let column_x = |column: usize| right + GAP + (column + 1) as f32 * COLUMN_WIDTH - 4.0;
    for (column, name) in ["before", "after", "change"].into_iter().enumerate() {
        page.scene.text(column_x(column), page.y - 8.0, Align::Right, Style::SMALL, name);
    }
    let area = page.take(left, right, rows.len() as f32 * ROW_HEIGHT);
    let top = |row: usize| area.y + row as f32 * ROW_HEIGHT;
    for row in (0..rows.len()).step_by(2) {
        page.scene.rect(Rect::new(MARGIN - 4.0, top(row), WIDTH - 2.0 * MARGIN + 4.0, ROW_HEIGHT), BAND);
    }
    let (ticks, most) = linear_ticks(rows.iter().flat_map(|row| row.1).fold(1.0, f64::max), 7, TIME_UNITS);
    page.x_axis(area, &ticks);
    for (row, (name, times)) in rows.iter().enumerate() {
        let middle = top(row) + ROW_HEIGHT / 2.0;
        page.scene.text(left - GAP, middle, Align::Right, Style::LABEL, &Style::LABEL.fit(name, 420.0));
        for (side, &ns) in times.iter().enumerate().filter(|(_, ns)| **ns > 0.0) {
            let width = (across(area, ns / most) - left).max(1.0);
            page.scene.rect(Rect::new(left, middle - 9.0 + 9.5 * side as f32, width, 8.5), SIDES[side].1);
        }
        let [before, after] = times.map(|ns| ns.round() as i64);
        for (column, cell) in [duration(before), duration(after), signed_duration(after - before)].iter().enumerate() {
            page.scene.text(column_x(column), middle, Align::Right, Style::LABEL, cell);
        }
    }
    let y = page.take(0.0, 0.0, 26.0).y + 16.0;
    SIDES.into_iter().fold(left, |x, (name, colour)| page.key(x, y, Swatch::Box(colour), name));
    page.finish()
}

/// Names, with their times before and after.
fn rows(comparison: &Comparison) -> Vec<(String, [f64; 2])> {
    let (shown, rest) = comparison.kernels.split_at(comparison.kernels.len().min(MOST_KERNELS));
    let mut rows: Vec<_> =
        shown.iter().map(|kernel| (kernel.label.clone(), kernel.usage.map(|usage| usage.ns))).collect();
    let others = [("idle", comparison.idle_ns), ("copies and memsets", comparison.copy_ns)];
    rows.extend(others.into_iter().filter(|row| row.1 != [0.0; 2]).map(|(name, ns)| (name.into(), ns)));
    rows.sort_by(|a, b| (b.1[1] - b.1[0]).abs().total_cmp(&(a.1[1] - a.1[0]).abs()));
    let sums = [0, 1].map(|side| rest.iter().map(|kernel| kernel.usage[side].ns).sum());
    rows.extend((!rest.is_empty()).then(|| (format!("other ({} more)", count(rest.len())), sums)));
    rows
}

fn steps(page: &mut Page, comparison: &Comparison, (left, right): (f32, f32)) {
    page.heading("Step durations", "a dot for each step, from the first at the top; the line is the median");
    let area = page.take(left, right, 2.0 * STRIP_HEIGHT);
    let limit = 3.0 * comparison.samples[0].median.max(comparison.samples[1].median);
    let fitting = comparison.durations.iter().flatten().map(|&ns| ns as f64).filter(|&ns| ns <= limit);
    let (ticks, most) = linear_ticks(fitting.fold(1.0, f64::max), 7, TIME_UNITS);
    page.x_axis(area, &ticks);
    for (side, durations) in comparison.durations.iter().enumerate() {
        let (top, (name, colour)) = (area.y + side as f32 * STRIP_HEIGHT, SIDES[side]);
        page.scene.text(left - GAP, top + STRIP_HEIGHT / 2.0, Align::Right, Style::LABEL, name);
        let place = |(step, &ns): (usize, &i64)| {
            let down = (STRIP_HEIGHT - 16.0) * step as f32 / durations.len() as f32;
            [across(area, ns as f64 / most).round(), (top + 8.0 + down).round()]
        };
        let mut taken = rustc_hash::FxHashSet::default();
        let dots = durations.iter().enumerate().filter(|step| *step.1 as f64 <= most).map(place);
        page.scene.markers(Marker::Dot(2.0), dots.filter(|dot| taken.insert(dot.map(f32::to_bits))).collect(), colour);
        page.scene.upright(
            across(area, comparison.samples[side].median / most),
            top + 3.0,
            top + STRIP_HEIGHT - 3.0,
            INK,
        );
        let beyond = durations.iter().filter(|&&ns| ns as f64 > most);
        if let Some(&longest) = beyond.clone().max() {
            let note = format!("{} more, up to {}", count(beyond.count()), duration(longest));
            page.scene.text(right + GAP, top + STRIP_HEIGHT / 2.0, Align::Left, Style::NOTE, &note);
        }
    }
}
