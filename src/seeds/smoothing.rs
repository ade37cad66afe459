//! The CRF over the likelihoods (paper section 4.2.2).

use ndarray::{Array2, Array3, Ix2};
use serde::{Deserialize, Serialize};

use super::Likelihoods;
use super::channels::{Channels, MAX_CHANNELS};
use super::inputs::require_setting;
use super::interpolate::RowSampler;
use crate::algo::pca;
use crate::crf::{DenseCrf, Grid, Kernel, Unary};
use crate::{Embedding, ImageView, Result, Run};

/// The settings of the CRF in [`Dgs`](super::Dgs). A kernel of weight 0 is left out.
///
/// The defaults are ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SmoothingParams {
    /// Mean-field updates, at most 1,000.
    pub iterations: usize,
    /// The weight of the bilateral kernel; the paper has 6.
    pub bilateral_weight: f32,
    /// Its sigma in pixels; the paper has 60.
    pub bilateral_sigma: f32,
    /// Its sigma in colour levels of 0..=255, or `None` to leave colour out; the paper has 10.
    pub colour_sigma: Option<f32>,
    /// How many principal components of the embedding it compares, at most 8; the paper has none.
    pub embedding_components: usize,
    /// Its sigma for them, in the embedding's own unit.
    pub embedding_sigma: f32,
    /// The weight of the spatial kernel; the paper has 1.
    pub spatial_weight: f32,
    /// Its sigma in pixels; the paper has 3.
    pub spatial_sigma: f32,
}

impl Default for SmoothingParams {
    fn default() -> Self {
        Self {
            iterations: 3,
            bilateral_weight: 3.0,
            bilateral_sigma: 20.0,
            colour_sigma: Some(15.0),
            embedding_components: 0,
            embedding_sigma: 0.7,
            spatial_weight: 1.0,
            spatial_sigma: 3.0,
        }
    }
}

/// Builds and runs the CRF.
#[derive(Clone, Debug)]
pub(super) struct Smoother {
    params: SmoothingParams,
}

impl Smoother {
    pub(super) fn new(params: SmoothingParams) -> Result<Self> {
        require_setting("iterations", params.iterations as f32, 0.0..=1000.0)?;
        require_setting("bilateral_weight", params.bilateral_weight, 0.0..=1e3)?;
        require_setting("bilateral_sigma", params.bilateral_sigma, 1.0..=1e6)?;
        params.colour_sigma.map_or(Ok(()), |sigma| require_setting("colour_sigma", sigma, 0.1..=1e6))?;
        require_setting("embedding_components", params.embedding_components as f32, 0.0..=8.0)?;
        require_setting("embedding_sigma", params.embedding_sigma, 1e-6..=Embedding::MAX_VALUE)?;
        require_setting("spatial_weight", params.spatial_weight, 0.0..=1e3)?;
        require_setting("spatial_sigma", params.spatial_sigma, 1.0..=1e6)?;
        Ok(Self { params })
    }

    /// The CRF of one image, which serves all its levels.
    pub(super) fn crf(&self, image: ImageView<'_>, embedding: &Embedding, run: &Run<'_>) -> Result<DenseCrf> {
        let params = &self.params;
        let guide = (params.bilateral_weight > 0.0).then(|| self.guide(image, embedding, run)).transpose()?;
        let bilateral = guide.as_ref().map(|guide| match guide.dim().2 {
            0 => Kernel::spatial(params.bilateral_sigma),
            _ => Kernel::bilateral(params.bilateral_sigma, guide.view(), 1.0),
        });
        let bilateral = bilateral.map(|kernel| kernel.with_weight(params.bilateral_weight));
        let spatial = (params.spatial_weight > 0.0)
            .then(|| Kernel::spatial(params.spatial_sigma).with_weight(params.spatial_weight));
        DenseCrf::new(Grid::image(image.size()), &Vec::from_iter(bilateral.into_iter().chain(spatial)), run)
    }

    /// The seed of each pixel after inference.
    pub(super) fn smooth(
        &self,
        crf: &DenseCrf,
        likelihoods: &Likelihoods,
        run: &Run<'_>,
    ) -> Result<Array2<u32>> {
        if likelihoods.count < 2 {
            return Ok(likelihoods.most_likely());
        }
        run.require_memory("the CRF's unary", &[likelihoods.size.area(), MAX_CHANNELS, size_of::<f32>()])?;
        let channels = Channels::new(likelihoods);
        let costs = channels.costs(run.threads());
        let chosen = crf.labels(&Unary::energies(costs.view()), self.params.iterations, run)?;
        Ok(channels.seeds(chosen.view().into_dimensionality::<Ix2>().expect("the grid is an image")))
    }

    /// Each pixel's principal components and colour, divided by their sigmas.
    fn guide(&self, image: ImageView<'_>, embedding: &Embedding, run: &Run<'_>) -> Result<Array3<f32>> {
        let (size, components) = (image.size(), self.params.embedding_components);
        let depth = components + if self.params.colour_sigma.is_some() { 3 } else { 0 };
        run.require_memory("the CRF's guide", &[size.area(), depth + 1, size_of::<f32>()])?;
        let mut guide = Array3::zeros((size.height, size.width, depth));
        if components > 0 {
            let cells = self.principal_components(embedding);
            let rows = guide.as_slice_mut().expect("made row-major").chunks_exact_mut(size.width * depth);
            run.threads().for_each(rows.enumerate(), |(y, row)| {
                let mut sampler = RowSampler::new(cells.view(), embedding.stride(), components);
                sampler.seek(y);
                row.chunks_exact_mut(depth).enumerate().for_each(|(x, pixel)| sampler.read(x, pixel));
            });
        }
        if let Some(sigma) = self.params.colour_sigma {
            let colours = image.to_rgb8()?;
            guide
                .slice_mut(ndarray::s![.., .., components..])
                .zip_mut_with(&colours, |value, &level| *value = f32::from(level) / sigma);
        }
        Ok(guide)
    }

    fn principal_components(&self, embedding: &Embedding) -> Array3<f32> {
        const LIMIT: f32 = Kernel::MAX_FEATURE / 2.0;
        let (rows, columns, channels) = embedding.values().dim();
        let vectors = embedding
            .values()
            .into_shape_with_order((rows * columns, channels))
            .expect("embeddings are row-major");
        let projected = pca::project(vectors, self.params.embedding_components);
        let scaled = projected.iter().map(|value| (value / self.params.embedding_sigma).clamp(-LIMIT, LIMIT));
        Array3::from_shape_vec((rows, columns, projected.ncols()), scaled.collect())
            .expect("a row for each cell")
    }
}
