//! Covering, the probabilistic Rand index and the variation of information (Arbeláez et al., 2011).

use super::PrecisionRecall;
use super::objects_parts::objects_and_parts;
use super::overlap::{HumanRegions, Overlaps};

/// How one partition agrees with the annotators of its image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegionScores {
    /// Objects and parts.
    pub fop: PrecisionRecall,
    /// The covering of the human regions.
    pub covering: f64,
    /// The probabilistic Rand index.
    pub pri: f64,
    /// The variation of information, in bits. Lower is better.
    pub vi: f64,
}

/// A partition's scores, and the best Jaccard index that it offers each human region.
#[derive(Clone)]
pub(super) struct Agreement {
    pub scores: RegionScores,
    jaccards: Vec<f64>,
}

impl Agreement {
    pub fn new(humans: &HumanRegions, overlaps: &Overlaps) -> Self {
        let mut jaccards = vec![0.0f64; humans.regions.len()];
        for pair in &overlaps.pairs {
            let (human, result) = (pair.human as usize, pair.result as usize);
            let union = humans.regions[human].area + overlaps.regions[result].area - pair.pixels;
            jaccards[human] = jaccards[human].max(f64::from(pair.pixels) / f64::from(union));
        }
        // PRI and VI both compare the sum of some function over the regions with its sum over the overlaps.
        let disagreement = |term: fn(f64) -> f64| {
            let result: f64 = overlaps.regions.iter().map(|region| term(region.area.into())).sum();
            let human: f64 = humans.regions.iter().map(|region| term(region.area.into())).sum();
            let shared: f64 = overlaps.pairs.iter().map(|pair| term(pair.pixels.into())).sum();
            (result + (human - 2.0 * shared) / humans.annotators as f64).max(0.0)
        };
        let pixels = humans.pixels as f64;
        let scores = RegionScores {
            fop: objects_and_parts(humans, overlaps),
            covering: covering(humans, |human| jaccards[human]),
            pri: 1.0 - disagreement(|n| n * n) / (pixels * (pixels - 1.0)).max(1.0),
            vi: disagreement(|n| n * n.log2()) / pixels,
        };
        Self { scores, jaccards }
    }
}

/// The covering when each human region picks its own partition.
pub(super) fn best_covering(humans: &HumanRegions, partitions: &[Agreement]) -> f64 {
    covering(humans, |human| partitions.iter().map(|each| each.jaccards[human]).fold(0.0, f64::max))
}

fn covering(humans: &HumanRegions, jaccard: impl Fn(usize) -> f64) -> f64 {
    let covered =
        humans.regions.iter().enumerate().map(|(index, region)| f64::from(region.area) * jaccard(index));
    covered.sum::<f64>() / (humans.annotators * humans.pixels) as f64
}
