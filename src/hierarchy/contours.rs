//! The ultrametric contour map.

use ndarray::{Array2, ArrayViewMut2};

use super::Hierarchy;
use super::adjacency::Borders;
use crate::{LabelMap, Result, Run};

/// Finds the merge that first puts two leaves in one region, in logarithmic time however deep the tree is.
pub(super) struct Meetings {
    /// A forest on the leaves, joined by size: each leaf's link, and the merge that made it.
    links: Vec<(u32, u32)>,
}

impl Meetings {
    /// The merge of leaves that never meet.
    pub const NEVER: u32 = u32::MAX;

    pub fn of(hierarchy: &Hierarchy) -> Self {
        let count = hierarchy.leaves.count() as u32;
        let mut links: Vec<_> = (0..count).map(|leaf| (leaf, Self::NEVER)).collect();
        // For each region, its number of leaves and the leaf that stands for it.
        let mut heads: Vec<_> = (0..count).map(|leaf| (1u32, leaf)).collect();
        for (merge, children) in hierarchy.children.iter().enumerate() {
            let [a, b] = children.map(|child| heads[child as usize]);
            links[a.min(b).1 as usize] = (a.max(b).1, merge as u32);
            heads.push((a.0 + b.0, a.max(b).1));
        }
        Self { links }
    }

    /// The merge at which two different leaves meet.
    pub fn merge(&self, [mut a, mut b]: [u32; 2]) -> u32 {
        let mut merge = 0;
        while a != b && merge != Self::NEVER {
            let earlier = if self.links[a as usize].1 < self.links[b as usize].1 { &mut a } else { &mut b };
            (*earlier, merge) = self.links[*earlier as usize];
        }
        merge
    }
}

impl Hierarchy {
    /// The level of a merge that [`Meetings`] found.
    pub(super) fn level_of_merge(&self, merge: u32) -> f32 {
        self.levels[self.leaves.count()..].get(merge as usize).copied().unwrap_or(1.0)
    }

    /// A function that gives the level at which two different leaves meet.
    pub(crate) fn meeting_levels(&self) -> impl Fn(u32, u32) -> f32 + Sync {
        let meetings = Meetings::of(self);
        move |a, b| self.level_of_merge(meetings.merge([a, b]))
    }

    /// The contour map of (2H+1)×(2W+1) cells, in the layout of BSDS500's `ucm2`.
    ///
    /// Pixel `(y, x)` is the cell `(2y+1, 2x+1)` and holds 0. A cell between two pixels holds the level at which
    /// they join, and a corner the highest of the cells beside it. The outline of a mask holds 1.
    ///
    /// # Errors
    /// [`Error::MemoryLimit`](crate::Error::MemoryLimit) as `run` decides.
    pub fn contour_map(&self, run: &Run<'_>) -> Result<Array2<f32>> {
        let (height, width) = self.size().shape();
        run.require_memory("the contour map", &[2 * height + 1, 2 * width + 1, size_of::<f32>()])?;
        let mut map = Array2::zeros((2 * height + 1, 2 * width + 1));
        self.draw_contours(map.view_mut());
        Ok(map)
    }

    /// Makes a map of zeros into [`Self::contour_map`].
    pub(crate) fn draw_contours(&self, mut map: ArrayViewMut2<'_, f32>) {
        let width = self.size().width;
        let cells = |y: usize, x: usize, below: bool| {
            [0, 1, 2].map(|along| if below { [2 * y + 2, 2 * x + along] } else { [2 * y + along, 2 * x + 2] })
        };
        let (borders, meetings) = (Borders::of(&self.leaves), Meetings::of(self));
        let levels: Vec<f32> =
            borders.pairs.iter().map(|&pair| self.level_of_merge(meetings.merge(pair))).collect();
        let marks = borders.cracks().flat_map(|(crack, border)| {
            cells(crack.pixel() / width, crack.pixel() % width, crack.is_below())
                .map(|cell| (cell, levels[border]))
        });
        // Reading an untouched page and then writing it would fault twice, so a first pass only writes.
        marks.clone().for_each(|(cell, level)| map[cell] = level);
        marks.for_each(|(cell, level)| map[cell] = map[cell].max(level));
        let leaves = self.leaves.view();
        if self.leaves.as_slice().contains(&LabelMap::NONE) {
            for ((y, x), &leaf) in leaves.indexed_iter() {
                for (across, below) in [((y, x + 1), false), ((y + 1, x), true)] {
                    if leaves
                        .get(across)
                        .is_some_and(|&other| (other == LabelMap::NONE) != (leaf == LabelMap::NONE))
                    {
                        cells(y, x, below).into_iter().for_each(|cell| map[cell] = 1.0);
                    }
                }
            }
        }
    }
}
