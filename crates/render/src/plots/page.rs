//! What every plot has: a title, headings, axes and a legend, laid out from the top down.

use gpusight_model::Interval;

use crate::axis::{Tick, time_ticks};
use crate::colour::{Colour, GRID, RULE};
use crate::scene::{Align, Marker, Rect, Scene, Style};

pub(super) const WIDTH: f32 = 1200.0;
pub(super) const MARGIN: f32 = 24.0;
/// Between columns of text.
pub(super) const GAP: f32 = 12.0;

pub(super) struct Page {
    pub scene: Scene,
    /// Everything above this is taken.
    pub y: f32,
}

/// How a legend shows a kind of mark.
#[derive(Clone, Copy)]
pub(super) enum Swatch {
    Box(Colour),
    Marker(Marker, Colour),
}

/// The width of the widest of these texts.
pub(super) fn widest<S: AsRef<str>>(style: Style, texts: impl IntoIterator<Item = S>) -> f32 {
    texts.into_iter().map(|text| style.width(text.as_ref())).fold(0.0, f32::max).ceil()
}

/// Where a position from 0 to 1 lies across `area`.
pub(super) fn across(area: Rect, position: f64) -> f32 {
    area.x + area.width * position as f32
}

/// Where `time` lies across an `area` that shows `window`.
pub(super) fn at_time(area: Rect, window: Interval, time: i64) -> f32 {
    across(area, (time.clamp(window.start, window.end) - window.start) as f64 / window.duration() as f64)
}

impl Page {
    /// Begins a page with its title, and beside that the trace's name.
    pub fn new(title: &str, trace_name: &str) -> Self {
        let scene = Scene { title: format!("{title}: {trace_name}"), width: WIDTH, height: 0.0, shapes: Vec::new() };
        let mut page = Self { scene, y: MARGIN + 16.0 };
        let taken = page.scene.text(MARGIN, MARGIN + 6.0, Align::Left, Style::TITLE, title);
        let name = Style::NOTE.fit(trace_name, WIDTH - 2.0 * MARGIN - taken - 2.0 * GAP);
        page.scene.text(WIDTH - MARGIN, MARGIN + 8.0, Align::Right, Style::NOTE, &name);
        page
    }

    /// A line that says how to read the plot.
    pub fn caption(&mut self, text: &str) {
        self.scene.text(MARGIN, self.y + 12.0, Align::Left, Style::NOTE, text);
        self.y += 18.0;
    }

    /// Begins a panel.
    pub fn heading(&mut self, heading: &str, note: &str) {
        let heading = Style::HEADING.fit(heading, WIDTH / 2.0);
        let left = MARGIN + GAP + self.scene.text(MARGIN, self.y + 28.0, Align::Left, Style::HEADING, &heading);
        self.scene.text(left, self.y + 28.5, Align::Left, Style::NOTE, &Style::NOTE.fit(note, WIDTH - MARGIN - left));
        self.y += 44.0;
    }

    /// Takes the next `height` of the page, between `left` and `right`.
    pub fn take(&mut self, left: f32, right: f32, height: f32) -> Rect {
        self.y += height;
        Rect::new(left, self.y - height, right - left, height)
    }

    /// Upright grid lines over `area`, and the axis under it.
    pub fn x_axis(&mut self, area: Rect, ticks: &[Tick]) {
        let major = || ticks.iter().filter(|tick| !tick.label.is_empty());
        major().for_each(|tick| self.scene.upright(across(area, tick.position), area.y, area.bottom(), GRID));
        self.scene.level(area.x, area.right(), area.bottom() + 0.5, RULE);
        for tick in ticks {
            let length = if tick.label.is_empty() { 3.5 } else { 6.0 };
            self.scene.upright(across(area, tick.position), area.bottom(), area.bottom() + length, RULE);
        }
        for tick in major() {
            let x = across(area, tick.position).min(WIDTH - 4.0 - Style::SMALL.width(&tick.label) / 2.0);
            self.scene.text(x, area.bottom() + 15.0, Align::Centre, Style::SMALL, &tick.label);
        }
        self.y = self.y.max(area.bottom() + 22.0);
    }

    /// Level grid lines over `area`, labelled on its left.
    pub fn y_axis(&mut self, area: Rect, ticks: &[Tick]) {
        for tick in ticks.iter().filter(|tick| !tick.label.is_empty()) {
            let y = area.bottom() - area.height * tick.position as f32;
            self.scene.level(area.x, area.right(), y, GRID);
            self.scene.text(area.x - 8.0, y, Align::Right, Style::SMALL, &tick.label);
        }
    }

    /// An x axis on the trace's clock, which is the one that `--from` and `--to` take.
    pub fn time_axis(&mut self, area: Rect, window: Interval) {
        let (ticks, origin) = time_ticks(window, (area.width / 80.0) as usize);
        self.x_axis(area, &ticks);
        if origin != 0 {
            self.axis_title(area, &format!("time after {} s", origin / 1_000_000_000));
        }
    }

    /// Says what the x axis just drawn measures.
    pub fn axis_title(&mut self, area: Rect, title: &str) {
        self.scene.text(across(area, 0.5), self.y + 10.0, Align::Centre, Style::NOTE, title);
        self.y += 18.0;
    }

    /// One entry of a legend, from `x` on; returns where the next may begin.
    pub fn key(&mut self, x: f32, y: f32, swatch: Swatch, label: &str) -> f32 {
        match swatch {
            Swatch::Box(colour) => self.scene.rect(Rect::new(x, y - 5.0, 10.0, 10.0), colour),
            Swatch::Marker(marker, colour) => self.scene.markers(marker, vec![[x + 5.0, y]], colour),
        }
        (x + 16.0 + self.scene.text(x + 16.0, y, Align::Left, Style::NOTE, label) + 18.0).round()
    }

    pub fn finish(mut self) -> Scene {
        self.scene.height = (self.y + MARGIN - 6.0).ceil();
        self.scene
    }
}
