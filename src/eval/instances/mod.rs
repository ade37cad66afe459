//! Measures of detections with masks (AP^r, AP^b, AP_vol) and of proposals. `docs/detection.md` gives the protocol.
//!
//! [`Objects::compare`] keeps the few numbers that one image contributes; [`DetectionScores::of`] and
//! [`ProposalScores::of`] sum them over a data set.

mod detections;
mod proposals;

pub use detections::{AveragePrecision, ClassScores, DetectionScores, OVERLAPS};
pub use proposals::ProposalScores;

use crate::proposals::PixelMask;
use crate::proposals::mask::{box_overlap, jaccard};
use crate::{Error, Result, Size};

/// An object that somebody has marked, or that a method has found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// Its place in a list of classes.
    pub class: usize,
    /// Its pixels.
    pub mask: PixelMask,
}

/// The ground truth of one image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objects {
    objects: Vec<Object>,
    void: PixelMask,
}

/// How the results for one image overlap its objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// The class of each object.
    classes: Vec<usize>,
    /// Best first.
    results: Vec<Compared>,
}

#[derive(Clone, Debug, PartialEq)]
struct Compared {
    class: usize,
    score: f64,
    /// The Jaccard index with each object, of the masks and of the boxes.
    overlaps: Vec<[f64; 2]>,
}

impl Objects {
    /// `void` holds the pixels that count neither for nor against a result; it also gives the image's size.
    /// Objects may overlap, and win over `void`. Empty ones are left out.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`] if the masks differ in size.
    pub fn new(mut objects: Vec<Object>, mut void: PixelMask) -> Result<Self> {
        for object in &objects {
            void.size().require("mask", object.mask.size())?;
            void = void.without(&object.mask);
        }
        objects.retain(|object| object.mask.area() > 0);
        Ok(Self { objects, void })
    }

    /// The size of the image.
    pub fn size(&self) -> Size {
        self.void.size()
    }

    /// The objects.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    /// The pixels that are left out.
    pub fn void(&self) -> &PixelMask {
        &self.void
    }

    /// Measures each of `results`, given with its score, against each object. The class of a proposal may be any.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`] for a mask of another size; [`Error::Invalid`] for a score that is NaN.
    pub fn compare<'a>(&self, results: impl IntoIterator<Item = (&'a Object, f64)>) -> Result<Comparison> {
        let extents: Vec<_> =
            self.objects.iter().map(|object| (object.mask.area(), object.mask.bounds())).collect();
        let compare = |(Object { class, mask }, score): (&Object, f64)| {
            self.size().require("segmentation", mask.size())?;
            if score.is_nan() {
                return Err(Error::invalid("score", "is NaN"));
            }
            let (area, bounds) = (mask.area() - mask.shared_area(&self.void), mask.bounds());
            let overlaps = self.objects.iter().zip(&extents).map(|(object, &(its_area, its_bounds))| {
                let of_boxes = box_overlap(bounds, its_bounds);
                [
                    if of_boxes > 0.0 {
                        jaccard(mask.shared_area(&object.mask), area, its_area)
                    } else {
                        0.0
                    },
                    of_boxes,
                ]
            });
            Ok(Compared { class: *class, score, overlaps: overlaps.collect() })
        };
        let mut results = results.into_iter().map(compare).collect::<Result<Vec<_>>>()?;
        results.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(Comparison { classes: self.objects.iter().map(|object| object.class).collect(), results })
    }
}

/// 0 if there are no values.
fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    values.fold(0.0, |sum, value| sum + value) / count
}
