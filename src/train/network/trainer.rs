//! A network under training, and its steps.

use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::augment::{Tone, Warp};
use super::data::{Batch, Labelled, Purpose, random_for};
use super::loss::{Goal, weighted};
use super::parameters::{Builder, Parameters};
use super::recipe::Recipe;
use super::{Losses, Training};
use crate::net::decoder::{EMBEDDING_STRIDE, Outputs};
use crate::net::layers::Stored;
use crate::net::network::{Architecture, Network};
use crate::net::ops::{Backend, Ops};
use crate::net::{find_trunk, load_dinov2, mobilenet};
use crate::{Error, Result, Run, Size, Threads, Weights};

pub(super) struct Trainer<'a> {
    recipe: &'a Recipe,
    threads: &'a Threads,
    device: Device,
    ops: Ops,
    network: Network,
    teacher: Option<(Network, Ops)>,
    pub parameters: Parameters,
    /// The model file but for the trained layers.
    base: Weights,
}

impl<'a> Trainer<'a> {
    pub fn new(training: &'a Training, backend: &Backend, run: &Run<'a>) -> Result<Self> {
        let Training { recipe, options, .. } = training;
        let mut base = training.start.clone().unwrap_or_default();
        let pretrained;
        let (start, random) = match (&training.start, &recipe.architecture) {
            (Some(start), _) => (start, None),
            (None, Some(architecture)) => {
                base.set_setting(Architecture::SETTING, architecture);
                pretrained = mobilenet::import(&find_trunk(
                    mobilenet::REPOSITORY,
                    training.mobilenet_folder.as_deref(),
                    run,
                )?)?;
                (&pretrained, Some(random_for(recipe.seed, Purpose::Weights, 0)))
            }
            (None, None) => {
                return Err(Error::invalid(
                    "recipe",
                    "has no [architecture], so it needs a model to start from",
                ));
            }
        };
        let mut builder = Builder::new(recipe, start, random, &backend.device);
        let network =
            Network::load(&Architecture::of(&base)?, &mut builder, || load_dinov2(options, backend, run))?;
        let parameters = builder.finish()?;
        let teacher = training.teacher.as_ref().map(|weights| -> Result<_> {
            let backend = &backend.with_half(options.half)?;
            let source = &mut Stored { weights, backend };
            let network =
                Network::load(&Architecture::of(weights)?, source, || load_dinov2(options, backend, run))?;
            Ok((network, backend.ops(run.threads())))
        });
        let (threads, device) = (run.threads(), backend.device.clone());
        Ok(Self {
            recipe,
            threads,
            device,
            ops: backend.ops(threads),
            network,
            teacher: teacher.transpose()?,
            parameters,
            base,
        })
    }

    /// Learns from `batch`, and returns its losses; they stay on the device, so that the host need not wait for it.
    pub fn step(&mut self, batch: &Batch, step: usize) -> Result<Tensor> {
        let (losses, gradients) = self.gradients(batch, step)?;
        self.parameters.update(&gradients, step)?;
        Ok(losses)
    }

    pub fn gradients(&self, batch: &Batch, step: usize) -> Result<(Tensor, GradStore)> {
        let (crop, weights) = (Size::of(&self.recipe.crop), &self.recipe.loss);
        let random = &mut random_for(self.recipe.seed, Purpose::Step, step);
        // An upload waits for the GPU to be idle, so they all come first.
        let (rgb, targets): (Vec<_>, Vec<_>) =
            batch.labelled.iter().map(|(rgb, targets)| (&rgb[..], targets)).unzip();
        let labelled = match rgb.is_empty() {
            true => None,
            false => {
                Some((self.upload(&rgb, crop)?, Goal::from_truth(&targets, weights, &self.device)?, 1.0))
            }
        };
        let distilled = match self.teacher.as_ref().filter(|_| !batch.photos.is_empty()) {
            None => None,
            Some((teacher, ops)) => {
                let rgb = self.upload(&batch.photos.iter().map(Vec::as_slice).collect::<Vec<_>>(), crop)?;
                let taught = teacher.forward(ops, &rgb, &Run::new(self.threads))?;
                Some((rgb, Goal::from_teacher(&self.ops, &taught, random)?, weights.distilled))
            }
        };
        let mut losses = Tensor::zeros(3, candle_core::DType::F32, &self.device)?;
        for (rgb, goal, weight) in labelled.into_iter().chain(distilled) {
            losses = (losses + (goal.losses(&self.ops, &self.forward(&rgb, random)?)? * f64::from(weight))?)?;
        }
        Ok((losses.detach(), weighted(&losses, weights)?.backward()?))
    }

    fn forward(&self, rgb: &Tensor, random: &mut ChaCha8Rng) -> Result<Outputs> {
        let mut features = self.network.features(&self.ops, rgb, &Run::new(self.threads))?;
        let kept = 1.0 - self.recipe.dropout;
        if kept < 1.0 {
            for map in &mut features.last_mut().expect("a trunk has maps").maps {
                let (images, _, _, channels) = map.dims4()?;
                let scales = (0..images * channels).map(|_| f32::from(random.random::<f32>() < kept) / kept);
                *map = self.ops.scale_channels(
                    map,
                    &Tensor::from_vec(scales.collect(), (images, 1, 1, channels), &self.device)?,
                )?;
            }
        }
        self.network.decode(&self.ops, &features)
    }

    /// The mean losses on whole, undistorted images.
    pub fn validate(&self, images: &[Labelled]) -> Result<Losses> {
        let crops = self.threads.map(images.iter().enumerate(), |(index, image)| {
            let Size { width, height } = image.size().in_cells(EMBEDDING_STRIDE);
            let size = Size::new(width * EMBEDDING_STRIDE, height * EMBEDDING_STRIDE);
            (size, image.crop(&Warp::plain(image.size(), size), &Tone::PLAIN, index % image.truth.len()))
        });
        let losses = crops.iter().map(|(size, (rgb, targets))| {
            let outputs =
                self.network.forward(&self.ops, &self.upload(&[rgb], *size)?, &Run::new(self.threads))?;
            Ok(Goal::from_truth(&[targets], &self.recipe.loss, &self.device)?
                .losses(&self.ops, &outputs)?
                .detach())
        });
        Losses::mean(&losses.collect::<Result<Vec<_>>>()?)
    }

    pub fn model(&self) -> Result<Weights> {
        let mut model = self.base.clone();
        self.parameters.write_layers(&mut model)?;
        Ok(model)
    }

    fn upload(&self, crops: &[&[u8]], size: Size) -> Result<Tensor> {
        Ok(Tensor::from_vec(crops.concat(), (crops.len(), size.height, size.width, 3), &self.device)?)
    }
}
