//! Scaled dot-product attention, a block of queries at a time.

use pulp::Simd;

use super::buffer::{LINE, Scratch, fill, pieces, split};
use super::integer::Factor;
use super::lanes::for_lanes;
use super::matmul::{Output, TILE_ROWS};
use super::packed::{Gathered, Offsets};
use super::simd::{dispatch, exp};
use crate::Threads;

/// The most queries whose scores are held at once.
const BLOCK: usize = 64;

/// `softmax(q kᵀ / √head_size) v` for each head, as `[batch, tokens, heads, head_size]`.
///
/// `qkv` is `[batch, tokens, 3, heads, head_size]`.
pub(crate) fn attention(
    qkv: &[f32],
    batch: usize,
    tokens: usize,
    heads: usize,
    head_size: usize,
    threads: &Threads,
) -> Vec<f32> {
    let (channels, stride) = (heads * head_size, 3 * heads * head_size);
    assert_eq!(qkv.len(), batch * tokens * stride);
    let scale = (head_size as f32).sqrt().recip();
    let packed = threads.map(0..batch * heads, |index| {
        let head = &qkv[index / heads * tokens * stride + index % heads * head_size..];
        let keys = Factor::reduced_transposed(&head[channels..], head_size, tokens, stride);
        (keys, Factor::reduced(&head[2 * channels..], tokens, head_size, stride))
    });
    let (features, all_tokens) = (Offsets::strided(head_size, 1), Offsets::strided(tokens, 1));
    let padded = tokens.next_multiple_of(LINE);
    let jobs = pieces(0..batch * tokens, tokens).flat_map(|image| split(image, TILE_ROWS, BLOCK, threads));
    fill(jobs.collect(), channels, threads, &|queries, out| {
        let scores = &mut Scratch::new(queries.len() * padded)[..];
        let (query_rows, score_rows) =
            (Offsets::strided(queries.len(), stride), Offsets::strided(queries.len(), padded));
        for (head, (keys, values)) in packed[queries.start / tokens * heads..][..heads].iter().enumerate() {
            let q = &qkv[queries.start * stride + head * head_size..];
            keys.multiply(
                Gathered { values: q, rows: &query_rows, columns: &features },
                Output::new(scores, padded),
            );
            let mut totals = [0.0; BLOCK];
            dispatch!(|simd| for (row, total) in scores.chunks_exact_mut(padded).zip(&mut totals) {
                *total = exponentiate(simd, &mut row[..tokens], scale);
            });
            let out = &mut out[head * head_size..];
            values.multiply(
                Gathered { values: scores, rows: &score_rows, columns: &all_tokens },
                Output::new(out, channels),
            );
            for (row, total) in out.chunks_mut(channels).zip(totals) {
                let share = total.recip();
                row[..head_size].iter_mut().for_each(|value| *value *= share);
            }
        }
    })
}

/// Replaces each score by `e^(scale × (score - highest))`, and returns their sum.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, scores: &mut [f32], scale: f32) -> f32 {
    let (mut highest, mut total) = (simd.splat_f32s(f32::NEG_INFINITY), simd.splat_f32s(0.0));
    for_lanes!(lanes in simd, scores.len() => {
        highest = simd.max_f32s(highest, lanes.or(lanes.load(scores), f32::NEG_INFINITY));
    });
    let highest = simd.splat_f32s(simd.reduce_max_f32s(highest));
    for_lanes!(lanes in simd, scores.len() => {
        let weight = lanes.or(exp(simd, simd.mul_f32s(simd.sub_f32s(lanes.load(scores), highest), simd.splat_f32s(scale))), 0.0);
        lanes.store(scores, weight);
        total = simd.add_f32s(total, weight);
    });
    simd.reduce_sum_f32s(total)
}

#[cfg(test)]
mod tests {
    use ndarray::{Array, ArrayView2, Axis, s};

    use super::super::testing::*;
    use super::*;

    #[test]
    fn attention_matches_its_definition() {
        for case @ (batch, tokens, heads, size) in
            [(1, 1, 1, 1), (3, 7, 2, 5), (2, 83, 3, 64), (2, 90, 2, 64), (1, 150, 1, 24)]
        {
            let qkv: Vec<f32> = noise(batch * tokens * 3 * heads * size, 1).iter().map(|x| 3.0 * x).collect();
            let exact =
                Array::from_shape_vec((batch, tokens, 3, heads, size), qkv.clone()).unwrap().mapv(f64::from);
            let mut expected = Array::zeros((batch, tokens, heads, size));
            for (image, head) in ndarray::indices((batch, heads)) {
                let [q, k, v]: [ArrayView2<f64>; 3] =
                    [0, 1, 2].map(|part| exact.slice(s![image, .., part, head, ..]));
                let weights = (q.dot(&k.t()) / (size as f64).sqrt()).exp();
                let totals = weights.sum_axis(Axis(1)).insert_axis(Axis(1));
                expected.slice_mut(s![image, .., head, ..]).assign(&(weights.dot(&v) / totals));
            }
            check_within(2e-3, expected.as_slice().unwrap(), case, |threads| {
                attention(&qkv, batch, tokens, heads, size, threads)
            });
        }
    }
}
