//! Fits an [`Mlp`] to probabilities by weighted cross-entropy.

use std::f32::consts::PI;

use ndarray::{Array, Array1, Array2, ArrayView2, Axis, Dimension, Ix1, Ix2, Zip};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::algo::mlp::{Mlp, sigmoid};
use crate::{Error, Result};

/// Rows of features, each with its targets in 0..=1 and a weight.
#[derive(Clone, Debug, Default)]
pub(crate) struct Examples {
    features: Vec<f32>,
    targets: Vec<f32>,
    weights: Vec<f32>,
}

impl Examples {
    /// Adds a row. All rows must have as many features and targets as the first.
    pub(crate) fn push(&mut self, features: &[f32], targets: &[f32], weight: f32) {
        self.features.extend_from_slice(features);
        self.targets.extend_from_slice(targets);
        self.weights.push(weight);
    }

    /// Adds the rows of `other`.
    pub(crate) fn append(&mut self, other: &Self) {
        self.features.extend_from_slice(&other.features);
        self.targets.extend_from_slice(&other.targets);
        self.weights.extend_from_slice(&other.weights);
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        self.weights.len()
    }

    fn rows<'a>(&self, values: &'a [f32]) -> ArrayView2<'a, f32> {
        ArrayView2::from_shape((self.len(), values.len() / self.len()), values).expect("rows of one length")
    }
}

/// The shape of a network and the course of its fitting: AdamW, with a rate that warms up and falls to 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fitting {
    /// Units in each hidden layer; multiples of 16 waste nothing. None gives logistic regression.
    pub hidden: Vec<usize>,
    /// Updates in all.
    pub steps: usize,
    /// Rows in each update.
    pub batch: usize,
    pub learning_rate: f32,
    pub weight_decay: f32,
    /// The deviation of noise added to each feature, as a share of the feature's own.
    pub noise: f32,
    pub seed: u64,
}

impl Default for Fitting {
    fn default() -> Self {
        Self {
            hidden: vec![32],
            steps: 3000,
            batch: 256,
            learning_rate: 0.01,
            weight_decay: 0.05,
            noise: 0.0,
            seed: 0,
        }
    }
}

/// Values under training, with Adam's running moments.
pub(super) struct Parameter<D> {
    pub values: Array<f32, D>,
    mean: Array<f32, D>,
    square: Array<f32, D>,
}

impl<D: Dimension> Parameter<D> {
    pub fn new(values: Array<f32, D>) -> Self {
        Self { mean: Array::zeros(values.raw_dim()), square: Array::zeros(values.raw_dim()), values }
    }

    pub fn update(&mut self, gradient: &Array<f32, D>, rate: f32, decay: f32) {
        // Keeps the moments of dead units clear of the slow subnormal numbers.
        const TINY: f32 = 1e-15;
        Zip::from(&mut self.values).and(&mut self.mean).and(&mut self.square).and(gradient).for_each(
            |value, mean, square, &gradient| {
                *mean += 0.1 * (gradient + TINY - *mean);
                *square += 0.01 * (gradient * gradient + TINY - *square);
                *value -= rate * (*mean / square.sqrt() + decay * *value);
            },
        );
    }
}

type Layer = (Parameter<Ix2>, Parameter<Ix1>);

