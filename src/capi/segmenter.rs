//! `Segmenter`: image in, regions out.

use std::ffi::c_char;

use super::array::{self, GensegArray};
use super::hierarchy::GensegHierarchy;
use super::image::{self, GensegImage};
use super::labels::GensegLabels;
use super::net::{GensegNet, GensegNetOptions};
use super::pointers::{create, create_each, free, optional, required, slice};
use super::run::{Call, GensegRun};
use super::sized::{self, Growable};
use super::status::{GensegStatus, unknown};
use crate::Result;
use crate::segmenter::{Granularity, Input, Method, Segmenter, SegmenterParams};

/// Superpixels, merged into a tree. Its levels nest.
pub const GENSEG_METHOD_HIERARCHY: u32 = 0;
/// Deep Generic Segmentation: merged seeds, likelihoods and a dense CRF. Its levels do not nest.
pub const GENSEG_METHOD_DGS: u32 = 1;
/// The same without the CRF.
pub const GENSEG_METHOD_DGS_UNARY: u32 = 2;
/// The level that best matches what people draw.
pub const GENSEG_DEFAULT_LEVEL: f32 = 0.5;
const _: () = assert!(GENSEG_DEFAULT_LEVEL == crate::hierarchy::Hierarchy::DEFAULT_LEVEL);

/// Splits images of any size into 4-connected regions, numbered from 0 in reading order.
pub struct GensegSegmenter(Segmenter);

/// The settings of a segmenter.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegSegmenterParams {
    struct_size: usize,
    /// A `GENSEG_METHOD_` constant. Default: `GENSEG_METHOD_HIERARCHY`.
    method: u32,
    /// The scale at which the network sees every image, from 0.25 to 8. At 1, the default, that is about 481×321
    /// pixels. At 2 it finds things half as wide, in four times the time.
    detail: f32,
    /// Regions of fewer pixels merge with a neighbour, if they have one. Default: 0.
    min_size: usize,
}

// SAFETY: it starts with its size, and holds numbers.
unsafe impl Growable for GensegSegmenterParams {}

impl Default for GensegSegmenterParams {
    fn default() -> Self {
        let SegmenterParams { detail, min_size, .. } = SegmenterParams::default();
        Self { struct_size: 0, method: GENSEG_METHOD_HIERARCHY, detail, min_size }
    }
}

/// How fine the regions are. A null pointer to it stands for `GENSEG_DEFAULT_LEVEL`.
#[repr(C)]
pub struct GensegGranularity {
    /// From 0, the finest, to 1, the coarsest.
    level: f32,
    /// Unless 0, so many regions in place of `level`, or as near as the hierarchy allows.
    regions: usize,
}

impl GensegGranularity {
    pub(super) unsafe fn read(granularity: *const Self) -> Result<Granularity> {
        Ok(match optional("granularity", granularity)? {
            None => Granularity::default(),
            Some(&Self { level, regions: 0 }) => Granularity::Level(level),
            Some(&Self { regions, .. }) => Granularity::Regions(regions),
        })
    }
}

unsafe fn read_params(params: *const GensegSegmenterParams) -> Result<SegmenterParams> {
    let given = sized::read_or("params", params, GensegSegmenterParams::default())?;
    let method = match given.method {
        GENSEG_METHOD_HIERARCHY => Method::Hierarchy,
        GENSEG_METHOD_DGS => Method::Dgs,
        GENSEG_METHOD_DGS_UNARY => Method::DgsUnary,
        other => return Err(unknown("method", other, "GENSEG_METHOD_")),
    };
    let params = SegmenterParams { method, detail: given.detail, min_size: given.min_size };
    params.check().map(|()| params)
}

unsafe fn read_input<'a>(image: *const GensegImage, mask: *const GensegArray) -> Result<Input<'a>> {
    let image = image::view(image)?;
    Ok(array::mask(mask)?.map_or(image.into(), |mask| Input::masked(image, mask)))
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_segmenter_params_init(
    out: *mut GensegSegmenterParams,
    size: usize,
) -> GensegStatus {
    sized::init(out, size, || Ok(GensegSegmenterParams::default()))
}

/// Loads a built-in model, such as "fast" or "best", or a model file. `run` follows the download of a trunk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_segmenter_load(
    model: *const c_char,
    options: *const GensegNetOptions,
    params: *const GensegSegmenterParams,
    run: *const GensegRun,
    out: *mut *mut GensegSegmenter,
) -> GensegStatus {
    create(out, || {
        let params = read_params(params)?;
        let net = GensegNet::new(super::weights::find(model)?, options, &Call::read(run)?.run())?;
        Segmenter::new(net.network(), params).map(GensegSegmenter)
    })
}

/// Puts the later stages behind a network, which several segmenters may share.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_segmenter_new(
    net: *const GensegNet,
    params: *const GensegSegmenterParams,
    out: *mut *mut GensegSegmenter,
) -> GensegStatus {
    create(out, || Segmenter::new(required("net", net)?.network(), read_params(params)?).map(GensegSegmenter))
}

/// The regions of an image. `mask` holds bytes [row][column]; where it is 0, pixels get `GENSEG_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_segmenter_segment(
    segmenter: *const GensegSegmenter,
    image: *const GensegImage,
    mask: *const GensegArray,
    granularity: *const GensegGranularity,
    run: *const GensegRun,
    out: *mut *mut GensegLabels,
) -> GensegStatus {
    create(out, || {
        let (segmenter, input) = (&required("segmenter", segmenter)?.0, read_input(image, mask)?);
        segmenter
            .segment(input, GensegGranularity::read(granularity)?, &Call::read(run)?.run())
            .map(GensegLabels)
    })
}

/// The regions at each of `count` levels, into `count` handles, from one pass of the network.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_segmenter_levels(
    segmenter: *const GensegSegmenter,
    image: *const GensegImage,
    mask: *const GensegArray,
    levels: *const f32,
    count: usize,
    run: *const GensegRun,
    out: *mut *mut GensegLabels,
) -> GensegStatus {
    create_each(out, count, || {
        let (segmenter, input) = (&required("segmenter", segmenter)?.0, read_input(image, mask)?);
        let (levels, call) = (slice("levels", levels, count)?, Call::read(run)?);
        let analysis = segmenter.analyse(input, &call.run().part(0.0, 0.5))?;
        Ok(analysis.levels(levels, &call.run().part(0.5, 1.0))?.into_iter().map(GensegLabels).collect())
    })
}

/// The hierarchy of an image, whose cuts are what `genseg_segmenter_segment` gives. For `GENSEG_METHOD_HIERARCHY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_segmenter_hierarchy(
    segmenter: *const GensegSegmenter,
    image: *const GensegImage,
    mask: *const GensegArray,
    run: *const GensegRun,
    out: *mut *mut GensegHierarchy,
) -> GensegStatus {
    create(out, || {
        let (segmenter, input) = (&required("segmenter", segmenter)?.0, read_input(image, mask)?);
        segmenter.hierarchy(input, &Call::read(run)?.run()).map(GensegHierarchy)
    })
}

/// Frees a segmenter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_segmenter_free(segmenter: *mut GensegSegmenter) {
    free(segmenter);
}
