//! `genseg train`.

#[cfg(feature = "nn")]
mod detector;
mod merge_score;
#[cfg(feature = "nn")]
mod network;
mod seed_merger;

use genseg::{Result, Run};

/// Trains a model, or one part of it
#[derive(clap::Subcommand)]
pub enum Part {
    #[cfg(feature = "nn")]
    Network(network::Args),
    MergeScore(merge_score::Args),
    SeedMerger(seed_merger::Args),
    #[cfg(feature = "nn")]
    Detector(detector::Args),
}

pub fn execute(part: Part, run: &Run<'_>) -> Result<()> {
    match part {
        #[cfg(feature = "nn")]
        Part::Network(args) => network::execute(args, run),
        Part::MergeScore(args) => merge_score::execute(args, run),
        Part::SeedMerger(args) => seed_merger::execute(args, run),
        #[cfg(feature = "nn")]
        Part::Detector(args) => detector::execute(args, run),
    }
}
