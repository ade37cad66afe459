//! Deep Generic Segmentation (Shayer and Lindenbaum, 2019): from a [`Representation`](crate::Representation) to
//! regions, by way of seeds.
//!
//! [`SeedGenerator`] finds seeds, [`SeedMerger`] merges them, [`LikelihoodModel`] gives each pixel a probability
//! for each seed, and a [`DenseCrf`](crate::crf::DenseCrf) settles the borders. Each works alone on plain arrays;
//! [`Dgs`] chains them.

mod channels;
mod generator;
pub(crate) mod graph;
pub(crate) mod grown;
mod inputs;
mod interpolate;
mod likelihood;
pub(crate) mod merger;
mod moments;
pub(crate) mod pipeline;
mod smoothing;

pub use generator::{GeneratorParams, SeedGenerator};
pub use likelihood::{LikelihoodModel, LikelihoodParams, Likelihoods};
pub use merger::{LinkedSeeds, MergerParams, SeedMerger};
pub use pipeline::{Dgs, DgsParams, SeedSource, SeededImage};
pub use smoothing::SmoothingParams;
