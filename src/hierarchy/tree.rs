//! The hierarchy itself, and what it knows of each region.

use ndarray::Array2;

use super::adjacency::spans;
use crate::algo::components::UnionFind;
use crate::{Error, LabelMap, Result, Size};

/// Levels are multiples of one over this, so that a 16-bit contour map holds them exactly.
const LEVEL_STEPS: f32 = u16::MAX as f32;

/// A binary tree of 4-connected regions.
///
/// Regions are numbered from 0: first the leaves, as in [`Hierarchy::leaves`], then one for each merge, in the order
/// of the merges. So a parent's number is above its children's, and its level is at least theirs. There is one
/// root, or one for each separate part of a mask.
#[derive(Clone, Debug, PartialEq)]
pub struct Hierarchy {
    pub(super) leaves: LabelMap,
    /// The pairs of leaves that share a border.
    pub(super) touching: Vec<[u32; 2]>,
    /// For each merge.
    pub(super) children: Vec<[u32; 2]>,
    pub(super) levels: Vec<f32>,
    parents: Vec<u32>,
    areas: Vec<u32>,
    bounds: Vec<Bounds>,
    /// `[region, channel]`.
    means: Vec<f32>,
}

/// The smallest box around a region, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The first column.
    pub x: usize,
    /// The first row.
    pub y: usize,
    /// The number of columns.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
}

impl Bounds {
    fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        let width = (self.x + self.width).max(other.x + other.width) - x;
        Self { x, y, width, height: (self.y + self.height).max(other.y + other.height) - y }
    }
}

/// One region of a [`Hierarchy`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Region<'a> {
    /// The region that it merges into; none for a root.
    pub parent: Option<u32>,
    /// The two regions that it is made of; none for a leaf.
    pub children: Option<[u32; 2]>,
    /// The level at which it forms: 0 for a leaf, and otherwise above 0 and at most 1.
    pub level: f32,
    /// Its number of pixels.
    pub area: usize,
    /// Its box.
    pub bounds: Bounds,
    /// Its mean embedding; empty if the source had none.
    pub embedding: &'a [f32],
}

impl Hierarchy {
    /// The level that best matches what people draw.
    pub const DEFAULT_LEVEL: f32 = 0.5;

    /// Builds the tree by joining, in turn, the regions that hold two leaves, unless they are one already.
    /// `leaves` are numbered in reading order, and `means` are theirs.
    pub(super) fn assemble(
        leaves: LabelMap,
        touching: Vec<[u32; 2]>,
        means: Vec<f32>,
        joins: impl IntoIterator<Item = ([u32; 2], f32)>,
    ) -> Self {
        let count = leaves.count();
        let (mut areas, mut bounds) = (vec![0; count], Vec::<Bounds>::with_capacity(2 * count));
        for (leaf, y, columns) in spans(&leaves) {
            let span = Bounds { x: columns.start, y, width: columns.len(), height: 1 };
            areas[leaf] += columns.len() as u32;
            match bounds.get_mut(leaf) {
                Some(bounds) => *bounds = bounds.union(span),
                None => bounds.push(span),
            }
        }
        let (levels, parents) = (vec![0.0; count], vec![LabelMap::NONE; count]);
        let mut tree = Self { leaves, touching, children: Vec::new(), levels, parents, areas, bounds, means };

        let (mut sets, mut tops): (_, Vec<u32>) = (UnionFind::new(count), (0..count as u32).collect());
        let mut step = 1f32;
        for (pair, level) in joins {
            let [a, b] = pair.map(|leaf| sets.find(leaf));
            if a != b {
                step = step.max((level * LEVEL_STEPS).round()).min(LEVEL_STEPS);
                let children = [a.min(b), a.max(b)].map(|set| tops[set as usize]);
                tops[sets.join(a, b) as usize] = tree.push_parent(children, step / LEVEL_STEPS);
            }
        }
        tree
    }

