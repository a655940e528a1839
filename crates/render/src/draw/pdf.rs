//! A scene as a PDF of one page, with searchable text and the part of the font that it uses.

use krilla::Document;
use krilla::color::rgb;
use krilla::geom::{PathBuilder, Point, Rect, Transform};
use krilla::page::PageSettings;
use krilla::paint::Fill;
use krilla::text::{Font, GlyphId, KrillaGlyph};

use super::DrawError;
use crate::colour::Colour;
use crate::font::{UNITS_PER_EM, Weight};
use crate::scene::{Scene, Shape};

/// A CSS pixel in points.
const SCALE: f32 = 0.75;

pub(super) fn encode(scene: &Scene) -> Result<Vec<u8>, DrawError> {
    let failed = |what: &str| DrawError(what.into());
    let font = |weight: Weight| Font::new(weight.data().into(), 0).ok_or_else(|| failed("the font is unsound"));
    let fonts = [font(Weight::Regular)?, font(Weight::Bold)?];
    let size =
        PageSettings::from_wh(scene.width * SCALE, scene.height * SCALE).ok_or_else(|| failed("the page is empty"))?;

    let mut document = Document::new();
    let mut page = document.start_page_with(size);
    let mut surface = page.surface();
    surface.push_transform(&Transform::from_scale(SCALE, SCALE));
    for (Colour([r, g, b]), shape) in &scene.shapes {
        surface.set_fill(Some(Fill {
            paint: rgb::Color::new(*r, *g, *b).into(),
            rule: krilla::paint::FillRule::NonZero,
            ..Fill::default()
        }));
        let mut path = PathBuilder::new();
        match shape {
            Shape::Rects(rects) => {
                rects
                    .iter()
                    .filter_map(|r| Rect::from_xywh(r.x, r.y, r.width, r.height))
                    .for_each(|rect| path.push_rect(rect));
            }
            Shape::Markers(marker, centres) => {
                let corners = marker.outline();
                for [x, y] in centres {
                    path.move_to(x + corners[0][0], y + corners[0][1]);
                    corners[1..].iter().for_each(|corner| path.line_to(x + corner[0], y + corner[1]));
                    path.close();
                }
            }
            Shape::Text { x, y, style, text } => {
                let glyphs = style.weight.glyphs(text).map(|glyph| {
                    KrillaGlyph::new(
                        GlyphId::new(glyph.id.into()),
                        glyph.advance / UNITS_PER_EM,
                        0.0,
                        0.0,
                        0.0,
                        glyph.bytes,
                        None,
                    )
                });
                let font = fonts[style.weight as usize].clone();
                surface.draw_glyphs(Point::from_xy(*x, *y), &glyphs.collect::<Vec<_>>(), font, text, style.size, false);
            }
        }
        if let Some(path) = path.finish() {
            surface.draw_path(&path);
        }
    }
    surface.pop();
    surface.finish();
    page.finish();
    document.finish().map_err(|error| DrawError(format!("{error:?}")))
}
