//! Label maps, which stay where the library made them.

use super::array::GensegArray;
use super::pointers::{answer, create, free, required};
use super::status::GensegStatus;
use crate::{LabelMap, Size};

/// The label of a pixel in no region, and the number of no region.
pub const GENSEG_NONE: u32 = 0xFFFF_FFFF;
const _: () = assert!(GENSEG_NONE == LabelMap::NONE);

/// A region number for each pixel.
pub struct GensegLabels(pub(super) LabelMap);

/// The contents of a label map.
#[repr(C)]
pub struct GensegLabelView {
    /// The pixel in column x and row y has `data[y * width + x]`: below `count`, or `GENSEG_NONE`.
    data: *const u32,
    /// In pixels.
    width: usize,
    /// In pixels.
    height: usize,
    /// The number of regions. None is empty.
    count: usize,
}

impl From<&LabelMap> for GensegLabelView {
    fn from(labels: &LabelMap) -> Self {
        let Size { width, height } = labels.size();
        Self { data: labels.as_slice().as_ptr(), width, height, count: labels.count() }
    }
}

/// Copies labels of your own, such as seeds, from integers [row][column]. They are numbered anew from 0, in the
/// order in which they first appear; `GENSEG_NONE` stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_labels_new(
    values: *const GensegArray,
    out: *mut *mut GensegLabels,
) -> GensegStatus {
    create(out, || {
        Ok(GensegLabels(LabelMap::from_labels(required("values", values)?.labels("values")?.view())))
    })
}

/// Lends the labels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_labels_view(
    labels: *const GensegLabels,
    out: *mut GensegLabelView,
) -> GensegStatus {
    answer(out, || Ok((&required("labels", labels)?.0).into()))
}

/// Frees a label map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_labels_free(labels: *mut GensegLabels) {
    free(labels);
}
