//! Finds the lattice simplex around each point of a strip, all points side by side.
//!
//! In the basis of its first `d` axes, the permutohedral lattice is the integer grid, with each cube cut into
//! simplices by the order of the coordinates' fractions. So the simplex starts at the floor of the coordinates
//! and steps along the axes from the largest fraction to the smallest, and the barycentric weights are the
//! differences of the sorted fractions.
//!
//! A vertex is known by a key: the wrapping sum of its coordinates times a pseudo-random 64-bit step for each
//! axis. Moving along an axis is then one addition, for any number of features. Among a million vertices, two
//! share a key with a chance of about 1 in 30 million, and would then merely be blurred together.

use crate::crf::features::Lane;
use crate::crf::rows::WEIGHT_UNIT;
use crate::crf::tiling::STRIP;
use crate::kernels::simd::dispatch;

/// A sort key holds a fraction's 23 bits above this many bits for its axis.
const AXIS_BITS: u32 = 9;

/// What a step along `axis` adds to a key. These are outputs of the SplitMix64 generator.
pub fn key_step(axis: usize) -> u64 {
    let mut bits = (axis as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    (bits ^ (bits >> 31)) | 1
}

/// The simplices of one strip.
pub struct Simplices {
    /// For each corner, its key at each point.
    pub keys: Vec<Lane<u64>>,
    /// For each corner, its barycentric weight at each point, out of [`WEIGHT_UNIT`].
    pub weights: Vec<Lane<u16>>,
    order: Vec<Lane<u32>>,
    steps: Vec<u64>,
    /// For each feature, its factor in the paper's embedding into the plane of zero sum.
    scales: Vec<f32>,
}

impl Simplices {
    pub fn new(dimensions: usize) -> Self {
        // √(2/3) makes splatting, blurring and slicing add up to a variance of 1.
        let scale = |feature: usize| (2.0 / 3.0 / ((feature + 1) * (feature + 2)) as f32).sqrt();
        Self {
            keys: vec![[0; STRIP]; dimensions + 1],
            weights: vec![[0; STRIP]; dimensions + 1],
            order: vec![[0; STRIP]; dimensions],
            steps: (0..dimensions).map(key_step).collect(),
            scales: (0..dimensions).map(scale).collect(),
        }
    }

    pub fn locate(&mut self, features: &[Lane]) {
        dispatch!(|simd| {
            self.split_coordinates(features);
            self.sort_fractions();
            self.walk_corners();
        });
    }

    /// Sets the first corner's key from the coordinates' floors, and `order` from their fractions.
    #[inline(always)]
    fn split_coordinates(&mut self, features: &[Lane]) {
        /// Adding this leaves an integer in the low bits. The other bits shift all keys alike.
        const TO_INTEGER: f32 = 12_582_912.0;
        let last = features.len() - 1;
        let mut keys = [0_u64; STRIP];
        // Coordinates are relative to the embedding's last one, which the sum therefore starts by removing.
        let mut sums = [0.0; STRIP];
        let last_scale = self.scales[last] * features.len() as f32;
        for point in 0..STRIP {
            sums[point] = features[last][point] * last_scale;
        }
        for axis in (0..=last).rev() {
            let before = axis.saturating_sub(1);
            let (scale, scale_before) = (self.scales[axis], self.scales[before] * axis as f32);
            let (feature, feature_before) = (&features[axis], &features[before]);
            let (order, step) = (&mut self.order[axis], self.steps[axis]);
            for point in 0..STRIP {
                sums[point] += feature[point] * scale;
                let coordinate = sums[point] - feature_before[point] * scale_before;
                let floor = coordinate.floor();
                let fraction_bits = (coordinate - floor + 1.0).to_bits().min(2.0_f32.to_bits() - 1);
                order[point] = fraction_bits << AXIS_BITS | axis as u32;
                keys[point] =
                    keys[point].wrapping_add(u64::from((floor + TO_INTEGER).to_bits()).wrapping_mul(step));
            }
        }
        self.keys[0] = keys;
    }

    /// An insertion sort without branches, largest first.
    #[inline(always)]
    fn sort_fractions(&mut self) {
        for unsorted in 1..self.order.len() {
            let mut carried = self.order[unsorted];
            for sorted in &mut self.order[..unsorted] {
                for point in 0..STRIP {
                    let (a, b) = (sorted[point], carried[point]);
                    (sorted[point], carried[point]) = (a.max(b), a.min(b));
                }
            }
            self.order[unsorted] = carried;
        }
    }

    #[inline(always)]
    fn walk_corners(&mut self) {
        let mut keys = self.keys[0];
        let mut above = [WEIGHT_UNIT as u16; STRIP];
        for (corner, order) in self.order.iter().enumerate() {
            let weights = &mut self.weights[corner];
            for point in 0..STRIP {
                // Rounding the fractions, and not their differences, keeps the sum of the weights exact.
                let fraction = (order[point] / (u32::MAX / WEIGHT_UNIT / 2 + 1)).div_ceil(2) as u16;
                weights[point] = above[point] - fraction;
                above[point] = fraction;
            }
            for point in 0..STRIP {
                keys[point] =
                    keys[point].wrapping_add(self.steps[(order[point] % (1 << AXIS_BITS)) as usize]);
            }
            self.keys[corner + 1] = keys;
        }
        self.weights[self.order.len()] = above;
    }
}
