//! Events reduced to what one row of pixels can show.
//!
//! Widening a short event to a whole pixel makes an idle GPU look full, and dropping it hides the one slow launch.
//! So each pixel keeps two things: how much of it is covered, and the longest event that touches it.

use crate::{Interval, Union};

/// What happened during one pixel's time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pixel {
    /// The share of the pixel's time that at least one event covers, from 0 to 1.
    pub busy: f64,
    /// The greatest weight of the events that touch the pixel; `None` if none does.
    pub heaviest: Option<f64>,
}

/// A row of pixels over a window of time, filled with events in the order of their starts.
#[derive(Clone, Debug)]
pub struct PixelRow {
    window: Interval,
    pixels_per_ns: f64,
    union: Union,
    pixels: Vec<Pixel>,
    /// The pixel where the last event began, and a time that lies wholly in it.
    current: (usize, Interval),
}

impl PixelRow {
    /// An empty row of `width` pixels, at least one.
    pub fn new(window: Interval, width: usize) -> Self {
        let pixels_per_ns = width as f64 / window.duration().max(1) as f64;
        Self {
            window,
            pixels_per_ns,
            union: Union::default(),
            pixels: vec![Pixel::default(); width],
            current: (0, Interval::new(1, 0)),
        }
    }

    /// Adds an event. Its `weight` is usually its duration.
    #[inline(always)]
    pub fn add(&mut self, time: Interval, weight: f64) {
        // Where events are many, nearly all fall within the pixel of the one before.
        if self.current.1.contains(time) {
            let pixel = &mut self.pixels[self.current.0];
            pixel.busy += self.union.add(time).duration() as f64 * self.pixels_per_ns;
            pixel.heaviest =
                Some(pixel.heaviest.map_or(weight, |heaviest| if heaviest < weight { weight } else { heaviest }));
        } else {
            self.add_across(time, weight);
        }
    }

    fn add_across(&mut self, time: Interval, weight: f64) {
        let Some(visible) = time.intersection(self.window) else { return };
        let fresh = self.union.add(visible);
        let position = |time: i64| (time - self.window.start) as f64 * self.pixels_per_ns;
        let (left, right) = (position(visible.start), position(visible.end));
        let (fresh_left, fresh_right) = (position(fresh.start), position(fresh.end));
        let first = (left as usize).min(self.pixels.len() - 1);
        let until = self.window.start + ((first + 1) as f64 / self.pixels_per_ns) as i64 - 1;
        self.current = (first, Interval::new(visible.start, until.min(self.window.end)));
        for (x, pixel) in self.pixels.iter_mut().enumerate().skip(first) {
            let edge = x as f64;
            pixel.busy += (fresh_right.min(edge + 1.0) - fresh_left.max(edge)).max(0.0);
            if pixel.heaviest.is_none_or(|heaviest| heaviest < weight) {
                pixel.heaviest = Some(weight);
            }
            if right <= edge + 1.0 {
                break;
            }
        }
    }

    /// The pixels, from left to right.
    pub fn pixels(&self) -> &[Pixel] {
        &self.pixels
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn pixels_equal_counting_every_nanosecond(mut spans in prop::collection::vec((0..128i64, 1..40i64), 0..20)) {
            spans.sort();
            let mut row = PixelRow::new(Interval::new(0, 128), 16);
            for &(start, length) in &spans {
                row.add(Interval::new(start, start + length), length as f64);
            }
            for (x, pixel) in (0..).zip(row.pixels()) {
                let at = |t: i64| spans.iter().filter(move |&&(start, length)| (start..start + length).contains(&t));
                let times = x * 8..x * 8 + 8;
                prop_assert_eq!(pixel.busy, times.clone().filter(|&t| at(t).next().is_some()).count() as f64 / 8.0);
                prop_assert_eq!(pixel.heaviest, times.flat_map(at).map(|span| span.1).max().map(|ns| ns as f64));
            }
        }
    }

    #[test]
    fn events_without_length_still_show() {
        let mut row = PixelRow::new(Interval::new(0, 100), 4);
        row.add(Interval::new(-9, -5), 4.0);
        row.add(Interval::new(30, 30), 0.0);
        row.add(Interval::new(100, 100), 0.0);
        let touched: Vec<bool> = row.pixels().iter().map(|pixel| pixel.heaviest.is_some()).collect();
        assert_eq!(touched, [false, true, false, true]);
    }
}
