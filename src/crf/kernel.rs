use ndarray::{ArrayView, ArrayViewD, Dimension};

use super::Compatibility;
use super::grid::require_positive;
use crate::{Error, Result};

/// A Gaussian that says how similar two points are: `weight · exp(-|a - b|² / 2)`, where `a` and `b` are their
/// features, each divided by its sigma.
///
/// A kernel only describes; [`DenseCrf::new`](super::DenseCrf::new) checks it and does the work.
#[derive(Clone, Debug)]
pub struct Kernel<'a> {
    pub(super) spatial_sigmas: Option<Sigmas>,
    pub(super) guide: Option<(Guide<'a>, Sigmas)>,
    pub(super) weight: f32,
    pub(super) compatibility: Compatibility,
    pub(super) normalization: Normalization,
}

impl<'a> Kernel<'a> {
    /// The most features of one kernel, positions included. The lattice loses accuracy beyond about 8.
    pub const MAX_FEATURES: usize = 256;
    /// The largest magnitude of a feature divided by its sigma. Beyond it, rounding would move points visibly.
    pub const MAX_FEATURE: f32 = 250_000.0;
    /// The largest magnitude of a weight or a compatibility, so that every sum stays finite.
    pub const MAX_WEIGHT: f32 = 1e6;

    /// The weight of the bilateral kernel of [`Self::defaults`].
    pub const DEFAULT_BILATERAL_WEIGHT: f32 = 6.0;
    /// Its spatial sigma, in pixels.
    pub const DEFAULT_BILATERAL_SIGMA: f32 = 60.0;
    /// Its sigma for colours in 0..=255.
    pub const DEFAULT_COLOUR_SIGMA: f32 = 10.0;
    /// The weight of the spatial kernel of [`Self::defaults`].
    pub const DEFAULT_SPATIAL_WEIGHT: f32 = 1.0;
    /// Its sigma, in pixels.
    pub const DEFAULT_SPATIAL_SIGMA: f32 = 3.0;

    /// Joins points that lie close together, which removes specks. `sigmas` follow the axes of the grid.
    pub fn spatial(sigmas: impl Into<Sigmas>) -> Self {
        Self::new(Some(sigmas.into()), None)
    }

    /// Joins points that lie close together and look alike in `guide`, which pulls borders onto its edges.
    /// `guide_sigmas` are in the unit of the guide's values.
    pub fn bilateral(
        spatial_sigmas: impl Into<Sigmas>,
        guide: impl Into<Guide<'a>>,
        guide_sigmas: impl Into<Sigmas>,
    ) -> Self {
        Self::new(Some(spatial_sigmas.into()), Some((guide.into(), guide_sigmas.into())))
    }

    /// Joins points whose `features` are alike, wherever they lie.
    pub fn features(features: impl Into<Guide<'a>>, sigmas: impl Into<Sigmas>) -> Self {
        Self::new(None, Some((features.into(), sigmas.into())))
    }

    /// The kernels of *Deep Generic Segmentation*, section 6.2, for colours in 0..=255: a bilateral one of
    /// weight 6 with sigmas of 60 pixels and 10 levels, and a spatial one of weight 1 with a sigma of 3 pixels.
    pub fn defaults(colours: impl Into<Guide<'a>>) -> [Self; 2] {
        [
            Self::bilateral(Self::DEFAULT_BILATERAL_SIGMA, colours, Self::DEFAULT_COLOUR_SIGMA)
                .with_weight(Self::DEFAULT_BILATERAL_WEIGHT),
            Self::spatial(Self::DEFAULT_SPATIAL_SIGMA).with_weight(Self::DEFAULT_SPATIAL_WEIGHT),
        ]
    }

    /// Sets the strength against the unary, 1 by default.
    #[must_use]
    pub fn with_weight(self, weight: f32) -> Self {
        Self { weight, ..self }
    }

    /// Sets the compatibility of labels, [`Compatibility::Potts`] by default.
    #[must_use]
    pub fn with_compatibility(self, compatibility: Compatibility) -> Self {
        Self { compatibility, ..self }
    }

    /// Sets the normalisation, [`Normalization::Symmetric`] by default.
    #[must_use]
    pub fn with_normalization(self, normalization: Normalization) -> Self {
        Self { normalization, ..self }
    }

    fn new(spatial_sigmas: Option<Sigmas>, guide: Option<(Guide<'a>, Sigmas)>) -> Self {
        let (compatibility, normalization) = Default::default();
        Self { spatial_sigmas, guide, weight: 1.0, compatibility, normalization }
    }

    pub(super) fn require_usable_weights(&self) -> Result<()> {
        let (weight, most) = (self.weight, Self::MAX_WEIGHT);
        if !(-most..=most).contains(&weight) {
            return Err(Error::invalid(
                "weight",
                format!("is {weight}, but must be between -{most} and {most}"),
            ));
        }
        self.compatibility.require_usable()
    }
}

/// How a kernel is scaled by each point's total similarity `n` to all points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Normalization {
    /// Not at all, so the pull grows with the number of similar points.
    None,
    /// What a point sends is divided by its `n`.
    Before,
    /// What a point receives is divided by its `n`.
    After,
    /// Both are divided by `√n`, which keeps the kernel symmetric.
    #[default]
    Symmetric,
}

/// The values that a kernel compares: an array of the grid's shape, with or without a last axis of channels.
///
/// Any `ArrayView` of these types converts into it.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each name is its type")]
pub enum Guide<'a> {
    U8(ArrayViewD<'a, u8>),
    U16(ArrayViewD<'a, u16>),
    F32(ArrayViewD<'a, f32>),
}

impl<'a, D: Dimension> From<ArrayView<'a, u8, D>> for Guide<'a> {
    fn from(values: ArrayView<'a, u8, D>) -> Self {
        Self::U8(values.into_dyn())
    }
}

impl<'a, D: Dimension> From<ArrayView<'a, u16, D>> for Guide<'a> {
    fn from(values: ArrayView<'a, u16, D>) -> Self {
        Self::U16(values.into_dyn())
    }
}

impl<'a, D: Dimension> From<ArrayView<'a, f32, D>> for Guide<'a> {
    fn from(values: ArrayView<'a, f32, D>) -> Self {
        Self::F32(values.into_dyn())
    }
}

/// Standard deviations: one for all axes or channels, or one for each. Made from a number, an array or a slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Sigmas(Vec<f32>);

impl Sigmas {
    /// One checked sigma for each of `count` axes or channels.
    pub(super) fn for_each_of(&self, name: &'static str, count: usize) -> Result<Vec<f32>> {
        require_positive(name, &self.0)?;
        match self.0.len() {
            1 => Ok(vec![self.0[0]; count]),
            found if found == count => Ok(self.0.clone()),
            found => Err(Error::invalid(name, format!("has {found} values, but must have 1 or {count}"))),
        }
    }
}

impl From<f32> for Sigmas {
    fn from(sigma: f32) -> Self {
        Self(vec![sigma])
    }
}

impl<const N: usize> From<[f32; N]> for Sigmas {
    fn from(sigmas: [f32; N]) -> Self {
        Self(sigmas.into())
    }
}

impl From<&[f32]> for Sigmas {
    fn from(sigmas: &[f32]) -> Self {
        Self(sigmas.into())
    }
}

impl From<Vec<f32>> for Sigmas {
    fn from(sigmas: Vec<f32>) -> Self {
        Self(sigmas)
    }
}
