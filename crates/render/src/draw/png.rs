//! A scene as a PNG.
//!
//! Rectangles are filled row by row. A glyph or marker is rasterised once, and then stamped wherever it occurs.

use rustc_hash::FxHashMap;
use tiny_skia::{FillRule, Mask, Path, PathBuilder, Transform};

use super::DrawError;
use crate::colour::Colour;
use crate::font::UNITS_PER_EM;
use crate::scene::{Marker, Rect, Scene, Shape};

const SCALE: f32 = 2.0;
/// A glyph is placed to a quarter of a pixel, or the gaps between letters would be visibly uneven.
const PHASES: f32 = 4.0;

pub(super) fn encode(scene: &Scene) -> Result<Vec<u8>, DrawError> {
    let (width, height) = ((scene.width * SCALE) as usize, (scene.height * SCALE) as usize);
    let mut canvas = Canvas { width, height, pixels: vec![[255; 3]; width * height] };
    let mut glyphs = FxHashMap::default();
    for (colour, shape) in &scene.shapes {
        match shape {
            Shape::Rects(rects) => rects.iter().for_each(|&rect| canvas.fill(rect, *colour)),
            Shape::Markers(marker, centres) => {
                let Some(stamp) = outline(*marker).and_then(|path| Stamp::new(path, SCALE, 0.0)) else { continue };
                centres
                    .iter()
                    .for_each(|[x, y]| canvas.stamp(&stamp, (x * SCALE).round(), (y * SCALE).round(), *colour));
            }
            Shape::Text { x, y, style, text } => {
                let scale = style.size * SCALE / UNITS_PER_EM;
                for glyph in style.weight.glyphs(text) {
                    let left = ((x * SCALE + glyph.x * scale) * PHASES).round() / PHASES;
                    let phase = left - left.floor();
                    let stamp =
                        glyphs.entry((style.weight, glyph.id, scale.to_bits(), phase.to_bits())).or_insert_with(|| {
                            style.weight.outline(glyph.id).and_then(|path| Stamp::new(path, scale, phase))
                        });
                    stamp.iter().for_each(|stamp| canvas.stamp(stamp, left.floor(), y * SCALE, *colour));
                }
            }
        }
    }
    canvas.compress().map_err(|error| DrawError(error.to_string()))
}

fn outline(marker: Marker) -> Option<Path> {
    let mut path = PathBuilder::new();
    for (corner, [x, y]) in marker.outline().into_iter().enumerate() {
        if corner == 0 { path.move_to(x, y) } else { path.line_to(x, y) }
    }
    path.close();
    path.finish()
}

/// How much of each pixel a small shape covers.
struct Stamp {
    mask: Mask,
    left: f32,
    top: f32,
}

impl Stamp {
    fn new(path: Path, scale: f32, shift: f32) -> Option<Self> {
        let path = path.transform(Transform::from_scale(scale, scale).post_translate(shift, 0.0))?;
        let bounds = path.bounds().round_out()?;
        let (left, top) = (bounds.left() as f32, bounds.top() as f32);
        let mut mask = Mask::new(bounds.width(), bounds.height())?;
        mask.fill_path(&path, FillRule::Winding, true, Transform::from_translate(-left, -top));
        Some(Self { mask, left, top })
    }
}

struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    fn fill(&mut self, rect: Rect, colour: Colour) {
        let edge = |length: f32, limit: usize| ((length * SCALE).round() as usize).min(limit);
        let (left, right) = (edge(rect.x, self.width), edge(rect.right(), self.width));
        for y in edge(rect.y, self.height)..edge(rect.bottom(), self.height) {
            self.pixels[y * self.width..][left..right.max(left)].fill(colour.0);
        }
    }

    fn stamp(&mut self, stamp: &Stamp, x: f32, y: f32, colour: Colour) {
        let inside = |at: isize, limit: usize| usize::try_from(at).ok().filter(|&at| at < limit);
        let rows = stamp.mask.data().chunks(stamp.mask.width() as usize);
        for (y, row) in ((y + stamp.top) as isize..).zip(rows) {
            for (x, &cover) in ((x + stamp.left) as isize..).zip(row).filter(|(_, cover)| **cover > 0) {
                let (Some(x), Some(y)) = (inside(x, self.width), inside(y, self.height)) else { continue };
                let cover = u16::from(cover);
                for (below, above) in self.pixels[y * self.width + x].iter_mut().zip(colour.0) {
                    *below = ((u16::from(*below) * (255 - cover) + u16::from(above) * cover + 127) / 255) as u8;
                }
            }
        }
    }

    fn compress(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        // Most rows of a plot repeat the one above, so trying other filters would only take time.
        encoder.set_filter(png::Filter::Up);
        encoder.set_deflate_compression(png::DeflateCompression::Level(2));
        let per_metre = (96.0 * SCALE / 0.0254) as u32;
        encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        Ok(bytes)
    }
}
