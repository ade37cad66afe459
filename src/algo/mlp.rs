//! A small multilayer perceptron: dense layers with ReLU between them, ending in logits.

use ndarray::{ArrayView1, ArrayView2};
use pulp::Simd;

use crate::kernels::simd::dispatch;
use crate::{Error, Result, Weights};

/// Layers are padded to a multiple of this many units, which fills vectors of every instruction set.
const LANES: usize = 16;
/// Rows that share each load of the weights.
const ROWS: usize = 4;

/// The probability that a logit stands for.
pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

#[derive(Clone, Debug, PartialEq)]
struct Layer {
    inputs: usize,
    outputs: usize,
    /// `[input, padded output]`.
    weights: Vec<f32>,
    /// Padded.
    biases: Vec<f32>,
}

/// A trained network. It takes raw features: their scaling is part of the first layer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mlp {
    layers: Vec<Layer>,
}

/// Buffers that [`Mlp::logits_in`] reuses between calls.
#[derive(Default)]
pub(crate) struct Scratch([Vec<f32>; 2]);

impl Mlp {
    /// A network from each layer's `[input, output]` weights and biases.
    pub(crate) fn new<'a>(
        layers: impl IntoIterator<Item = (ArrayView2<'a, f32>, ArrayView1<'a, f32>)>,
    ) -> Self {
        let padded = |values: ArrayView1<'_, f32>| {
            let mut values = values.to_vec();
            values.resize(values.len().next_multiple_of(LANES), 0.0);
            values
        };
        let layers = layers.into_iter().map(|(weights, biases)| Layer {
            inputs: weights.nrows(),
            outputs: weights.ncols(),
            weights: weights.rows().into_iter().flat_map(padded).collect(),
            biases: padded(biases),
        });
        Self { layers: layers.collect() }
    }

    /// The network stored under `name`, if there is one. It must map `inputs` features to `outputs` logits.
    pub(crate) fn load(file: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Option<Self>> {
        let Some(widths) = file.setting::<Vec<usize>>(&format!("{name}.widths"))? else { return Ok(None) };
        if widths.len() < 2
            || widths.contains(&0)
            || (widths[0], widths[widths.len() - 1]) != (inputs, outputs)
        {
            return Err(Error::BadWeights(format!(
                "`{name}` has layers of {widths:?} units, but must lead from {inputs} to {outputs}; fit it again"
            )));
        }
        let layers = widths.array_windows().enumerate().map(|(index, &[inputs, outputs])| {
            let weights = file.tensor(&format!("{name}.{index}.weight"), &[inputs, outputs])?;
            let biases = file.tensor(&format!("{name}.{index}.bias"), &[outputs])?;
            let weights = ArrayView2::from_shape((inputs, outputs), weights).expect("the shape was checked");
            Ok((weights, ArrayView1::from(biases)))
        });
        Ok(Some(Self::new(layers.collect::<Result<Vec<_>>>()?)))
    }

    /// Adds the network to `file` under `name`.
    #[cfg(feature = "train")]
    pub(crate) fn store(&self, file: &mut Weights, name: &str) {
        use crate::Precision::F32;

        let mut widths = vec![self.layers[0].inputs];
        for (index, Layer { inputs, outputs, weights, biases }) in self.layers.iter().enumerate() {
            let weights = weights.chunks(biases.len()).flat_map(|row| &row[..*outputs]).copied().collect();
            file.set_tensor(&format!("{name}.{index}.weight"), &[*inputs, *outputs], weights, F32);
            file.set_tensor(&format!("{name}.{index}.bias"), &[*outputs], biases[..*outputs].to_vec(), F32);
            widths.push(*outputs);
        }
        file.set_setting(&format!("{name}.widths"), &widths);
    }

    /// The logits `[row, output]` of the features `[row, input]`, both flat.
    pub(crate) fn logits(&self, features: &[f32]) -> Vec<f32> {
        self.logits_in(features, &mut Scratch::default()).flatten().copied().collect()
    }

    /// The logits of each row of `features`, without allocating. A row's result does not depend on the others.
    pub(crate) fn logits_in<'s>(
        &self,
        features: &[f32],
        scratch: &'s mut Scratch,
    ) -> impl Iterator<Item = &'s [f32]> + use<'s> {
        let mut stride = self.layers[0].inputs;
        let rows = features.len() / stride;
        let [mut source, mut target] = scratch.0.each_mut();
        source.clear();
        source.extend_from_slice(features);
        source.resize(rows.next_multiple_of(ROWS) * stride, 0.0);
        for (index, layer) in self.layers.iter().enumerate() {
            let floor = if index + 1 < self.layers.len() { 0.0 } else { f32::MIN };
            target.resize(rows.next_multiple_of(ROWS) * layer.biases.len(), 0.0);
            dispatch!(|simd| layer.apply(simd, source, stride, floor, target));
            stride = layer.biases.len();
            std::mem::swap(&mut source, &mut target);
        }
        let outputs = self.layers[self.layers.len() - 1].outputs;
        source.chunks_exact(stride).take(rows).map(move |row| &row[..outputs])
    }
}

