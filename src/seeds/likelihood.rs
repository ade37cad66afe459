//! The probability that a pixel belongs to each seed: equations 5 to 7.

use ndarray::{Array2, Array3, ArrayView2};
use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::grown::GrownSeeds;
use super::inputs::require_setting;
use super::interpolate::RowSampler;
use super::moments::Moments;
use crate::algo::geodesic::{CONTENDERS, Contenders, in_edges};
use crate::kernels::simd::dispatch;
use crate::{Embedding, LabelMap, Result, Run, Size};

const NONE: u32 = LabelMap::NONE;
/// Vectors are padded to a multiple of this, which fills the registers of every instruction set.
const LANES: usize = 16;
const ROWS_PER_JOB: usize = 16;
/// The largest cost, which stands for a probability of 0.
pub(super) const MAX_COST: f32 = 80.0;

/// The settings of a [`LikelihoodModel`]. The paper's C_r = 1.25 and C_g = 0.5 belong to its own network's scales;
/// the defaults are ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LikelihoodParams {
    /// C_r, the weight of the squared Mahalanobis distance from a pixel's embedding to a seed's.
    pub representation_weight: f32,
    /// C_g, the weight of the geodesic distance. One pixel of an edge of strength 1 is a distance of 1.
    pub geodesic_weight: f32,
    /// Added to each variance of a seed, since a small seed's are close to 0.
    pub variance_floor: f32,
    /// A seed is out of a pixel's running if it is geodesically this much farther than the nearest; at most 100.
    pub reach: f32,
}

impl Default for LikelihoodParams {
    fn default() -> Self {
        Self { representation_weight: 0.05, geodesic_weight: 8.0, variance_floor: 0.25, reach: 0.3 }
    }
}

/// Gives each pixel a probability for each seed (paper section 4.2.1).
///
/// The likelihood is `exp(-C_r · D_r - C_g · D_g)`, normalised over the seeds. Only a pixel's four geodesically
/// nearest seeds are in its running, so time and memory do not grow with the number of seeds.
#[derive(Clone, Debug)]
pub struct LikelihoodModel {
    params: LikelihoodParams,
}

impl LikelihoodModel {
    /// Checks the settings.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid) for one that is out of range.
    pub fn new(params: LikelihoodParams) -> Result<Self> {
        require_setting("representation_weight", params.representation_weight, 0.0..=1e6)?;
        require_setting("geodesic_weight", params.geodesic_weight, 0.0..=1e6)?;
        require_setting("variance_floor", params.variance_floor, 1e-6..=1e18)?;
        require_setting("reach", params.reach, 0.0..=100.0)?;
        Ok(Self { params })
    }

    /// The probabilities of `seeds`, merged or not. The inputs are those of [`SeedMerger::link`](super::SeedMerger::link).
    ///
    /// # Errors
    /// As [`SeedMerger::link`](super::SeedMerger::link).
    pub fn evaluate(
        &self,
        seeds: &LabelMap,
        embedding: &Embedding,
        edges: ArrayView2<'_, f32>,
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<Likelihoods> {
        let grown = GrownSeeds::new(seeds, embedding, edges, mask, &run.part(0.0, 0.4))?;
        let group_of: Vec<u32> = (0..seeds.count() as u32).collect();
        self.of_groups(&grown, &group_of, seeds.count(), embedding, &run.part(0.4, 1.0))
    }

    /// The probabilities of `count` groups of seeds, where seed `n` is in `group_of[n]`.
    pub(super) fn of_groups(
        &self,
        grown: &GrownSeeds,
        group_of: &[u32],
        count: usize,
        embedding: &Embedding,
        run: &Run<'_>,
    ) -> Result<Likelihoods> {
        let geodesics = &grown.geodesics;
        let size = geodesics.size();
        let contenders = geodesics.contenders(group_of, self.params.reach);
        run.checkpoint(2, 3)?;

        let mut moments = vec![Moments::empty(embedding.channels()); count];
        group_of.iter().zip(&grown.moments).for_each(|(&group, seed)| moments[group as usize].absorb(seed));
        let gaussians = Gaussians::new(&moments, embedding.channels(), &self.params);
        let mut pixels = vec![Running { seeds: [NONE; CONTENDERS], costs: [0.0; CONTENDERS] }; size.area()];
        run.threads().for_each(pixels.chunks_mut(ROWS_PER_JOB * size.width).enumerate(), |(job, rows)| {
            let mut sampler = RowSampler::new(embedding.values(), embedding.stride(), gaussians.padded);
            for (y, row) in (job * ROWS_PER_JOB..).zip(rows.chunks_exact_mut(size.width)) {
                dispatch!(|simd| self.fill_row(
                    simd,
                    &gaussians,
                    &mut sampler,
                    y,
                    &contenders[geodesics.row(y)],
                    row
                ));
            }
        });
        run.checkpoint(3, 3)?;
        Ok(Likelihoods { size, count, pixels })
    }

    #[inline(always)]
    fn fill_row<S: Simd>(
        &self,
        simd: S,
        gaussians: &Gaussians,
        sampler: &mut RowSampler<'_>,
        y: usize,
        contenders: &[Contenders],
        row: &mut [Running],
    ) {
        sampler.seek(y);
        for (x, (pixel, contenders)) in row.iter_mut().zip(contenders).enumerate() {
            pixel.seeds = contenders.groups;
            if pixel.seeds[1] == NONE {
                continue;
            }
            // Lags serve as well as distances, since equation 7 cancels what all seeds have in common.
            let mut costs = [f32::MAX; CONTENDERS];
            let mut best = 0;
            for place in 0..CONTENDERS {
                if pixel.seeds[place] != NONE {
                    let distance = gaussians.distance(simd, pixel.seeds[place], sampler.around(x));
                    costs[place] = (distance
                        + self.params.geodesic_weight * in_edges(contenders.lags[place].into()))
                    .min(f32::MAX);
                    best = if costs[place] < costs[best] { place } else { best };
                }
            }
            for place in 0..CONTENDERS {
                pixel.costs[place] = (costs[place] - costs[best]).min(MAX_COST);
            }
            pixel.seeds.swap(0, best);
            pixel.costs.swap(0, best);
        }
    }
}

/// For each seed, its padded mean and then C_r over its variances.
struct Gaussians {
    padded: usize,
    values: Vec<f32>,
}

impl Gaussians {
    fn new(seeds: &[Moments], channels: usize, params: &LikelihoodParams) -> Self {
        let padded = channels.next_multiple_of(LANES);
        let mut values = Vec::with_capacity(2 * padded * seeds.len());
        for seed in seeds {
            values.extend(seed.mean());
            values.resize(values.len().next_multiple_of(padded), 0.0);
            values.extend(
                seed.variance()
                    .map(|variance| params.representation_weight / (variance + params.variance_floor)),
            );
            values.resize(values.len().next_multiple_of(padded), 0.0);
        }
        Self { padded, values }
    }

