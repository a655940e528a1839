//! Colours. Every colour that carries data has a contrast of at least 3:1 on white.

/// Red, green and blue in sRGB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Colour(pub [u8; 3]);

pub(crate) const fn hex(rgb: u32) -> Colour {
    Colour([(rgb >> 16) as u8, (rgb >> 8) as u8, rgb as u8])
}

pub(crate) const INK: Colour = hex(0x1d232b);
pub(crate) const MUTED: Colour = hex(0x5f6975);
pub(crate) const RULE: Colour = hex(0xb4bcc6);
pub(crate) const GRID: Colour = hex(0xe2e6eb);
pub(crate) const BAND: Colour = hex(0xf5f6f8);
pub(crate) const SLATE: Colour = hex(0x39465a);
pub(crate) const SKY: Colour = hex(0x4a97d2);
pub(crate) const BLUE: Colour = hex(0x1f5fa8);
pub(crate) const PALE_BLUE: Colour = hex(0xcfe0f3);
pub(crate) const PURPLE: Colour = hex(0x9a5fc9);
pub(crate) const ORANGE: Colour = hex(0xd9690f);

/// The colour of a cell of a heat map, from 0 to 1. Its cells have each other for a background, so the least is pale.
pub(crate) fn heat(position: f64) -> Colour {
    between([0xfff6e0, 0xfcc46b, 0xee7d2b, 0xbe2a22, 0x5c0a1c].map(hex), position)
}

fn between(stops: [Colour; 5], position: f64) -> Colour {
    let along = position.clamp(0.0, 1.0) * 4.0;
    let stop = (along as usize).min(3);
    let (Colour(from), Colour(to)) = (stops[stop], stops[stop + 1]);
    Colour(
        [0, 1, 2].map(|c| {
            (f64::from(from[c]) + (f64::from(to[c]) - f64::from(from[c])) * (along - stop as f64)).round() as u8
        }),
    )
}

/// The colours from the shortest launch to the longest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Palette {
    /// From green to red.
    #[default]
    GreenToRed,
    /// From blue to orange, which those who confuse red and green can tell apart.
    BlueToOrange,
}

impl Palette {
    /// A scale has this many colours, so that neighbouring bars can share one shape.
    pub(crate) const STEPS: usize = 64;

    /// The colour at `position`, from 0 to 1.
    pub(crate) fn at(self, position: f64) -> Colour {
        let stops: [Colour; 5] = match self {
            Self::GreenToRed => [0x0b7d45, 0x4f9d2f, 0xa8920a, 0xe0700f, 0xcb1620],
            Self::BlueToOrange => [0x173f8a, 0x3379c4, 0x84889a, 0xa8854a, 0xdb7400],
        }
        .map(hex);
        let last_step = (Self::STEPS - 1) as f64;
        between(stops, (position.clamp(0.0, 1.0) * last_step).round() / last_step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As WCAG 2 defines it.
    fn contrast_on_white(Colour(rgb): Colour) -> f64 {
        let [r, g, b] = rgb
            .map(|c| f64::from(c) / 255.0)
            .map(|c| if c <= 0.04045 { c / 12.92 } else { ((c + 0.055) / 1.055).powf(2.4) });
        1.05 / (0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05)
    }

    #[test]
    fn every_colour_of_a_scale_shows_on_white() {
        for palette in [Palette::GreenToRed, Palette::BlueToOrange] {
            for step in 0..=200 {
                let colour = palette.at(f64::from(step) / 200.0);
                assert!(contrast_on_white(colour) >= 3.0, "{colour:?}");
            }
        }
    }
}
