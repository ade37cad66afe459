//! A wide linear layer, applied to many rows at once by the networks' kernels.

use crate::kernels::{Activation, PackedConv, Shape, Window, conv};
use crate::{Result, Threads, Weights};

/// A linear layer is a convolution with this window.
pub(crate) const POINTWISE: Window = Window { size: 1, stride: 1 };

/// A matrix, as the image of one row that the kernels take it for.
pub(crate) fn as_image(values: &[f32], columns: usize) -> Shape {
    Shape { batch: 1, height: 1, width: values.len() / columns, channels: columns }
}

pub(crate) struct Dense {
    pub inputs: usize,
    pub outputs: usize,
    /// `[input, output]`, and then a row of biases.
    #[cfg(feature = "train")]
    pub weights: Vec<f32>,
    packed: PackedConv,
}

impl Dense {
    pub fn new(weights: Vec<f32>, inputs: usize) -> Self {
        let outputs = weights.len() / (inputs + 1);
        let packed = PackedConv::new(&weights, POINTWISE, inputs, outputs);
        Self {
            inputs,
            outputs,
            packed,
            #[cfg(feature = "train")]
            weights,
        }
    }

    pub fn load(file: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        Ok(Self::new(file.tensor(name, &[inputs.saturating_add(1), outputs])?.to_vec(), inputs))
    }

    #[cfg(feature = "train")]
    pub fn store(&self, file: &mut Weights, name: &str) {
        file.set_tensor(name, &[self.inputs + 1, self.outputs], self.weights.clone(), crate::Precision::F16);
    }

    /// `[row, output]` from `[row, input]`, both flat.
    pub fn apply(&self, rows: &[f32], activation: Activation, threads: &Threads) -> Vec<f32> {
        if rows.is_empty() {
            return Vec::new();
        }
        conv(rows, as_image(rows, self.inputs), &self.packed, None, activation, threads)
    }
}
