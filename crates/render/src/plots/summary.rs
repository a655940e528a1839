//! How the durations of each kernel's launches are spread, as box plots.

use gpusight_analysis::ranking::Ranked;
use gpusight_model::units::{count, counted, duration, percent, share};

use super::Subject;
use super::page::{GAP, MARGIN, Page, WIDTH, across, widest};
use crate::axis::{LogScale, TIME_UNITS};
use crate::colour::{BAND, BLUE, INK, ORANGE, PALE_BLUE};
use crate::scene::{Align, Marker, Rect, Scene, Style, snap};

const ROW_HEIGHT: f32 = 28.0;
const BOX_HEIGHT: f32 = 16.0;
const COLUMNS: [&str; 4] = ["launches", "median", "total", "share"];
const COLUMN_WIDTH: f32 = 70.0;

/// A box plot for each row of the timeline but "other", in the same order, on a logarithmic axis.
pub(super) fn summary(subject: &Subject<'_>) -> Option<Scene> {
    let all = || subject.gpus.iter().flat_map(|(_, ranking)| &ranking.rows);
    let scale = LogScale::around(
        all().map(|row| row.summary.min).min()? as f64,
        all().map(|row| row.summary.max).max()? as f64,
    );
    let left = MARGIN + widest(Style::LABEL, all().map(|row| &subject.labels[&row.name])) + GAP;
    let right = WIDTH - MARGIN - COLUMNS.len() as f32 * COLUMN_WIDTH - GAP;
    let ticks = scale.ticks(((right - left) / 55.0) as usize, TIME_UNITS);
    let column_x = |column: usize| right + GAP + (column + 1) as f32 * COLUMN_WIDTH - 4.0;

    let mut page = Page::new("Launch durations", subject.name);
    page.caption(
        "A box holds the middle half of the launches, around the median. Whiskers reach the last launch within 1.5 box \
         lengths, and dots are the launches beyond.",
    );
    for (gpu, ranking) in subject.gpus.iter().filter(|(_, ranking)| !ranking.rows.is_empty()) {
        let launches = ranking.rows.iter().chain(&ranking.others).map(|row| row.summary.count).sum();
        let note =
            format!("{} in {}{}", duration(ranking.total_ns), counted(launches, "launch"), subject.choice(ranking));
        page.heading(&gpu.device.title(), &note);
        for (column, name) in COLUMNS.iter().enumerate() {
            page.scene.text(column_x(column), page.y - 4.0, Align::Right, Style::SMALL, name);
        }
        page.y += 6.0;
        let area = page.take(left, right, ranking.rows.len() as f32 * ROW_HEIGHT);
        let row_area = |position: usize| Rect { y: area.y + position as f32 * ROW_HEIGHT, height: ROW_HEIGHT, ..area };
        for position in (0..ranking.rows.len()).step_by(2) {
            page.scene.rect(Rect { x: MARGIN - 4.0, width: WIDTH - 2.0 * MARGIN + 4.0, ..row_area(position) }, BAND);
        }
        page.x_axis(area, &ticks);
        for (position, row) in ranking.rows.iter().enumerate() {
            let (area, summary) = (row_area(position), row.summary);
            page.scene.text(left - GAP, area.middle(), Align::Right, Style::LABEL, &subject.labels[&row.name]);
            box_plot(&mut page.scene, area, scale, row);
            let cells = [
                count(summary.count),
                duration(summary.median.round() as i64),
                duration(summary.total),
                percent(share(summary.total, ranking.total_ns)),
            ];
            for (column, cell) in cells.iter().enumerate() {
                page.scene.text(column_x(column), area.middle(), Align::Right, Style::LABEL, cell);
            }
        }
    }
    page.axis_title(Rect::new(left, 0.0, right - left, 0.0), "duration of one launch (logarithmic)");
    Some(page.finish())
}

fn box_plot(scene: &mut Scene, area: Rect, scale: LogScale, Ranked { summary, spread, .. }: &Ranked) {
    let x = |ns: f64| snap(across(area, scale.position(ns)));
    let (middle, top) = (area.middle(), area.middle() - BOX_HEIGHT / 2.0);

    // Outliers that fall on one pixel are one dot.
    let mut taken = vec![false; area.width as usize + 2];
    let fresh = |x: &f32| !std::mem::replace(&mut taken[(x - area.x) as usize], true);
    let mut dots: Vec<f32> = spread.outliers.iter().map(|&ns| x(ns as f64).round()).filter(fresh).collect();
    dots.sort_by(f32::total_cmp);
    scene.markers(Marker::Dot(2.0), dots.into_iter().map(|x| [x, middle]).collect(), ORANGE);

    let [low, high] = spread.whiskers.map(x);
    scene.level(low, high, middle, BLUE);
    [low, high].into_iter().for_each(|end| scene.upright(end, middle - 4.0, middle + 4.0, BLUE));
    let [low, high] = spread.quartiles.map(x);
    scene.rect(Rect::new(low - 0.5, top, high - low + 1.0, BOX_HEIGHT), BLUE);
    if high - low > 1.0 {
        scene.rect(Rect::new(low + 0.5, top + 1.0, high - low - 1.0, BOX_HEIGHT - 2.0), PALE_BLUE);
    }
    scene.rect(Rect::new(x(summary.median) - 1.0, top, 2.0, BOX_HEIGHT), INK);
}
