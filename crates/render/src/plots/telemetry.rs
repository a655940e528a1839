//! Sampled counters over time, a strip for each.

use gpusight_analysis::diagnosis::GpuTime;
use gpusight_analysis::levels::{Levels, states};
use gpusight_analysis::telemetry::Energy;
use gpusight_analysis::{Gpu, Job, breakdown};
use gpusight_model::live::{Basic, Labels};
use gpusight_model::units::share;
use gpusight_model::{Counter, Interval, Unit, condition};

use super::page::{MARGIN, Page, WIDTH, at_time, widest};
use crate::axis::time_ticks;
use crate::colour::{BAND, BLUE, GRID, ORANGE, PALE_BLUE};
use crate::scene::{Align, Rect, Scene, Style, snap};

/// The least and the most room for names, and that for the values at the ends of a strip.
const NAME_WIDTHS: [f32; 2] = [215.0, 440.0];
const VALUE_WIDTH: f32 = 75.0;
/// The heights of a strip for a counter that every GPU has, for any other, and for one state.
const TALL: f32 = 72.0;
const LOW: f32 = 36.0;
const STATE: f32 = 16.0;
const BETWEEN: f32 = 10.0;
/// With more strips than this, a picture would be too tall for any viewer.
const MOST_STRIPS: usize = 160;
const MOST_STATES: usize = 16;

/// The least and the greatest value in each column of pixels. A value holds until the next sample.
fn columns(counter: &Counter, value: impl Fn(f64) -> f64, area: Rect, window: Interval) -> Vec<Option<[f64; 2]>> {
    let mut columns: Vec<Option<[f64; 2]>> = vec![None; area.width as usize];
    let column = |time| ((at_time(area, window, time) - area.x) as usize).min(area.width as usize - 1);
    for (at, (&time, &own)) in
        counter.times.iter().zip(&counter.values).enumerate().filter(|(_, sample)| !sample.1.is_nan())
    {
        let (value, until) = (value(own), counter.times.get(at + 1).copied().unwrap_or(time));
        for range in &mut columns[column(time)..=column(until)] {
            *range = Some(range.map_or([value; 2], |[low, high]| [low.min(value), high.max(value)]));
        }
    }
    columns
}

struct Strips {
    page: Page,
    window: Interval,
    /// Where the strips begin.
    left: f32,
    drawn: usize,
}

impl Strips {
    fn begin(&mut self, name: &str, note: &str, height: f32) -> Rect {
        let area = self.page.take(self.left, WIDTH - MARGIN, height);
        self.page.y += if height > STATE { BETWEEN } else { 4.0 };
        self.drawn += 1;
        let scene = &mut self.page.scene;
        scene.rect(area, BAND);
        for tick in time_ticks(self.window, (area.width / 80.0) as usize).0 {
            scene.upright(super::page::across(area, tick.position), area.y, area.bottom(), GRID);
        }
        let above = if note.is_empty() { 0.0 } else { 8.0 };
        scene.text(
            MARGIN,
            area.middle() - above,
            Align::Left,
            Style::LABEL,
            &Style::LABEL
                .fit(name, if note.is_empty() { self.left - MARGIN - 8.0 } else { self.left - MARGIN - VALUE_WIDTH }),
        );
        scene.text(
            MARGIN,
            area.middle() + above,
            Align::Left,
            Style::SMALL,
            &Style::SMALL.fit(note, self.left - MARGIN - VALUE_WIDTH),
        );
        area
    }

