//! `SeedGenerator` and `SeedMerger`.

use super::array::{self, GensegArray};
use super::labels::GensegLabels;
use super::pointers::{create, free, required};
use super::representation::GensegRepresentation;
use super::run::{Call, GensegRun};
use super::sized::{self, Growable};
use super::status::GensegStatus;
use super::weights::{GensegWeights, or_unlearned};
use crate::seeds::{DgsParams, GeneratorParams, LinkedSeeds, MergerParams, SeedGenerator, SeedMerger};
use crate::{Error, Result};

/// The most radii, and the most edge levels, of a seed generator.
pub const GENSEG_MAX_SCALES: usize = 64;

/// Finds seeds, patches that each lie within one segment, in a map of distances to the nearest boundary.
pub struct GensegSeedGenerator(SeedGenerator);

/// Merges seeds that lie in one segment.
pub struct GensegSeedMerger(SeedMerger);

/// Seeds with their weighed links, ready to be merged at any threshold.
pub struct GensegLinkedSeeds(LinkedSeeds);

/// The settings of a seed generator.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegSeedGeneratorParams {
    struct_size: usize,
    /// Seeds lie where the distance to a boundary is above this many pixels.
    threshold: f32,
    /// The radii in pixels of the disks that erode those places, in any order.
    radii: [f32; GENSEG_MAX_SCALES],
    /// How many of `radii` count.
    radius_count: usize,
    /// For seeds from edges: they lie where the edges are weaker than these.
    edge_levels: [f32; GENSEG_MAX_SCALES],
    /// How many of `edge_levels` count.
    edge_level_count: usize,
    /// A component of fewer pixels starts no seed.
    min_area: usize,
    /// Only this many seeds are kept, the largest.
    max_seeds: usize,
}

// SAFETY: it starts with its size, and holds numbers.
unsafe impl Growable for GensegSeedGeneratorParams {}

impl GensegSeedGeneratorParams {
    unsafe fn of_model(weights: *const GensegWeights) -> Result<Self> {
        let GeneratorParams { threshold, radii, edge_levels, min_area, max_seeds } =
            DgsParams::of_model(or_unlearned(weights)?)?.generator;
        let padded = |scales: &[f32]| std::array::from_fn(|at| scales.get(at).copied().unwrap_or(0.0));
        Ok(Self {
            struct_size: 0,
            threshold,
            radii: padded(&radii),
            radius_count: radii.len(),
            edge_levels: padded(&edge_levels),
            edge_level_count: edge_levels.len(),
            min_area,
            max_seeds,
        })
    }

    fn params(&self) -> Result<GeneratorParams> {
        let first = |name, count: usize, scales: &[f32]| {
            let too_many =
                || Error::invalid(name, format!("is {count}, above the limit of {GENSEG_MAX_SCALES}"));
            scales.get(..count).map(<[f32]>::to_vec).ok_or_else(too_many)
        };
        Ok(GeneratorParams {
            threshold: self.threshold,
            radii: first("radius_count", self.radius_count, &self.radii)?,
            edge_levels: first("edge_level_count", self.edge_level_count, &self.edge_levels)?,
            min_area: self.min_area,
            max_seeds: self.max_seeds,
        })
    }
}

/// The settings of a seed merger.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegSeedMergerParams {
    struct_size: usize,
    /// The k of the k-nearest-neighbour graph.
    neighbours: usize,
    /// Unless 0, a merged seed's links are weighed anew. At 0 the weights are thresholded as they are.
    reweigh: u32,
    /// Seeds whose surroundings cover less than this share of the image merge early. 0 turns this off.
    small_share: f32,
}

// SAFETY: it starts with its size, and holds numbers.
unsafe impl Growable for GensegSeedMergerParams {}

impl GensegSeedMergerParams {
    unsafe fn of_model(weights: *const GensegWeights) -> Result<Self> {
        let MergerParams { neighbours, reweigh, small_share } =
            DgsParams::of_model(or_unlearned(weights)?)?.merger;
        Ok(Self { struct_size: 0, neighbours, reweigh: reweigh.into(), small_share })
    }
}

/// Fills `out` with the settings of a model, or with the defaults if `weights` is null; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_generator_params_init(
    out: *mut GensegSeedGeneratorParams,
    size: usize,
    weights: *const GensegWeights,
) -> GensegStatus {
    sized::init(out, size, || GensegSeedGeneratorParams::of_model(weights))
}

