//! `genseg train merge-score`.

use std::path::PathBuf;

use genseg::hierarchy::HierarchyBuilder;
use genseg::io::write_whole;
use genseg::train::merge_score::{Recipe, fit, score};
use genseg::{Result, Run, Weights};

use crate::print;
use crate::progress::with_bar;
use crate::samples::SampleArgs;

/// Fits the hierarchy's merge score and calibrates its levels
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    samples: SampleArgs,
    /// The model file to write into; all else in it is kept
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// Keep the last N images out of the fitting, and print their scores as JSON
    #[arg(long, default_value_t = 0, value_name = "N")]
    held_out: usize,
    /// Changes to the recipe, such as '{"seed": 1, "default_regions": 20}'
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Recipe>(text))]
    settings: Option<Recipe>,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let mut model = Weights::read(&args.model)?;
    let (training, held_out) = args.samples.split(args.held_out)?;
    let recipe = args.settings.unwrap_or_default();
    with_bar("fitting", run, |run, _| fit(&training, &recipe, &mut model, run))?;
    write_whole(&args.model, |file| file.write_all(&model.to_bytes()))?;
    if held_out.is_empty() {
        return Ok(());
    }
    let builder = HierarchyBuilder::default().with_weights(&model)?;
    let scores = with_bar("scoring", run, |run, _| score(&held_out, &builder, run))?;
    print::json(&scores)
}
