//! Reading photographs and masks.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek};
use std::path::Path;

use image::metadata::Orientation;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage};
use ndarray::Array2;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::{ZByteReaderTrait, ZCursor};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::run::require_available;
use crate::{Error, ImageView, Layout, Result, Run, Samples, Size};

const FORMATS: &str = "JPEG, PNG, WebP, TIFF, BMP or GIF";
const CUT_SHORT: &str = "is cut short: the file ends before the image does";

/// A decoded photograph, upright.
#[derive(Clone, Debug)]
pub struct Image(DynamicImage);

impl Image {
    /// The pixels, with the depth and alpha that the file has.
    pub fn view(&self) -> ImageView<'_> {
        let samples = (self.0.as_flat_samples_u8().map(|flat| Samples::U8(flat.samples)))
            .or_else(|| self.0.as_flat_samples_u16().map(|flat| Samples::U16(flat.samples)))
            .or_else(|| self.0.as_flat_samples_f32().map(|flat| Samples::F32(flat.samples)))
            .expect("there are three sample types");
        let layout = match self.0.color().channel_count() {
            1 => Layout::Grey,
            3 => Layout::Rgb,
            _ => Layout::Rgba,
        };
        let size = Size::new(self.0.width() as usize, self.0.height() as usize);
        ImageView::new(samples, size, layout, 0).expect("checked when read")
    }
}

/// How large an image file may be. Its header is checked before any pixel is decoded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The most pixels; 300 million by default.
    pub max_pixels: usize,
    /// The most bytes that decoding may take; [`Run::DEFAULT_MEMORY_LIMIT`] by default.
    pub max_memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_pixels: 300_000_000, max_memory: Run::DEFAULT_MEMORY_LIMIT }
    }
}

impl Limits {
    /// [`read_image`] within these limits.
    ///
    /// # Errors
    /// As [`read_image`].
    pub fn read_image(&self, path: impl AsRef<Path>) -> Result<Image> {
        let path = path.as_ref();
        self.decode(path).map_err(|problem| Error::file(path, problem.0))
    }

    /// [`read_mask`] within these limits.
    ///
    /// # Errors
    /// As [`read_image`].
    pub fn read_mask(&self, path: impl AsRef<Path>) -> Result<Array2<u8>> {
        let path = path.as_ref();
        let image = self.read_image(path)?;
        if let Some(transparent) = image.view().transparent() {
            return Ok(transparent.mapv(|transparent| u8::from(!transparent)));
        }
        // JPEG's ringing lifts the black beside every edge.
        let black = if matches!(open(path), Ok((ImageFormat::Jpeg, _))) { 127 } else { 0 };
        let rgb = image.view().to_rgb8().map_err(|cause| Error::file(path, cause))?;
        Ok(rgb.map_axis(ndarray::Axis(2), |pixel| u8::from(pixel.iter().any(|&sample| sample > black))))
    }

    fn decode(&self, path: &Path) -> Result<Image, Problem> {
        let (mut image, orientation) = match open(path)? {
            (ImageFormat::Jpeg, file) => self.decode_jpeg(file)?,
            (format, file) => self.decode_other(format, file)?,
        };
        image.apply_orientation(orientation);
        Ok(Image(match image {
            DynamicImage::ImageLumaA8(_) => image.into_rgba8().into(),
            DynamicImage::ImageLumaA16(_) => image.into_rgba16().into(),
            image => image,
        }))
    }

    /// Uses the `image` crate's own JPEG decoder, but directly: the crate fills a file that is cut short with grey.
    fn decode_jpeg(&self, mut file: BufReader<File>) -> Result<(DynamicImage, Orientation), Problem> {
        let decoder = jpeg_header(&mut file)?;
        let (width, height) = decoder.dimensions().expect("the header is decoded");
        // A progressive file keeps two bytes for each of up to four samples beside the result.
        let progressive = decoder.info().is_some_and(|info| info.sof.is_progressive());
        self.admit(Size::new(width, height), if progressive { 11 } else { 6 })?;
        // The decoder seeks so often that it would read a buffered file many times over.
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        let mut decoder = jpeg_header(ZCursor::new(bytes))?;
        let orientation = decoder.exif().and_then(|exif| Orientation::from_exif_chunk(exif));
        let grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
        let colours = if grey { ColorSpace::Luma } else { ColorSpace::RGB };
        decoder.set_options(decoder.options().jpeg_set_out_colorspace(colours));
        // This reports missing data, without strict mode's refusal of the harmless flaws that cameras write.
        decoder.set_incremental_mode(true);
        let samples = decoder.decode()?;
        let image = match grey {
            true => GrayImage::from_raw(width as u32, height as u32, samples).map(DynamicImage::from),
            false => RgbImage::from_raw(width as u32, height as u32, samples).map(DynamicImage::from),
        };
        Ok((
            image.ok_or_else(|| Problem(CUT_SHORT.into()))?,
            orientation.unwrap_or(Orientation::NoTransforms),
        ))
    }

