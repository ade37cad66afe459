//! Building a `DenseCrf` from a grid and kernels.

use ndarray::{Ix1, Ix2, IxDyn};

use super::array::{GENSEG_TYPE_F32, GENSEG_TYPE_U8, GENSEG_TYPE_U16, GensegArray, wrong_type};
use super::image::{self, GensegImage};
use super::pointers::{create, free, optional, required, slice};
use super::run::{Call, GensegRun};
use super::sized::{self, Growable};
use super::status::{GensegStatus, unknown};
use crate::crf::{Compatibility, DenseCrf, Grid, Guide, Kernel, Normalization};
use crate::{Error, Result, Size};

/// What a point sends and what it receives are divided by the root of its total similarity to all points.
pub const GENSEG_NORMALIZATION_SYMMETRIC: u32 = 0;
/// What a point sends is divided by its total similarity.
pub const GENSEG_NORMALIZATION_BEFORE: u32 = 1;
/// What a point receives is divided by its total similarity.
pub const GENSEG_NORMALIZATION_AFTER: u32 = 2;
/// Nothing is divided, so the pull grows with the number of similar points.
pub const GENSEG_NORMALIZATION_NONE: u32 = 3;

/// A dense CRF (`DenseCrf`) over one grid, built once and used for any evidence with any number of labels.
pub struct GensegCrf(pub(super) DenseCrf);

/// The points that get a label.
#[repr(C)]
pub struct GensegGrid {
    /// 2 for an image, 3 for a volume, and 1 for points without positions.
    rank: u32,
    /// For a volume, the distance between voxels along each axis, in the unit of the spatial sigmas.
    spacing: [f32; 3],
    /// `{rows, columns}`, `{slices, rows, columns}` or `{points}`.
    shape: [usize; 3],
}

impl GensegGrid {
    fn grid(&self) -> Result<Grid> {
        match self.rank {
            1 => Ok(Grid::points(self.shape[0])),
            2 => Ok(Grid::image(Size::of(&self.shape))),
            3 => Ok(Grid::volume(self.shape, self.spacing)),
            rank => Err(Error::invalid("grid", format!("has rank {rank}, but must have rank 1 to 3"))),
        }
    }
}

/// A Gaussian that says how similar two points are: by position (spatial sigmas), by a guide, or by both.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegKernel {
    struct_size: usize,
    /// One for all axes of the grid, or one for each.
    spatial_sigmas: *const f32,
    /// Default: 0, which leaves positions out.
    spatial_sigma_count: usize,
    /// Colours or any other features: u8, u16 or floats in the grid's shape, with or without a last axis of
    /// channels. Default: null.
    guide: *const GensegArray,
    /// In the unit of the guide's values: one for all channels, or one for each.
    guide_sigmas: *const f32,
    /// Default: 0.
    guide_sigma_count: usize,
    /// Floats: [label] for what two similar points gain by sharing each label, or [label][label] for what they
    /// pay for each pair. Default: null, which gains 1 for any shared label (Potts).
    compatibility: *const GensegArray,
    /// The strength against the evidence. Default: 1.
    weight: f32,
    /// A `GENSEG_NORMALIZATION_` constant. Default: `GENSEG_NORMALIZATION_SYMMETRIC`.
    normalization: u32,
}

// SAFETY: it starts with its size, and holds numbers and nullable pointers.
unsafe impl Growable for GensegKernel {}

impl Default for GensegKernel {
    fn default() -> Self {
        Self {
            struct_size: 0,
            spatial_sigmas: std::ptr::null(),
            spatial_sigma_count: 0,
            guide: std::ptr::null(),
            guide_sigmas: std::ptr::null(),
            guide_sigma_count: 0,
            compatibility: std::ptr::null(),
            weight: 1.0,
            normalization: GENSEG_NORMALIZATION_SYMMETRIC,
        }
    }
}

