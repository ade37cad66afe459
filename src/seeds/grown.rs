//! What merging and the likelihoods both need of the seeds.

use ndarray::ArrayView2;

use super::inputs::require_seeded;
use super::moments::Moments;
use crate::algo::geodesic::Geodesics;
use crate::{Embedding, LabelMap, Result, Run};

/// Each pixel's nearest seed, and each seed's embedding. Neither changes when seeds merge, so all levels share them.
#[derive(Clone, Debug)]
pub(crate) struct GrownSeeds {
    pub(crate) geodesics: Geodesics,
    pub(super) moments: Vec<Moments>,
}

impl GrownSeeds {
    /// Checks the inputs, and grows the seeds.
    pub(crate) fn new(
        seeds: &LabelMap,
        embedding: &Embedding,
        edges: ArrayView2<'_, f32>,
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<Self> {
        require_seeded(seeds, embedding, edges, mask, run)?;
        run.checkpoint(0, 1)?;
        let (geodesics, moments) =
            run.threads().join(|| Geodesics::new(seeds, edges, mask), || Moments::of_each(seeds, embedding));
        run.checkpoint(1, 1)?;
        Ok(Self { geodesics, moments })
    }
}
