//! The host's images, and image files for hosts that have no decoder.

use std::ffi::{c_char, c_void};

use super::array::{GENSEG_TYPE_F32, GENSEG_TYPE_U8, GENSEG_TYPE_U16, in_samples, wrong_type};
use super::pointers::{answer, create, free, required, slice};
use super::run::{Call, GensegRun};
use super::status::{GensegStatus, unknown};
use crate::{ImageView, Layout, Result, Run, Samples, Size};

/// One sample for each pixel.
pub const GENSEG_LAYOUT_GREY: u32 = 1;
/// Red, green, blue.
pub const GENSEG_LAYOUT_RGB: u32 = 2;
/// Blue, green, red, as in OpenCV.
pub const GENSEG_LAYOUT_BGR: u32 = 3;
/// RGB and alpha. A segmenter makes each patch of fully transparent pixels a region of its own.
pub const GENSEG_LAYOUT_RGBA: u32 = 4;
/// BGR and alpha.
pub const GENSEG_LAYOUT_BGRA: u32 = 5;
/// RGB and a sample that means nothing.
pub const GENSEG_LAYOUT_RGBX: u32 = 6;
/// BGR and a sample that means nothing.
pub const GENSEG_LAYOUT_BGRX: u32 = 7;

/// Borrowed sRGB pixels, top row first. Floats run from 0 to 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegImage {
    /// The first sample, aligned for its type.
    data: *const c_void,
    /// How many bytes may be read from `data` on. The last row need not carry padding.
    bytes: usize,
    /// In pixels.
    width: usize,
    /// In pixels.
    height: usize,
    /// The bytes from one row to the next; 0 means packed.
    row_stride: usize,
    /// A `GENSEG_LAYOUT_` constant.
    layout: u32,
    /// `GENSEG_TYPE_U8`, `GENSEG_TYPE_U16` or `GENSEG_TYPE_F32`.
    sample_type: u32,
}

/// A decoded image file.
pub struct GensegPicture {
    image: GensegImage,
    /// What `image` points into.
    _pixels: Box<dyn Send + Sync>,
}

const LAYOUTS: [(u32, Layout); 7] = [
    (GENSEG_LAYOUT_GREY, Layout::Grey),
    (GENSEG_LAYOUT_RGB, Layout::Rgb),
    (GENSEG_LAYOUT_BGR, Layout::Bgr),
    (GENSEG_LAYOUT_RGBA, Layout::Rgba),
    (GENSEG_LAYOUT_BGRA, Layout::Bgra),
    (GENSEG_LAYOUT_RGBX, Layout::Rgbx),
    (GENSEG_LAYOUT_BGRX, Layout::Bgrx),
];

impl GensegImage {
    pub(super) unsafe fn view<'a>(&self) -> Result<ImageView<'a>> {
        let found = LAYOUTS.into_iter().find(|&(constant, _)| constant == self.layout);
        let (_, layout) = found.ok_or_else(|| unknown("layout", self.layout, "GENSEG_LAYOUT_"))?;
        match self.sample_type {
            GENSEG_TYPE_U8 => self.view_as(Samples::U8, layout),
            GENSEG_TYPE_U16 => self.view_as(Samples::U16, layout),
            GENSEG_TYPE_F32 => self.view_as(Samples::F32, layout),
            other => Err(wrong_type("image", other, "GENSEG_TYPE_U8, _U16 or _F32")),
        }
    }

    unsafe fn view_as<'a, T>(
        &self,
        wrap: fn(&'a [T]) -> Samples<'a>,
        layout: Layout,
    ) -> Result<ImageView<'a>> {
        let samples = wrap(slice("image.data", self.data.cast(), self.bytes / size_of::<T>())?);
        let row_stride = in_samples::<T>("image", self.row_stride)?;
        ImageView::new(samples, Size::new(self.width, self.height), layout, row_stride)
    }
}

pub(super) unsafe fn view<'a>(image: *const GensegImage) -> Result<ImageView<'a>> {
    required("image", image)?.view()
}

/// Reads a JPEG, PNG, WebP, TIFF, BMP or GIF and applies its EXIF orientation. A file of more than `max_pixels`
/// (0 means 300 million), or past the run's memory limit, is refused from its header. Needs the cargo feature `io`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_picture_read(
    path: *const c_char,
    max_pixels: usize,
    run: *const GensegRun,
    out: *mut *mut GensegPicture,
) -> GensegStatus {
    create(out, || read_picture(super::pointers::path("path", path)?, max_pixels, &Call::read(run)?.run()))
}

/// The pixels, packed, with the depth and alpha that the file has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_picture_image(
    picture: *const GensegPicture,
    out: *mut GensegImage,
) -> GensegStatus {
    answer(out, || Ok(required("picture", picture)?.image))
}

/// Frees a picture.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_picture_free(picture: *mut GensegPicture) {
    free(picture);
}

#[cfg(feature = "io")]
fn read_picture(path: &std::path::Path, max_pixels: usize, run: &Run<'_>) -> Result<GensegPicture> {
    let mut limits = crate::io::Limits { max_memory: run.memory_limit(), ..Default::default() };
    if max_pixels != 0 {
        limits.max_pixels = max_pixels;
    }
    let pixels = Box::new(limits.read_image(path)?);
    let view = pixels.view();
    let (bytes, sample_type): (&[u8], _) = match view.samples() {
        Samples::U8(samples) => (samples, GENSEG_TYPE_U8),
        Samples::U16(samples) => (bytemuck::cast_slice(samples), GENSEG_TYPE_U16),
        Samples::F32(samples) => (bytemuck::cast_slice(samples), GENSEG_TYPE_F32),
    };
    let (layout, _) =
        LAYOUTS.into_iter().find(|&(_, layout)| layout == view.layout()).expect("all are listed");
    let (Size { width, height }, data) = (view.size(), bytes.as_ptr().cast());
    let image = GensegImage { data, bytes: bytes.len(), width, height, row_stride: 0, layout, sample_type };
    Ok(GensegPicture { image, _pixels: pixels })
}

#[cfg(not(feature = "io"))]
fn read_picture(_: &std::path::Path, _: usize, _: &Run<'_>) -> Result<GensegPicture> {
    Err(crate::Error::Unsupported { what: "reading an image file".to_owned(), feature: "io" })
}