    fn push_parent(&mut self, children: [u32; 2], level: f32) -> u32 {
        let (parent, channels) = (self.parents.len() as u32, self.channels());
        let [a, b] = children.map(|child| child as usize);
        let area = self.areas[a] + self.areas[b];
        let share = self.areas[b] as f32 / area as f32;
        for channel in 0..channels {
            let (from, to) = (self.means[a * channels + channel], self.means[b * channels + channel]);
            self.means.push(from + share * (to - from));
        }
        (self.parents[a], self.parents[b]) = (parent, parent);
        self.parents.push(LabelMap::NONE);
        self.children.push(children);
        self.levels.push(level);
        self.areas.push(area);
        self.bounds.push(self.bounds[a].union(self.bounds[b]));
        parent
    }

    fn channels(&self) -> usize {
        self.means.len() / self.parents.len().max(1)
    }

    /// The size of the image.
    pub fn size(&self) -> Size {
        self.leaves.size()
    }

    /// The finest regions.
    pub fn leaves(&self) -> &LabelMap {
        &self.leaves
    }

    /// The parent of each region, leaves included; [`LabelMap::NONE`] for a root.
    pub fn parents(&self) -> &[u32] {
        &self.parents
    }

    /// The level at which each region forms. Levels never fall from one region to the next.
    pub fn levels(&self) -> &[f32] {
        &self.levels
    }

    /// The region with the number `region`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is none.
    pub fn region(&self, region: u32) -> Result<Region<'_>> {
        let index = self.index(region)?;
        Ok(Region {
            parent: self.ancestry(region).nth(1),
            children: index.checked_sub(self.leaves.count()).map(|merge| self.children[merge]),
            level: self.levels[index],
            area: self.areas[index] as usize,
            bounds: self.bounds[index],
            embedding: &self.means[index * self.channels()..][..self.channels()],
        })
    }

    /// The regions that hold the pixel in column `x` and row `y`, from its leaf to its root.
    /// A pixel outside the mask has none.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the pixel is outside the image.
    pub fn chain(&self, x: usize, y: usize) -> Result<Vec<u32>> {
        match self.leaves.view().get((y, x)) {
            Some(&leaf) => Ok(self.ancestry(leaf).collect()),
            None => {
                Err(Error::invalid("pixel", format!("is ({x}, {y}), outside the image of {}", self.size())))
            }
        }
    }

    /// What to select when `region` is clicked again: the first region above it that is visibly larger (by a
    /// quarter) and shows in the cut at some level, or else its root.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such `region`.
    pub fn grow(&self, region: u32) -> Result<u32> {
        let area = u64::from(self.areas[self.index(region)?]);
        let suits = |&above: &u32| {
            let Some(&ends) = self.levels.get(self.parents[above as usize] as usize) else { return true };
            4 * u64::from(self.areas[above as usize]) >= 5 * area && ends > self.levels[above as usize]
        };
        Ok(self.ancestry(region).find(suits).expect("a root suits"))
    }

    /// Which pixels are in `region`, `[row, column]`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such region.
    pub fn mask(&self, region: u32) -> Result<Array2<bool>> {
        let index = self.index(region)?;
        let mut inside = vec![false; self.parents.len()];
        inside[index] = true;
        for below in (0..index).rev() {
            inside[below] = inside.get(self.parents[below] as usize) == Some(&true);
        }
        Ok(self.leaves.view().mapv(|leaf| inside.get(leaf as usize) == Some(&true)))
    }

    fn ancestry(&self, region: u32) -> impl Iterator<Item = u32> {
        let real = |region: u32| (region != LabelMap::NONE).then_some(region);
        std::iter::successors(real(region), move |&region| real(self.parents[region as usize]))
    }

    fn index(&self, region: u32) -> Result<usize> {
        let count = self.parents.len();
        if (region as usize) < count {
            return Ok(region as usize);
        }
        Err(Error::invalid("region", format!("is {region}, but must be below {count}")))
    }
}
