//! A network under training, and its steps.

use std::sync::Mutex;

use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::cache::Cache;
use super::classes::Classes;
use super::covering::{Covering, Judge};
use super::data::{Batch, Crop, Labelled, Purpose, random_for};
use super::loss::{Goal, weighted};
use super::parameters::{Builder, Parameters};
use super::recipe::{EmbeddingLoss, Recipe};
use super::{Losses, Training};
use crate::net::decoder::Outputs;
use crate::net::frozen::Frozen;
use crate::net::network::{Architecture, Network, Trunk};
use crate::net::ops::{Backend, Ops};
use crate::net::pretrained::Checkpoint;
use crate::net::stored::Layers;
use crate::net::{assemble, find_trunk, mobilenet, resnet};
use crate::{Error, Result, Run, Size, Threads, Weights};

pub(super) struct Trainer<'a> {
    recipe: &'a Recipe,
    threads: &'a Threads,
    device: Device,
    ops: Ops,
    network: Network,
    teacher: Option<(Network, Ops)>,
    classes: Option<Classes>,
    cache: Option<Mutex<Cache>>,
    pub parameters: Parameters,
    /// The model file but for the trained layers.
    base: Weights,
}

/// The network to train, and the published weights of its trunk if training starts from those.
fn starting_point(training: &Training, run: &Run<'_>) -> Result<(Architecture, Option<Checkpoint>)> {
    let Training { recipe, start, options, mobilenet_folder, .. } = training;
    let mut architecture = match (start, &recipe.architecture) {
        (Some(start), _) => Architecture::of(start)?,
        (None, Some(architecture)) => architecture.clone(),
        (None, None) => {
            return Err(Error::invalid("recipe", "has no [architecture], so it needs a model to start from"));
        }
    };
    let resnet = || resnet::published(&find_trunk(resnet::REPOSITORY, options.trunk_folder.as_deref(), run)?);
    let published = match (architecture.trunk, start) {
        (Trunk::Dinov2, _) if recipe.whole_trunk => {
            return Err(Error::invalid("whole_trunk", "is true, but DINOv2 cannot be trained"));
        }
        (Trunk::ResNet, _) if recipe.whole_trunk => {
            architecture.trunk = Trunk::TunedResNet;
            Some(resnet()?)
        }
        (Trunk::TunedResNet, None) => Some(resnet()?),
        (Trunk::MobileNet | Trunk::Dinov2, None) => {
            Some(mobilenet::published(&find_trunk(mobilenet::REPOSITORY, mobilenet_folder.as_deref(), run)?)?)
        }
        _ => None,
    };
    Ok((architecture, published))
}

/// A bound on the memory that a step on the CPU needs for each pixel of its crops.
fn bytes_per_pixel(trunk: Trunk) -> usize {
    match trunk {
        Trunk::MobileNet | Trunk::Dinov2 => 3000,
        Trunk::ResNet => 4000,
        Trunk::TunedResNet => 12_000,
    }
}

