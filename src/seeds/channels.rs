//! Folds any number of seeds into the few labels of a CRF, whose time and memory grow with its labels.
//!
//! A pixel has only a few seeds in its running, so seeds that lie far apart can share a label, here a channel.

use std::collections::BTreeMap;

use ndarray::{Array2, Array3, ArrayView2};

use super::likelihood::{Likelihoods, MAX_COST};
use crate::{LabelMap, Threads};

/// The most labels that the CRF is given.
pub(super) const MAX_CHANNELS: usize = 16;

/// A channel for each seed.
pub(super) struct Channels<'a> {
    likelihoods: &'a Likelihoods,
    of_seed: Vec<usize>,
    count: usize,
}

impl<'a> Channels<'a> {
    /// Colours the seeds greedily, largest first. Each takes the channel whose seeds contend with it at the fewest
    /// pixels, and among those the emptiest, so that the largest seeds have channels nearly to themselves.
    pub(super) fn new(likelihoods: &'a Likelihoods) -> Self {
        let mut areas = vec![0; likelihoods.count];
        let mut rivals = vec![BTreeMap::<u32, usize>::new(); likelihoods.count];
        for run in likelihoods.pixels.chunk_by(|a, b| a.seeds == b.seeds) {
            let seeds = run[0].seeds;
            for (place, (seed, _)) in run[0].entries().enumerate() {
                areas[seed as usize] += if place == 0 { run.len() } else { 0 };
                for &other in &seeds[..place] {
                    *rivals[seed as usize].entry(other).or_default() += run.len();
                    *rivals[other as usize].entry(seed).or_default() += run.len();
                }
            }
        }
        let count = likelihoods.count.min(MAX_CHANNELS);
        let mut order: Vec<usize> = (0..likelihoods.count).collect();
        order.sort_by_key(|&seed| std::cmp::Reverse(areas[seed]));
        let mut of_seed = vec![usize::MAX; likelihoods.count];
        let mut loads = vec![0; count];
        for seed in order {
            let mut clashes = vec![0; count];
            for (&rival, pixels) in &rivals[seed] {
                if let Some(clash) = clashes.get_mut(of_seed[rival as usize]) {
                    *clash += pixels;
                }
            }
            let channel = (0..count)
                .min_by_key(|&channel| (clashes[channel], loads[channel]))
                .expect("a seed has a channel");
            of_seed[seed] = channel;
            loads[channel] += areas[seed] + 1;
        }
        Self { likelihoods, of_seed, count }
    }

    /// The CRF's unary costs, `[row, column, channel]`. A pixel with no seed favours no channel.
    pub(super) fn costs(&self, threads: &Threads) -> Array3<f32> {
        let Likelihoods { size, pixels, .. } = self.likelihoods;
        let mut costs = vec![0.0; size.area() * self.count];
        let rows = costs.chunks_mut(size.width * self.count).zip(pixels.chunks(size.width));
        threads.for_each(rows, |(costs, pixels)| {
            costs.fill(MAX_COST);
            for (costs, pixel) in costs.chunks_exact_mut(self.count).zip(pixels) {
                for (seed, cost) in pixel.entries() {
                    let slot = &mut costs[self.of_seed[seed as usize]];
                    *slot = slot.min(cost);
                }
            }
        });
        Array3::from_shape_vec((size.height, size.width, self.count), costs).expect("sized above")
    }

    /// The seed that each pixel's chosen channel stands for there.
    pub(super) fn seeds(&self, chosen: ArrayView2<'_, u32>) -> Array2<u32> {
        let mut pixels = self.likelihoods.pixels.iter();
        chosen.as_standard_layout().mapv(|channel| {
            let pixel = pixels.next().expect("a choice for each pixel");
            if pixel.seeds[1] == LabelMap::NONE {
                return pixel.seeds[0];
            }
            let in_channel =
                pixel.entries().filter(|&(seed, _)| self.of_seed[seed as usize] == channel as usize);
            in_channel.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(pixel.seeds[0], |(seed, _)| seed)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::likelihood::Running;
    use super::*;
    use crate::Size;

    #[test]
    fn many_seeds_survive_the_folding() {
        // Each pixel of a row prefers its own seed to those of the next three.
        let running = |x: u32| Running {
            seeds: [0, 1, 2, 3].map(|step| (x + step) % 100),
            costs: [0.0, 1.0, 2.0, 3.0],
        };
        let likelihoods =
            Likelihoods { size: Size::new(100, 1), count: 100, pixels: (0..100).map(running).collect() };
        let channels = Channels::new(&likelihoods);
        let costs = channels.costs(&Threads::single());
        assert_eq!(costs.dim(), (1, 100, MAX_CHANNELS));
        for place in 0..4 {
            let with_cost = |costs: ndarray::ArrayView1<'_, f32>| {
                costs.iter().position(|&cost| cost == place as f32).unwrap() as u32
            };
            let seeds = channels.seeds(costs.map_axis(ndarray::Axis(2), with_cost).view());
            assert!(seeds.iter().copied().eq((0..100).map(|x| (x + place) % 100)));
        }
    }
}
