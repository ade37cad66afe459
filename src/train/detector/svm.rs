//! Linear support vector machines with hard-negative mining, by dual coordinate descent (Hsieh et al., ICML 2008).

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::algo::vectors::{add_scaled, best_first, dot};
use crate::kernels::simd::dispatch;

/// The cost of a negative's hinge loss, for features of length 1; a positive's is twice that, as in R-CNN.
const COST: f32 = 1.0;
const PASSES: usize = 30;
const MINING_ROUNDS: usize = 4;
/// The most negatives that join in one round.
const MINED: usize = 1000;

/// `weights · features + bias`.
#[derive(Clone)]
pub(super) struct Svm {
    pub weights: Vec<f32>,
    pub bias: f32,
}

/// A row under training, with its sign and its dual variable.
struct Active<'a> {
    features: &'a [f32],
    sign: f32,
    dual: f32,
}

impl Svm {
    /// Fits rows of `width` features whose mean squared length is `scale`. Only the negatives that fall within the
    /// margin take part.
    pub fn fit(positives: &[&[f32]], negatives: &[&[f32]], width: usize, scale: f32) -> Self {
        let mut svm = Self { weights: vec![0.0; width], bias: 0.0 };
        let mut active: Vec<_> =
            positives.iter().map(|&features| Active { features, sign: 1.0, dual: 0.0 }).collect();
        let mut waiting = negatives.to_vec();
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        // All margins are 0 at first, so the first to join are a random sample.
        waiting.shuffle(&mut rng);
        for _ in 0..MINING_ROUNDS {
            let margins = svm.margins(&waiting);
            let order = best_first(&margins);
            let hard = order.iter().take(MINED).take_while(|&&at| margins[at] > -1.0).count();
            active.extend(order[..hard].iter().map(|&at| Active {
                features: waiting[at],
                sign: -1.0,
                dual: 0.0,
            }));
            waiting = order[hard..].iter().map(|&at| waiting[at]).collect();
            for _ in 0..PASSES {
                active.shuffle(&mut rng);
                dispatch!(|simd| svm.pass(&mut active, scale));
            }
        }
        svm
    }

    pub fn margins(&self, rows: &[&[f32]]) -> Vec<f32> {
        let mut margins = Vec::with_capacity(rows.len());
        dispatch!(|simd| {
            for row in rows {
                margins.push(dot(&self.weights, row) + self.bias);
            }
        });
        margins
    }

    /// The bias is the weight of one more feature, whose square is `scale`.
    #[inline(always)]
    fn pass(&mut self, rows: &mut [Active<'_>], scale: f32) {
        for Active { features, sign, dual } in rows {
            let limit = COST * if *sign > 0.0 { 2.0 } else { 1.0 } / scale;
            let shortfall = 1.0 - *sign * (dot(&self.weights, features) + self.bias);
            if shortfall > 0.0 || *dual > 0.0 {
                let next = (*dual + shortfall / (dot(features, features) + scale)).clamp(0.0, limit);
                add_scaled(&mut self.weights, *sign * (next - *dual), features);
                self.bias += *sign * (next - *dual) * scale;
                *dual = next;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_lies_between_the_positives_and_the_one_hard_negative() {
        let mut negatives = vec![&[-9.0f32, 0.0][..]; 5 * MINED];
        negatives.push(&[-1.0, 0.0]);
        let svm = Svm::fit(&[&[3.0, 0.0], &[8.0, 1.0]], &negatives, 2, 1.0);
        let margins = svm.margins(&[&[3.0, 0.0], &[1.0, 0.0], &[-1.0, 0.0]]);
        assert!(
            margins.iter().zip([1.0, 0.0, -1.0]).all(|(found, wanted)| (found - wanted).abs() < 1e-3),
            "{margins:?}"
        );
    }
}