    fn amount(&mut self, counter: &Counter, levels: Levels, height: f32) {
        let show = |value| counter.unit.show(value);
        let area = self.begin(&counter.name, &format!("mean {}, peak {}", show(levels.mean), show(levels.max)), height);
        // A temperature has no natural zero, so it is a line in its own range, and not an area.
        let is_area = counter.unit != Unit::Celsius;
        let [bottom, top] = match counter.unit {
            Unit::Celsius => [(levels.min / 5.0).floor() * 5.0, (levels.max / 5.0).floor() * 5.0 + 5.0],
            Unit::Percent => [levels.min.min(0.0), levels.max.max(100.0)],
            _ => [levels.min.min(0.0), if levels.max > 0.0 { levels.max } else { 1.0 }],
        };
        let y =
            |value: f64| snap(area.bottom() - 1.0 - (area.height - 2.0) * ((value - bottom) / (top - bottom)) as f32);
        let (columns, scene) = (columns(counter, |value| value, area, self.window), &mut self.page.scene);
        let placed = || (0..).zip(&columns).filter_map(|(x, range)| Some((area.x + x as f32, (*range)?)));
        for (x, [_, high]) in placed().filter(|_| is_area) {
            scene.rect(Rect::new(x, y(high), 1.0, area.bottom() - y(high)), PALE_BLUE);
        }
        placed()
            .for_each(|(x, [low, high])| scene.rect(Rect::new(x, y(high) - 0.5, 1.0, y(low) - y(high) + 1.5), BLUE));
        scene.text(area.x - 8.0, area.y + 5.0, Align::Right, Style::SMALL, &show(top));
        scene.text(area.x - 8.0, area.bottom() - 5.0, Align::Right, Style::SMALL, &show(bottom));
    }

    fn states(&mut self, counter: &Counter) {
        for (state, name) in states(counter).into_iter().take(MOST_STATES) {
            let area = self.begin(&format!("{}: {name}", counter.name), "", STATE);
            let is_on = |value: f64| {
                if let Labels::Flags(_) = counter.labels { value as u64 & state != 0 } else { value as u64 == state }
            };
            let columns = columns(counter, |value| u8::from(is_on(value)).into(), area, self.window);
            for (x, _) in (0..).zip(columns).filter(|(_, range)| range.is_some_and(|range| range[1] > 0.0)) {
                let colour = if let Labels::Flags(_) = counter.labels { ORANGE } else { BLUE };
                self.page.scene.rect(Rect::new(area.x + x as f32, area.y + 2.0, 1.0, area.height - 4.0), colour);
            }
        }
        self.page.y += BETWEEN - 4.0;
    }

    /// A GPU's or the host's. What never changes is only listed, unless every GPU has it.
    fn panel(&mut self, title: &str, counters: &[(&Counter, Levels)]) {
        self.page.heading(title, "");
        let (top, mut constants) = (self.page.y, Vec::new());
        for &(counter, levels) in counters {
            let is_main = Basic::MAIN.iter().any(|basic| basic.name() == counter.name);
            if levels.min == levels.max && !is_main {
                constants.push(format!(
                    "{} {}",
                    counter.name,
                    counter.labels.show(levels.min).unwrap_or_else(|| counter.unit.show(levels.min))
                ));
            } else if self.drawn >= MOST_STRIPS {
                constants.push(format!("{} (no room)", counter.name));
            } else if counter.labels == Labels::None {
                self.amount(counter, levels, if is_main { TALL } else { LOW });
            } else {
                self.states(counter);
            }
        }
        if self.page.y > top {
            self.page.y -= BETWEEN - 2.0;
            let axis = self.page.take(self.left, WIDTH - MARGIN, 0.0);
            self.page.time_axis(axis, self.window);
        }
        let mut lines = Vec::from_iter(constants.first().map(|first| format!("Constant: {first}")));
        for next in constants.iter().skip(1) {
            match lines.last_mut().filter(|line| Style::NOTE.width(&format!("{line}, {next},")) <= WIDTH - 2.0 * MARGIN)
            {
                Some(line) => *line += &format!(", {next}"),
                None => lines.push(next.clone()),
            }
        }
        let has = |basic: &Basic| counters.iter().any(|(counter, _)| counter.name == basic.name());
        let lacking =
            Basic::chosen(|_| false).into_iter().filter(|basic| counters[0].0.device.is_some() && !has(basic));
        lines.extend(
            lacking
                .map(|basic| basic.name().to_owned())
                .reduce(|a, b| format!("{a}, {b}"))
                .map(|names| format!("Unavailable: {names}")),
        );
        let remarked = counters.iter().filter(|(counter, _)| counter.name != Basic::MemoryTotal.name());
        lines.extend(
            remarked.filter_map(|(counter, _)| Some(format!("{}: {}", counter.name, counter.remark.as_ref()?))),
        );
        lines
            .iter()
            .take(2 * MOST_STATES)
            .for_each(|line| self.page.caption(&Style::NOTE.fit(line, WIDTH - 2.0 * MARGIN)));
    }
}

