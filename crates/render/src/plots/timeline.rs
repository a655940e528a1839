//! When each kernel ran, and how long its launches took.

use gpusight_analysis::Gpu;
use gpusight_analysis::ranking::Ranking;
use gpusight_model::units::{count, duration, percent, share};
use gpusight_model::{Id, Interval, PixelRow, Union};

use super::page::{GAP, MARGIN, Page, Swatch, WIDTH, across, widest};
use super::{Subject, bars};
use crate::axis::{LogScale, TIME_UNITS, Tick};
use crate::colour::{BAND, MUTED, Palette, RULE, SKY, SLATE};
use crate::scene::{Align, Marker, Rect, Scene, Style};

const STRIP_HEIGHT: f32 = 36.0;
const ROW_HEIGHT: f32 = 24.0;
const ROW_GAP: f32 = 7.0;
const SHARE_WIDTH: f32 = 46.0;
/// The scale spans at least this factor, so that a few percent of jitter do not run from green to red.
const LEAST_RANGE: f64 = 4.0;
const POINTER: Marker = Marker::Pointer(3.5);

/// What a launch's colour stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ColourBy {
    /// Its duration.
    #[default]
    Duration,
    /// Its duration as a multiple of its kernel's median.
    Relative,
}

/// One GPU's work, reduced to pixels.
struct Panel {
    any_work: PixelRow,
    compute: PixelRow,
    busy: Union,
    /// The ranked rows, then the others as one.
    rows: Vec<PixelRow>,
    /// The middles of the slow launches in each of those.
    slow: Vec<PixelRow>,
}

