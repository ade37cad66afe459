//! Merging the seeds that lie in one segment.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use super::graph::{FEATURES, Features, SeedGraph};
use super::grown::GrownSeeds;
use super::inputs::require_setting;
use crate::algo::components::{UnionFind, renumbered};
use crate::algo::mlp::{Mlp, sigmoid};
use crate::{Embedding, Error, LabelMap, Result, Run, Weights};

/// The name of the classifier in a model file.
pub(crate) const CLASSIFIER: &str = "dgs.classifier";

/// What the classifier predicts of a link: the share of annotators who part its seeds, and the shares who drew
/// the smaller zone, the larger one, and their union.
pub(crate) type Verdict = [f32; OUTPUTS];
const OUTPUTS: usize = 4;

/// The settings of a [`SeedMerger`]. The paper gives no values; the defaults are ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MergerParams {
    /// The k of the k-nearest-neighbour graph.
    pub neighbours: usize,
    /// Whether a merged seed's links are weighed anew. Without this the weights are thresholded as they are, as in
    /// the paper, and one wrong link joins two segments.
    pub reweigh: bool,
    /// A link's weight is scaled down where a zone covers less than this share of the image, so that small seeds
    /// merge early. 0 turns this off.
    pub small_share: f32,
}

impl Default for MergerParams {
    fn default() -> Self {
        Self { neighbours: 12, reweigh: true, small_share: 0.001 }
    }
}

/// Merges seeds that lie in one segment (paper section 4.1.2).
///
/// Each seed is linked to its geodesically nearest neighbours. A classifier weighs each link, in 0..=1, by how
/// likely a boundary parts its seeds, and the links up to one threshold are joined. Without a learned classifier,
/// the weight is a fixed blend of the edge strength between the seeds and the distance of their mean embeddings.
#[derive(Clone, Debug)]
pub struct SeedMerger {
    params: MergerParams,
    classifier: Option<Mlp>,
}

impl SeedMerger {
    /// A merger with no learned classifier.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a setting out of range.
    pub fn new(params: MergerParams) -> Result<Self> {
        if params.neighbours == 0 {
            return Err(Error::invalid("neighbours", "is 0, but must be at least 1"));
        }
        require_setting("small_share", params.small_share, 0.0..=1.0)?;
        Ok(Self { params, classifier: None })
    }

    /// Uses the classifier of a model, if it has one. That suits only the embedding and edges of the same model.
    ///
    /// # Errors
    /// [`Error::BadWeights`] if the classifier is incomplete or was fitted to other features.
    pub fn with_classifier(self, weights: &Weights) -> Result<Self> {
        Ok(Self { classifier: Mlp::load(weights, CLASSIFIER, FEATURES, OUTPUTS)?, ..self })
    }