/// Makes a generator. Null `params` stand for the settings of `weights`, which may be null too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_generator_new(
    weights: *const GensegWeights,
    params: *const GensegSeedGeneratorParams,
    out: *mut *mut GensegSeedGenerator,
) -> GensegStatus {
    create(out, || {
        let given = sized::read_or("params", params, GensegSeedGeneratorParams::of_model(weights)?)?;
        SeedGenerator::new(given.params()?).map(GensegSeedGenerator)
    })
}

/// The seeds of `distance`, floats [row][column] in pixels, with `GENSEG_NONE` between them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_generator_generate(
    generator: *const GensegSeedGenerator,
    distance: *const GensegArray,
    mask: *const GensegArray,
    run: *const GensegRun,
    out: *mut *mut GensegLabels,
) -> GensegStatus {
    create(out, || {
        let generator = &required("generator", generator)?.0;
        let (distance, mask) = (required("distance", distance)?.view("distance")?, array::flags(mask)?);
        generator.generate(distance, mask.as_ref().map(Into::into), &Call::read(run)?.run()).map(GensegLabels)
    })
}

/// The same from boundary strengths, floats [row][column] from 0 to 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_generator_generate_from_edges(
    generator: *const GensegSeedGenerator,
    edges: *const GensegArray,
    mask: *const GensegArray,
    run: *const GensegRun,
    out: *mut *mut GensegLabels,
) -> GensegStatus {
    create(out, || {
        let generator = &required("generator", generator)?.0;
        let (edges, mask) = (required("edges", edges)?.view("edges")?, array::flags(mask)?);
        generator
            .generate_from_edges(edges, mask.as_ref().map(Into::into), &Call::read(run)?.run())
            .map(GensegLabels)
    })
}

/// Frees a generator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_generator_free(generator: *mut GensegSeedGenerator) {
    free(generator);
}

/// Fills `out` with the settings of a model, or with the defaults if `weights` is null; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_merger_params_init(
    out: *mut GensegSeedMergerParams,
    size: usize,
    weights: *const GensegWeights,
) -> GensegStatus {
    sized::init(out, size, || GensegSeedMergerParams::of_model(weights))
}

/// Makes a merger with the classifier of a model, which suits only that model's representations. With null
/// `weights`, it blends edge strength and embedding distance. Null `params` stand for the model's settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_merger_new(
    weights: *const GensegWeights,
    params: *const GensegSeedMergerParams,
    out: *mut *mut GensegSeedMerger,
) -> GensegStatus {
    create(out, || {
        let GensegSeedMergerParams { neighbours, reweigh, small_share, .. } =
            sized::read_or("params", params, GensegSeedMergerParams::of_model(weights)?)?;
        let merger = SeedMerger::new(MergerParams { neighbours, reweigh: reweigh != 0, small_share })?;
        merger.with_classifier(or_unlearned(weights)?).map(GensegSeedMerger)
    })
}

/// Links each seed to its nearest neighbours, and weighs each link by how likely a boundary parts its seeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_merger_link(
    merger: *const GensegSeedMerger,
    seeds: *const GensegLabels,
    representation: *const GensegRepresentation,
    mask: *const GensegArray,
    run: *const GensegRun,
    out: *mut *mut GensegLinkedSeeds,
) -> GensegStatus {
    create(out, || {
        let (merger, seeds) = (&required("merger", merger)?.0, &required("seeds", seeds)?.0);
        let (seen, mask) = (&required("representation", representation)?.0, array::flags(mask)?);
        let mask = mask.as_ref().map(Into::into);
        merger
            .link(seeds, seen.embedding(), seen.edges(), mask, &Call::read(run)?.run())
            .map(GensegLinkedSeeds)
    })
}

/// Frees a merger.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_seed_merger_free(merger: *mut GensegSeedMerger) {
    free(merger);
}

/// The seeds after joining the links that weigh less than `threshold`: none at 0, and all at 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_linked_seeds_merge(
    linked: *const GensegLinkedSeeds,
    threshold: f32,
    out: *mut *mut GensegLabels,
) -> GensegStatus {
    create(out, || required("linked", linked)?.0.merge(threshold).map(GensegLabels))
}

/// Frees linked seeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_linked_seeds_free(linked: *mut GensegLinkedSeeds) {
    free(linked);
}
