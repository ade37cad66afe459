//! Layers that hold weights, and where those come from.

use candle_core::{CpuStorage, InplaceOp1, Layout, Tensor};

use super::ops::{Filter, Ops};
use crate::Result;
use crate::kernels::{self, Activation, PackedConv, Resampling, Window};

pub(crate) const POINT: Window = Window { size: 1, stride: 1 };

/// Gives each layer its weights: from a model file, or as variables to train.
pub(crate) trait Source {
    /// The layer `name`: `inputs` rows of weights, then a row of biases. Weights that are new get `gain` times
    /// the deviation that would keep the signal's size.
    fn layer(&mut self, name: &str, inputs: usize, outputs: usize, gain: f32) -> Result<Tensor>;

    /// [`Self::layer`], for a dense convolution.
    fn filter(&mut self, name: &str, plan: ConvPlan) -> Result<Filter> {
        plan.plain_filter(self, name)
    }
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
        Ok(Conv { filter: source.filter(name, self)?, activation: self.activation })
    }

    /// The rows of weights, without that of the biases.
    pub(super) fn rows(self) -> usize {
        self.window.size.pow(2) * self.inputs
    }

    pub(super) fn plain_filter(self, source: &mut (impl Source + ?Sized), name: &str) -> Result<Filter> {
        let weights = source.layer(name, self.rows(), self.outputs, self.gain)?;
        Ok(Filter::new(weights, self.window))
    }
}

impl Conv {
    /// Present for stored weights on the CPU.
    pub fn packed(&self) -> Option<&PackedConv> {
        self.filter.packed.get()
    }

    pub fn forward(&self, ops: &Ops, x: &Tensor) -> Result<Tensor> {
        self.forward_adding(ops, x, None)
    }

    /// Adds `residual` before the activation.
    pub fn forward_adding(&self, ops: &Ops, x: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        Ok(ops.conv(x, &self.filter, residual, self.activation)?)
    }

    /// [`Self::forward_adding`] for a 1×1 layer, with a residual that is first resampled.
    pub fn forward_adding_resampled(
        &self,
        ops: &Ops,
        x: &Tensor,
        other: &Tensor,
        to: Resampling,
    ) -> Result<Tensor> {
        match self.packed() {
            Some(packed) => Ok(ops.conv_adding_resampled(x, packed, other, to, self.activation)?),
            None => self.forward_adding(ops, x, Some(&ops.resample(other, to)?)),
        }
    }

    /// [`Self::forward_adding`], as the last use of `x`: see [`spending`].
    pub fn consume(&self, ops: &Ops, x: Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        spending(self.forward_adding(ops, &x, residual)?, [x])
    }
}

/// Passes `result` on, and gives the memory of the tensors it came from to later kernels, unless the tape needs
/// them. No clone or view of those tensors may be used again.
pub(super) fn spending(result: Tensor, spent: impl IntoIterator<Item = Tensor>) -> Result<Tensor> {
    struct Recycle;

    impl InplaceOp1 for Recycle {
        fn name(&self) -> &'static str {
            "recycle"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> candle_core::Result<()> {
            if let CpuStorage::F32(values) = storage {
                kernels::recycle(std::mem::take(values));
            }
            Ok(())
        }
    }

    if result.device().is_cpu() && !result.track_op() {
        spent.into_iter().try_for_each(|tensor| tensor.inplace_op1(&Recycle))?;
    }
    Ok(result)
}