/// The share of each pixel's time in which the trace has work on this GPU.
fn traced(job: &Job<'_>, gpu: &Gpu<'_>, window: Interval) -> Counter {
    const PARTS: i64 = 400;
    let times = Vec::from_iter((0..=PARTS).map(|part| window.start + window.duration() / PARTS * part));
    let parts = times.windows(2).map(|pair| Interval::new(pair[0], pair[1]));
    let shares = breakdown::within(gpu, &job.classes, parts)
        .into_iter()
        .map(|part| share(part.busy_ns(), window.duration() / PARTS));
    let values = shares.chain([f64::NAN]).collect();
    Counter {
        name: "Work in the trace".into(),
        unit: Unit::Percent,
        device: Some(gpu.device.id),
        times,
        values,
        ..Counter::default()
    }
}

/// A panel for each GPU, and one for the host. `gpus` are those with traced work.
pub(super) fn telemetry<'a>(
    job: &Job<'_>,
    gpus: impl Iterator<Item = (&'a Gpu<'a>, &'a GpuTime)>,
    name: &str,
) -> Option<Scene> {
    let (trace, gpus) = (job.trace, Vec::from_iter(gpus));
    let times = trace
        .counters
        .iter()
        .filter_map(|counter| Some(Interval::new(*counter.times.first()?, *counter.times.last()?)));
    // Readings that end before the work does must show as missing.
    let extent = gpus.iter().map(|gpu| gpu.1.span).fold(times.reduce(Interval::hull)?, Interval::hull);
    let window = if extent.duration() > 0 {
        extent
    } else {
        Interval::new(extent.start - 500_000_000, extent.end + 500_000_000)
    };
    let names =
        widest(Style::LABEL, trace.counters.iter().map(|counter| &counter.name)).clamp(NAME_WIDTHS[0], NAME_WIDTHS[1]);
    let mut strips = Strips { page: Page::new("Counters", name), window, left: MARGIN + names + VALUE_WIDTH, drawn: 0 };
    strips
        .page
        .caption("A reading is drawn over the period that ends with it. Where a strip is empty, there was none.");
    if let Some(conditions) = condition::line(&trace.about.conditions) {
        strips.page.caption(&Style::NOTE.fit(&conditions, WIDTH - 2.0 * MARGIN));
    }
    let mut work = Vec::new();
    for (gpu, time) in gpus {
        let id = gpu.device.id;
        work.push(traced(job, gpu, window));
        if let Some(energy) = time.steps.as_ref().and_then(|steps| Energy::of(trace, id, steps).phrase(trace, id)) {
            strips.page.caption(&Style::NOTE.fit(&format!("Energy of GPU {id}: {energy}"), WIDTH - 2.0 * MARGIN));
        }
    }
    let owners = trace.devices.iter().map(|device| (Some(device.id), device.title())).chain([(None, "Host".into())]);
    for (owner, title) in owners {
        let own = work.iter().chain(&trace.counters).filter(|counter| counter.device == owner);
        let own: Vec<_> = own.filter_map(|counter| Some((counter, Levels::of(counter)?))).collect();
        if !own.is_empty() {
            strips.panel(&title, &own);
        }
    }
    Some(strips.page.finish())
}
