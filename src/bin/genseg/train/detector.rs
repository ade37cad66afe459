//! `genseg train detector`.

use std::path::PathBuf;

use genseg::io::objects::AnnotatedImage;
use genseg::io::{read_image, write_whole};
use genseg::train::detector::{Recipe, Variant, train};
use genseg::{Error, Result, Run};

use crate::dataset::DatasetArgs;
use crate::objects::SceneArgs;
use crate::progress::with_bar;

/// Trains a proposer and a detector for your own classes, from images whose objects have masks
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    dataset: DatasetArgs,
    /// For a COCO file, the folder of its images [default: the file's own]
    #[arg(long, value_name = "DIR")]
    images: Option<PathBuf>,
    /// The file to write, for --detector
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// How the box and region pathways are trained
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    variant: Variant,
    /// Starts the random numbers
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u32,
    #[command(flatten)]
    scenes: SceneArgs,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let dataset = args.dataset.read(args.images.as_deref())?;
    // Both would otherwise come to light only after minutes of work.
    if let Some(missing) = dataset.images.iter().find(|image| !image.file.is_file()) {
        return Err(Error::file(
            &missing.file,
            format!("is named in {}, but is not there", args.dataset.truth.display()),
        ));
    }
    if args.output.is_dir() {
        return Err(Error::file(&args.output, "is a folder; name a file for the detector"));
    }
    let builder = args.scenes.builder(run)?;
    let load = |number: usize, run: &Run<'_>| {
        let AnnotatedImage { file, objects, .. } = &dataset.images[number];
        let image = read_image(file)?;
        if image.view().size() != objects.size() {
            let problem =
                format!("is {} when upright, but its annotation is {}", image.view().size(), objects.size());
            return Err(Error::file(file, problem));
        }
        Ok((builder.build(image.view(), run)?, objects.clone()))
    };
    let mut recipe = Recipe::default();
    (recipe.variant, recipe.seed) = (args.variant, args.seed);
    let weights = with_bar("training", run, |run, _| {
        train(&dataset.classes, dataset.images.len(), load, &recipe, run)
    })?;
    write_whole(&args.output, |file| file.write_all(&weights.to_bytes()))?;
    let objects: usize = dataset.images.iter().map(|image| image.objects.objects().len()).sum();
    eprintln!(
        "learned from {objects} objects in {} images, and wrote {}",
        dataset.images.len(),
        args.output.display()
    );
    Ok(())
}
