//! `genseg train seed-merger`.

use std::path::PathBuf;

use genseg::io::write_whole;
use genseg::seeds::DgsParams;
use genseg::train::seed_merger::{Options, fit};
use genseg::{Result, Run, Weights};

use crate::print;
use crate::progress::with_bar;
use crate::samples::SampleArgs;

/// Fits the seed classifier and the settings of the method dgs, and prints held-out scores as JSON
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    samples: SampleArgs,
    /// The model file to write into; all else in it is kept
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// Keep the last N images from the classifier; choose level 0.5 on them, and score them
    #[arg(long, default_value_t = 0, value_name = "N")]
    held_out: usize,
    /// Search C_r, C_g and the CRF's settings on N of the held-out images
    #[arg(long, default_value_t = 0, value_name = "N", requires = "held_out")]
    search: usize,
    /// The settings to start from, such as '{"merger": {"reweigh": false}}'; the rest are the defaults
    /// [default: the model's]
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<DgsParams>(text))]
    settings: Option<DgsParams>,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let mut model = Weights::read(&args.model)?;
    let (training, held_out) = args.samples.split(args.held_out)?;
    let mut options = Options::default();
    options.params = args.settings.map_or_else(|| DgsParams::of_model(&model), Ok)?;
    options.search_samples = args.search;
    let report = with_bar("fitting", run, |run, _| fit(&training, &held_out, &options, &mut model, run))?;
    write_whole(&args.model, |file| file.write_all(&model.to_bytes()))?;
    print::json(&serde_json::json!({ "settings": DgsParams::of_model(&model)?, "held_out": report }))
}
