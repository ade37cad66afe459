//! `genseg train merge-score`.

use std::path::PathBuf;

use genseg::hierarchy::HierarchyBuilder;
use genseg::io::write_whole;
use genseg::train::merge_score::{Recipe, fit, score};
use genseg::train::samples::SampleFiles;
use genseg::{Error, Result, Run, Weights};

use crate::progress::with_bar;

/// Fits the hierarchy's merge score, calibrates its levels, and prints its scores as JSON
#[derive(clap::Args)]
pub struct Args {
    /// Folders of the model's representations, one for each folder of images
    #[arg(long, required = true, num_args = 1.., value_name = "DIR")]
    representations: Vec<PathBuf>,
    /// Folders of images
    #[arg(long, required = true, num_args = 1.., value_name = "DIR")]
    images: Vec<PathBuf>,
    /// Folders of ground truth, one for each folder of images
    #[arg(long, required = true, num_args = 1.., value_name = "DIR")]
    truth: Vec<PathBuf>,
    /// The model file to write into; all else in it is kept
    #[arg(long, value_name = "FILE")]
    model: PathBuf,
    /// Keep the last N images out of the fitting, and score them
    #[arg(long, default_value_t = 0, value_name = "N")]
    held_out: usize,
    /// Changes to the recipe, such as '{"seed": 1, "search": 10}'
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Recipe>(text))]
    settings: Option<Recipe>,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let mut model = Weights::read(&args.model)?;
    let samples = SampleFiles::list(&args.representations, &args.images, &args.truth)?;
    let Some(kept) = samples.len().checked_sub(args.held_out) else {
        let problem = format!("is {}, but there are {} images", args.held_out, samples.len());
        return Err(Error::invalid("--held-out", problem));
    };
    let (training, held_out) = samples.split_at(kept);
    let recipe = args.settings.unwrap_or_default();
    let fitted = with_bar("fitting", run, |run, _| fit(training, &recipe, &mut model, run))?;
    write_whole(&args.model, |file| file.write_all(&model.to_bytes()))?;

    let builder = HierarchyBuilder::default().with_weights(&model)?;
    let scores =
        (!held_out.is_empty()).then(|| with_bar("scoring", run, |run, _| score(held_out, &builder, run)));
    println!("{:#}", serde_json::json!({ "fitted": fitted, "held_out": scores.transpose()? }));
    Ok(())
}
