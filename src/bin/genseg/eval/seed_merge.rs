//! `genseg eval seed-merge`.

use genseg::seeds::DgsParams;
use genseg::train::seed_merger::accuracy;
use genseg::{Result, Run};

use crate::print;
use crate::progress::with_bar;
use crate::samples::SampleArgs;

/// Prints as JSON how well each feature tells whether two seeds lie in one segment (DGS, table 1)
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    samples: SampleArgs,
    /// Score the last N images, with classifiers fitted on the others
    #[arg(long, value_name = "N")]
    held_out: usize,
    /// Changes to the default settings of the method dgs, such as '{"source": "edges"}'
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<DgsParams>(text))]
    settings: Option<DgsParams>,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let (training, held_out) = args.samples.split(args.held_out)?;
    let params = args.settings.unwrap_or_default();
    let accuracy = with_bar("scoring", run, |run, _| accuracy(&training, &held_out, &params, run))?;
    print::json(&accuracy)
}