impl GensegKernel {
    unsafe fn kernel<'a>(&self) -> Result<Kernel<'a>> {
        let spatial_sigmas = slice("spatial_sigmas", self.spatial_sigmas, self.spatial_sigma_count)?;
        let guide_sigmas = slice("guide_sigmas", self.guide_sigmas, self.guide_sigma_count)?;
        let kernel = match (spatial_sigmas, optional("guide", self.guide)?) {
            ([], None) => {
                return Err(Error::invalid("kernels", "must each have spatial sigmas, a guide, or both"));
            }
            ([], Some(array)) => Kernel::features(guide(array)?, guide_sigmas),
            (_, Some(array)) => Kernel::bilateral(spatial_sigmas, guide(array)?, guide_sigmas),
            (_, None) => Kernel::spatial(spatial_sigmas),
        };
        let compatibility = match optional("compatibility", self.compatibility)? {
            None => Compatibility::Potts,
            Some(gains) if gains.rank == 1 => {
                Compatibility::PerLabel(gains.view::<_, Ix1>("compatibility")?.to_vec())
            }
            Some(costs) => Compatibility::Matrix(costs.view::<_, Ix2>("compatibility")?.to_owned()),
        };
        let normalization = match self.normalization {
            GENSEG_NORMALIZATION_SYMMETRIC => Normalization::Symmetric,
            GENSEG_NORMALIZATION_BEFORE => Normalization::Before,
            GENSEG_NORMALIZATION_AFTER => Normalization::After,
            GENSEG_NORMALIZATION_NONE => Normalization::None,
            other => return Err(unknown("normalization", other, "GENSEG_NORMALIZATION_")),
        };
        Ok(kernel
            .with_weight(self.weight)
            .with_compatibility(compatibility)
            .with_normalization(normalization))
    }
}

unsafe fn guide<'a>(array: &GensegArray) -> Result<Guide<'a>> {
    match array.sample_type {
        GENSEG_TYPE_U8 => array.view::<_, IxDyn>("guide").map(Guide::U8),
        GENSEG_TYPE_U16 => array.view::<_, IxDyn>("guide").map(Guide::U16),
        GENSEG_TYPE_F32 => array.view::<_, IxDyn>("guide").map(Guide::F32),
        other => Err(wrong_type("guide", other, "GENSEG_TYPE_U8, _U16 or _F32")),
    }
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_kernel_init(out: *mut GensegKernel, size: usize) -> GensegStatus {
    sized::init(out, size, || Ok(GensegKernel::default()))
}

/// Builds the usual CRF of a photograph: a kernel of weight 6 with sigmas of 60 pixels and 10 of 255 levels of
/// colour, and one of weight 1 with a sigma of 3 pixels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_crf_for_image(
    image: *const GensegImage,
    run: *const GensegRun,
    out: *mut *mut GensegCrf,
) -> GensegStatus {
    create(out, || {
        let (image, call) = (image::view(image)?, Call::read(run)?);
        call.run().require_memory("the CRF's colours", &[image.size().area(), 3])?;
        let colours = image.to_rgb8()?;
        DenseCrf::new(Grid::image(image.size()), &Kernel::defaults(colours.view()), &call.run())
            .map(GensegCrf)
    })
}

/// Builds a CRF from `count` kernels of your own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_crf_new(
    grid: *const GensegGrid,
    kernels: *const GensegKernel,
    count: usize,
    run: *const GensegRun,
    out: *mut *mut GensegCrf,
) -> GensegStatus {
    create(out, || {
        let given = sized::read_each("kernels", kernels, count, GensegKernel::default())?;
        let kernels = given.iter().map(|kernel| kernel.kernel()).collect::<Result<Vec<_>>>()?;
        DenseCrf::new(required("grid", grid)?.grid()?, &kernels, &Call::read(run)?.run()).map(GensegCrf)
    })
}

/// Frees a CRF.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_crf_free(crf: *mut GensegCrf) {
    free(crf);
}
