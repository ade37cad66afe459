//! An image's superpixels: their shapes, and the borders between them.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::pixels::{PixelMask, column_runs};
use super::set::{AreaTable, LeafSet};
use crate::hierarchy::adjacency::Borders;
use crate::hierarchy::{Bounds, Hierarchy};
use crate::{LabelMap, Result, Size};

/// The map for [`Superpixels::leaf_at`] is thinned to about this many cells, which stay in the cache.
const LOOKUP_CELLS: usize = 1 << 16;
const NO_LEAF: u16 = LabelMap::NONE as u16;

/// Lengths are in units of the square root of the image's area, so that they do not depend on resolution.
pub(crate) struct Superpixels {
    pub size: Size,
    /// Pixels in the unit of length.
    pub unit: f32,
    pub leaves: Vec<Leaf>,
    pub borders: Vec<Border>,
    /// The children of each merge of the hierarchy that the leaves came from.
    pub merges: Vec<[u32; 2]>,
    pub areas: AreaTable,
    /// See [`column_runs`].
    runs: Vec<(Range<u32>, u32)>,
    lookup: Array2<u16>,
    lookup_step: f32,
}

pub(crate) struct Leaf {
    pub area: u32,
    /// Its first column and row, and those after its last.
    pub corners: [u32; 4],
    /// The x and y of its centroid, in pixels.
    pub centre: [f32; 2],
    /// The length that it has on the image's frame.
    pub frame: f32,
    pub embedding: Vec<f32>,
    /// Each neighbour, and the border with it.
    pub links: Vec<(u16, u16)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Border {
    pub ends: [usize; 2],
    pub length: f32,
    /// The mean edge strength.
    pub edge: f32,
    /// The level at which the hierarchy removes it.
    pub level: f32,
    /// How many regions the hierarchy has until then.
    pub rank: f32,
}

impl Superpixels {
    /// `edges` cover the image at any resolution.
    pub fn new(hierarchy: &Hierarchy, edges: ArrayView2<'_, f32>) -> Result<Self> {
        let (labels, size) = (hierarchy.leaves(), hierarchy.size());
        let unit = (size.area() as f32).sqrt();
        let runs = column_runs(labels);
        let mut leaves = measure_leaves(hierarchy, &runs, unit)?;
        let borders = measure_borders(hierarchy, edges, unit);
        for (number, &Border { ends: [a, b], .. }) in borders.iter().enumerate() {
            leaves[a].links.push((b as u16, number as u16));
            leaves[b].links.push((a as u16, number as u16));
        }
        let mut merges = Vec::new();
        for region in labels.count()..hierarchy.parents().len() {
            merges.extend(hierarchy.region(region as u32)?.children);
        }
        let step = (size.area() as f32 / LOOKUP_CELLS as f32).sqrt().ceil() as usize;
        let centre = |cell: usize, limit: usize| (cell * step + step / 2).min(limit - 1);
        let pixels = labels.view();
        let lookup = Array2::from_shape_fn(size.in_cells(step).shape(), |(y, x)| {
            pixels[[centre(y, size.height), centre(x, size.width)]] as u16
        });
        let areas = AreaTable::new(&leaves.iter().map(|leaf| leaf.area).collect::<Vec<_>>());
        Ok(Self { size, unit, leaves, borders, merges, areas, runs, lookup, lookup_step: step as f32 })
    }

    pub fn count(&self) -> usize {
        self.leaves.len()
    }

    /// The leaf at about this point; a number past the last leaf if there is none.
    #[inline(always)]
    pub fn leaf_at(&self, x: f32, y: f32) -> usize {
        let within =
            (0.0..self.size.width as f32).contains(&x) && (0.0..self.size.height as f32).contains(&y);
        let cell = [y, x].map(|at| (at / self.lookup_step) as u32 as usize);
        self.lookup.get(cell).filter(|_| within).map_or(NO_LEAF, |&leaf| leaf).into()
    }

    /// The area and box of a set; all 0 if it is empty.
    pub fn extent(&self, set: &LeafSet) -> (u32, Bounds) {
        let (mut area, [mut left, mut top, mut right, mut bottom]) = (0, [u32::MAX, u32::MAX, 0, 0]);
        for Leaf { area: own, corners, .. } in set.iter().map(|leaf| &self.leaves[leaf]) {
            area += own;
            (left, top) = (left.min(corners[0]), top.min(corners[1]));
            (right, bottom) = (right.max(corners[2]), bottom.max(corners[3]));
        }
        let [x, y, right, bottom] = [left.min(right), top.min(bottom), right, bottom].map(|at| at as usize);
        (area, Bounds { x, y, width: right - x, height: bottom - y })
    }