impl Fitting {
    /// Fits a network on the caller's thread. The result depends on `examples` and `self` alone.
    pub(crate) fn fit(&self, examples: &Examples) -> Result<Mlp> {
        if examples.len() == 0 {
            return Err(Error::invalid("samples", "hold no pair of regions to learn from"));
        }
        let (features, targets) = (examples.rows(&examples.features), examples.rows(&examples.targets));
        let centre = features.mean_axis(Axis(0)).expect("there are rows");
        let scale =
            features.std_axis(Axis(0), 0.0).mapv(|spread| if spread > 1e-5 { 1.0 / spread } else { 0.0 });
        let mean_weight = examples.weights.iter().sum::<f32>() / examples.len() as f32;

        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let widths = [&[features.ncols()], &self.hidden[..], &[targets.ncols()]].concat();
        let mut layers: Vec<Layer> = Vec::new();
        for &[inputs, outputs] in widths.array_windows() {
            let bound = (1.0 / inputs as f32).sqrt();
            let weights = Array2::from_shape_simple_fn((inputs, outputs), || rng.random_range(-bound..bound));
            layers.push((Parameter::new(weights), Parameter::new(Array1::zeros(outputs))));
        }
        // Drawing fresh noise for each batch would cost as much as the update, so batches take windows of this.
        let batch = self.batch.clamp(1, examples.len());
        let noise = Array2::from_shape_simple_fn((16 * batch, features.ncols()), || {
            self.noise * rng.sample::<f32, _>(rand_distr::StandardNormal)
        });

        let mut order: Vec<usize> = (0..examples.len()).collect();
        let batches = examples.len() / batch;
        for step in 0..self.steps {
            if step % batches == 0 {
                order.shuffle(&mut rng);
            }
            let rows = &order[step % batches * batch..][..batch];
            let window = rng.random_range(0..15 * batch);
            let inputs = (gather(features, rows) - &centre) * &scale
                + noise.slice_axis(Axis(0), (window..window + batch).into());
            let weights = rows.iter().map(|&row| examples.weights[row] / (mean_weight * batch as f32));
            let done = (step as f32 + 0.5) / self.steps as f32;
            let rate = self.learning_rate * (done * 20.0).min(1.0) * (0.5 + 0.5 * (PI * done).cos());
            self.descend(&mut layers, inputs, &gather(targets, rows), weights, rate);
        }

        let (weights, biases) = &mut layers[0];
        weights.values *= &scale.insert_axis(Axis(1));
        biases.values -= &centre.dot(&weights.values);
        Ok(Mlp::new(layers.iter().map(|(weights, biases)| (weights.values.view(), biases.values.view()))))
    }

    /// One update from one batch.
    fn descend(
        &self,
        layers: &mut [Layer],
        inputs: Array2<f32>,
        targets: &Array2<f32>,
        row_weights: impl Iterator<Item = f32>,
        rate: f32,
    ) {
        let mut activations = vec![inputs];
        for (index, (weights, biases)) in layers.iter().enumerate() {
            let sums = activations[index].dot(&weights.values) + &biases.values;
            let last = index + 1 == layers.len();
            activations.push(if last { sums.mapv_into(sigmoid) } else { sums.mapv_into(|sum| sum.max(0.0)) });
        }
        let mut error = activations.pop().expect("there is a layer") - targets;
        for (mut row, weight) in error.rows_mut().into_iter().zip(row_weights) {
            row *= weight;
        }
        for (index, ((weights, biases), inputs)) in layers.iter_mut().zip(activations).enumerate().rev() {
            let gradient = inputs.t().dot(&error);
            biases.update(&error.sum_axis(Axis(0)), rate, 0.0);
            if index > 0 {
                error = error.dot(&weights.values.t());
                error.zip_mut_with(&inputs, |error, &input| *error = if input > 0.0 { *error } else { 0.0 });
            }
            weights.update(&gradient, rate, self.weight_decay);
        }
    }
}

fn gather(values: ArrayView2<'_, f32>, rows: &[usize]) -> Array2<f32> {
    let (width, values) = (values.ncols(), values.to_slice().expect("examples are row-major"));
    let mut gathered = Vec::with_capacity(rows.len() * width);
    for row in rows {
        gathered.extend_from_slice(&values[row * width..][..width]);
    }
    Array2::from_shape_vec((rows.len(), width), gathered).expect("whole rows")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn learns_exclusive_or_and_a_weighted_share_from_unscaled_features() {
        let corners = [(0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)];
        let features = |(a, b): (f32, f32)| [500.0 + 100.0 * a, 0.01 * b, 7.0];
        let mut examples = Examples::default();
        for (a, b) in corners {
            examples.push(&features((a, b)), &[f32::from(a != b), 1.0], 3.0);
            examples.push(&features((a, b)), &[f32::from(a != b), 0.0], 1.0);
        }
        let fitting = Fitting { hidden: vec![16, 16], steps: 500, ..Fitting::default() };
        let network = fitting.fit(&examples).unwrap();
        for (a, b) in corners {
            let logits = network.logits(&features((a, b)));
            assert!((sigmoid(logits[0]) - f32::from(a != b)).abs() < 0.02);
            assert!((sigmoid(logits[1]) - 0.75).abs() < 0.02);
        }
        assert_eq!(fitting.fit(&examples).unwrap(), network);
        assert!(fitting.fit(&Examples::default()).is_err());
    }
}
