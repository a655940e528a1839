//! A scene as SVG.
//!
//! Text is drawn from the built-in font's outlines, so it looks the same everywhere. The same words lie over it unseen,
//! to be searched, selected and read aloud.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use gpusight_model::text::printable;
use tiny_skia::PathSegment;

use crate::colour::Colour;
use crate::font::{UNITS_PER_EM, Weight};
use crate::scene::{Scene, Shape};

pub(super) fn encode(scene: &Scene) -> String {
    let mut svg = String::new();
    // Writing to a string cannot fail.
    let _ = write(&mut svg, scene);
    svg
}

fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A length to two decimals, without trailing zeros.
fn short(length: f32) -> f32 {
    (length * 100.0).round() / 100.0
}

fn glyph_id(weight: Weight, glyph: u16) -> String {
    format!("g{}-{glyph}", weight as u8)
}

fn write(svg: &mut String, scene: &Scene) -> fmt::Result {
    let Scene { width, height, .. } = scene;
    write!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" "#)?;
    writeln!(svg, r#"width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif">"#)?;
    writeln!(svg, "<title>{}</title>", escaped(&scene.title))?;
    writeln!(svg, r##"<rect width="{width}" height="{height}" fill="#ffffff"/>"##)?;
    let mut used = BTreeSet::new();
    for (Colour([r, g, b]), shape) in &scene.shapes {
        let fill = format!(r##"fill="#{r:02x}{g:02x}{b:02x}""##);
        match shape {
            Shape::Rects(rects) => {
                write!(svg, r#"<path {fill} shape-rendering="crispEdges" d=""#)?;
                for rect in rects {
                    let [x, y, width, height] = [rect.x, rect.y, rect.width, rect.height].map(short);
                    write!(svg, "M{x} {y}h{width}v{height}H{x}z")?;
                }
                writeln!(svg, r#""/>"#)?;
            }
            Shape::Markers(marker, centres) => {
                let corners = marker.outline();
                let sides = corners
                    .windows(2)
                    .map(|side| format!("l{} {}", short(side[1][0] - side[0][0]), short(side[1][1] - side[0][1])));
                let sides: String = sides.collect();
                write!(svg, r#"<path {fill} d=""#)?;
                for [x, y] in centres {
                    write!(svg, "M{} {}{sides}z", short(x + corners[0][0]), short(y + corners[0][1]))?;
                }
                writeln!(svg, r#""/>"#)?;
            }
            Shape::Text { x, y, style, text } => {
                let x = short(*x);
                write!(svg, r#"<g {fill} transform="translate({x} {y}) scale({})">"#, style.size / UNITS_PER_EM)?;
                for glyph in style.weight.glyphs(text).filter(|glyph| &text[glyph.bytes.clone()] != " ") {
                    used.insert((style.weight, glyph.id));
                    write!(svg, r##"<use xlink:href="#{}" x="{}"/>"##, glyph_id(style.weight, glyph.id), glyph.x)?;
                }
                let (size, length) = (style.size, short(style.width(text)));
                let text = escaped(text);
                writeln!(
                    svg,
                    r#"</g><text x="{x}" y="{y}" font-size="{size}" textLength="{length}" fill-opacity="0">{text}</text>"#
                )?;
            }
        }
    }
    writeln!(svg, "<defs>")?;
    for (weight, glyph) in used {
        write!(svg, r#"<path id="{}" d=""#, glyph_id(weight, glyph))?;
        for segment in weight.outline(glyph).iter().flat_map(|path| path.segments()) {
            match segment {
                PathSegment::MoveTo(p) => write!(svg, "M{} {}", p.x, p.y),
                PathSegment::LineTo(p) => write!(svg, "L{} {}", p.x, p.y),
                PathSegment::QuadTo(a, p) => write!(svg, "Q{} {} {} {}", a.x, a.y, p.x, p.y),
                PathSegment::CubicTo(a, b, p) => write!(svg, "C{} {} {} {} {} {}", a.x, a.y, b.x, b.y, p.x, p.y),
                PathSegment::Close => write!(svg, "z"),
            }?;
        }
        writeln!(svg, r#""/>"#)?;
    }
    writeln!(svg, "</defs></svg>")
}
