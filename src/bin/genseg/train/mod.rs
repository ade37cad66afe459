//! `genseg train`.

mod merge_score;
mod seed_merger;

use genseg::{Result, Run};

/// Trains a model, or one part of it
#[derive(clap::Subcommand)]
pub enum Part {
    MergeScore(merge_score::Args),
    SeedMerger(seed_merger::Args),
}

pub fn execute(part: Part, run: &Run<'_>) -> Result<()> {
    match part {
        Part::MergeScore(args) => merge_score::execute(args, run),
        Part::SeedMerger(args) => seed_merger::execute(args, run),
    }
}
