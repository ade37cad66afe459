//! `genseg segment`.

use genseg::{Result, Run};

/// Splits images into regions
#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args, _run: &Run<'_>) -> Result<()> {
    unimplemented!()
}