    fn decode_other(
        &self,
        format: ImageFormat,
        file: BufReader<File>,
    ) -> Result<(DynamicImage, Orientation), Problem> {
        let mut decoder = ImageReader::with_format(file, format).into_decoder()?;
        let (width, height) = decoder.dimensions();
        // Some decoders hold a second copy, and so does turning the image upright.
        self.admit(Size::new(width as usize, height as usize), 2 * decoder.color_type().bytes_per_pixel())?;
        let mut limits = image::Limits::no_limits();
        limits.max_alloc = Some(self.max_memory);
        decoder.set_limits(limits)?;
        let orientation = decoder.orientation()?;
        Ok((DynamicImage::from_decoder(decoder)?, orientation))
    }

    fn admit(&self, size: Size, bytes_per_pixel: u8) -> Result<(), Problem> {
        if size.area() > self.max_pixels {
            return Err(Problem(format!(
                "is {size}, above the limit of {} megapixels (--max-megapixels, or Limits::max_pixels)",
                self.max_pixels as f64 / 1e6
            )));
        }
        size.require_usable("image")?;
        let (what, needed) = ("decoding", size.area() as u64 * u64::from(bytes_per_pixel));
        if needed > self.max_memory {
            return Err(Error::MemoryLimit { what, needed, limit: self.max_memory }.into());
        }
        Ok(require_available(what, needed)?)
    }
}

/// Reads a JPEG, PNG, WebP, TIFF, BMP or GIF, whatever its extension says, and applies its EXIF orientation.
/// Of several frames or pages, it reads the first.
///
/// # Errors
/// [`Error::File`] if it is missing, empty, cut short, damaged, no image, or beyond the default [`Limits`].
pub fn read_image(path: impl AsRef<Path>) -> Result<Image> {
    Limits::default().read_image(path)
}

/// Reads an image as a mask, `[row, column]`: 0 where it is black and 1 elsewhere.
/// If it has fully transparent pixels, those are the 0s instead.
///
/// # Errors
/// As [`read_image`].
pub fn read_mask(path: impl AsRef<Path>) -> Result<Array2<u8>> {
    Limits::default().read_mask(path)
}

/// Whether the extension of `path` is that of a format that [`read_image`] reads.
pub fn is_image_name(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// The number of pixels that the header of an image states, or `None` if `path` has no such header.
pub fn count_pixels(path: &Path) -> Option<usize> {
    let (width, height) = match open(path).ok()? {
        (ImageFormat::Jpeg, file) => jpeg_header(file).ok()?.dimensions()?,
        (format, file) => {
            let (width, height) = ImageReader::with_format(file, format).into_dimensions().ok()?;
            (width as usize, height as usize)
        }
    };
    Some(Size::new(width, height).area())
}

fn open(path: &Path) -> Result<(ImageFormat, BufReader<File>), Problem> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    match file.fill_buf()? {
        [] => Err(Problem("is empty".into())),
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => {
            Err(Problem(format!("is HEIC, AVIF or a video; convert it to {FORMATS}")))
        }
        start => match image::guess_format(start) {
            Ok(format) if format.reading_enabled() => Ok((format, file)),
            _ => Err(Problem(format!("is not a {FORMATS} image"))),
        },
    }
}

fn jpeg_header<R: ZByteReaderTrait>(file: R) -> Result<JpegDecoder<R>, Problem> {
    let options =
        DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(file, options);
    decoder.decode_headers()?;
    Ok(decoder)
}

/// What is wrong with a file, worded to follow its name.
struct Problem(String);

impl From<Error> for Problem {
    fn from(cause: Error) -> Self {
        Self(cause.to_string())
    }
}

impl From<std::io::Error> for Problem {
    fn from(cause: std::io::Error) -> Self {
        Self(if cause.kind() == ErrorKind::UnexpectedEof { CUT_SHORT.into() } else { cause.to_string() })
    }
}

impl From<ImageError> for Problem {
    fn from(cause: ImageError) -> Self {
        match cause {
            ImageError::IoError(cause) => cause.into(),
            ImageError::Decoding(cause) => Self(format!("is damaged or cut short ({cause})")),
            cause => Self(cause.to_string()),
        }
    }
}

impl From<DecodeErrors> for Problem {
    fn from(cause: DecodeErrors) -> Self {
        match cause.is_recoverable_eof() {
            true => Self(CUT_SHORT.into()),
            false => Self(format!("is a damaged or unsupported JPEG ({})", cause.to_string().trim())),
        }
    }
}
