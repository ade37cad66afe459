//! `genseg eval pixel-pairs`.

use std::path::PathBuf;

use genseg::eval::pixel_pair_accuracy;
use genseg::io::truth::pair_images;
use genseg::net::{Device, NetOptions, RepresentationNet};
use genseg::{Result, Run};

use crate::print;
use crate::progress::with_bar;

/// Prints how well colour, texture and embeddings tell whether two pixels lie in one segment (DGS, table 2)
#[derive(clap::Args)]
pub struct Args {
    /// The images to score
    #[arg(long, value_name = "DIR")]
    images: PathBuf,
    /// Their ground truth
    #[arg(long, value_name = "DIR")]
    truth: PathBuf,
    /// The images on which each threshold is chosen
    #[arg(long, value_name = "DIR")]
    validation_images: PathBuf,
    /// Their ground truth
    #[arg(long, value_name = "DIR")]
    validation_truth: PathBuf,
    /// The models to score, each with its frozen trunk
    #[arg(long, num_args = 1.., value_name = "NAME_OR_PATH")]
    model: Vec<PathBuf>,
    /// cpu, cuda, cuda:INDEX or auto
    #[arg(long, default_value_t)]
    device: Device,
    /// A folder with the pretrained trunk's model.safetensors, to use in place of a download
    #[arg(long, value_name = "DIR")]
    trunk_folder: Option<PathBuf>,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let validation = pair_images(&args.validation_images, &args.validation_truth)?;
    let test = pair_images(&args.images, &args.truth)?;
    let mut options = NetOptions::default();
    (options.device, options.trunk_folder) = (args.device, args.trunk_folder);
    let load =
        |model: &PathBuf| Ok((model.display().to_string(), RepresentationNet::load(model, &options, run)?));
    let models = args.model.iter().map(load).collect::<Result<Vec<_>>>()?;
    let rows = with_bar("scoring", run, |run, _| pixel_pair_accuracy(&models, &validation, &test, run))?;
    if args.json {
        return print::json(&rows);
    }
    print::text("Anywhere  Nearby  Representation")?;
    rows.iter().try_for_each(|row| {
        print::text(format_args!("{:7.2}% {:6.2}%  {}", 100.0 * row.anywhere, 100.0 * row.nearby, row.name))
    })
}
