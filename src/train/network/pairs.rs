//! The paper's explicit losses (equations 1 to 4), over all pairs of some cells drawn from each crop.

use candle_core::{Device, Result, Tensor};
use rand::Rng;
use rand::seq::IndexedRandom;

use super::recipe::{EmbeddingLoss, LossWeights};
use super::targets::{SEGMENTS, Targets};
use crate::net::decoder::EMBEDDING_STRIDE;

const CELLS: usize = 256;
/// Keeps the slope of the square root finite.
const LEAST_SQUARE: f64 = 1e-4;

/// Both losses add up `d²` within segments and `max(0, margin - d)` between them; they differ in the weights.
pub(super) struct Pairs {
    /// The cells drawn, counted through the batch.
    cells: Tensor,
    /// `[image, cell, cell]`: the weights of the two terms.
    pull: Tensor,
    push: Tensor,
    margin: f64,
}

impl Pairs {
    pub fn draw(
        targets: &[&Targets],
        weights: &LossWeights,
        random: &mut impl Rng,
        device: &Device,
    ) -> Result<Self> {
        let (mut cells, mut pull, mut push) = (Vec::new(), Vec::new(), Vec::new());
        for (image, targets) in targets.iter().enumerate() {
            let members = targets.members.as_slice().expect("row-major").chunks(SEGMENTS);
            let majority =
                |counts: &[u8]| counts.iter().position(|&n| 2 * usize::from(n) > EMBEDDING_STRIDE.pow(2));
            let labelled: Vec<_> = (image * members.len()..)
                .zip(members.map(majority))
                .filter(|(_, segment)| segment.is_some())
                .collect();
            let drawn = [(); CELLS].map(|()| labelled.choose(random).copied().unwrap_or_default());
            cells.extend(drawn.map(|(cell, _)| cell as u32));
            for (_, anchor) in drawn {
                let same = drawn.map(|(_, segment)| segment == anchor);
                let positives = same.iter().filter(|&&same| same).count();
                // Every pair counts once; or every anchor gets one positive and one negative, on average.
                let [among_same, among_others] = match weights.kind {
                    EmbeddingLoss::Triplet => [positives, CELLS - positives],
                    _ => [CELLS; 2],
                };
                let weight = |among| f32::from(anchor.is_some()) / (among * CELLS) as f32;
                pull.extend(same.map(|same| if same { weight(among_same) } else { 0.0 }));
                push.extend(same.map(|same| if same { 0.0 } else { weight(among_others) }));
            }
        }
        let shape = (targets.len(), CELLS, CELLS);
        Ok(Self {
            cells: Tensor::new(cells, device)?,
            pull: Tensor::from_vec(pull, shape, device)?,
            push: Tensor::from_vec(push, shape, device)?,
            margin: weights.margin.into(),
        })
    }

    /// `embedding` is `[image, row, column, channel]`.
    pub fn loss(&self, embedding: &Tensor) -> Result<Tensor> {
        let vectors = embedding.flatten_to(2)?.index_select(&self.cells, 0)?;
        let vectors = vectors.reshape((embedding.dim(0)?, CELLS, ()))?;
        let lengths = vectors.sqr()?.sum_keepdim(2)?;
        let products = (vectors.matmul(&vectors.t()?)? * -2.0)?;
        let squares = products.broadcast_add(&lengths)?.broadcast_add(&lengths.t()?)?.relu()?;
        let shortfall = (&squares + LEAST_SQUARE)?.sqrt()?.affine(-1.0, self.margin)?.relu()?;
        ((squares * &self.pull)? + (shortfall * &self.push)?)?.sum(2)?.sum(1)?.mean(0)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::super::data::{Purpose, random_for};
    use super::*;

    #[test]
    fn both_losses_match_a_hand_worked_case() {
        // Two cells of one segment, 1 apart, and a third of another, 0.5 from each.
        let targets = Targets::new(&[Array2::from_shape_fn((4, 12), |(_, x)| u32::from(x >= 8))], 0);
        let embedding = Tensor::new(&[[[[0f32], [1.0], [0.5]]]], &Device::Cpu).unwrap();
        let siamese = (2.0 * 1.0 + 4.0 * 1.5) / 9.0;
        let triplet = 2.0 / 3.0 * 0.5 + 1.5;
        for (kind, expected) in [(EmbeddingLoss::Siamese, siamese), (EmbeddingLoss::Triplet, triplet)] {
            let weights = LossWeights { kind, margin: 2.0, ..LossWeights::default() };
            let random = &mut random_for(0, Purpose::Step, 0);
            let pairs = Pairs::draw(&[&targets; 8], &weights, random, &Device::Cpu).unwrap();
            let loss: f32 =
                pairs.loss(&embedding.repeat((8, 1, 1, 1)).unwrap()).unwrap().to_scalar().unwrap();
            assert!((loss - expected).abs() < 0.03, "{kind:?}: {loss} for {expected}");
        }
    }
}
