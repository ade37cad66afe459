//! `genseg eval`.

mod bsds;
mod objects;
#[cfg(all(feature = "nn", feature = "train"))]
mod pixel_pairs;
#[cfg(feature = "train")]
mod seed_merge;

use genseg::{Result, Run};

/// Scores results against ground truth
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    benchmark: Benchmark,
}

#[derive(clap::Subcommand)]
enum Benchmark {
    Bsds(bsds::Args),
    Proposals(objects::ProposalArgs),
    Detections(objects::DetectionArgs),
    #[cfg(all(feature = "nn", feature = "train"))]
    PixelPairs(pixel_pairs::Args),
    #[cfg(feature = "train")]
    SeedMerge(seed_merge::Args),
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    match args.benchmark {
        Benchmark::Bsds(args) => bsds::execute(args, run),
        Benchmark::Proposals(args) => objects::proposals(args, run),
        Benchmark::Detections(args) => objects::detections(args, run),
        #[cfg(all(feature = "nn", feature = "train"))]
        Benchmark::PixelPairs(args) => pixel_pairs::execute(args, run),
        #[cfg(feature = "train")]
        Benchmark::SeedMerge(args) => seed_merge::execute(args, run),
    }
}
