//! Layers that hold weights, and where those come from.

use candle_core::Tensor;

use super::ops::{Backend, Filter, Ops};
use crate::kernels::{Activation, PackedConv, Window};
use crate::{Precision, Result, Weights};

pub(crate) const POINT: Window = Window { size: 1, stride: 1 };
/// Smaller matrices are the ones that rounding hurts, and cost little to keep in 16 bits.
const MIN_8_BIT_VALUES: usize = 16_000;

/// Gives each layer its weights: from a model file, or as variables to train.
pub(crate) trait Source {
    /// The layer `name`: `inputs` rows of weights, then a row of biases. Weights that are new get `gain` times
    /// the deviation that would keep the signal's size.
    fn layer(&mut self, name: &str, inputs: usize, outputs: usize, gain: f32) -> Result<Tensor>;
}

/// Weights that stay as they are.
pub(crate) struct Stored<'a> {
    pub weights: &'a Weights,
    pub backend: &'a Backend,
}

impl Source for Stored<'_> {
    fn layer(&mut self, name: &str, inputs: usize, outputs: usize, _: f32) -> Result<Tensor> {
        let values = read_layer(self.weights, name, inputs, outputs)?;
        Ok(Tensor::from_vec(values, (inputs + 1, outputs), &self.backend.device)?
            .to_dtype(self.backend.dtype)?)
    }
}

/// The values of a layer, as [`Source::layer`] lays them out.
pub(crate) fn read_layer(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Vec<f32>> {
    let matrix = weights.tensor(&format!("{name}.weight"), &[inputs, outputs])?;
    Ok([matrix, weights.tensor(&format!("{name}.bias"), &[outputs])?].concat())
}

/// The inverse of [`read_layer`]. Biases are stored apart, as they would coarsen the 8-bit steps of the weights.
pub(crate) fn write_layer(weights: &mut Weights, name: &str, mut values: Vec<f32>, outputs: usize) {
    let biases = values.split_off(values.len() - outputs);
    let precision = if values.len() < MIN_8_BIT_VALUES { Precision::F16 } else { Precision::I8 };
    weights.set_tensor(&format!("{name}.weight"), &[values.len() / outputs, outputs], values, precision);
    weights.set_tensor(&format!("{name}.bias"), &[outputs], biases, Precision::F16);
}

/// A dense convolution and its activation.
pub(crate) struct Conv {
    filter: Filter,
    activation: Activation,
}

/// The shape of a [`Conv`], before it has weights.
#[derive(Clone, Copy)]
pub(crate) struct ConvPlan {
    pub window: Window,
    pub inputs: usize,
    pub outputs: usize,
    pub activation: Activation,
    pub gain: f32,
}

impl ConvPlan {
    pub fn new(window: Window, inputs: usize, outputs: usize, activation: Activation) -> Self {
        Self { window, inputs, outputs, activation, gain: 1.0 }
    }

    pub fn gain(self, gain: f32) -> Self {
        Self { gain, ..self }
    }

    pub fn load(self, source: &mut dyn Source, name: &str) -> Result<Conv> {
        let Self { window, inputs, outputs, activation, gain } = self;
        let weights = source.layer(name, window.size.pow(2) * inputs, outputs, gain)?;
        let packed = if weights.device().is_cpu() && !weights.is_variable() {
            Some(PackedConv::new(&weights.flatten_all()?.to_vec1()?, window, inputs, outputs))
        } else {
            None
        };
        Ok(Conv { filter: Filter { weights, window, packed }, activation })
    }
}

impl Conv {
    pub fn forward(&self, ops: &Ops, x: &Tensor) -> Result<Tensor> {
        self.forward_adding(ops, x, None)
    }

    /// Adds `residual` before the activation.
    pub fn forward_adding(&self, ops: &Ops, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        Ok(ops.conv(x, &self.filter, residual, self.activation)?)
    }
}
