//! Layers that hold weights, and where those come from.

use std::borrow::Cow;

use candle_core::{CpuStorage, InplaceOp1, Layout, Tensor};

use super::ops::{Backend, Filter, Ops};
use crate::kernels::{self, Activation, PackedConv, Resampling, Window};
use crate::{Precision, Result, Weights};

pub(crate) const POINT: Window = Window { size: 1, stride: 1 };
/// Smaller matrices are the ones that rounding hurts, and cost little to keep in 16 bits.
const MIN_8_BIT_VALUES: usize = 16_000;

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

    fn filter(&mut self, name: &str, plan: ConvPlan) -> Result<Filter> {
        if !self.backend.is_fused() {
            return plan.plain_filter(self, name);
        }
        let (matrix, biases) = layer_parts(self.weights, name, plan.rows(), plan.outputs)?;
        let packed = Some(PackedConv::reduced(&matrix, biases, plan.window, plan.inputs));
        // Only the shape is needed beside the packed form, and a second copy would slow the loading.
        let weights =
            Tensor::new(f32::NAN, &self.backend.device)?.broadcast_as((plan.rows() + 1, plan.outputs))?;
        Ok(Filter { weights, window: plan.window, packed })
    }
}

/// The values of a layer, as [`Source::layer`] lays them out.
pub(crate) fn read_layer(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Vec<f32>> {
    let (matrix, biases) = layer_parts(weights, name, inputs, outputs)?;
    Ok([&matrix, biases].concat())
}

fn layer_parts<'a>(
    weights: &'a Weights,
    name: &str,
    inputs: usize,
    outputs: usize,
) -> Result<(Cow<'a, [f32]>, &'a [f32])> {
    let matrix = weights.tensor_once(&format!("{name}.weight"), &[inputs, outputs])?;
    Ok((matrix, weights.tensor(&format!("{name}.bias"), &[outputs])?))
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
        Ok(Conv { filter: source.filter(name, self)?, activation: self.activation })
    }

    /// The rows of weights, without that of the biases.
    fn rows(self) -> usize {
        self.window.size.pow(2) * self.inputs
    }

    fn plain_filter(self, source: &mut (impl Source + ?Sized), name: &str) -> Result<Filter> {
        let weights = source.layer(name, self.rows(), self.outputs, self.gain)?;
        Ok(Filter { weights, window: self.window, packed: None })
    }
}

impl Conv {
    /// Present for stored weights on the CPU.
    pub fn packed(&self) -> Option<&PackedConv> {
        self.filter.packed.as_ref()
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

#[cfg(all(test, feature = "builtin-weights", feature = "io"))]
mod tests {
    use super::super::network::{Architecture, Network};
    use super::super::tests::assert_close;
    use super::*;
    use crate::kernels::simd::at_every_level;
    use crate::{Run, Threads};

    /// Stored weights as training holds them: in single precision, and applied layer by layer.
    struct Unpacked<'a>(Stored<'a>);

    impl Source for Unpacked<'_> {
        fn layer(&mut self, name: &str, inputs: usize, outputs: usize, gain: f32) -> Result<Tensor> {
            self.0.layer(name, inputs, outputs, gain)
        }
    }

    #[test]
    fn packed_layers_keep_a_photographs_outputs_at_every_level() {
        let (weights, backend) = (&crate::net::find_model("fast").unwrap(), &Backend::cpu());
        let photograph = image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sample.jpg")).unwrap();
        let rgb = photograph.thumbnail_exact(241, 161).into_rgb8().into_raw();
        let (rgb, threads) =
            (Tensor::from_vec(rgb, (1, 161, 241, 3), &backend.device).unwrap(), Threads::single());
        let outputs = |source: &mut dyn Source| {
            let network =
                Network::load(&Architecture::of(weights).unwrap(), source, |_| unreachable!()).unwrap();
            let outputs = network.forward(&backend.ops(&threads), &rgb, &Run::new(&threads)).unwrap();
            [outputs.embedding, outputs.maps].map(|map| map.flatten_all().unwrap().to_vec1().unwrap())
        };
        let expected = outputs(&mut Unpacked(Stored { weights, backend }));
        at_every_level(|level| {
            for (found, expected) in outputs(&mut Stored { weights, backend }).iter().zip(&expected) {
                assert_close(level, found, expected, 2e-3);
            }
        });
    }
}