impl Layer {
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, source: &[f32], stride: usize, floor: f32, target: &mut [f32]) {
        let vectors = self.biases.len() / S::F32_LANES;
        let targets = S::as_mut_simd_f32s(target).0.chunks_exact_mut(ROWS * vectors);
        for (source, target) in source.chunks_exact(ROWS * stride).zip(targets) {
            let row = |row: usize| &source[row * stride..][..self.inputs];
            let rows = [row(0), row(1), row(2), row(3)];
            for first in (0..vectors - 1).step_by(2) {
                self.tile::<S, 2>(simd, rows, first, floor, target);
            }
            if vectors % 2 == 1 {
                self.tile::<S, 1>(simd, rows, vectors - 1, floor, target);
            }
        }
    }

    /// Computes `WIDTH` vectors of units, from the vector `first` on, for each of `rows`.
    #[inline(always)]
    fn tile<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        rows: [&[f32]; ROWS],
        first: usize,
        floor: f32,
        target: &mut [S::f32s],
    ) {
        let biases = S::as_simd_f32s(&self.biases).0;
        let mut sums = [*biases[first..].first_chunk::<WIDTH>().expect("within the layer"); ROWS];
        let weights = S::as_simd_f32s(&self.weights).0.chunks_exact(biases.len());
        for (input, weights) in (0..self.inputs).zip(weights) {
            let weights = &weights[first..first + WIDTH];
            for row in 0..ROWS {
                let value = simd.splat_f32s(rows[row][input]);
                for column in 0..WIDTH {
                    sums[row][column] = simd.mul_add_e_f32s(value, weights[column], sums[row][column]);
                }
            }
        }
        for row in 0..ROWS {
            for column in 0..WIDTH {
                target[row * biases.len() + first + column] =
                    simd.max_f32s(sums[row][column], simd.splat_f32s(floor));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array1, Array2};

    use super::*;
    use crate::kernels::simd::at_every_level;

    fn matrix(rows: usize, columns: usize) -> Array2<f32> {
        Array2::from_shape_fn((rows, columns), |(row, column)| ((row * 31 + column * column) as f32).sin())
    }

    fn layers() -> [(Array2<f32>, Array1<f32>); 2] {
        [(5, 40), (40, 3)]
            .map(|(inputs, outputs)| (matrix(inputs, outputs), matrix(2, outputs).row(1).to_owned()))
    }

    fn network() -> Mlp {
        Mlp::new(layers().iter().map(|(weights, biases)| (weights.view(), biases.view())))
    }

    #[test]
    fn logits_match_plain_matrix_products() {
        let [first, second] = layers();
        for rows in [0, 1, 7] {
            let features = matrix(rows, 5);
            let hidden = (features.dot(&first.0) + &first.1).mapv(|value| value.max(0.0));
            let wanted = hidden.dot(&second.0) + &second.1;
            at_every_level(|level| {
                let found = network().logits(features.as_slice().unwrap());
                assert_eq!(found.len(), rows * 3);
                assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-4), "{level}");
            });
        }
    }

    #[cfg(feature = "train")]
    #[test]
    fn a_stored_network_comes_back_if_its_shape_fits() {
        let mut file = Weights::default();
        assert_eq!(Mlp::load(&file, "net", 5, 3).unwrap(), None);
        network().store(&mut file, "net");
        let file = Weights::from_bytes(&file.to_bytes()).unwrap();
        assert_eq!(Mlp::load(&file, "net", 5, 3).unwrap(), Some(network()));
        assert!(Mlp::load(&file, "net", 6, 3).unwrap_err().to_string().contains("from 6 to 3"));
    }
}
