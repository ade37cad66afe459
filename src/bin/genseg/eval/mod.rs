//! `genseg eval`.

use genseg::{Result, Run};

/// Scores results against ground truth
#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args, _run: &Run<'_>) -> Result<()> {
    unimplemented!()
}
