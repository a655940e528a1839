//! A row of pixels as bars: as high as the pixel was busy, so that ink stands for time.

use gpusight_model::Pixel;

use crate::colour::Colour;
use crate::scene::{Rect, Scene, snap};

/// Anything at all gets a bar this high, or it could not be seen.
const LEAST_HEIGHT: f32 = 2.0;
/// A bar with no other this near gets a dot's size, as one pixel alone is overlooked.
const LONE_DISTANCE: usize = 40;
const LONE_SIZE: [f32; 2] = [2.0, 4.0];

/// Draws one bar for each of `pixels`, which are as many as `area` is wide.
pub(super) fn draw(scene: &mut Scene, area: Rect, pixels: &[Pixel], colour: impl Fn(f64) -> Colour) {
    let mut bars = Vec::new();
    for (x, pixel) in pixels.iter().enumerate() {
        let Some(weight) = pixel.heaviest else { continue };
        let near = &pixels[x.saturating_sub(LONE_DISTANCE)..pixels.len().min(x + LONE_DISTANCE + 1)];
        let is_lone = near.iter().filter(|pixel| pixel.heaviest.is_some()).count() <= 2 && pixel.busy < 0.2;
        let [width, least] = if is_lone { LONE_SIZE } else { [1.0, LEAST_HEIGHT] };
        let height = snap(area.height * pixel.busy.min(1.0) as f32).max(least);
        let left = (area.x + x as f32).min(area.right() - width);
        bars.push((colour(weight), Rect::new(left, area.bottom() - height, width, height)));
    }
    // Bars of one colour become one shape.
    bars.sort_by_key(|bar| bar.0);
    bars.into_iter().for_each(|(colour, rect)| scene.rect(rect, colour));
}
