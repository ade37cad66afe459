use ndarray::{Array3, ArrayView3, CowArray, Ix3};

use crate::{Error, Result, Size};

/// The order of a pixel's samples. `X` is a fourth sample that means nothing.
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
    /// 0 to 65,535.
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

    /// The size in pixels.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The colours as row-major `[row, column, 3]` 8-bit RGB, borrowed if they are held that way.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a floating-point sample that is not finite.
    pub fn to_rgb8(&self) -> Result<CowArray<'a, u8, Ix3>> {
        let shape = (self.size.height, self.size.width, 3);
        match self.samples {
            Samples::U8(samples) if self.layout == Layout::Rgb && self.row_stride == self.size.width * 3 => {
                Ok(ArrayView3::from_shape(shape, &samples[..self.size.area() * 3])
                    .expect("checked in `new`")
                    .into())
            }
            Samples::U8(samples) => self.convert(samples, Some),
            Samples::U16(samples) => {
                self.convert(samples, |value| Some(((u32::from(value) + 128) / 257) as u8))
            }
            Samples::F32(samples) => {
                self.convert(samples, |value| value.is_finite().then_some((value * 255.0 + 0.5) as u8))
            }
        }
    }

    fn convert<T: Copy + std::fmt::Display>(
        &self,
        samples: &[T],
        to_u8: impl Fn(T) -> Option<u8>,
    ) -> Result<CowArray<'a, u8, Ix3>> {
        let Size { width, height } = self.size;
        let mut rgb = vec![0; width * height * 3];
        for (y, (row, target)) in
            samples.chunks(self.row_stride).zip(rgb.chunks_exact_mut(width * 3)).enumerate()
        {
            for (x, (pixel, target)) in
                row.chunks_exact(self.layout.channels()).zip(target.chunks_exact_mut(3)).enumerate()
            {
                for (target, position) in target.iter_mut().zip(self.layout.rgb_positions()) {
                    let value = pixel[position];
                    *target = to_u8(value).ok_or_else(|| {
                        Error::invalid("image", format!("is {value} at [{y}, {x}], but must be finite"))
                    })?;
                }
            }
        }
        Ok(Array3::from_shape_vec((height, width, 3), rgb).expect("sized above").into())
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
