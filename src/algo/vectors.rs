//! Arithmetic on short vectors. It is written to compile to SIMD, the wider inside a `dispatch!`.

/// Sums run in this many independent lanes, whatever the instruction set.
const LANES: usize = 16;

#[inline(always)]
fn sum_of(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    // Hidden from the optimiser, which would else narrow the loop's vectors to suit the additions below.
    let sums = std::hint::black_box(sums);
    let quarters: [f32; 4] =
        std::array::from_fn(|at| (sums[at] + sums[at + 8]) + (sums[at + 4] + sums[at + 12]));
    let blocks = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    a_rest.iter().zip(b_rest).fold(blocks, |sum, (&a, &b)| sum + term(a, b))
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_of(a, b, |a, b| a * b)
}

#[inline(always)]
pub(crate) fn squared_gap(a: &[f32], b: &[f32]) -> f32 {
    sum_of(a, b, |a, b| (a - b) * (a - b))
}

/// The cosine of the angle between two vectors; 0 if either is zero.
#[inline(always)]
pub(crate) fn cosine(a: &[f32], b: &[f32]) -> f32 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1e-12)
}

/// Adds `weight` times `values` to the first of `sums`.
#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [f32], weight: f32, values: &[f32]) {
    for (sum, value) in sums[..values.len()].iter_mut().zip(values) {
        *sum += weight * value;
    }
}

/// Turns logits into probabilities that sum to 1.
pub(crate) fn softmax(logits: &mut [f32]) {
    let largest = logits.iter().copied().fold(f32::MIN, f32::max);
    // The floor keeps later products clear of the slow subnormal numbers.
    logits.iter_mut().for_each(|logit| *logit = (*logit - largest).max(-20.0).exp());
    let total: f32 = logits.iter().sum();
    logits.iter_mut().for_each(|logit| *logit /= total);
}

/// The positions of `scores`, highest first; of equal ones, the earlier.
pub(crate) fn best_first(scores: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_cover_whole_blocks_and_the_rest() {
        let counting: Vec<f32> = (1..=37u8).map(f32::from).collect();
        assert_eq!(dot(&counting, &[2.0; 37]), 37.0 * 38.0);
        assert_eq!(squared_gap(&counting, &[0.0; 37]), 37.0 * 38.0 * 75.0 / 6.0);
        assert_eq!([cosine(&[3.0, 4.0], &[0.0, 2.0]), cosine(&[3.0, 4.0], &[0.0; 2])], [0.8, 0.0]);
    }
}
