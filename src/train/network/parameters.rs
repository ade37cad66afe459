//! The weights under training, and Adam.

use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor, Var};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::data::{Purpose, random_for};
use super::recipe::Recipe;
use crate::net::layers::Source;
use crate::net::stored::{Layers, write_layer};
use crate::{Error, Precision, Result, Weights};

const HEAD_PREFIX: &str = "head.";
/// Biases have no size of their own to take a rate from; this stands in.
const BIAS_SCALE: f32 = 0.15;
/// Likewise for class vectors: about the length that they reach.
const CLASS_LENGTH: f32 = 2.0;
const CLASSES: &str = "classes";
const MOMENTUM: [f64; 2] = [0.9, 0.99];
const MAX_GRADIENT_NORM: f64 = 1.0;
const WARM_UP_SHARE: f64 = 0.05;

/// Hands the network variables, and notes how fast each weight may change.
pub(super) struct Builder<'a> {
    recipe: &'a Recipe,
    trunk: &'a dyn Layers,
    /// Without it the head is new.
    head: Option<&'a Weights>,
    random: ChaCha8Rng,
    device: &'a Device,
    layers: Vec<(String, Var)>,
    rates: Vec<f32>,
    decays: Vec<f32>,
}

impl Source for Builder<'_> {
    fn layer(&mut self, name: &str, inputs: usize, outputs: usize, gain: f32) -> Result<Tensor> {
        let in_head = name.starts_with(HEAD_PREFIX);
        let values = match if in_head { self.head.map(|head| head as &dyn Layers) } else { Some(self.trunk) }
        {
            None => {
                let weight = |_| self.random.sample::<f32, _>(StandardNormal) * gain / (inputs as f32).sqrt();
                (0..inputs * outputs).map(weight).chain(vec![0.0; outputs]).collect()
            }
            Some(start) => start.parts(name, inputs, outputs)?.concat(),
        };
        // With the norms folded in, one output's weights can be a thousand times another's: no one rate suits both.
        let (rate, decay) =
            if in_head { (self.recipe.head_rate, self.recipe.decay) } else { (self.recipe.trunk_rate, 0.0) };
        let size = |output| {
            (values[output..].iter().step_by(outputs).take(inputs).map(|w| w * w).sum::<f32>()
                / inputs as f32)
                .sqrt()
        };
        let rates: Vec<f32> = (0..outputs).map(|output| rate * size(output)).collect();
        self.rates.extend(rates.repeat(inputs).into_iter().chain(vec![rate * BIAS_SCALE; outputs]));
        self.decays.extend(vec![decay; inputs * outputs].into_iter().chain(vec![0.0; outputs]));
        let variable = Var::from_vec(values, (inputs + 1, outputs), self.device)?;
        self.layers.push((name.to_owned(), variable.clone()));
        Ok(variable.into_inner())
    }
}

impl<'a> Builder<'a> {
    pub fn new(
        recipe: &'a Recipe,
        trunk: &'a dyn Layers,
        head: Option<&'a Weights>,
        device: &'a Device,
    ) -> Self {
        let random = random_for(recipe.seed, Purpose::Weights, 0);
        Self {
            recipe,
            trunk,
            head,
            random,
            device,
            layers: Vec::new(),
            rates: Vec::new(),
            decays: Vec::new(),
        }
    }

    /// Variables that serve only the loss, a row of `channels` for each class.
    pub fn class_vectors(&mut self, values: Vec<f32>, channels: usize) -> Result<Tensor> {
        let rate = self.recipe.head_rate * CLASS_LENGTH / (channels as f32).sqrt();
        self.rates.extend(vec![rate; values.len()]);
        self.decays.extend(vec![0.0; values.len()]);
        let shape = (values.len() / channels, channels);
        let variable = Var::from_vec(values, shape, self.device)?;
        self.layers.push((CLASSES.to_owned(), variable.clone()));
        Ok(variable.into_inner())
    }

    pub fn finish(self) -> Result<Parameters> {
        let values = joined(self.layers.iter().map(|(_, variable)| variable.as_detached_tensor()))?;
        Ok(Parameters {
            state: [values.clone(), values.zeros_like()?, values.zeros_like()?],
            rates: Tensor::new(self.rates, self.device)?,
            decays: Tensor::new(self.decays, self.device)?,
            layers: self.layers,
            steps: self.recipe.steps,
        })
    }
}

