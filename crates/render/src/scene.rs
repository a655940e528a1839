//! A picture as a list of shapes on white. Lengths are CSS pixels, with y pointing down.

use gpusight_model::text::{escape, is_unprintable};

use crate::colour::{Colour, INK, MUTED};
use crate::font::{UNITS_PER_EM, Weight};

/// A picture, not yet in any file format.
#[derive(Clone, Debug)]
pub struct Scene {
    pub(crate) title: String,
    pub(crate) width: f32,
    pub(crate) height: f32,
    pub(crate) shapes: Vec<(Colour, Shape)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// Rectangles that all have sharp edges.
    Rects(Vec<Rect>),
    /// One small symbol, at each of these centres.
    Markers(Marker, Vec<[f32; 2]>),
    /// A line of text, from the left end of its baseline.
    Text { x: f32, y: f32, style: Style, text: String },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rect {
    pub x: f32,
    pub y: f32,
    pub width: f32,
    pub height: f32,
}

impl Rect {
    pub fn new(x: f32, y: f32, width: f32, height: f32) -> Self {
        Self { x, y, width, height }
    }

    pub fn right(self) -> f32 {
        self.x + self.width
    }

    pub fn bottom(self) -> f32 {
        self.y + self.height
    }

    pub fn middle(self) -> f32 {
        self.y + self.height / 2.0
    }
}

/// A symbol, with its radius.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Marker {
    Dot(f32),
    Cross(f32),
    /// A triangle that points down.
    Pointer(f32),
}

impl Marker {
    /// The corners of its outline, around its centre.
    pub fn outline(self) -> Vec<[f32; 2]> {
        match self {
            Self::Dot(r) => {
                // A quarter of a twelve-sided figure, which at this size is a circle.
                quarters(&[[r, 0.0], [0.866 * r, 0.5 * r], [0.5 * r, 0.866 * r]])
            }
            Self::Cross(r) => quarters(&[[0.3 * r, 0.0], [r, 0.7 * r], [0.7 * r, r]]),
            Self::Pointer(r) => vec![[-r, -0.8 * r], [r, -0.8 * r], [0.0, r]],
        }
    }
}

/// `corners`, and the same turned by each right angle.
fn quarters(corners: &[[f32; 2]]) -> Vec<[f32; 2]> {
    let turns = [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]];
    turns
        .iter()
        .flat_map(|[cos, sin]| corners.iter().map(move |[x, y]| [x * cos - y * sin, x * sin + y * cos]))
        .collect()
}

/// How text looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Style {
    pub size: f32,
    pub weight: Weight,
    pub colour: Colour,
}

impl Style {
    pub const TITLE: Self = Self { size: 17.0, weight: Weight::Bold, colour: INK };
    pub const HEADING: Self = Self { size: 13.0, weight: Weight::Bold, colour: INK };
    pub const LABEL: Self = Self { size: 12.0, weight: Weight::Regular, colour: INK };
    pub const NOTE: Self = Self { colour: MUTED, ..Self::LABEL };
    pub const SMALL: Self = Self { size: 11.0, ..Self::NOTE };

    pub fn width(self, text: &str) -> f32 {
        self.weight.glyphs(text).map(|glyph| glyph.advance).sum::<f32>() * self.size / UNITS_PER_EM
    }

    /// `text` with what the font cannot show spelled out, and cut to at most `width`.
    pub fn fit(self, text: &str, width: f32) -> String {
        let text = escape(text, |c| is_unprintable(c) || self.weight.lacks(c));
        if self.width(&text) <= width {
            return text.into_owned();
        }
        let room = (width - self.width("…")) * UNITS_PER_EM / self.size;
        let cut =
            self.weight.glyphs(&text).find(|glyph| glyph.x + glyph.advance > room).map_or(0, |glyph| glyph.bytes.start);
        format!("{}…", &text[..cut])
    }
}

/// Which point of a text its position gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Centre,
    Right,
}

impl Scene {
    pub(crate) fn rect(&mut self, rect: Rect, colour: Colour) {
        match self.shapes.last_mut() {
            Some((last, Shape::Rects(rects))) if *last == colour => match rects.last_mut() {
                Some(left) if (left.right(), left.y, left.height) == (rect.x, rect.y, rect.height) => {
                    left.width += rect.width
                }
                _ => rects.push(rect),
            },
            _ => self.shapes.push((colour, Shape::Rects(vec![rect]))),
        }
    }

    /// An upright line, one wide.
    pub(crate) fn upright(&mut self, x: f32, top: f32, bottom: f32, colour: Colour) {
        self.rect(Rect::new(snap(x) - 0.5, top, 1.0, bottom - top), colour);
    }

    /// A level line, one high.
    pub(crate) fn level(&mut self, left: f32, right: f32, y: f32, colour: Colour) {
        self.rect(Rect::new(left, snap(y) - 0.5, right - left, 1.0), colour);
    }

    pub(crate) fn markers(&mut self, marker: Marker, centres: Vec<[f32; 2]>, colour: Colour) {
        if !centres.is_empty() {
            self.shapes.push((colour, Shape::Markers(marker, centres)));
        }
    }

    /// Writes a line of text whose middle is at height `y`, and returns its width.
    pub(crate) fn text(&mut self, x: f32, y: f32, align: Align, style: Style, text: &str) -> f32 {
        let text = style.fit(text, f32::INFINITY);
        let width = style.width(&text);
        let x = match align {
            Align::Left => x,
            Align::Centre => x - width / 2.0,
            Align::Right => x - width,
        };
        if !text.is_empty() {
            self.shapes.push((style.colour, Shape::Text { x, y: snap(y + 0.36 * style.size), style, text }));
        }
        width
    }
}

/// The nearest edge of a PNG's pixels, of which there are two to a unit.
pub(crate) fn snap(length: f32) -> f32 {
    (length * 2.0).round() / 2.0
}
