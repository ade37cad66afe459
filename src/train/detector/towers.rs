//! Trains wide networks: hidden layers side by side, each on inputs of its own, under one linear head.

use std::f32::consts::PI;

use ndarray::{Array1, Ix1};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Threads;
use crate::algo::dense::{Dense, POINTWISE, as_image};
use crate::algo::mlp::sigmoid;
use crate::kernels::Activation::{Identity, Relu};
use crate::kernels::{conv_input_gradient, conv_weight_gradient};
use crate::train::mlp::Parameter;

const BATCH: usize = 256;

/// The number of updates that passes `epochs` times over `rows`, within limits that suit few rows and very many.
pub(super) fn steps(rows: usize, epochs: f32) -> usize {
    ((epochs * rows as f32) as usize / BATCH).clamp(150, 20_000)
}

/// What is learned from.
pub(super) struct Lesson<'a> {
    pub rows: usize,
    /// The inputs of a row for a tower; for the head if there are no towers.
    pub inputs: &'a (dyn Fn(usize, usize) -> &'a [f32] + Sync),
    /// Turns the logits of a row into the gradient of its loss.
    pub gradient: &'a (dyn Fn(usize, &mut [f32]) + Sync),
}

/// The gradient of cross-entropy, for logits that each have a probability of their own.
pub(super) fn logistic_gradient(logits: &mut [f32], targets: &[f32]) {
    logits.iter_mut().zip(targets).for_each(|(logit, target)| *logit = sigmoid(logit.max(-20.0)) - target);
}

/// How it is learned: by AdamW, with a rate that warms up and falls to 0.
#[derive(Clone, Copy)]
pub(super) struct Course {
    pub epochs: f32,
    pub rate: f32,
    pub decay: f32,
    /// The share of the inputs that is dropped.
    pub dropout: f32,
    pub seed: u64,
}

/// A layer to start from.
pub(super) fn random_layer(inputs: usize, outputs: usize, bias: f32, seed: u64) -> Dense {
    let (mut rng, bound) = (ChaCha8Rng::seed_from_u64(seed), 0.5 / (inputs as f32).sqrt());
    let weights = (0..inputs * outputs).map(|_| rng.random_range(-bound..bound));
    Dense::new(weights.chain(std::iter::repeat_n(bias, outputs)).collect(), inputs)
}

struct Learner<'a> {
    layer: &'a mut Dense,
    weights: Parameter<Ix1>,
}

impl<'a> Learner<'a> {
    fn new(layer: &'a mut Dense) -> Self {
        Self { weights: Parameter::new(Array1::from(layer.weights.clone())), layer }
    }

    fn update(&mut self, inputs: &[f32], error: &[f32], rate: f32, decay: f32) {
        let (width, outputs) = (self.layer.inputs, self.layer.outputs);
        let gradient = conv_weight_gradient(
            inputs,
            as_image(inputs, width),
            error,
            POINTWISE,
            outputs,
            &Threads::single(),
        );
        self.weights.update(&Array1::from(gradient), rate, decay);
        *self.layer = Dense::new(self.weights.values.to_vec(), width);
    }
}

