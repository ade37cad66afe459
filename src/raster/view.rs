use ndarray::{Array2, Array3, ArrayView3, CowArray, Ix3};

use crate::{Error, Result, Size};

/// The grey that shows through transparent pixels.
const BACKDROP: u32 = 128;

/// The order of a pixel's samples. `A` is straight (not premultiplied) alpha; `X` is a sample that means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each name spells its order")]
pub enum Layout {
    Grey,
    Rgb,
    Bgr,
    Rgba,
    Bgra,
    Rgbx,
    Bgrx,
}

impl Layout {
    /// Samples in a pixel.
    pub fn channels(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb | Self::Bgr => 3,
            Self::Rgba | Self::Bgra | Self::Rgbx | Self::Bgrx => 4,
        }
    }

    fn has_alpha(self) -> bool {
        matches!(self, Self::Rgba | Self::Bgra)
    }

    fn rgb_positions(self) -> [usize; 3] {
        match self {
            Self::Grey => [0, 0, 0],
            Self::Rgb | Self::Rgba | Self::Rgbx => [0, 1, 2],
            Self::Bgr | Self::Bgra | Self::Bgrx => [2, 1, 0],
        }
    }
}

/// The borrowed sRGB samples of an image.
#[derive(Clone, Copy, Debug)]
pub enum Samples<'a> {
    /// 0 to 255.
    U8(&'a [u8]),
    /// 0 to 65,535, or a sensor's 8, 10, 12 or 14 bits: the largest sample tells which.
    U16(&'a [u16]),
    /// 0 to 1; finite values outside are clamped.
    F32(&'a [f32]),
}

/// An image as its owner holds it: any [`Layout`], sample type and row stride.
#[derive(Clone, Copy, Debug)]
pub struct ImageView<'a> {
    samples: Samples<'a>,
    size: Size,
    layout: Layout,
    row_stride: usize,
}

impl<'a> ImageView<'a> {
    /// Views `samples`, whose rows start `row_stride` samples apart (0 means packed).
    /// The last row need not carry padding.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the image is empty, its rows overlap, or `samples` is too short.
    pub fn new(samples: Samples<'a>, size: Size, layout: Layout, row_stride: usize) -> Result<Self> {
        size.require_usable("image")?;
        let row = size.width.saturating_mul(layout.channels());
        let row_stride = if row_stride == 0 { row } else { row_stride };
        if row_stride < row {
            return Err(Error::invalid(
                "row_stride",
                format!("is {row_stride} samples, but a row holds {row}"),
            ));
        }
        let needed = row_stride.saturating_mul(size.height - 1).saturating_add(row);
        let found = match samples {
            Samples::U8(samples) => samples.len(),
            Samples::U16(samples) => samples.len(),
            Samples::F32(samples) => samples.len(),
        };
        if found < needed {
            return Err(Error::invalid(
                "image",
                format!("has {found} samples, but {size} {layout:?} pixels need {needed}"),
            ));
        }
        Ok(Self { samples, size, layout, row_stride })
    }

    /// Views packed 8-bit RGB.
    ///
    /// # Errors
    /// As [`ImageView::new`].
    pub fn rgb(samples: &'a [u8], size: Size) -> Result<Self> {
        Self::new(Samples::U8(samples), size, Layout::Rgb, 0)
    }

    /// Views a row-major `[row, column, 3]` array that is not empty.
    pub(crate) fn of_array(rgb: ArrayView3<'a, u8>) -> Self {
        Self::rgb(rgb.to_slice().expect("row-major"), Size::of(rgb.shape())).expect("three channels")
    }

    /// The samples, from the first row's on.
    pub fn samples(&self) -> Samples<'a> {
        self.samples
    }

    /// The order of a pixel's samples.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of samples from one row to the next.
    pub fn row_stride(&self) -> usize {
        self.row_stride
    }

    /// The size in pixels.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The colours as row-major `[row, column, 3]` 8-bit RGB, borrowed if they are held that way.
    /// An image with alpha is laid over mid grey, so the colours that it hides have no effect.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a floating-point sample that is not finite.
    pub fn to_rgb8(&self) -> Result<CowArray<'a, u8, Ix3>> {
        let shape = (self.size.height, self.size.width, 3);
        let rgb = match self.samples {
            Samples::U8(samples) if self.layout == Layout::Rgb && self.row_stride == self.size.width * 3 => {
                let packed = ArrayView3::from_shape(shape, &samples[..self.size.area() * 3]);
                return Ok(packed.expect("checked in `new`").into());
            }
            Samples::U8(samples) => self.convert(samples, |colour| colour, |alpha| alpha),
            Samples::U16(samples) => {
                let visible = self.pixels(samples).filter(|pixel| !self.layout.has_alpha() || pixel[3] > 0);
                let colour =
                    excess_bits(visible.flat_map(|pixel| self.layout.rgb_positions().map(|at| pixel[at])));
                let alpha = match self.layout.has_alpha() {
                    true => excess_bits(self.pixels(samples).map(|pixel| pixel[3])),
                    false => 0,
                };
                self.convert(samples, |value| (value >> colour) as u8, |value| (value >> alpha) as u8)
            }
            Samples::F32(samples) => {
                self.require_finite(samples)?;
                let to_u8 = |value: f32| (value * 255.0 + 0.5) as u8;
                self.convert(samples, to_u8, to_u8)
            }
        };
        Ok(Array3::from_shape_vec(shape, rgb).expect("three samples for each pixel").into())
    }

    /// Which pixels are fully transparent, if any is.
    pub(crate) fn transparent(&self) -> Option<Array2<bool>> {
        if !self.layout.has_alpha() {
            return None;
        }
        match self.samples {
            Samples::U8(samples) => self.alphas_where(samples, |alpha| alpha == 0),
            Samples::U16(samples) => self.alphas_where(samples, |alpha| alpha == 0),
            Samples::F32(samples) => self.alphas_where(samples, |alpha| alpha <= 0.0),
        }
    }

    fn alphas_where<T: Copy>(&self, samples: &'a [T], holds: impl Fn(T) -> bool) -> Option<Array2<bool>> {
        let rows =
            || self.rows(samples).map(|row| row.as_chunks::<4>().0.iter().map(|pixel| holds(pixel[3])));
        // No early exit within a row, so that it is compared in SIMD.
        rows().any(|row| row.fold(false, |any, holds| any | holds)).then(|| {
            let mut marks = Vec::with_capacity(self.size.area());
            rows().for_each(|row| marks.extend(row));
            Array2::from_shape_vec(self.size.shape(), marks).expect("one for each pixel")
        })
    }

    fn rows<T>(&self, samples: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        let (Size { width, height }, channels) = (self.size, self.layout.channels());
        samples.chunks(self.row_stride).take(height).map(move |row| &row[..width * channels])
    }

    fn pixels<T>(&self, samples: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        self.rows(samples).flat_map(|row| row.chunks_exact(self.layout.channels()))
    }

    fn convert<T: Copy>(
        &self,
        samples: &'a [T],
        colour: impl Fn(T) -> u8,
        alpha: impl Fn(T) -> u8,
    ) -> Vec<u8> {
        let mut rgb = Vec::with_capacity(self.size.area());
        let reversed = self.layout.rgb_positions()[0] == 2;
        let colours = |pixel: &[T]| {
            let [a, b, c] = [pixel[0], pixel[1], pixel[2]].map(&colour);
            if reversed { [c, b, a] } else { [a, b, c] }
        };
        let over_backdrop = |pixel: &[T; 4]| match u32::from(alpha(pixel[3])) {
            255 => colours(pixel),
            alpha => colours(pixel)
                .map(|value| ((u32::from(value) * alpha + BACKDROP * (255 - alpha) + 127) / 255) as u8),
        };
        for row in self.rows(samples) {
            match self.layout.channels() {
                1 => rgb.extend(row.iter().map(|&grey| [colour(grey); 3])),
                3 => rgb.extend(row.as_chunks::<3>().0.iter().map(|pixel| colours(pixel))),
                _ if self.layout.has_alpha() => rgb.extend(row.as_chunks().0.iter().map(over_backdrop)),
                _ => rgb.extend(row.as_chunks::<4>().0.iter().map(|pixel| colours(pixel))),
            }
        }
        rgb.into_flattened()
    }

    fn require_finite(&self, samples: &'a [f32]) -> Result<()> {
        let used = if self.layout.has_alpha() { 4 } else { self.layout.channels().min(3) };
        for (index, pixel) in self.pixels(samples).enumerate() {
            if let Some(value) = pixel[..used].iter().find(|value| !value.is_finite()) {
                let (y, x) = (index / self.size.width, index % self.size.width);
                return Err(Error::invalid("image", format!("is {value} at [{y}, {x}], but must be finite")));
            }
        }
        Ok(())
    }
}

