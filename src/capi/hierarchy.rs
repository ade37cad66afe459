//! `Hierarchy`, its regions and its cuts.

use super::array::GensegArray;
use super::labels::{GENSEG_NONE, GensegLabelView};
use super::pointers::{Output, answer, create, free, required};
use super::run::{Call, GensegRun};
use super::segmenter::GensegGranularity;
use super::status::{GensegStatus, guard};
use crate::hierarchy::{Bounds, Cut, Hierarchy};
use crate::segmenter::Granularity;

/// A binary tree of 4-connected regions. They are numbered from 0: first the leaves, then one for each merge.
/// There is one root, or one for each separate part of a mask.
pub struct GensegHierarchy(pub(super) Hierarchy);

/// The regions of a hierarchy at one granularity.
pub struct GensegCut(Cut);

/// The contents of a hierarchy.
#[repr(C)]
pub struct GensegTree {
    /// The finest regions.
    leaves: GensegLabelView,
    /// The number of regions, leaves included.
    region_count: usize,
    /// The parent of each region, which has a higher number; `GENSEG_NONE` for a root.
    parents: *const u32,
    /// The level at which each region forms.
    levels: *const f32,
}

/// A box, in pixels.
#[repr(C)]
pub struct GensegBounds {
    /// The first column.
    x: usize,
    /// The first row.
    y: usize,
    /// The number of columns.
    width: usize,
    /// The number of rows.
    height: usize,
}

impl From<Bounds> for GensegBounds {
    fn from(Bounds { x, y, width, height }: Bounds) -> Self {
        Self { x, y, width, height }
    }
}

/// One region of a hierarchy.
#[repr(C)]
pub struct GensegRegion {
    /// The region that it merges into; `GENSEG_NONE` for a root.
    parent: u32,
    /// The two regions that it is made of; `GENSEG_NONE` for a leaf.
    children: [u32; 2],
    /// The level at which it forms: 0 for a leaf, and at most 1.
    level: f32,
    /// Its number of pixels.
    area: usize,
    /// The smallest box around it.
    bounds: GensegBounds,
    /// Its mean embedding, of `channels` values.
    embedding: *const f32,
    /// 0 if the hierarchy was built without a representation.
    channels: usize,
}

/// The contents of a cut.
#[repr(C)]
pub struct GensegCutView {
    /// The label of each pixel, from 0 in reading order.
    labels: GensegLabelView,
    /// For each label, the number of its region in the hierarchy.
    regions: *const u32,
    /// Each pair of labels that share a border, the lower first, sorted: `2 * pair_count` values.
    pairs: *const u32,
    /// The number of pairs.
    pair_count: usize,
}

/// Lends the leaves, parents and levels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_tree(
    hierarchy: *const GensegHierarchy,
    out: *mut GensegTree,
) -> GensegStatus {
    answer(out, || {
        let tree = &required("hierarchy", hierarchy)?.0;
        Ok(GensegTree {
            leaves: tree.leaves().into(),
            region_count: tree.parents().len(),
            parents: tree.parents().as_ptr(),
            levels: tree.levels().as_ptr(),
        })
    })
}

/// Cuts the tree. It is quick enough to follow a slider.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_cut(
    hierarchy: *const GensegHierarchy,
    granularity: *const GensegGranularity,
    out: *mut *mut GensegCut,
) -> GensegStatus {
    create(out, || {
        let tree = &required("hierarchy", hierarchy)?.0;
        match GensegGranularity::read(granularity)? {
            Granularity::Level(level) => tree.cut(level).map(GensegCut),
            Granularity::Regions(count) => tree.cut_to(count).map(GensegCut),
        }
    })
}

/// Describes the region of this number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_region(
    hierarchy: *const GensegHierarchy,
    region: u32,
    out: *mut GensegRegion,
) -> GensegStatus {
    answer(out, || {
        let region = required("hierarchy", hierarchy)?.0.region(region)?;
        Ok(GensegRegion {
            parent: region.parent.unwrap_or(GENSEG_NONE),
            children: region.children.unwrap_or([GENSEG_NONE; 2]),
            level: region.level,
            area: region.area,
            bounds: region.bounds.into(),
            embedding: region.embedding.as_ptr(),
            channels: region.embedding.len(),
        })
    })
}

/// The leaf that holds the pixel in column `x` and row `y`, or `GENSEG_NONE` outside the mask. Its parents are the
/// other regions that hold the pixel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_leaf_at(
    hierarchy: *const GensegHierarchy,
    x: usize,
    y: usize,
    out: *mut u32,
) -> GensegStatus {
    answer(out, || {
        Ok(required("hierarchy", hierarchy)?.0.chain(x, y)?.first().copied().unwrap_or(GENSEG_NONE))
    })
}

/// What to select when `region` is clicked again: the first visibly larger region above it, or else its root.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_grow(
    hierarchy: *const GensegHierarchy,
    region: u32,
    out: *mut u32,
) -> GensegStatus {
    answer(out, || required("hierarchy", hierarchy)?.0.grow(region))
}

/// Writes height × width bytes: 1 inside `region`, and 0 outside.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_mask(
    hierarchy: *const GensegHierarchy,
    region: u32,
    out: *mut u8,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let tree = &required("hierarchy", hierarchy)?.0;
        let out = Output::new(out, capacity, &[tree.size().height, tree.size().width])?;
        out.fill(tree.mask(region)?.iter().map(|&inside| u8::from(inside)));
        Ok(())
    })
}

/// Writes the ultrametric contour map, of (2 height + 1) × (2 width + 1) values. Pixel [y][x] is the cell
/// [2y + 1][2x + 1], and a cell between two pixels holds the level at which they join.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_contour_map(
    hierarchy: *const GensegHierarchy,
    run: *const GensegRun,
    out: *mut f32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let tree = &required("hierarchy", hierarchy)?.0;
        let shape = [tree.size().height, tree.size().width].map(|side| 2 * side + 1);
        let mut out = Output::new(out, capacity, &shape)?;
        Call::read(run)?.run().checkpoint(0, 1)?;
        tree.draw_contours(ndarray::ArrayViewMut2::from_shape(shape, out.zeroed()).expect("sized above"));
        Ok(())
    })
}

/// The same merges over a new map of the leaves, of any size: integers [row][column], each a leaf or `GENSEG_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_refit(
    hierarchy: *const GensegHierarchy,
    leaves: *const GensegArray,
    run: *const GensegRun,
    out: *mut *mut GensegHierarchy,
) -> GensegStatus {
    create(out, || {
        let (tree, leaves) =
            (&required("hierarchy", hierarchy)?.0, required("leaves", leaves)?.labels("leaves")?);
        tree.refit(leaves.view(), &Call::read(run)?.run()).map(GensegHierarchy)
    })
}

/// Frees a hierarchy. Its cuts stay usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_hierarchy_free(hierarchy: *mut GensegHierarchy) {
    free(hierarchy);
}

/// Lends the labels, their regions and their neighbours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_cut_view(cut: *const GensegCut, out: *mut GensegCutView) -> GensegStatus {
    answer(out, || {
        let cut = &required("cut", cut)?.0;
        Ok(GensegCutView {
            labels: cut.labels().into(),
            regions: cut.regions().as_ptr(),
            pairs: cut.touching().as_flattened().as_ptr(),
            pair_count: cut.touching().len(),
        })
    })
}

/// Frees a cut.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_cut_free(cut: *mut GensegCut) {
    free(cut);
}
