//! `genseg eval`.

mod bsds;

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
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    match args.benchmark {
        Benchmark::Bsds(args) => bsds::execute(args, run),
    }
}
