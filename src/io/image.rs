use std::path::Path;

use image::codecs::png::PngEncoder;
use image::{
    DynamicImage, ExtendedColorType, ImageDecoder, ImageEncoder, ImageFormat, ImageReader, ImageResult,
};
use ndarray::{ArrayView2, ArrayView3};

use super::write_whole;
use crate::{Error, ImageView, Result, Size};

/// A decoded photograph, upright.
#[derive(Clone, Debug)]
pub struct Image(image::RgbImage);

impl Image {
    /// The pixels.
    pub fn view(&self) -> ImageView<'_> {
        ImageView::rgb(&self.0, Size::new(self.0.width() as usize, self.0.height() as usize))
            .expect("checked when read")
    }
}

/// Whether the extension of `path` is that of a format that [`read_image`] reads.
pub fn is_image_name(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// Reads an image, whatever its extension says, and applies its EXIF orientation.
///
/// # Errors
/// [`Error::File`] if it is missing, damaged or no image.
pub fn read_image(path: impl AsRef<Path>) -> Result<Image> {
    let path = path.as_ref();
    let decode = || -> ImageResult<_> {
        let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(image.into_rgb8())
    };
    let image = decode().map_err(|cause| Error::file(path, cause))?;
    Size::new(image.width() as usize, image.height() as usize)
        .require_usable("image")
        .map_err(|cause| Error::file(path, cause))?;
    Ok(Image(image))
}

/// Writes `[row, column]` values as a 16-bit grey PNG.
///
/// # Errors
/// [`Error::File`] if a value needs more than 16 bits or the file cannot be written.
pub fn write_labels_png(path: &Path, labels: ArrayView2<'_, u32>) -> Result<()> {
    let narrow = |&label| {
        u16::try_from(label)
            .map_err(|_| Error::file(path, format!("label {label} does not fit a 16-bit PNG")))
    };
    let samples = labels.iter().map(narrow).collect::<Result<Vec<u16>>>()?;
    write_png(path, bytemuck::cast_slice(&samples), Size::of(labels.shape()), ExtendedColorType::L16)
}

/// Writes `[row, column, 3]` colours as a PNG.
///
/// # Errors
/// [`Error::File`] if the file cannot be written; [`Error::Invalid`] without three channels.
pub fn write_rgb_png(path: &Path, rgb: ArrayView3<'_, u8>) -> Result<()> {
    if rgb.dim().2 != 3 {
        return Err(Error::invalid("rgb", format!("has {} channels, but must have 3", rgb.dim().2)));
    }
    let packed = rgb.as_standard_layout();
    write_png(
        path,
        packed.as_slice().expect("made row-major"),
        Size::of(rgb.shape()),
        ExtendedColorType::Rgb8,
    )
}

fn write_png(path: &Path, bytes: &[u8], size: Size, colour: ExtendedColorType) -> Result<()> {
    write_whole(path, |file| {
        PngEncoder::new(file).write_image(bytes, size.width as u32, size.height as u32, colour)
    })
}
