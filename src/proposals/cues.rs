//! What the proposer sees in each superpixel and border, before it looks at any region.

use std::sync::Arc;

use super::superpixels::{Border, Superpixels};
use crate::Threads;
use crate::algo::dense::Dense;
use crate::algo::mlp::{Mlp, sigmoid};
use crate::algo::vectors::{add_scaled, cosine, dot, softmax, squared_gap};
use crate::hierarchy::features::log2;
use crate::kernels::Activation::{Identity, Relu};
use crate::kernels::simd::dispatch;
use crate::kernels::{fill_light, recycle};

/// The principal components that are kept of a superpixel's features.
pub(crate) const COMPONENTS: usize = 256;
/// What is known of a superpixel: its own components, and then their mean over its part of the image.
pub(crate) const APPEARANCE: usize = 2 * COMPONENTS;
/// The length of a row of [`border_features`].
pub(crate) const BORDER_FEATURES: usize = 26;

/// Steps of [`smooth`] that make that mean.
const SMOOTHING: usize = 4;
/// A border that the hierarchy keeps until so many regions are left lets half as much through.
const HALF_OPEN: f32 = 300.0;

/// The superpixels of a scene in the terms that the later steps use.
pub(crate) struct Appearance {
    pub superpixels: Arc<Superpixels>,
    /// `[superpixel, APPEARANCE]`.
    pub values: Vec<f32>,
}

impl Appearance {
    /// From `[superpixel, COMPONENTS]`.
    pub fn new(superpixels: Arc<Superpixels>, components: &[f32], threads: &Threads) -> Self {
        let mut context = smooth(&superpixels, components, threads);
        for _ in 1..SMOOTHING {
            let smoother = smooth(&superpixels, &context, threads);
            recycle(std::mem::replace(&mut context, smoother));
        }
        let rows = components.chunks(COMPONENTS).zip(context.chunks(COMPONENTS));
        let values = rows.flat_map(|(own, context)| [own, context]).collect::<Vec<_>>().concat();
        recycle(context);
        Self { values, superpixels }
    }

    #[inline(always)]
    pub fn own(&self, leaf: usize) -> &[f32] {
        &self.values[leaf * APPEARANCE..][..COMPONENTS]
    }

    #[inline(always)]
    pub fn context(&self, leaf: usize) -> &[f32] {
        &self.values[leaf * APPEARANCE + COMPONENTS..][..COMPONENTS]
    }
}

/// Mixes each row with its neighbours', but hardly across the borders that the hierarchy keeps long.
///
/// The trunk's cells are as large as superpixels, so both sides of a border start out alike. This pulls them apart.
fn smooth(superpixels: &Superpixels, values: &[f32], threads: &Threads) -> Vec<f32> {
    fill_light(superpixels.count(), COMPONENTS, threads, &|numbers, smoothed| {
        dispatch!(|simd| {
            for (number, sums) in numbers.zip(smoothed.chunks_mut(COMPONENTS)) {
                let leaf = &superpixels.leaves[number];
                let row = |leaf: usize| &values[leaf * COMPONENTS..][..COMPONENTS];
                let mut total = 0.25 * (leaf.area as f32).sqrt() / superpixels.unit;
                add_scaled(sums, total, row(number));
                for &(neighbour, border) in &leaf.links {
                    let Border { length, rank, .. } = superpixels.borders[usize::from(border)];
                    let weight = length / (1.0 + (HALF_OPEN / rank).powi(2));
                    add_scaled(sums, weight, row(neighbour.into()));
                    total += weight;
                }
                sums.iter_mut().for_each(|sum| *sum *= total.recip());
            }
        })
    })
}

/// A network with one hidden layer that tells a superpixel's class, or that it is background.
pub(crate) struct Labeller {
    pub hidden: Dense,
    pub output: Dense,
}

/// Each superpixel's probability of each class, and last of the background.
pub(crate) struct Labels {
    pub classes: usize,
    values: Vec<f32>,
}

impl Labels {
    /// The mean of the `labellers`' probabilities.
    pub fn new(appearance: &Appearance, labellers: &[Labeller], threads: &Threads) -> Self {
        let width = labellers[0].output.outputs;
        let mut values = vec![0.0; appearance.superpixels.count() * width];
        for Labeller { hidden, output } in labellers {
            let units = hidden.apply(&appearance.values, Relu, threads);
            let mut logits = output.apply(&units, Identity, threads);
            recycle(units);
            logits.chunks_mut(width).for_each(softmax);
            add_scaled(&mut values, 1.0 / labellers.len() as f32, &logits);
        }
        Self { classes: width - 1, values }
    }

    /// The probabilities of the classes, without the background's.
    #[inline(always)]
    pub fn of(&self, leaf: usize) -> &[f32] {
        &self.values[leaf * (self.classes + 1)..][..self.classes]
    }

    #[inline(always)]
    pub fn foreground(&self, leaf: usize) -> f32 {
        (1.0 - self.values[leaf * (self.classes + 1) + self.classes]).max(0.0)
    }
}

pub(crate) struct Cues {
    pub appearance: Appearance,
    pub labels: Labels,
    /// For each border, the probability that it is part of an object's outline.
    pub outlines: Vec<f32>,
}

impl Cues {
    pub fn new(appearance: Appearance, labels: Labels, outliner: &Mlp) -> Self {
        let outlines =
            outliner.logits(&border_features(&appearance, &labels)).into_iter().map(sigmoid).collect();
        Self { appearance, labels, outlines }
    }

    pub fn superpixels(&self) -> &Arc<Superpixels> {
        &self.appearance.superpixels
    }
}

/// `[border, BORDER_FEATURES]`. Nothing in a row depends on the order of the two sides.
pub(crate) fn border_features(appearance: &Appearance, labels: &Labels) -> Vec<f32> {
    let Superpixels { leaves, borders, unit, .. } = &*appearance.superpixels;
    let mut rows = Vec::with_capacity(borders.len() * BORDER_FEATURES);
    dispatch!(|simd| {
        for &Border { ends: [a, b], length, edge, level, rank } in borders {
            let embedding = squared_gap(&leaves[a].embedding, &leaves[b].embedding);
            rows.extend([edge, log2(edge + 0.003), level, log2(rank), log2(length), log2(embedding + 1e-3)]);
            for (first, second) in
                [(appearance.own(a), appearance.own(b)), (appearance.context(a), appearance.context(b))]
            {
                for band in [0..16, 16..64, 64..COMPONENTS] {
                    rows.push(log2(squared_gap(&first[band.clone()], &second[band]) + 1e-3));
                }
                rows.push(cosine(first, second));
            }
            let (first, second) = (labels.of(a), labels.of(b));
            let foreground = [labels.foreground(a), labels.foreground(b)];
            let (same, objects) = (dot(first, second), foreground[0] * foreground[1]);
            rows.extend([same, objects - same, squared_gap(first, second).sqrt(), cosine(first, second)]);
            let areas = [a, b].map(|leaf| log2(leaves[leaf].area as f32 / (unit * unit)));
            let odds = foreground.map(|share| log2((share + 1e-3) / (1.001 - share)));
            let sureness = [dot(first, first), dot(second, second)];
            for [a, b] in [foreground, odds, sureness, areas] {
                rows.extend([a.min(b), a.max(b)]);
            }
        }
    });
    rows
}