/// A row for each of the largest kernels and graphs of each GPU, under a strip that shows how busy it was.
/// `slow` has, for each GPU, the positions of the launches to point at.
pub(super) fn timeline(
    subject: &Subject<'_>,
    slow: &[Vec<usize>],
    colour_by: ColourBy,
    palette: Palette,
) -> Option<Scene> {
    let window = subject.window(subject.trace.work.extent()?);
    let names: Vec<_> = subject.gpus.iter().map(|(_, ranking)| row_names(subject, ranking)).collect();
    let labels = widest(Style::LABEL, names.iter().flatten().map(|(label, _)| label.as_str()).chain(["GPU busy"]));
    let left = MARGIN + labels + GAP + SHARE_WIDTH + GAP;
    let width = (WIDTH - MARGIN - left) as usize;
    let panel = |((gpu, ranking), slow): (&(Gpu<'_>, Ranking), &Vec<usize>)| {
        Panel::new(gpu, ranking, slow, window, width, colour_by)
    };
    let panels: Vec<_> = subject.gpus.iter().zip(slow).map(panel).collect();

    let weights =
        || panels.iter().flat_map(|panel| &panel.rows).flat_map(PixelRow::pixels).filter_map(|pixel| pixel.heaviest);
    let heaviest = weights().reduce(f64::max);
    let scale = match (colour_by, heaviest.unwrap_or(1.0)) {
        (ColourBy::Duration, heaviest) => LogScale::new(weights().fold(heaviest / LEAST_RANGE, f64::min), heaviest),
        (ColourBy::Relative, heaviest) => LogScale::new(1.0, heaviest.max(LEAST_RANGE)),
    };
    let colour = |weight| palette.at(scale.position(weight));

    let mut page = Page::new("GPU timeline", subject.name);
    page.caption(
        "Bar height: the share of that pixel's time in which the kernel ran. Colour: its longest launch there. \
         Percentages are of the GPU's kernel and graph time.",
    );
    let mut has_pointers = false;
    for (((gpu, ranking), panel), names) in subject.gpus.iter().zip(&panels).zip(&names) {
        let (busy, span) = (panel.busy.covered(), panel.busy.hull().map_or(0, Interval::duration));
        let note = format!("busy for {} of {}{}", duration(busy), duration(span), subject.choice(ranking));
        page.heading(&gpu.device.title(), &note);

        let strip = page.take(left, WIDTH - MARGIN, STRIP_HEIGHT);
        page.y += if names.is_empty() { 0.0 } else { ROW_GAP };
        let row = |_| Rect { y: page.take(0.0, 0.0, ROW_GAP + ROW_HEIGHT).y + ROW_GAP, height: ROW_HEIGHT, ..strip };
        let rows: Vec<Rect> = names.iter().map(row).collect();
        [&strip].into_iter().chain(&rows).for_each(|&band| page.scene.rect(band, BAND));
        page.time_axis(Rect { height: page.y + 4.0 - strip.y, ..strip }, window);

        let mut name_row = |area: Rect, label: &str, share: f64, style| {
            page.scene.text(MARGIN + labels, area.middle(), Align::Right, style, label);
            page.scene.text(left - GAP, area.middle(), Align::Right, Style::NOTE, &percent(share));
        };
        name_row(strip, "GPU busy", share(busy, span), Style::NOTE);
        for (position, (&area, (label, total))) in rows.iter().zip(names).enumerate() {
            let style = if position < ranking.rows.len() { Style::LABEL } else { Style::NOTE };
            name_row(area, label, share(*total, ranking.total_ns), style);
        }
        bars::draw(&mut page.scene, strip, panel.any_work.pixels(), |_| SKY);
        bars::draw(&mut page.scene, strip, panel.compute.pixels(), |_| SLATE);
        for (position, (&area, row)) in rows.iter().zip(&panel.rows).enumerate() {
            bars::draw(&mut page.scene, area, row.pixels(), colour);
            // Among a million short launches a slow one adds little to its bar, so it needs a mark of its own.
            let slow = panel.slow[position].pixels().iter().enumerate();
            for (x, weight) in slow.filter_map(|(x, pixel)| Some((x, pixel.heaviest?))) {
                let x = area.x + x as f32 + 0.5;
                page.scene.upright(x, area.y, area.bottom(), colour(weight));
                page.scene.markers(POINTER, vec![[x, area.y - 2.5]], colour(weight));
                has_pointers = true;
            }
        }
    }

    let y = page.take(0.0, 0.0, 46.0).y + 22.0;
    let x = page.key(MARGIN, y, Swatch::Box(SLATE), "kernels and graphs");
    let x = page.key(x, y, Swatch::Box(SKY), "only copies");
    if has_pointers {
        page.key(x, y, Swatch::Marker(POINTER, MUTED), "slow launch");
    }
    if heaviest.is_some() {
        colour_bar(&mut page, Rect::new(WIDTH - MARGIN - 384.0, y - 5.0, 384.0, 10.0), scale, colour_by, palette);
    }
    Some(page.finish())
}

/// The label and the summed time of each row.
fn row_names(subject: &Subject<'_>, ranking: &Ranking) -> Vec<(String, i64)> {
    let mut names: Vec<_> =
        ranking.rows.iter().map(|row| (subject.labels[&row.name].clone(), row.summary.total)).collect();
    if !ranking.others.is_empty() {
        let total = ranking.others.iter().map(|row| row.summary.total).sum();
        names.push((format!("other ({} more)", count(ranking.others.len())), total));
    }
    names
}

impl Panel {
    fn new(
        gpu: &Gpu<'_>,
        ranking: &Ranking,
        slow: &[usize],
        window: Interval,
        width: usize,
        colour_by: ColourBy,
    ) -> Self {
        let mut of_name = gpu.trace.names.map(|_| None);
        for (position, ranked) in ranking.rows.iter().chain(&ranking.others).enumerate() {
            let factor = if colour_by == ColourBy::Relative { 1.0 / ranked.summary.median.max(1.0) } else { 1.0 };
            of_name[ranked.name.index()] = Some((position.min(ranking.rows.len()), factor));
        }
        let of_op = gpu.trace.ops.map(|op| of_name[op.name.index()].filter(|_| op.kind.is_compute()));

        let empty = PixelRow::new(window, width);
        let rows = vec![empty.clone(); ranking.rows.len() + 1];
        let mut panel =
            Self { any_work: empty.clone(), compute: empty, busy: Union::default(), slow: rows.clone(), rows };
        for event in gpu.work() {
            panel.busy.add(event.time);
            panel.any_work.add(event.time, 0.0);
            if let Some((row, factor)) = of_op[event.what.index()] {
                panel.compute.add(event.time, 0.0);
                panel.rows[row].add(event.time, event.time.duration() as f64 * factor);
            }
        }
        for event in slow.iter().map(|&position| gpu.get(position)) {
            if let Some(((row, factor), time)) = of_op[event.what.index()].zip(event.time.intersection(window)) {
                let middle = time.start + time.duration() / 2;
                panel.slow[row].add(Interval::new(middle, middle), event.time.duration() as f64 * factor);
            }
        }
        panel
    }
}

fn colour_bar(page: &mut Page, area: Rect, scale: LogScale, colour_by: ColourBy, palette: Palette) {
    let (title, units) = match colour_by {
        ColourBy::Duration => ("longest launch", TIME_UNITS),
        ColourBy::Relative => ("longest launch ÷ its kernel's median", &["×"][..]),
    };
    page.scene.text(area.x - GAP, area.middle(), Align::Right, Style::NOTE, title);
    let width = area.width / Palette::STEPS as f32;
    for step in 0..Palette::STEPS {
        let colour = palette.at(step as f64 / (Palette::STEPS - 1) as f64);
        page.scene.rect(Rect { x: area.x + step as f32 * width, width, ..area }, colour);
    }
    // The ends say what green and red stand for; round values go between them where there is room.
    let end = |position: f64| {
        let value = scale.value(position);
        let label =
            if colour_by == ColourBy::Duration { duration(value.round() as i64) } else { format!("{value:.0}×") };
        Tick { position, label }
    };
    let between = |tick: &Tick| !tick.label.is_empty() && (0.22..0.78).contains(&tick.position);
    let inner = scale.ticks(9, units).into_iter().filter(between).map(|tick| (tick, Align::Centre));
    for (tick, align) in inner.chain([(end(0.0), Align::Left), (end(1.0), Align::Right)]) {
        let x = across(area, tick.position).clamp(area.x + 0.5, area.right() - 0.5);
        page.scene.upright(x, area.bottom(), area.bottom() + 4.0, RULE);
        page.scene.text(x, area.bottom() + 13.0, align, Style::SMALL, &tick.label);
    }
}
