//! Masks, and lists of proposals or detections.

use super::hierarchy::GensegBounds;
use super::pointers::{Output, answer, create, free, required, slice};
use super::status::{GensegStatus, guard};
use crate::Result;
use crate::proposals::Mask;
use crate::sds::{Detection, suppress};

/// A set of one scene's superpixels. It takes about 200 bytes, whatever the size of the image.
pub struct GensegMask(pub(super) Mask);

/// A list of proposals or detections, which owns their masks.
pub struct GensegObjects {
    items: Vec<GensegObject>,
    /// What `items` point into.
    _masks: Vec<GensegMask>,
}

/// A proposal or a detection. You may fill one in yourself, for the steps that take them.
#[repr(C)]
pub struct GensegObject {
    /// Its region.
    mask: *const GensegMask,
    /// Its place among the detector's classes; `GENSEG_NONE` for a proposal.
    class_index: u32,
    /// From 0 to 1; higher is surer.
    score: f32,
}

/// The contents of a list.
#[repr(C)]
pub struct GensegObjectView {
    /// The first object.
    data: *const GensegObject,
    /// The number of objects, which may be 0.
    count: usize,
}

/// The extent of a mask.
#[repr(C)]
pub struct GensegMaskInfo {
    /// The width of the image.
    width: usize,
    /// The height of the image.
    height: usize,
    /// The number of pixels in the mask.
    area: usize,
    /// The smallest box around it; all 0 if it is empty.
    bounds: GensegBounds,
    /// The number of its superpixels.
    superpixel_count: usize,
}

impl FromIterator<Detection> for GensegObjects {
    fn from_iter<I: IntoIterator<Item = Detection>>(detections: I) -> Self {
        let (masks, verdicts): (Vec<_>, Vec<_>) = detections
            .into_iter()
            .map(|found| (GensegMask(found.mask), (found.class as u32, found.score)))
            .unzip();
        let item = |(mask, (class_index, score))| GensegObject { mask, class_index, score };
        Self { items: masks.iter().map(std::ptr::from_ref).zip(verdicts).map(item).collect(), _masks: masks }
    }
}

pub(super) unsafe fn detections(objects: *const GensegObject, count: usize) -> Result<Vec<Detection>> {
    let read = |&GensegObject { mask, class_index, score }| {
        Ok(Detection { mask: required("mask", mask)?.0.clone(), class: class_index as usize, score })
    };
    slice("objects", objects, count)?.iter().map(read).collect()
}

/// Lends the objects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_objects_view(
    objects: *const GensegObjects,
    out: *mut GensegObjectView,
) -> GensegStatus {
    answer(out, || {
        let items = &required("objects", objects)?.items;
        Ok(GensegObjectView { data: items.as_ptr(), count: items.len() })
    })
}

/// Non-maximum suppression: `count` objects of one scene, best first, less each that shares more than `max_overlap`
/// of the smaller mask with a better one of its class.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_objects_suppress(
    objects: *const GensegObject,
    count: usize,
    max_overlap: f32,
    out: *mut *mut GensegObjects,
) -> GensegStatus {
    create(out, || suppress(detections(objects, count)?, max_overlap).map(GensegObjects::from_iter))
}

/// Frees a list and its masks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_objects_free(objects: *mut GensegObjects) {
    free(objects);
}

/// Describes a mask.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_mask_info(mask: *const GensegMask, out: *mut GensegMaskInfo) -> GensegStatus {
    answer(out, || {
        let mask = &required("mask", mask)?.0;
        Ok(GensegMaskInfo {
            width: mask.size().width,
            height: mask.size().height,
            area: mask.area(),
            bounds: mask.bounds().into(),
            superpixel_count: mask.superpixels().count(),
        })
    })
}

/// Writes height × width bytes: 1 inside the mask, and 0 outside.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_mask_pixels(
    mask: *const GensegMask,
    out: *mut u8,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let mask = &required("mask", mask)?.0;
        let out = Output::new(out, capacity, &[mask.size().height, mask.size().width])?;
        out.fill(mask.pixels().to_array().iter().map(|&inside| u8::from(inside)));
        Ok(())
    })
}

/// Writes the numbers of the mask's superpixels, which are leaves of the scene's hierarchy, in rising order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_mask_superpixels(
    mask: *const GensegMask,
    out: *mut u32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let mask = &required("mask", mask)?.0;
        Output::new(out, capacity, &[mask.superpixels().count()])?
            .fill(mask.superpixels().map(|leaf| leaf as u32));
        Ok(())
    })
}

/// Frees a mask that `genseg_scene_mask` made. Those in a list belong to the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_mask_free(mask: *mut GensegMask) {
    free(mask);
}
