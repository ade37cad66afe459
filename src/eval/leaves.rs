use super::overlap::Overlaps;
use super::region::Agreement;
use super::truth::require_partitions;
use super::{RegionScores, Truth};
use crate::{LabelMap, Result};

/// A fine partition whose groupings can be scored without visiting pixels, for searches that try very many.
pub(crate) struct Leaves<'a> {
    truth: &'a Truth,
    overlaps: Overlaps,
}

impl<'a> Leaves<'a> {
    pub fn new(truth: &'a Truth, leaves: &LabelMap) -> Result<Self> {
        require_partitions("leaves", std::slice::from_ref(leaves), truth.size())?;
        Ok(Self { truth, overlaps: Overlaps::new(&truth.regions, leaves) })
    }

    /// Scores the partition in which each leaf belongs to `regions[leaf]`. All of `0..count` must occur.
    pub fn score(&self, regions: &[u32], count: usize) -> RegionScores {
        Agreement::new(&self.truth.regions, &self.overlaps.merged(regions, count)).scores
    }
}
