//! From a source to a hierarchy.

use std::sync::Arc;

use ndarray::Zip;

use super::adjacency::relabelled;
use super::agglomerate::{Until, agglomerate};
use super::graph::Graph;
use super::learned::{Learned, fine_scorer};
use super::source::Cues;
use super::superpixels::superpixels;
use super::{Hierarchy, Source, unlearned};
use crate::algo::components::connected;
use crate::{Error, LabelMap, Result, Run, Weights};

/// Working memory, at worst, for each pixel and for each leaf.
const PIXEL_BYTES: usize = 64;
const LEAF_BYTES: usize = 1024;

/// The settings of a [`HierarchyBuilder`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HierarchyParams {
    /// The most leaves that the watershed may give, and so the most regions in a cut; at least 1. Default: 800.
    /// It does not limit superpixels of your own, nor the separate parts of a mask.
    pub superpixels: usize,
    /// Regions of fewer pixels merge with their best neighbour before all others, so that no cut has one.
    /// Only a part of a mask that is smaller stays so. Default: 0.
    pub min_size: usize,
}

impl Default for HierarchyParams {
    fn default() -> Self {
        Self { superpixels: 800, min_size: 0 }
    }
}

/// Builds hierarchies, by a model's learned merge score or by edge strength and size alone.
#[derive(Clone, Debug, Default)]
pub struct HierarchyBuilder {
    params: HierarchyParams,
    learned: Option<Arc<Learned>>,
}

impl HierarchyBuilder {
    /// A builder with the unlearned score.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a setting out of range.
    pub fn new(params: HierarchyParams) -> Result<Self> {
        if params.superpixels == 0 {
            return Err(Error::invalid("superpixels", "is 0, but must be at least 1"));
        }
        Ok(Self { params, learned: None })
    }

    /// A builder with the same score and other settings.
    ///
    /// # Errors
    /// As [`HierarchyBuilder::new`].
    pub fn with_params(&self, params: HierarchyParams) -> Result<Self> {
        Ok(Self { learned: self.learned.clone(), ..Self::new(params)? })
    }

    /// Uses the merge score in a model file, if it has one, for every [`Source::representation`].
    ///
    /// # Errors
    /// [`Error::BadWeights`] if the score is incomplete or was fitted for other features.
    pub fn with_weights(self, weights: &Weights) -> Result<Self> {
        Ok(Self { learned: Learned::load(weights)?.map(Arc::new), ..self })
    }

    /// Whether the builder has a learned score.
    pub fn is_learned(&self) -> bool {
        self.learned.is_some()
    }

    /// Builds the hierarchy of `source`. Time and memory grow linearly with its pixels.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`] if the parts of `source` differ in size; [`Error::Invalid`] if it is empty or has
    /// an edge outside 0..=1; [`Error::MemoryLimit`] and [`Error::Cancelled`] as `run` decides.
    pub fn build(&self, source: Source<'_>, run: &Run<'_>) -> Result<Hierarchy> {
        run.require_memory("the hierarchy", &[source.size()?.area(), PIXEL_BYTES])?;
        run.checkpoint(0, 1)?;
        let cues = source.cues()?;
        let learned = self.learned.as_ref().filter(|_| cues.network.is_some());
        let mut leaves = self.leaves(&source, &cues, &run.part(0.0, 0.4))?;
        let channels = cues.network.as_ref().map_or(0, |(_, network)| network.embedding().channels());
        run.require_memory("the hierarchy", &[leaves.count(), LEAF_BYTES + 16 * channels])?;
        let mut graph = Graph::new(&leaves, &cues, run.threads());

        if self.params.min_size > 1 {
            let (until, run) = (Until::MinSize(self.params.min_size), run.part(0.5, 0.6));
            match learned {
                Some(score) => agglomerate(
                    &mut graph,
                    &mut fine_scorer(&score.fine, score.settings.fine_mix),
                    until,
                    &run,
                ),
                None => agglomerate(&mut graph, &mut unlearned::score, until, &run),
            }?;
            let numbers;
            (graph, numbers) = graph.contracted();
            leaves = relabelled(&leaves, &numbers, graph.count());
        }

        let touching = graph.borders.iter().map(|border| border.ends).collect();
        let means = graph.means.clone();
        let (merges, levels) = if let Some(score) = learned {
            let merges = score.merge_all(graph, &run.part(0.6, 1.0))?;
            let levels = merges.iter().map(|merge| score.settings.level(merge.score)).collect();
            (merges, levels)
        } else {
            agglomerate(&mut graph, &mut unlearned::score, Until::Done, &run.part(0.6, 1.0))?;
            let levels = unlearned::levels(&graph.merges);
            (graph.merges, levels)
        };
        let joins = merges.iter().zip(levels).map(|(merge, level)| ([merge.kept, merge.absorbed], level));
        let hierarchy = Hierarchy::assemble(leaves, touching, means, joins);
        run.checkpoint(1, 1)?;
        Ok(hierarchy)
    }

    /// The regions to start from: 4-connected, and numbered in reading order.
    pub(crate) fn leaves(&self, source: &Source<'_>, cues: &Cues<'_>, run: &Run<'_>) -> Result<LabelMap> {
        Ok(match (source.superpixels, source.mask) {
            (Some(labels), None) => connected(labels),
            (Some(labels), Some(mask)) => {
                let masked = |&label: &u32, &inside: &bool| if inside { label } else { LabelMap::NONE };
                connected(Zip::from(labels).and(mask).map_collect(masked).view())
            }
            (None, mask) => {
                let mask = mask.as_ref().map(|mask| mask.as_standard_layout());
                let mask = mask.as_ref().map(|mask| mask.as_slice().expect("made row-major"));
                superpixels(cues.edges.view(), mask, self.params.superpixels, run)?
            }
        })
    }
}
