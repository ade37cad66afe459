//! The settings of a segmenter.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::hierarchy::Hierarchy;
use crate::{Error, Result};

/// How regions are made from what the network sees. As text: `hierarchy`, `dgs` or `dgs-unary`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Superpixels, merged into a tree. Its levels nest, and a new one costs next to nothing.
    #[default]
    Hierarchy,
    /// Deep Generic Segmentation: merged seeds, likelihoods and a dense CRF. Its levels do not nest.
    Dgs,
    /// The same without the CRF.
    DgsUnary,
}

impl Method {
    /// Checks that this method makes a hierarchy.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it does not.
    pub(super) fn require_hierarchy(self) -> Result<()> {
        if self == Self::Hierarchy { Ok(()) } else { Err(self.lacks_hierarchy()) }
    }

    pub(super) fn lacks_hierarchy(self) -> Error {
        Error::invalid(
            "method",
            format!("is {self}, but only the method hierarchy has a tree and region counts"),
        )
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hierarchy => "hierarchy",
            Self::Dgs => "dgs",
            Self::DgsUnary => "dgs-unary",
        })
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        [Self::Hierarchy, Self::Dgs, Self::DgsUnary]
            .into_iter()
            .find(|method| method.to_string() == text)
            .ok_or_else(|| {
                Error::invalid("method", format!("is {text:?}, but must be hierarchy, dgs or dgs-unary"))
            })
    }
}

/// How fine the regions are. The default is level 0.5, which best matches what people draw.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Granularity {
    /// From 0, the finest, to 1, the coarsest.
    Level(f32),
    /// So many regions, or as near as the hierarchy allows. For [`Method::Hierarchy`] only.
    Regions(usize),
}

impl Default for Granularity {
    fn default() -> Self {
        Self::Level(Hierarchy::DEFAULT_LEVEL)
    }
}

impl Granularity {
    /// Checks that `method` can give this granularity.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a level outside 0..=1, no regions, or a count of regions without a hierarchy.
    pub fn check(self, method: Method) -> Result<()> {
        match self {
            Self::Level(level) => require_in("level", level, 0.0..=1.0),
            Self::Regions(0) => Err(Error::invalid("regions", "is 0, but must be at least 1")),
            Self::Regions(_) => method.require_hierarchy(),
        }
    }
}

/// The settings of a [`Segmenter`](super::Segmenter).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SegmenterParams {
    /// Default: [`Method::Hierarchy`].
    pub method: Method,
    /// The scale at which the network sees every image, from 0.25 to 8. At 1, the default, that is about 481×321
    /// pixels, for which the models are trained. At 2 it finds things half as wide, in four times the time.
    pub detail: f32,
    /// Regions of fewer pixels than this merge with a neighbour, if they have one. Default: 0.
    pub min_size: usize,
}

impl Default for SegmenterParams {
    fn default() -> Self {
        Self { method: Method::default(), detail: 1.0, min_size: 0 }
    }
}

impl SegmenterParams {
    /// Checks the settings, as [`Segmenter::new`](super::Segmenter::new) does.
    ///
    /// # Errors
    /// [`Error::Invalid`] for one out of range.
    pub fn check(&self) -> Result<()> {
        require_in("detail", self.detail, 0.25..=8.0)
    }
}

fn require_in(name: &'static str, value: f32, range: RangeInclusive<f32>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(
        name,
        format!("is {value}, but must be between {} and {}", range.start(), range.end()),
    ))
}
