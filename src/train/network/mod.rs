//! Trains a network on ground truth, on a teacher's view of unlabelled photographs, or on both.

mod augment;
mod cache;
mod checkpoint;
mod classes;
mod covering;
mod data;
mod loss;
mod pairs;
mod parameters;
mod recipe;
mod targets;
#[cfg(test)]
mod tests;
mod trainer;

use std::fmt;
use std::path::{Path, PathBuf};

use candle_core::Tensor;

use crate::io::truth::Pair;
use crate::io::write_whole;
use crate::net::NetOptions;
use crate::{Error, Result, Run, Weights};
use checkpoint::Checkpoint;
pub use covering::Covering;
use data::{Labelled, Sampler};
pub use recipe::{Augment, EmbeddingLoss, LossWeights, Recipe};
use trainer::Trainer;

/// A training run: its recipe, its data, and where it starts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Training {
    /// The settings.
    pub recipe: Recipe,
    /// Images with ground truth.
    pub labelled: Vec<Pair>,
    /// Images with ground truth that are only scored.
    pub validation: Vec<Pair>,
    /// The value in label PNGs that marks pixels to leave out: a grey value, a palette index, or `0xRRGGBB`.
    pub ignore: Option<u64>,
    /// Images for the teacher to label.
    pub photos: Vec<PathBuf>,
    /// The model that labels `photos`.
    pub teacher: Option<Weights>,
    /// The model to go on from. Without it the recipe's architecture is built on pretrained trunks.
    pub start: Option<Weights>,
    /// The device, and the folder of a frozen trunk. Half precision applies to the teacher alone.
    pub options: NetOptions,
    /// A folder with MobileNet's `model.safetensors`, in place of the hub's.
    pub mobilenet_folder: Option<PathBuf>,
}

/// Mean losses.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Losses {
    /// Of the edges.
    pub edges: f32,
    /// Of the distance to the nearest boundary.
    pub distance: f32,
    /// Of the embedding.
    pub embedding: f32,
}

/// How a run stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Steps done.
    pub steps: usize,
    /// The losses since the last report; none in the report before the first step.
    pub training: Option<Losses>,
    /// The scores on the validation images, if there are any.
    pub validation: Option<(Losses, Covering)>,
}

impl Training {
    /// Trains, and writes the model to `model`.
    ///
    /// It reports every `report_every` steps, and at the start if there is a model to validate.
    /// With each report it saves `MODEL.checkpoint`. A run that finds that file goes on from it, to the same
    /// weights as if it had never stopped.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a recipe that is out of range, lacks its data or diverges; [`Error::File`] for an
    /// image or ground truth that cannot be used, before the first step; and as
    /// [`RepresentationNet::from_weights`](crate::net::RepresentationNet::from_weights).
    pub fn run(&self, model: &Path, run: &Run<'_>, mut report: impl FnMut(&Report)) -> Result<()> {
        self.check()?;
        let (recipe, threads) = (&self.recipe, run.threads());
        let (_, backend) = self.options.device.open(false)?;
        let sampler = Sampler {
            recipe,
            labelled: Labelled::read_all(&self.labelled, self, threads)?,
            photos: &self.photos,
        };
        let validation = Labelled::read_all(&self.validation, self, threads)?;
        let mut trainer = Trainer::new(self, &sampler.labelled, &backend, &run.part(0.0, 0.0))?;
        let mut checkpoint = Checkpoint::beside(model, self);
        let first = checkpoint.resume(&mut trainer.parameters)?;
        // A folder that cannot be written to should fail now and not after the work.
        checkpoint.save(&trainer.parameters, first)?;

        let _tensor_cores = TensorCores::allow();
        let validate = |trainer: &Trainer<'_>, steps: usize| {
            let done = steps as f32 / recipe.steps as f32;
            (!validation.is_empty()).then(|| trainer.validate(&validation, &run.part(done, done))).transpose()
        };
        if first == 0 && self.start.is_some() && !validation.is_empty() {
            report(&Report { steps: 0, training: None, validation: validate(&trainer, 0)? });
        }
        let (mut batch, mut losses) = (sampler.batch(first, threads), Vec::new());
        for step in first..recipe.steps {
            run.checkpoint(step, recipe.steps)?;
            let (current, loss);
            current = batch?;
            (loss, batch) =
                threads.join(|| trainer.step(&current, step), || sampler.batch(step + 1, threads));
            losses.push(loss?);
            let steps = step + 1;
            if steps.is_multiple_of(recipe.report_every) || steps == recipe.steps {
                let training = Some(Losses::mean(&std::mem::take(&mut losses))?);
                checkpoint.save(&trainer.parameters, steps)?;
                report(&Report { steps, training, validation: validate(&trainer, steps)? });
            }
        }
        let bytes = trainer.model()?.to_bytes();
        write_whole(model, |file| file.write_all(&bytes))?;
        checkpoint.remove()
    }

    fn check(&self) -> Result<()> {
        self.recipe.check()?;
        let Recipe { labelled_crops, distilled_crops, .. } = self.recipe;
        let needs = [
            ("labelled_crops", labelled_crops, !self.labelled.is_empty(), "images with ground truth"),
            ("distilled_crops", distilled_crops, !self.photos.is_empty(), "photographs"),
            ("distilled_crops", distilled_crops, self.teacher.is_some(), "a teacher"),
        ];
        match needs.into_iter().find(|&(_, crops, given, _)| (crops > 0) != given) {
            Some((name, 0, _, what)) => Err(Error::invalid(name, format!("is 0, so {what} would go unused"))),
            Some((name, crops, _, what)) => {
                Err(Error::invalid(name, format!("is {crops}, which needs {what}")))
            }
            None => Ok(()),
        }
    }
}

impl Losses {
    fn mean(losses: &[Tensor]) -> Result<Self> {
        match Tensor::stack(losses, 0)?.mean(0)?.to_vec1::<f32>()?[..] {
            [edges, distance, embedding] if (edges + distance + embedding).is_finite() => {
                Ok(Self { edges, distance, embedding })
            }
            _ => Err(Error::invalid("recipe", "has diverged; lower head_rate and trunk_rate")),
        }
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "edges {:.4}, distance {:.4}, embedding {:.4}", self.edges, self.distance, self.embedding)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(training) = self.training {
            write!(f, "{training}{}", if self.validation.is_some() { "; " } else { "" })?;
        }
        self.validation.map_or(Ok(()), |(losses, Covering { default, best, best_level })| {
            write!(f, "validation: {losses}, covering {default:.3} ({best:.3} at level {best_level:.2})")
        })
    }
}

/// Lets CUDA multiply f32 matrices with 10-bit mantissas while it lives. candle's switch is process-wide.
struct TensorCores {
    were_allowed: bool,
}

impl TensorCores {
    fn allow() -> Self {
        let were_allowed = candle_core::cuda::gemm_reduced_precision_f32();
        candle_core::cuda::set_gemm_reduced_precision_f32(true);
        Self { were_allowed }
    }
}

impl Drop for TensorCores {
    fn drop(&mut self) {
        candle_core::cuda::set_gemm_reduced_precision_f32(self.were_allowed);
    }
}
