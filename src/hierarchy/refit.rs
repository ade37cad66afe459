//! The same tree over leaves that were drawn anew, as at another resolution.

use ndarray::{Array2, ArrayView2};

use super::adjacency::{Grouping, renumbered_pairs};
use super::contours::Meetings;
use super::{Cut, Hierarchy};
use crate::algo::components::UnionFind;
use crate::algo::spans::Spans;
use crate::{Error, LabelMap, Result, Run, Size, Threads};

/// Working memory for each pixel, and for each run of equal pixels.
const PIXEL_BYTES: usize = 4;
const SPAN_BYTES: usize = 96;

/// A hierarchy whose leaves are still runs. A cut of it makes one map of pixels, where a [`Hierarchy`] needs two.
pub(crate) struct Refitted {
    leaves: Spans,
    /// The same tree over a strip with one pixel for each leaf.
    tree: Hierarchy,
    means: Vec<f32>,
    joins: Vec<([u32; 2], f32)>,
}

impl Refitted {
    /// The labels that `cut` would give of [`Self::to_hierarchy`].
    pub fn labels(&self, cut: impl FnOnce(&Hierarchy) -> Result<Cut>, threads: &Threads) -> Result<LabelMap> {
        let numbers = cut(&self.tree)?.into_labels();
        let mut regions = self.leaves.clone();
        regions.renumber(numbers.as_slice());
        Ok(LabelMap::from_dense(regions.paint(threads), numbers.count()))
    }

    pub fn to_hierarchy(&self, threads: &Threads) -> Hierarchy {
        let leaves = LabelMap::from_dense(self.leaves.paint(threads), self.tree.leaves.count());
        Hierarchy::assemble(
            leaves,
            self.tree.touching.clone(),
            self.means.clone(),
            self.joins.iter().copied(),
        )
    }
}

impl Hierarchy {
    /// In a new map of leaves, marks pixels whose every patch is to be a leaf that merges with nothing.
    pub(crate) const APART: u32 = LabelMap::NONE - 1;

    /// This hierarchy over a new map of its leaves, of any size: `leaves` holds, for each pixel, the number of a
    /// leaf or [`LabelMap::NONE`].
    ///
    /// The result has the same merges and levels as far as regions stay 4-connected. A leaf may vanish; one that
    /// falls apart keeps its largest piece, and the others join the neighbours closest to them in the tree.
    /// Regions are numbered anew, with new areas and boxes; each leaf keeps its mean embedding.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `leaves` is empty or names no leaf; [`Error::MemoryLimit`] as `run` decides.
    pub fn refit(&self, leaves: ArrayView2<'_, u32>, run: &Run<'_>) -> Result<Self> {
        Size::of(leaves.shape()).require_usable("leaves")?;
        run.require_memory("the hierarchy", &[leaves.len(), PIXEL_BYTES])?;
        Ok(self.refit_spans(Spans::of(leaves), 0, run)?.to_hierarchy(run.threads()))
    }

    /// As [`Self::refit`]; a leaf that has shrunk below `min_size` joins a neighbour too.
    pub(crate) fn refit_spans(&self, mut pieces: Spans, min_size: usize, run: &Run<'_>) -> Result<Refitted> {
        run.require_memory("the hierarchy", &[pieces.len(), SPAN_BYTES])?;
        let origins = pieces.split();
        let (areas, mut contacts) = (pieces.areas(origins.len()), Vec::new());
        pieces.for_each_contact(|pair, _| contacts.push(pair));
        let borders = Grouping::new(&contacts, origins.len()).pairs;
        if let Some(stray) =
            origins.iter().find(|&&leaf| leaf != Self::APART && leaf as usize >= self.leaves.count())
        {
            let problem = format!("holds {stray}, but the hierarchy has {} leaves", self.leaves.count());
            return Err(Error::invalid("leaves", problem));
        }

        let meetings = Meetings::of(self);
        let by_meeting = |pairs: &[[u32; 2]], origins: &[u32]| {
            let meeting = |pair: [u32; 2]| (meetings.merge(pair.map(|piece| origins[piece as usize])), pair);
            let may_join = |pair: &[u32; 2]| pair.iter().all(|&piece| origins[piece as usize] != Self::APART);
            let mut sorted: Vec<_> = pairs.iter().copied().filter(may_join).map(meeting).collect();
            sorted.sort_unstable();
            sorted
        };
        let closest_first = by_meeting(&borders, &origins).into_iter().map(|(_, pair)| pair);
        let (numbers, origins) = self.adopt_strays(&origins, &areas, min_size, closest_first);

        let touching = renumbered_pairs(&borders, &numbers, origins.len());
        let joins: Vec<_> = by_meeting(&touching, &origins)
            .into_iter()
            .map(|(merge, pair)| (pair, self.level_of_merge(merge)))
            .collect();
        let zeros = vec![0.0; self.region(0).map_or(0, |leaf| leaf.embedding.len())];
        let mut means = Vec::new();
        for &origin in &origins {
            means.extend_from_slice(if origin == Self::APART {
                &zeros
            } else {
                self.region(origin)?.embedding
            });
        }
        pieces.renumber(&numbers);
        // The pixel of no leaf keeps the strip from being empty.
        let count = origins.len();
        let strip =
            Array2::from_shape_fn((1, count + 1), |(_, x)| if x < count { x as u32 } else { LabelMap::NONE });
        let tree =
            Self::assemble(LabelMap::from_dense(strip, count), touching, Vec::new(), joins.iter().copied());
        Ok(Refitted { leaves: pieces, tree, means, joins })
    }

    /// Joins each piece that is not the largest of its leaf, or is below `min_size`, to one that is neither, across
    /// `borders` in their order.
    /// Returns each piece's new leaf, and each new leaf's old one.
    fn adopt_strays(
        &self,
        origins: &[u32],
        areas: &[usize],
        min_size: usize,
        borders: impl Iterator<Item = [u32; 2]>,
    ) -> (Vec<u32>, Vec<u32>) {
        let mut largest = vec![(0, 0); self.leaves.count()];
        for (piece, (&origin, &area)) in origins.iter().zip(areas).enumerate() {
            if let Some(largest) = largest.get_mut(origin as usize) {
                *largest = (area, piece).max(*largest);
            }
        }
        let is_main = |piece: usize| {
            areas[piece] >= min_size && largest.get(origins[piece] as usize) == Some(&(areas[piece], piece))
        };
        let mut has_main: Vec<bool> = (0..origins.len()).map(is_main).collect();
        let mut sets = UnionFind::new(origins.len());
        for pair in borders {
            let [a, b] = pair.map(|piece| has_main[sets.find(piece) as usize]);
            if !(a && b) {
                has_main[sets.join(pair[0], pair[1]) as usize] = a || b;
            }
        }
        let (numbers, count) = sets.into_numbers();
        let mut new_origins = vec![LabelMap::NONE; count];
        for (piece, &number) in numbers.iter().enumerate() {
            if is_main(piece) || new_origins[number as usize] == LabelMap::NONE {
                new_origins[number as usize] = origins[piece];
            }
        }
        (numbers, new_origins)
    }
}
