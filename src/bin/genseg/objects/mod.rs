//! `genseg propose` and `genseg detect`, and what they share.

pub mod detect;
pub mod propose;

use std::collections::HashMap;
use std::path::PathBuf;

use genseg::io::objects::{Entry, ImageId, write_results};
use genseg::io::{Image, Limits};
use genseg::proposals::{Mask, Scene, SceneBuilder};
use genseg::sds::{Category, builtin_weights};
use genseg::{Error, Result, Run, Weights};

use crate::inputs::{Input, InputArgs};
use crate::model::ModelArgs;
use crate::progress::with_bar;

/// The network whose features a detector works on.
#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.default_value(SceneBuilder::MODEL).help("The model that gives the features: best, or a file with the same trunk")))]
pub struct SceneArgs {
    #[command(flatten)]
    model: ModelArgs,
}

impl SceneArgs {
    pub fn builder(&self, run: &Run<'_>) -> Result<SceneBuilder> {
        SceneBuilder::new(self.model.network(run)?.into())
    }
}

#[derive(clap::Args)]
struct SearchArgs {
    #[command(flatten)]
    inputs: InputArgs,
    /// The file for the results, in COCO's format
    #[arg(short, long, value_name = "FILE.json")]
    output: PathBuf,
    /// A file from `genseg train detector` [default: the built-in one, for VOC's 20 classes]
    #[arg(long, value_name = "FILE")]
    detector: Option<PathBuf>,
    /// Refuse larger images
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_pixels / 1_000_000)]
    max_megapixels: usize,
    #[command(flatten)]
    scenes: SceneArgs,
}

/// An image, ready to be searched.
struct Seen<'a> {
    input: &'a Input,
    id: &'a ImageId,
    image: Image,
    scene: Scene,
}

impl Seen<'_> {
    fn entry(&self, mask: &Mask, score: f32, category: Option<&Category>) -> Entry {
        let name = self.input.path.file_name().unwrap_or_default().to_string_lossy();
        Entry::new(self.id.clone(), &name, &mask.pixels(), score, category)
    }
}

impl SearchArgs {
    fn weights(&self) -> Result<Weights> {
        self.detector.as_ref().map_or_else(builtin_weights, Weights::read)
    }

    /// Writes what `search` finds in the images, once `select` has seen it all. An image that fails is reported, and
    /// the others go on.
    fn write(
        &self,
        noun: &str,
        run: &Run<'_>,
        search: impl Fn(Seen<'_>, &Run<'_>) -> Result<Vec<Entry>> + Sync,
        select: impl FnOnce(&mut Vec<Entry>),
    ) -> Result<()> {
        let inputs = self.inputs.expand()?;
        let output = self.output.canonicalize().ok();
        if self.output.is_dir()
            || inputs.iter().any(|input| output.is_some() && input.path.canonicalize().ok() == output)
        {
            return Err(Error::file(&self.output, "is a folder or an input; name a file for the results"));
        }
        let (builder, ids, threads) = (self.scenes.builder(run)?, image_ids(&inputs), run.threads());
        let mut limits = Limits::default();
        (limits.max_pixels, limits.max_memory) =
            (self.max_megapixels.saturating_mul(1_000_000), run.memory_limit());
        let work = |at: usize| {
            let (input, run) = (&inputs[at], Run::new(threads).with_memory_limit(limits.max_memory));
            let image = limits.read_image(&input.path)?;
            let scene = builder.build(image.view(), &run).map_err(|cause| Error::file(&input.path, cause))?;
            search(Seen { input, id: &ids[at], image, scene }, &run)
        };
        let (mut entries, mut failed) = (Vec::new(), 0);
        with_bar("searching", run, |run, bar| {
            for start in (0..inputs.len()).step_by(threads.count()) {
                run.checkpoint(start, inputs.len())?;
                for outcome in threads.map(start..inputs.len().min(start + threads.count()), work) {
                    failed += usize::from(outcome.is_err());
                    entries.extend(
                        outcome
                            .inspect_err(|error| bar.suspend(|| eprintln!("error: {error}")))
                            .into_iter()
                            .flatten(),
                    );
                }
            }
            Ok::<_, Error>(())
        })?;
        if failed < inputs.len() {
            select(&mut entries);
            write_results(&self.output, &entries)?;
            eprintln!(
                "wrote {} {noun}(s) of {} image(s) to {}",
                entries.len(),
                inputs.len() - failed,
                self.output.display()
            );
        }
        match failed {
            0 => Ok(()),
            _ => Err(Error::file(
                &self.output,
                format!("no results for {failed} of {} image(s)", inputs.len()),
            )),
        }
    }
}

/// Each stem, as a number if it is one and no other stem is the same number.
fn image_ids(inputs: &[Input]) -> Vec<ImageId> {
    let stems: Vec<_> = inputs
        .iter()
        .map(|input| input.stem.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
        .collect();
    let mut counts = HashMap::<_, usize>::new();
    stems.iter().for_each(|stem| *counts.entry(ImageId::of_stem(stem)).or_default() += 1);
    let id = |stem: String| {
        Some(ImageId::of_stem(&stem)).filter(|id| counts[id] == 1).unwrap_or(ImageId::Name(stem))
    };
    stems.into_iter().map(id).collect()
}
