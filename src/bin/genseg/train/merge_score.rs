//! `genseg train merge-score`.

use genseg::{Result, Run};

/// Fits the hierarchy's merge score
#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args, _run: &Run<'_>) -> Result<()> {
    unimplemented!()
}