/// All weights as one vector, so that a step takes a few large operations and not thousands of small ones.
pub(super) struct Parameters {
    layers: Vec<(String, Var)>,
    /// As [`STATE_NAMES`].
    state: [Tensor; 3],
    rates: Tensor,
    decays: Tensor,
    steps: usize,
}

const STATE_NAMES: [&str; 3] = ["values", "mean_gradient", "mean_square"];

impl Parameters {
    /// Each layer's gradient. A layer without one would silently stay untrained, so that is an error.
    pub fn gradients<'a>(
        &'a self,
        store: &'a GradStore,
    ) -> impl Iterator<Item = Result<(&'a str, &'a Tensor)>> {
        self.layers.iter().map(|(name, variable)| match store.get(variable) {
            Some(gradient) => Ok((name.as_str(), gradient)),
            None => Err(Error::BadWeights(format!("layer `{name}` got no gradient"))),
        })
    }

    /// Step number `step`, from 0, of AdamW with a clipped gradient, a linear warm-up and a cosine decline.
    pub fn update(&mut self, store: &GradStore, step: usize) -> Result<()> {
        let gradients: Vec<_> = self.gradients(store).collect::<Result<_>>()?;
        let gradient = joined(gradients.into_iter().map(|(_, gradient)| gradient.detach()))?;
        let norm = gradient.unsqueeze(0)?.matmul(&gradient.unsqueeze(1)?)?.sqrt()?.squeeze(0)?;
        let gradient = gradient.broadcast_div(&(norm / MAX_GRADIENT_NORM)?.maximum(1.0)?)?;

        let [values, mean, square] = &self.state;
        let blend = |old: &Tensor, new: Tensor, keep: f64| (old * keep)? + (new * (1.0 - keep))?;
        let (square, mean) =
            (blend(square, gradient.sqr()?, MOMENTUM[1])?, blend(mean, gradient, MOMENTUM[0])?);
        let [mean_bias, square_bias] = MOMENTUM.map(|keep| 1.0 - keep.powf(step as f64 + 1.0));
        let direction = (&mean / (&square / square_bias)?.sqrt()?.affine(mean_bias, 1e-10)?)?;
        let change = ((direction * &self.rates)? + (values * &self.decays)?)?;

        let done = (step as f64 + 0.5) / self.steps as f64;
        let schedule = (done / WARM_UP_SHARE).min(1.0) * (1.0 + (done * std::f64::consts::PI).cos()) / 2.0;
        self.set_state([(values - (change * schedule)?)?, mean, square])
    }

    fn set_state(&mut self, state: [Tensor; 3]) -> Result<()> {
        let mut start = 0;
        for (_, variable) in &self.layers {
            variable.set(&state[0].narrow(0, start, variable.elem_count())?.reshape(variable.shape())?)?;
            start += variable.elem_count();
        }
        self.state = state;
        Ok(())
    }

    /// Writes the layers as a model holds them.
    pub fn write_layers(&self, model: &mut Weights) -> Result<()> {
        for (name, variable) in self.layers.iter().filter(|(name, _)| name != CLASSES) {
            write_layer(model, name, variable.flatten_all()?.to_vec1()?, variable.dim(1)?);
        }
        Ok(())
    }

    /// Writes all that [`Self::resume`] needs, exactly.
    pub fn write_state(&self, checkpoint: &mut Weights) -> Result<()> {
        for (name, tensor) in STATE_NAMES.iter().zip(&self.state) {
            checkpoint.set_tensor(name, tensor.dims(), tensor.to_vec1()?, Precision::F32);
        }
        Ok(())
    }

    pub fn resume(&mut self, checkpoint: &Weights) -> Result<()> {
        let read = |name| -> Result<Tensor> {
            Ok(Tensor::new(checkpoint.tensor(name, self.rates.dims())?, self.rates.device())?)
        };
        let [values, mean, square] = STATE_NAMES.map(read);
        self.set_state([values?, mean?, square?])
    }
}

fn joined(tensors: impl Iterator<Item = Tensor>) -> Result<Tensor> {
    Ok(Tensor::cat(&tensors.map(|tensor| tensor.flatten_all()).collect::<candle_core::Result<Vec<_>>>()?, 0)?)
}