impl<'a> Trainer<'a> {
    pub fn new(
        training: &'a Training,
        images: &[Labelled],
        backend: &Backend,
        run: &Run<'a>,
    ) -> Result<Self> {
        let Training { recipe, options, .. } = training;
        let (architecture, published) = starting_point(training, run)?;
        let mut cache = None;
        if backend.device.is_cpu() {
            let whole = images.iter().map(|image| image.size().area()).filter(|_| !recipe.augment.enabled);
            let pixels = whole.fold(Size::of(&recipe.crop).area(), usize::max);
            let step =
                [recipe.labelled_crops + recipe.distilled_crops, pixels, bytes_per_pixel(architecture.trunk)];
            run.require_memory("a training step", &step)?;
            let room = run.memory_limit() - step.iter().map(|&factor| factor as u64).product::<u64>();
            cache = (!recipe.augment.enabled).then(|| Mutex::new(Cache::new(room)));
        }
        let mut base = training.start.clone().unwrap_or_default();
        base.set_setting(Architecture::SETTING, &architecture);
        let trunk = published.as_ref().map_or(&base as &dyn Layers, |published| published);
        let mut builder = Builder::new(recipe, trunk, training.start.as_ref(), &backend.device);
        let network =
            Network::load(&architecture, &mut builder, |trunk| Frozen::fetch(trunk, options, backend, run))?;
        let ops = backend.ops(run.threads());
        let embed = |crop: &Crop| {
            let pass = |_| {
                Ok(network.forward(&ops, &upload(&[&crop.rgb], crop.size, &backend.device)?, run)?.embedding)
            };
            training.start.as_ref().map(pass).transpose()
        };
        let channels = architecture.embedding;
        let classes = (recipe.loss.kind == EmbeddingLoss::Classes && !images.is_empty())
            .then(|| Classes::new(images, channels, embed, |values| builder.class_vectors(values, channels)))
            .transpose()?;
        let parameters = builder.finish()?;
        let teacher = training.teacher.as_ref().map(|weights| -> Result<_> {
            let backend = &backend.with_half(options.half)?;
            Ok((Network::stored(weights, options, backend, run)?, backend.ops(run.threads())))
        });
        let (threads, device) = (run.threads(), backend.device.clone());
        Ok(Self {
            recipe,
            threads,
            device,
            ops,
            network,
            teacher: teacher.transpose()?,
            classes,
            cache,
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
        let weights = &self.recipe.loss;
        let random = &mut random_for(self.recipe.seed, Purpose::Step, step);
        // An upload waits for the GPU to be idle, so they all come first.
        let mut passes = Vec::new();
        // Undistorted images keep their own sizes, so each has a pass to itself.
        for crops in batch.labelled.chunk_by(|_, _| self.recipe.augment.enabled) {
            let rgb = upload(
                &crops.iter().map(|crop| &crop.rgb[..]).collect::<Vec<_>>(),
                crops[0].size,
                &self.device,
            )?;
            let goal = Goal::from_truth(crops, weights, self.classes.as_ref(), random, &self.device)?;
            passes.push((rgb, Some(crops[0].image), goal, crops.len() as f64 / batch.labelled.len() as f64));
        }
        if let Some((teacher, ops)) = self.teacher.as_ref().filter(|_| !batch.photos.is_empty()) {
            let photos: Vec<_> = batch.photos.iter().map(Vec::as_slice).collect();
            let rgb = upload(&photos, Size::of(&self.recipe.crop), &self.device)?;
            let taught = teacher.forward(ops, &rgb, &Run::new(self.threads))?;
            passes.push((
                rgb,
                None,
                Goal::from_teacher(&self.ops, &taught, random)?,
                weights.distilled.into(),
            ));
        }
        let (gradients, losses) = self.ops.differentiate(|| {
            let mut losses = Tensor::zeros(3, candle_core::DType::F32, &self.device)?;
            for (rgb, image, goal, weight) in passes {
                losses = (losses
                    + (goal.losses(&self.ops, &self.forward(&rgb, image, &goal, random)?)? * weight)?)?;
            }
            Ok((weighted(&losses, weights)?, losses.detach()))
        })?;
        Ok((losses, gradients))
    }

    fn forward(
        &self,
        rgb: &Tensor,
        image: Option<usize>,
        goal: &Goal,
        random: &mut ChaCha8Rng,
    ) -> Result<Outputs> {
        let run = &Run::new(self.threads);
        let mut features = self.network.features_with(&self.ops, rgb, run, |frozen, pixels| {
            let compute = || frozen.forward(&self.ops, pixels, run);
            match self.cache.as_ref().zip(image) {
                Some((cache, image)) => cache.lock().expect("no step has panicked").recall(image, compute),
                None => compute(),
            }
        })?;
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
        self.network.decode_at(&self.ops, &features, goal.cells.as_ref())
    }

    /// The scores on whole, undistorted images. Their segments have no class vectors, so means stand in.
    pub fn validate(&self, images: &[Labelled], run: &Run<'_>) -> Result<(Losses, Covering)> {
        let (judge, random) = (Judge::new(&self.base)?, &mut random_for(0, Purpose::Step, 0));
        let (mut losses, mut counts) = (Vec::new(), Vec::new());
        for images in images.chunks(self.threads.count()) {
            let crops = self.threads.map(images, |image| image.whole(image.index % image.truth.len()));
            let mut seen = Vec::new();
            for crop in &crops {
                let outputs =
                    self.network.forward(&self.ops, &upload(&[&crop.rgb], crop.size, &self.device)?, run)?;
                let goal = Goal::from_truth(
                    std::slice::from_ref(crop),
                    &self.recipe.loss,
                    None,
                    random,
                    &self.device,
                )?;
                losses.push(goal.losses(&self.ops, &outputs)?.detach());
                seen.push((crop, self.ops.planes(&outputs.embedding, &outputs.maps, 0, crop.size)?));
            }
            let count = |(crop, planes): (&Crop, _)| {
                judge.count(crop, &assemble(planes, crop.size)?, &Run::new(&Threads::single()))
            };
            for count in self.threads.map(seen, count) {
                counts.extend(count?);
            }
        }
        Ok((Losses::mean(&losses)?, judge.covering(&counts)?))
    }

    pub fn model(&self) -> Result<Weights> {
        let mut model = self.base.clone();
        self.parameters.write_layers(&mut model)?;
        Ok(model)
    }
}

fn upload(crops: &[&[u8]], size: Size, device: &Device) -> Result<Tensor> {
    Ok(Tensor::from_vec(crops.concat(), (crops.len(), size.height, size.width, 3), device)?)
}