impl Course {
    /// Trains `towers`, which are of one width, and `head` on the caller's thread.
    pub fn train(&self, towers: &mut [Dense], head: &mut Dense, lesson: &Lesson<'_>) {
        if lesson.rows == 0 {
            return;
        }
        let (threads, mut rng) = (&Threads::single(), ChaCha8Rng::seed_from_u64(self.seed));
        // Drawing for each value would cost as much as the update, so rows take windows of this.
        let keep = |_| f32::from(rng.random::<f32>() >= self.dropout) / (1.0 - self.dropout);
        let kept: Vec<f32> = (0..1 << 14).map(keep).collect();
        let (mut towers, mut head) =
            (towers.iter_mut().map(Learner::new).collect::<Vec<_>>(), Learner::new(head));
        let (mut order, batch) = ((0..lesson.rows).collect::<Vec<_>>(), BATCH.min(lesson.rows));
        let (steps, batches) = (steps(lesson.rows, self.epochs), lesson.rows / batch);
        for step in 0..steps {
            if step % batches == 0 {
                order.shuffle(&mut rng);
            }
            let rows = &order[step % batches * batch..][..batch];
            let mut gather = |tower: usize| {
                let mut values = Vec::with_capacity(batch * (lesson.inputs)(0, tower).len());
                for inputs in rows.iter().map(|&row| (lesson.inputs)(row, tower)) {
                    let kept = &kept[rng.random_range(0..kept.len() - inputs.len())..];
                    values.extend(inputs.iter().zip(kept).map(|(value, kept)| value * kept));
                }
                values
            };
            let inputs: Vec<Vec<f32>> = (0..towers.len().max(1)).map(&mut gather).collect();
            let done = (step as f32 + 0.5) / steps as f32;
            let rate = self.rate * (done * 20.0).min(1.0) * (0.5 + 0.5 * (PI * done).cos());

            let hidden: Vec<_> = towers
                .iter()
                .zip(&inputs)
                .map(|(tower, inputs)| tower.layer.apply(inputs, Relu, threads))
                .collect();
            let width = head.layer.inputs / inputs.len();
            let parts = if towers.is_empty() { &inputs } else { &hidden };
            let joined =
                (0..batch).flat_map(|row| parts.iter().map(move |part| &part[row * width..][..width]));
            let joined = joined.collect::<Vec<_>>().concat();
            let mut error = head.layer.apply(&joined, Identity, threads);
            rows.iter()
                .zip(error.chunks_mut(head.layer.outputs))
                .for_each(|(&row, logits)| (lesson.gradient)(row, logits));
            if !towers.is_empty() {
                let Dense { inputs: all, outputs, weights, .. } = &*head.layer;
                let mut back = conv_input_gradient(
                    &error,
                    as_image(&joined, *all),
                    weights,
                    POINTWISE,
                    *outputs,
                    threads,
                );
                back.iter_mut()
                    .zip(&joined)
                    .for_each(|(back, &unit)| *back = if unit > 0.0 { *back } else { 0.0 });
                for (number, (tower, inputs)) in towers.iter_mut().zip(&inputs).enumerate() {
                    let own =
                        back.chunks(width).skip(number).step_by(hidden.len()).collect::<Vec<_>>().concat();
                    tower.update(inputs, &own, rate, self.decay);
                }
            }
            head.update(&joined, &error, rate, self.decay);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tower_learns_from_its_own_inputs() {
        // The first output is the exclusive or of the first tower's inputs, and the second that of the second's.
        let corners = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]];
        let inputs = |row: usize, tower: usize| &corners[(row >> (2 * tower)) & 3][..];
        let targets =
            |row: usize| [0, 1].map(|tower| f32::from(inputs(row, tower)[0] != inputs(row, tower)[1]));
        let (mut towers, mut head) =
            ([1, 2].map(|seed| random_layer(2, 16, 0.0, seed)), random_layer(32, 2, 0.0, 3));
        let lesson = Lesson {
            rows: 16,
            inputs: &inputs,
            gradient: &|row, logits| logistic_gradient(logits, &targets(row)),
        };
        Course { epochs: 1.0, rate: 0.05, decay: 0.0, dropout: 0.0, seed: 0 }.train(
            &mut towers,
            &mut head,
            &lesson,
        );
        let threads = &Threads::single();
        for row in 0..16 {
            let hidden = [0, 1].map(|tower| towers[tower].apply(inputs(row, tower), Relu, threads)).concat();
            let mut errors = head.apply(&hidden, Identity, threads);
            logistic_gradient(&mut errors, &targets(row));
            assert!(errors.iter().all(|error| error.abs() < 0.05), "{row}: {errors:?}");
        }
    }
}
