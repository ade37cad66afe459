//! `genseg train seed-merger`.

use genseg::{Result, Run};

/// Fits the seed merger
#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args, _run: &Run<'_>) -> Result<()> {
    unimplemented!()
}
