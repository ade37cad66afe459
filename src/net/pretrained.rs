//! Reads other people's checkpoints, which are laid out for PyTorch.

use std::path::Path;

use ndarray::{Array1, Array2, ArrayD, Axis, Ix1, IxDyn};
use safetensors::SafeTensors;

use super::layers::write_layer;
use crate::kernels::transpose;
use crate::weights::floats;
use crate::{Error, Result, Weights};

pub(super) struct Checkpoint<'a> {
    tensors: SafeTensors<'a>,
    path: &'a Path,
}

/// A layer on its way to our layout.
pub(super) struct Layer {
    /// `[tap and input, output]`.
    pub matrix: Array2<f32>,
    pub biases: Array1<f32>,
}

impl Checkpoint<'_> {
    /// Reads the safetensors file at `path` and lets `convert` pick from it.
    pub fn convert(path: &Path, convert: impl FnOnce(&Checkpoint<'_>) -> Result<Weights>) -> Result<Weights> {
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
        let tensors = SafeTensors::deserialize(&bytes).map_err(|cause| {
            Error::BadWeights(format!("{}: damaged or not a safetensors file ({cause})", path.display()))
        })?;
        convert(&Checkpoint { tensors, path })
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<ArrayD<f32>> {
        let bad = |problem: String| {
            Error::BadWeights(format!("{}: tensor `{name}` {problem}", self.path.display()))
        };
        let view = self.tensors.tensor(name).map_err(|_| bad("is missing".to_owned()))?;
        if view.shape() != shape {
            return Err(bad(format!("has shape {:?}, but must have {shape:?}", view.shape())));
        }
        Ok(ArrayD::from_shape_vec(IxDyn(shape), floats(&view).map_err(bad)?)
            .expect("safetensors checks lengths"))
    }

    pub fn vector(&self, name: &str, length: usize) -> Result<Array1<f32>> {
        Ok(self.tensor(name, &[length])?.into_dimensionality::<Ix1>().expect("one axis"))
    }

    /// A linear layer, `[outputs, inputs]`, or a convolution, `[outputs, inputs, rows, columns]`, without its biases.
    /// Colour inputs get the zero fourth channel that our pixels have.
    pub fn unbiased(&self, name: &str, shape: &[usize]) -> Result<Layer> {
        let mut weights = self.tensor(&format!("{name}.weight"), shape)?;
        if shape[1] == 3 {
            let zeros = ArrayD::zeros(weights.index_axis(Axis(1), 0).shape());
            weights.push(Axis(1), zeros.view()).expect("shaped like one channel");
        }
        // The matrix stays in PyTorch's order, output by output, until it is written.
        let order: &[usize] = if shape.len() == 4 { &[0, 2, 3, 1] } else { &[0, 1] };
        let rows = (shape[0], weights.len() / shape[0]);
        let matrix =
            weights.permuted_axes(order).into_shape_clone(rows).expect("the length is kept").reversed_axes();
        Ok(Layer { matrix, biases: Array1::zeros(shape[0]) })
    }

    /// As [`Self::unbiased`], with its biases.
    pub fn layer(&self, name: &str, shape: &[usize]) -> Result<Layer> {
        Ok(Layer { biases: self.vector(&format!("{name}.bias"), shape[0])?, ..self.unbiased(name, shape)? })
    }

    /// A convolution with the batch norm that follows it folded in.
    pub fn normalised(&self, conv: &str, norm: &str, shape: &[usize]) -> Result<Layer> {
        const EPSILON: f32 = 1e-5;
        let part = |part| self.vector(&format!("{norm}.{part}"), shape[0]);
        let gains = part("weight")? / (part("running_var")? + EPSILON).sqrt();
        let biases = part("bias")? - part("running_mean")? * &gains;
        Ok(Layer { biases, ..self.unbiased(conv, shape)?.scaled(&gains) })
    }
}

impl Layer {
    /// Multiplies each output by its gain.
    pub fn scaled(self, gains: &Array1<f32>) -> Self {
        Self { matrix: self.matrix * gains, biases: self.biases * gains }
    }

    pub fn write(self, weights: &mut Weights, name: &str) {
        let ((inputs, outputs), columns) = (self.matrix.dim(), self.matrix.t());
        let mut values = vec![0.0; (inputs + 1) * outputs];
        let (matrix, biases) = values.split_at_mut(inputs * outputs);
        transpose(columns.as_standard_layout().as_slice().expect("row-major"), outputs, inputs, matrix);
        self.biases.assign_to(biases);
        write_layer(weights, name, values, outputs);
    }
}