    /// C_r times equation 6, for the vector that lies `share` of the way from `left` to `right`.
    #[inline(always)]
    fn distance<S: Simd>(&self, simd: S, seed: u32, (left, right, share): (&[f32], &[f32], f32)) -> f32 {
        let (mean, weights) =
            self.values[seed as usize * 2 * self.padded..][..2 * self.padded].split_at(self.padded);
        let vectors = S::as_simd_f32s(left).0.iter().zip(S::as_simd_f32s(right).0);
        let gaussian = S::as_simd_f32s(mean).0.iter().zip(S::as_simd_f32s(weights).0);
        let mut sum = simd.splat_f32s(0.0);
        for ((&left, &right), (&mean, &weight)) in vectors.zip(gaussian) {
            let offset = simd.mul_add_e_f32s(
                simd.splat_f32s(share),
                simd.sub_f32s(right, left),
                simd.sub_f32s(left, mean),
            );
            sum = simd.mul_add_e_f32s(simd.mul_f32s(offset, weight), offset, sum);
        }
        simd.reduce_sum_f32s(sum)
    }
}

/// The seeds in one pixel's running: the most likely first, and [`NONE`] in unused places at the end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Running {
    pub(super) seeds: [u32; CONTENDERS],
    /// The negative log-likelihoods, less that of the first.
    pub(super) costs: [f32; CONTENDERS],
}

impl Running {
    /// Each seed with its cost.
    pub(super) fn entries(&self) -> impl Iterator<Item = (u32, f32)> + use<> {
        self.seeds.into_iter().zip(self.costs).take_while(|(seed, _)| *seed != NONE)
    }
}

/// For each pixel, the probabilities of the few seeds that it may belong to.
///
/// A pixel outside the mask, or with no path to a seed, has none.
#[derive(Clone, Debug)]
pub struct Likelihoods {
    pub(super) size: Size,
    pub(super) count: usize,
    pub(super) pixels: Vec<Running>,
}

impl Likelihoods {
    /// The most likely seed of each pixel, `[row, column]`, or [`LabelMap::NONE`]: the paper's DGS-unary.
    pub fn most_likely(&self) -> Array2<u32> {
        let seeds = self.pixels.iter().map(|pixel| pixel.seeds[0]).collect();
        Array2::from_shape_vec(self.size.shape(), seeds).expect("an entry for each pixel")
    }

    /// The probabilities as `[row, column, seed]`.
    ///
    /// # Errors
    /// [`Error::MemoryLimit`](crate::Error::MemoryLimit) if that array is more than `run` allows.
    pub fn probabilities(&self, run: &Run<'_>) -> Result<Array3<f32>> {
        run.require_memory("an array of probabilities", &[self.size.area(), self.count, size_of::<f32>()])?;
        let mut probabilities = Array3::zeros((self.size.height, self.size.width, self.count));
        for (mut probabilities, pixel) in probabilities.rows_mut().into_iter().zip(&self.pixels) {
            let total: f32 = pixel.entries().map(|(_, cost)| (-cost).exp()).sum();
            pixel.entries().for_each(|(seed, cost)| probabilities[seed as usize] = (-cost).exp() / total);
        }
        Ok(probabilities)
    }
}
