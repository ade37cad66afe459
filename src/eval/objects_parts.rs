//! The objects-and-parts measure F_op (Pont-Tuset and Marques, 2013).

use super::PrecisionRecall;
use super::overlap::{HumanRegions, Overlaps, Region};

/// The share of a region that must lie in another. The paper prints 0.95, but its figures need 0.9.
pub(crate) const OBJECT: f64 = 0.9;
/// The share of the other region that makes it a part.
pub(crate) const PART: f64 = 0.25;
pub(crate) const PART_CREDIT: f64 = 0.1;

/// What a region has earned from the regions of the other side.
#[derive(Clone, Copy, Default)]
struct Credit {
    object: bool,
    part: bool,
    /// The share of it that smaller regions inside it cover.
    fragments: f64,
}

impl Credit {
    /// Takes in an overlap that is the share `own` of this region and `theirs` of `other`.
    fn note(&mut self, own: f64, theirs: f64, other: Region) {
        match (own >= OBJECT, theirs >= OBJECT) {
            (true, true) => self.object |= other.counted,
            (true, false) => self.part |= other.counted && theirs >= PART,
            (false, true) => self.fragments += own,
            (false, false) => {}
        }
    }
}

pub(super) fn objects_and_parts(humans: &HumanRegions, overlaps: &Overlaps) -> PrecisionRecall {
    let mut result_credits = vec![Credit::default(); overlaps.regions.len()];
    let mut human_credits = vec![Credit::default(); humans.regions.len()];
    for pair in &overlaps.pairs {
        let (result, human) = (overlaps.regions[pair.result as usize], humans.regions[pair.human as usize]);
        let of_result = f64::from(pair.pixels) / f64::from(result.area);
        let of_human = f64::from(pair.pixels) / f64::from(human.area);
        result_credits[pair.result as usize].note(of_result, of_human, human);
        human_credits[pair.human as usize].note(of_human, of_result, result);
    }
    PrecisionRecall {
        precision: mean_credit(&overlaps.regions, &result_credits, humans.annotators),
        recall: mean_credit(&humans.regions, &human_credits, 1),
    }
}

/// `partitions` is how many partitions the other side has, since each can cover a region with fragments.
fn mean_credit(regions: &[Region], credits: &[Credit], partitions: usize) -> f64 {
    let counted = || regions.iter().zip(credits).filter(|(region, _)| region.counted);
    let earned = counted().map(|(_, credit)| match credit {
        Credit { object: true, .. } => 1.0,
        Credit { part: true, .. } => PART_CREDIT,
        Credit { fragments, .. } => fragments / partitions as f64,
    });
    earned.sum::<f64>() / counted().count() as f64
}