    /// The pixels of a set that lies within `bounds`.
    pub fn pixels(&self, set: &LeafSet, bounds: Bounds) -> PixelMask {
        let runs = self.runs_of(bounds).filter(|&(_, leaf)| set.contains(leaf as usize));
        PixelMask::from_runs(self.size, runs.map(|(run, _)| run))
    }

    /// How many pixels of each leaf are in `mask`, which has the image's size.
    pub fn shares(&self, mask: &PixelMask) -> Vec<u32> {
        let mut shares = vec![0; self.count()];
        for (run, leaf) in mask.shared_with(self.runs_of(mask.bounds())) {
            shares[leaf as usize] += run.len() as u32;
        }
        shares
    }

    /// The runs in the columns of `bounds`.
    fn runs_of(&self, bounds: Bounds) -> impl Iterator<Item = (Range<u32>, u32)> {
        let first_in =
            |x: usize| self.runs.partition_point(|(run, _)| (run.start as usize) < x * self.size.height);
        self.runs[first_in(bounds.x)..first_in(bounds.x + bounds.width)].iter().cloned()
    }

    /// Each run of a leaf's pixels, as `(leaf, column, rows)`.
    pub fn columns(&self) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        in_columns(&self.runs, self.size)
    }
}

fn in_columns(runs: &[(Range<u32>, u32)], size: Size) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
    runs.iter().map(move |(run, leaf)| {
        let (x, y) = ((run.start / size.height as u32) as usize, (run.start % size.height as u32) as usize);
        (*leaf as usize, x, y..y + run.len())
    })
}

fn measure_leaves(hierarchy: &Hierarchy, runs: &[(Range<u32>, u32)], unit: f32) -> Result<Vec<Leaf>> {
    let size = hierarchy.size();
    let mut sums = vec![[0usize; 3]; hierarchy.leaves().count()];
    for (leaf, x, rows) in in_columns(runs, size) {
        let [twice_x, twice_y, frame] = &mut sums[leaf];
        *twice_x += rows.len() * (2 * x + 1);
        *twice_y += rows.len() * (rows.start + rows.end);
        *frame += usize::from(rows.start == 0) + usize::from(rows.end == size.height);
        *frame += rows.len() * (usize::from(x == 0) + usize::from(x + 1 == size.width));
    }
    let leaf = |(&[twice_x, twice_y, frame], number): (&[usize; 3], u32)| {
        let region = hierarchy.region(number)?;
        let Bounds { x, y, width, height } = region.bounds;
        Ok(Leaf {
            area: region.area as u32,
            corners: [x, y, x + width, y + height].map(|at| at as u32),
            centre: [twice_x, twice_y].map(|sum| sum as f32 / (2 * region.area) as f32),
            frame: frame as f32 / unit,
            embedding: region.embedding.to_vec(),
            links: Vec::new(),
        })
    };
    sums.iter().zip(0..).map(leaf).collect()
}

fn measure_borders(hierarchy: &Hierarchy, edges: ArrayView2<'_, f32>, unit: f32) -> Vec<Border> {
    let (size, cracks) = (hierarchy.size(), Borders::of(hierarchy.leaves()));
    let nearest =
        |pixels: usize, cells: usize| -> Vec<usize> { (0..pixels).map(|at| at * cells / pixels).collect() };
    let (rows, columns) = (nearest(size.height, edges.nrows()), nearest(size.width, edges.ncols()));
    let mut sums = vec![(0.0, 0.0); cracks.pairs.len()];
    for (crack, border) in cracks.cracks() {
        let edge = edges[[rows[crack.pixel() / size.width], columns[crack.pixel() % size.width]]];
        sums[border] = (sums[border].0 + 1.0, sums[border].1 + edge);
    }
    let parents = hierarchy.parents();
    let border = |(&ends, (count, edge)): (&[u32; 2], (f32, f32))| {
        let [mut a, mut b] = ends;
        while a != b {
            (a, b) = (parents[a.min(b) as usize], a.max(b));
        }
        Border {
            ends: ends.map(|end| end as usize),
            length: count / unit,
            edge: edge / count,
            level: hierarchy.levels().get(a as usize).copied().unwrap_or(1.0),
            rank: (parents.len().saturating_sub(a as usize) + 1) as f32,
        }
    };
    cracks.pairs.iter().zip(sums).map(border).collect()
}
