//! Reads other people's checkpoints, which are laid out for PyTorch.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use ndarray::{Array1, Array2, ArrayD, Axis, Ix1, IxDyn};
use safetensors::SafeTensors;
use safetensors::tensor::{Metadata, TensorView};

use super::stored::Layers;
use crate::kernels::transpose;
use crate::weights::floats;
use crate::{Error, Result};

/// Makes one of our layers, given its name and its numbers of inputs and outputs.
type Convert = fn(&Checkpoint, &str, usize, usize) -> Result<Layer>;

/// A safetensors file whose layers are converted as they are asked for, so that it is never held twice.
pub(crate) struct Checkpoint {
    bytes: Mmap,
    /// Where the tensors start.
    start: usize,
    header: Metadata,
    path: PathBuf,
    convert: Convert,
}

/// A layer on its way to our layout.
pub(super) struct Layer {
    /// `[tap and input, output]`.
    pub matrix: Array2<f32>,
    pub biases: Array1<f32>,
}

impl Layers for Checkpoint {
    fn parts(&self, name: &str, inputs: usize, outputs: usize) -> Result<[Cow<'_, [f32]>; 2]> {
        let Layer { matrix, biases } = (self.convert)(self, name, inputs, outputs)?;
        assert_eq!(matrix.dim(), (inputs, outputs));
        let (columns, mut values) = (matrix.t(), vec![0.0; inputs * outputs]);
        transpose(columns.as_standard_layout().as_slice().expect("row-major"), outputs, inputs, &mut values);
        Ok([values.into(), biases.to_vec().into()])
    }
}

impl Checkpoint {
    #[allow(unsafe_code, reason = "reading the whole file took longer than converting it")]
    pub(super) fn open(path: &Path, convert: Convert) -> Result<Self> {
        // SAFETY: the map lives only while a network loads. As with any loader that maps its weights, the file must
        // not be rewritten in place meanwhile; the hub's cache replaces files by renaming.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let bytes = bytes.map_err(|cause| Error::file(path, cause))?;
        let (length, header) = SafeTensors::read_metadata(&bytes).map_err(|cause| {
            Error::BadWeights(format!("{}: damaged or not a safetensors file ({cause})", path.display()))
        })?;
        Ok(Self { bytes, start: size_of::<u64>() + length, header, path: path.to_owned(), convert })
    }

    pub(super) fn tensor(&self, name: &str, shape: &[usize]) -> Result<ArrayD<f32>> {
        let bad = |problem: String| {
            Error::BadWeights(format!("{}: tensor `{name}` {problem}", self.path.display()))
        };
        let info = self.header.info(name).ok_or_else(|| bad("is missing".to_owned()))?;
        if info.shape != shape {
            return Err(bad(format!("has shape {:?}, but must have {shape:?}", info.shape)));
        }
        let bytes = &self.bytes[self.start..][info.data_offsets.0..info.data_offsets.1];
        let view =
            TensorView::new(info.dtype, shape.to_vec(), bytes).map_err(|cause| bad(cause.to_string()))?;
        Ok(ArrayD::from_shape_vec(IxDyn(shape), floats(&view).map_err(bad)?)
            .expect("safetensors checks lengths"))
    }

    pub(super) fn vector(&self, name: &str, length: usize) -> Result<Array1<f32>> {
        Ok(self.tensor(name, &[length])?.into_dimensionality::<Ix1>().expect("one axis"))
    }

    /// A linear layer, `[outputs, inputs]`, or a convolution, `[outputs, inputs, rows, columns]`, without its biases.
    /// Colour inputs get the zero fourth channel that our pixels have.
    pub(super) fn unbiased(&self, name: &str, shape: &[usize]) -> Result<Layer> {
        let mut weights = self.tensor(&format!("{name}.weight"), shape)?;
        if shape[1] == 3 {
            let zeros = ArrayD::zeros(weights.index_axis(Axis(1), 0).shape());
            weights.push(Axis(1), zeros.view()).expect("shaped like one channel");
        }
        // The matrix stays in PyTorch's order, output by output, until it is handed out.
        let order: &[usize] = if shape.len() == 4 { &[0, 2, 3, 1] } else { &[0, 1] };
        let rows = (shape[0], weights.len() / shape[0]);
        let matrix =
            weights.permuted_axes(order).into_shape_clone(rows).expect("the length is kept").reversed_axes();
        Ok(Layer { matrix, biases: Array1::zeros(shape[0]) })
    }

    /// As [`Self::unbiased`], with its biases.
    pub(super) fn layer(&self, name: &str, shape: &[usize]) -> Result<Layer> {
        Ok(Layer { biases: self.vector(&format!("{name}.bias"), shape[0])?, ..self.unbiased(name, shape)? })
    }

    /// A convolution with the batch norm that follows it folded in.
    pub(super) fn normalised(&self, conv: &str, norm: &str, shape: &[usize]) -> Result<Layer> {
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
}
