//! `genseg train network`.

use std::path::PathBuf;

use genseg::io::truth::{Pair, pair_images};
use genseg::io::{is_image_name, list_files};
use genseg::net::{Device, find_model};
use genseg::train::network::{Recipe, Training};
use genseg::{Error, Result, Run};

use crate::progress::with_bar;

/// Trains or fine-tunes a network; a stopped run goes on when the command is repeated
#[derive(clap::Args)]
pub struct Args {
    /// The model file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The settings, as TOML [default: those for fine-tuning]
    #[arg(long, value_name = "FILE")]
    recipe: Option<PathBuf>,
    /// The model to go on from; without it, the recipe's architecture starts from pretrained trunks
    #[arg(long, value_name = "NAME_OR_PATH")]
    from: Option<PathBuf>,
    /// Folders of images
    #[arg(long, num_args = 1.., value_name = "DIR")]
    images: Vec<PathBuf>,
    /// The ground truth of each folder of images
    #[arg(long, num_args = 1.., value_name = "DIR")]
    truth: Vec<PathBuf>,
    /// Folders of images that are only scored
    #[arg(long, num_args = 1.., value_name = "DIR")]
    validation_images: Vec<PathBuf>,
    /// The ground truth of each of those
    #[arg(long, num_args = 1.., value_name = "DIR")]
    validation_truth: Vec<PathBuf>,
    /// Leave out the pixels of label PNGs that have this grey value, palette index or colour (#RRGGBB)
    #[arg(long, value_name = "VALUE", value_parser = parse_label)]
    ignore: Option<u64>,
    /// Folders of photographs for the teacher to label
    #[arg(long, num_args = 1.., value_name = "DIR")]
    photos: Vec<PathBuf>,
    /// The model that labels them
    #[arg(long, value_name = "NAME_OR_PATH")]
    teacher: Option<PathBuf>,
    /// Overrides the recipe's number of steps
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Overrides the recipe's seed
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Overrides the recipe's scale at which the network sees each image; segment with the same
    #[arg(long, value_name = "SCALE")]
    detail: Option<f32>,
    /// cpu, cuda, cuda:INDEX or auto
    #[arg(long, default_value_t)]
    device: Device,
    /// On CUDA, run the teacher in half precision
    #[arg(long)]
    half: bool,
    /// A folder with the frozen trunk's model.safetensors, in place of the hub's
    #[arg(long, value_name = "DIR")]
    trunk_folder: Option<PathBuf>,
    /// A folder with MobileNet's model.safetensors, in place of the hub's
    #[arg(long, value_name = "DIR")]
    mobilenet_folder: Option<PathBuf>,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let mut training = Training::default();
    training.recipe = args.recipe.map(Recipe::read).transpose()?.unwrap_or_default();
    training.recipe.steps = args.steps.unwrap_or(training.recipe.steps);
    training.recipe.seed = args.seed.unwrap_or(training.recipe.seed);
    training.recipe.detail = args.detail.unwrap_or(training.recipe.detail);
    training.labelled = pairs("--truth", &args.images, &args.truth)?;
    training.validation = pairs("--validation-truth", &args.validation_images, &args.validation_truth)?;
    training.ignore = args.ignore;
    for folder in &args.photos {
        training.photos.extend(list_files(folder)?.into_iter().filter(|file| is_image_name(file)));
    }
    training.teacher = args.teacher.map(find_model).transpose()?;
    training.start = args.from.map(find_model).transpose()?;
    training.options.device = args.device;
    training.options.half = args.half;
    training.options.trunk_folder = args.trunk_folder;
    training.mobilenet_folder = args.mobilenet_folder;
    with_bar("training", run, |run, bar| {
        training.run(&args.output, run, |report| {
            let seconds = bar.elapsed().as_secs();
            bar.suspend(|| eprintln!("step {}, {seconds} s: {report}", report.steps));
        })
    })
}

fn parse_label(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.strip_prefix('#').map_or_else(|| text.parse(), |colour| u64::from_str_radix(colour, 16))
}

fn pairs(name: &'static str, images: &[PathBuf], truth: &[PathBuf]) -> Result<Vec<Pair>> {
    if images.len() != truth.len() {
        let problem = format!("names {} folders, but there are {} of images", truth.len(), images.len());
        return Err(Error::invalid(name, problem));
    }
    let sets = images.iter().zip(truth).map(|(images, truth)| pair_images(images, truth));
    Ok(sets.collect::<Result<Vec<_>>>()?.concat())
}
