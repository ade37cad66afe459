//! `genseg crf`.

use genseg::{Result, Run};

/// Refines class probabilities with a dense CRF
#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args, _run: &Run<'_>) -> Result<()> {
    unimplemented!()
}
