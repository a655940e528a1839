//! The built-in font, DejaVu Sans: how wide text is, and the outlines of its glyphs.

use std::sync::LazyLock;

use tiny_skia::{Path, PathBuilder};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

/// DejaVu's outlines are drawn on a grid of so many units to the em.
pub(crate) const UNITS_PER_EM: f32 = 2048.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Weight {
    Regular,
    Bold,
}

/// A glyph of a line of text. Lengths are in the font's units.
pub(crate) struct Glyph {
    pub id: u16,
    pub x: f32,
    pub advance: f32,
    /// Its character's place in the text.
    pub bytes: std::ops::Range<usize>,
}

impl Weight {
    pub fn data(self) -> &'static [u8] {
        match self {
            Self::Regular => dejavu::sans::regular(),
            Self::Bold => dejavu::sans::bold(),
        }
    }

    fn face(self) -> &'static Face<'static> {
        static FACES: LazyLock<[Face<'static>; 2]> = LazyLock::new(|| {
            [Weight::Regular, Weight::Bold]
                .map(|weight| Face::parse(weight.data(), 0).expect("the built-in font is sound"))
        });
        &FACES[self as usize]
    }

    /// Whether `c` would be drawn as an empty box, or as nothing.
    pub fn lacks(self, c: char) -> bool {
        let face = self.face();
        face.glyph_index(c).is_none_or(|glyph| c != ' ' && face.glyph_bounding_box(glyph).is_none())
    }

    pub fn glyphs(self, text: &str) -> impl Iterator<Item = Glyph> {
        let face = self.face();
        text.char_indices().scan(0.0, |x, (at, c)| {
            let id = face.glyph_index(c).unwrap_or_default();
            let advance = face.glyph_hor_advance(id).unwrap_or(0).into();
            *x += advance;
            Some(Glyph { id: id.0, x: *x - advance, advance, bytes: at..at + c.len_utf8() })
        })
    }

    /// The outline of a glyph, with y pointing down; `None` for a space.
    pub fn outline(self, glyph: u16) -> Option<Path> {
        let mut outline = Outline(PathBuilder::new());
        self.face().outline_glyph(GlyphId(glyph), &mut outline)?;
        outline.0.finish()
    }
}

struct Outline(PathBuilder);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, -y);
    }
    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, -y);
    }
    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, -y1, x, -y);
    }
    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, -y1, x2, -y2, x, -y);
    }
    fn close(&mut self) {
        self.0.close();
    }
}