    /// Weighs the links between `seeds`, which hold [`LabelMap::NONE`] where there is no seed.
    ///
    /// `edges` is as [`Representation::edges`](crate::Representation::edges). Paths stay where `mask` is true.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`] if the inputs cover different pixels; [`Error::Invalid`] if they are empty or an
    /// edge is outside 0..=1; [`Error::MemoryLimit`] and [`Error::Cancelled`] as `run` decides.
    pub fn link(
        &self,
        seeds: &LabelMap,
        embedding: &Embedding,
        edges: ArrayView2<'_, f32>,
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<LinkedSeeds> {
        let grown = GrownSeeds::new(seeds, embedding, edges, mask, &run.part(0.0, 0.7))?;
        let merges = self.merges(self.graph(&grown, edges), &run.part(0.7, 1.0))?;
        Ok(LinkedSeeds { seeds: seeds.clone(), merges })
    }

    pub(crate) fn graph(&self, grown: &GrownSeeds, edges: ArrayView2<'_, f32>) -> SeedGraph {
        SeedGraph::new(&grown.geodesics, &grown.moments, edges, self.params.neighbours)
    }

    /// Joins the lightest link until none is left.
    pub(crate) fn merges(&self, mut graph: SeedGraph, run: &Run<'_>) -> Result<Merges> {
        let mut merges = Merges { seeds: graph.seeds(), steps: Vec::new() };
        let mut sets = UnionFind::new(graph.seeds());
        // A queued weight is stale if one of its seeds has changed since.
        let mut changed_at = vec![0; graph.seeds()];
        let mut queue = BinaryHeap::new();
        let mut fresh: Vec<[u32; 2]> = graph.links().collect();
        let mut height = 0f32;
        loop {
            let now = merges.steps.len();
            // Floats that are not negative sort as their bits do.
            let weights = self.weigh(&graph, &fresh);
            queue.extend(
                weights
                    .into_iter()
                    .zip(fresh.drain(..))
                    .map(|(weight, link)| Reverse((weight.to_bits(), link, now))),
            );
            let current =
                |link: [u32; 2], at: usize| link.iter().all(|&seed| changed_at[seed as usize] <= at);
            if queue.len() > 32 * graph.seeds() {
                queue.retain(|&Reverse((_, link, at))| current(link, at));
            }
            let next = std::iter::from_fn(|| queue.pop())
                .find(|&Reverse((_, [a, b], at))| current([a, b], at) && sets.find(a) != sets.find(b));
            let Some(Reverse((weight, [a, b], _))) = next else { break };
            let link = [a.min(b), a.max(b)];
            height = height.max(f32::from_bits(weight));
            merges.steps.push((link, height));
            sets.join(a, b);
            if self.params.reweigh {
                graph.merge(link);
                link.into_iter().for_each(|seed| changed_at[seed as usize] = now + 1);
                fresh.extend(graph.links_of(link[0]));
            }
            if now.is_multiple_of(256) {
                run.checkpoint(now, graph.seeds())?;
            }
        }
        run.checkpoint(1, 1)?;
        Ok(merges)
    }

    pub(super) fn weigh(&self, graph: &SeedGraph, links: &[[u32; 2]]) -> Vec<f32> {
        let features: Vec<Features> = links.iter().map(|&link| graph.features(link)).collect();
        let mut weights: Vec<f32> = match &self.classifier {
            Some(classifier) => {
                classifier.logits(features.as_flattened()).as_chunks().0.iter().map(weight).collect()
            }
            None => features
                .iter()
                .map(|&[distance, _, edge, ..]| 0.6 * edge + 0.4 * (0.5 * distance).tanh())
                .collect(),
        };
        for (weight, &link) in weights.iter_mut().zip(links) {
            let damping = (graph.smaller_share(link) / self.params.small_share).min(1.0).sqrt();
            // `min` also turns the NaN of a classifier that overflows into 1.
            *weight = (*weight * damping).min(1.0);
        }
        weights
    }
}

/// A link weighs more if joining it would spoil a whole segment, and less if it would complete one or remove a zone
/// that nobody would draw. The factors were chosen by F_op on BSDS500 val.
fn weight(&[parted, small, large, union]: &Verdict) -> f32 {
    let logit = parted + 5.0 * (sigmoid(small) + sigmoid(large) - sigmoid(union)) + 0.3 * (small + 2.0);
    // Flattened, so that evenly spaced thresholds reach the fine regions too.
    sigmoid(0.7 * logit)
}

/// Seeds with their weighed links, ready to be merged at any threshold.
#[derive(Clone, Debug)]
pub struct LinkedSeeds {
    seeds: LabelMap,
    merges: Merges,
}

impl LinkedSeeds {
    /// The seeds after joining the links that weigh less than `threshold`: none at 0, and all at 1.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `threshold` is outside 0..=1.
    pub fn merge(&self, threshold: f32) -> Result<LabelMap> {
        require_setting("threshold", threshold, 0.0..=1.0)?;
        let (group_of, count) = self.merges.groups(threshold);
        Ok(renumbered(&self.seeds, &group_of, count))
    }
}

/// The links in the order of their joining, each with the threshold that it takes.
#[derive(Clone, Debug)]
pub(crate) struct Merges {
    seeds: usize,
    pub(crate) steps: Vec<([u32; 2], f32)>,
}

impl Merges {
    /// The group of each seed at `threshold`, and the number of groups.
    pub(super) fn groups(&self, threshold: f32) -> (Vec<u32>, usize) {
        let mut sets = UnionFind::new(self.seeds);
        for &([a, b], _) in
            self.steps.iter().take_while(|(_, height)| *height < threshold || threshold >= 1.0)
        {
            sets.join(a, b);
        }
        sets.into_numbers()
    }
}