/// How many bits beyond 8 the samples use, in steps of two.
fn excess_bits(samples: impl Iterator<Item = u16>) -> u32 {
    let (used, bytes_differ) =
        samples.fold((0, 0), |(used, differ), value| (used | value, differ | (value ^ value.swap_bytes())));
    // Samples widened from 8 bits repeat their byte. Such an image is not shallow, however dark it is.
    if bytes_differ == 0 {
        8
    } else {
        (u16::BITS - used.leading_zeros()).next_multiple_of(2).saturating_sub(8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_one_image_gives_the_same_rgb() {
        let size = Size::new(1, 2);
        let forms = [
            (Samples::U8(&[255, 0, 51, 0, 102, 255]), Layout::Rgb, 0),
            (Samples::U8(&[51, 0, 255, 9, 9, 9, 255, 102, 0, 9]), Layout::Bgrx, 6),
            (Samples::U16(&[65535, 0, 13107, 0, 26214, 65535]), Layout::Rgb, 0),
            (Samples::F32(&[0.2, -0.5, 1.5, 1.0, 0.4, 0.0]), Layout::Bgr, 3),
        ];
        for (samples, layout, stride) in forms {
            let rgb = ImageView::new(samples, size, layout, stride).unwrap().to_rgb8().unwrap();
            assert_eq!(rgb.as_slice().unwrap(), [255, 0, 51, 0, 102, 255], "{samples:?}");
        }
    }

    #[test]
    fn the_depth_of_wide_samples_is_found() {
        let greys = |samples: &[u16]| {
            let view = ImageView::new(Samples::U16(samples), Size::new(2, 1), Layout::Grey, 0).unwrap();
            view.to_rgb8().unwrap().iter().step_by(3).copied().collect::<Vec<u8>>()
        };
        assert_eq!(greys(&[4095, 819]), [255, 51]);
        assert_eq!(greys(&[100 << 4, 51 << 4]), [100, 51]);
        assert_eq!(greys(&[1023, 205]), [255, 51]);
        assert_eq!(greys(&[200, 51]), [200, 51]);
        assert_eq!(greys(&[9 * 257, 2 * 257]), [9, 2]);
    }

    #[test]
    fn transparency_hides_colour() {
        let samples = [9, 99, 199, 0, 0, 0, 255, 255, 255, 255, 255, 51];
        let view = |layout| ImageView::new(Samples::U8(&samples), Size::new(3, 1), layout, 0).unwrap();
        assert_eq!(
            view(Layout::Bgra).to_rgb8().unwrap().as_slice().unwrap(),
            [128, 128, 128, 255, 0, 0, 153, 153, 153]
        );
        assert_eq!(view(Layout::Bgra).transparent().unwrap().as_slice().unwrap(), [true, false, false]);
        assert_eq!(view(Layout::Bgrx).transparent(), None);
    }

    #[test]
    fn bad_images_are_named() {
        let message = |samples, width, stride| {
            let view = ImageView::new(samples, Size::new(width, 2), Layout::Grey, stride);
            view.and_then(|view| view.to_rgb8()).unwrap_err().to_string()
        };
        assert!(message(Samples::U8(&[]), 0, 0).contains("empty"));
        assert!(message(Samples::U8(&[0; 3]), 2, 0).contains("need 4"));
        assert!(message(Samples::U8(&[0; 4]), 2, 1).contains("row_stride"));
        assert!(message(Samples::U8(&[0; 4]), 2, usize::MAX).contains("has 4 samples"));
        assert!(message(Samples::F32(&[0.0, 0.0, f32::NAN, 0.0]), 2, 0).contains("NaN at [1, 0]"));
    }
}
