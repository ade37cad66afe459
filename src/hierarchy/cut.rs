//! Partitions taken from a hierarchy.

use super::Hierarchy;
use super::adjacency::{relabelled, renumbered_pairs};
use crate::{Error, LabelMap, Result};

/// The regions of a [`Hierarchy`] at one level, labelled from 0 in reading order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    labels: LabelMap,
    regions: Vec<u32>,
    touching: Vec<[u32; 2]>,
}

impl Cut {
    /// The label of each pixel.
    pub fn labels(&self) -> &LabelMap {
        &self.labels
    }

    /// Gives up the label of each pixel.
    pub fn into_labels(self) -> LabelMap {
        self.labels
    }

    /// For each label, the number of its region in the hierarchy; see [`Hierarchy::region`].
    pub fn regions(&self) -> &[u32] {
        &self.regions
    }

    /// Each pair of labels that share a border, the lower first, sorted.
    pub fn touching(&self) -> &[[u32; 2]] {
        &self.touching
    }

    /// The labels that share a border with `label`, in rising order.
    pub fn neighbours(&self, label: u32) -> Vec<u32> {
        self.touching.iter().filter(|pair| pair.contains(&label)).map(|[a, b]| a ^ b ^ label).collect()
    }
}

impl Hierarchy {
    /// The regions after every merge up to `level`: the leaves at 0, and the roots at 1.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `level` is not in 0..=1.
    pub fn cut(&self, level: f32) -> Result<Cut> {
        if !(0.0..=1.0).contains(&level) {
            return Err(Error::invalid("level", format!("is {level}, but must be between 0 and 1")));
        }
        Ok(self.cut_after(self.levels[self.leaves.count()..].partition_point(|&formed| formed <= level)))
    }

    /// The cut with exactly `count` regions, or the nearest to it: there are no more than the leaves, and no fewer
    /// than the roots.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `count` is 0.
    pub fn cut_to(&self, count: usize) -> Result<Cut> {
        if count == 0 {
            return Err(Error::invalid("regions", "is 0, but must be at least 1"));
        }
        Ok(self.cut_after(self.leaves.count().saturating_sub(count).min(self.children.len())))
    }

    fn cut_after(&self, merges: usize) -> Cut {
        let leaves = self.leaves.count();
        let mut tops: Vec<u32> = (0..(leaves + merges) as u32).collect();
        for (merge, children) in self.children[..merges].iter().enumerate().rev() {
            children.iter().for_each(|&child| tops[child as usize] = tops[leaves + merge]);
        }
        let (mut label_of_top, mut regions) = (vec![LabelMap::NONE; tops.len()], Vec::new());
        let label = |&top: &u32| {
            if label_of_top[top as usize] == LabelMap::NONE {
                label_of_top[top as usize] = regions.len() as u32;
                regions.push(top);
            }
            label_of_top[top as usize]
        };
        let numbers: Vec<u32> = tops[..leaves].iter().map(label).collect();
        let mut touching = renumbered_pairs(&self.touching, &numbers, regions.len());
        touching.sort_unstable();
        Cut { labels: relabelled(&self.leaves, &numbers, regions.len()), regions, touching }
    }
}
