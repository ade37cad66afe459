//! `LikelihoodModel`: the step from seeds to the evidence that a CRF takes.

use super::array::{self, GensegArray};
use super::labels::GensegLabels;
use super::pointers::{Output, create, free, required};
use super::representation::GensegRepresentation;
use super::run::{Call, GensegRun};
use super::sized::{self, Growable};
use super::status::{GensegStatus, guard};
use super::weights::{GensegWeights, or_unlearned};
use crate::Result;
use crate::seeds::{DgsParams, LikelihoodModel, LikelihoodParams, Likelihoods};

/// Gives each pixel a probability for each seed.
pub struct GensegLikelihoodModel(LikelihoodModel);

/// For each pixel, the probabilities of the few seeds that it may belong to.
pub struct GensegLikelihoods {
    likelihoods: Likelihoods,
    /// Rows, columns and seeds.
    shape: [usize; 3],
}

/// The settings of a likelihood model.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegLikelihoodParams {
    struct_size: usize,
    /// The weight of the squared Mahalanobis distance from a pixel's embedding to a seed's.
    representation_weight: f32,
    /// The weight of the geodesic distance. One pixel of an edge of strength 1 is a distance of 1.
    geodesic_weight: f32,
    /// Added to each variance of a seed.
    variance_floor: f32,
    /// A seed is out of a pixel's running if it is geodesically this much farther than the nearest; at most 100.
    reach: f32,
}

// SAFETY: it starts with its size, and holds numbers.
unsafe impl Growable for GensegLikelihoodParams {}

impl GensegLikelihoodParams {
    unsafe fn of_model(weights: *const GensegWeights) -> Result<Self> {
        let LikelihoodParams { representation_weight, geodesic_weight, variance_floor, reach } =
            DgsParams::of_model(or_unlearned(weights)?)?.likelihood;
        Ok(Self { struct_size: 0, representation_weight, geodesic_weight, variance_floor, reach })
    }
}

/// Fills `out` with the settings of a model, or with the defaults if `weights` is null; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_likelihood_params_init(
    out: *mut GensegLikelihoodParams,
    size: usize,
    weights: *const GensegWeights,
) -> GensegStatus {
    sized::init(out, size, || GensegLikelihoodParams::of_model(weights))
}

/// Makes a likelihood model. Null `params` stand for the settings of `weights`, which may be null too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_likelihood_model_new(
    weights: *const GensegWeights,
    params: *const GensegLikelihoodParams,
    out: *mut *mut GensegLikelihoodModel,
) -> GensegStatus {
    create(out, || {
        let GensegLikelihoodParams { representation_weight, geodesic_weight, variance_floor, reach, .. } =
            sized::read_or("params", params, GensegLikelihoodParams::of_model(weights)?)?;
        let params = LikelihoodParams { representation_weight, geodesic_weight, variance_floor, reach };
        LikelihoodModel::new(params).map(GensegLikelihoodModel)
    })
}

/// The likelihoods of `seeds`, merged or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_likelihood_model_evaluate(
    model: *const GensegLikelihoodModel,
    seeds: *const GensegLabels,
    representation: *const GensegRepresentation,
    mask: *const GensegArray,
    run: *const GensegRun,
    out: *mut *mut GensegLikelihoods,
) -> GensegStatus {
    create(out, || {
        let (model, seeds) = (&required("model", model)?.0, &required("seeds", seeds)?.0);
        let (seen, mask) = (&required("representation", representation)?.0, array::flags(mask)?);
        let mask = mask.as_ref().map(Into::into);
        let likelihoods =
            model.evaluate(seeds, seen.embedding(), seen.edges(), mask, &Call::read(run)?.run())?;
        Ok(GensegLikelihoods { likelihoods, shape: [seeds.size().height, seeds.size().width, seeds.count()] })
    })
}

/// Frees a likelihood model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_likelihood_model_free(model: *mut GensegLikelihoodModel) {
    free(model);
}

/// Writes height × width values: each pixel's most likely seed, or `GENSEG_NONE` if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_likelihoods_most_likely(
    likelihoods: *const GensegLikelihoods,
    out: *mut u32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let GensegLikelihoods { likelihoods, shape } = required("likelihoods", likelihoods)?;
        Output::new(out, capacity, &shape[..2])?.copy(&likelihoods.most_likely());
        Ok(())
    })
}

/// Writes the probabilities as [row][column][seed].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_likelihoods_probabilities(
    likelihoods: *const GensegLikelihoods,
    run: *const GensegRun,
    out: *mut f32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let GensegLikelihoods { likelihoods, shape } = required("likelihoods", likelihoods)?;
        Output::new(out, capacity, shape)?.copy(&likelihoods.probabilities(&Call::read(run)?.run())?);
        Ok(())
    })
}

/// Frees likelihoods.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_likelihoods_free(likelihoods: *mut GensegLikelihoods) {
    free(likelihoods);
}
