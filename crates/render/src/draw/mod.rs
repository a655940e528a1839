//! A scene in each file format.

mod pdf;
mod png;
mod svg;

use crate::Scene;

/// The file formats of pictures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ImageFormat {
    /// Pixels, two to each unit of the scene.
    #[default]
    Png,
    /// Vectors for the web.
    Svg,
    /// Vectors for print.
    Pdf,
}

/// An encoder refused a scene.
#[derive(Debug, thiserror::Error)]
#[error("could not draw the picture: {0}")]
pub struct DrawError(String);

impl ImageFormat {
    /// The usual end of a file's name.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Svg => "svg",
            Self::Pdf => "pdf",
        }
    }

    /// The bytes of a file that shows `scene`.
    pub fn encode(self, scene: &Scene) -> Result<Vec<u8>, DrawError> {
        match self {
            Self::Png => png::encode(scene),
            Self::Svg => Ok(svg::encode(scene).into_bytes()),
            Self::Pdf => pdf::encode(scene),
        }
    }
}
