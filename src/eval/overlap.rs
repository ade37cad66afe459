//! How many pixels each region of a result shares with each human region.

use std::cmp::Reverse;
use std::ops::Range;

use crate::LabelMap;

/// The share of an image that F_op accounts for, taking regions from largest to smallest.
const COUNTED_AREA: f64 = 0.99;

#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    pub area: u32,
    first_pixel: u32,
    /// Whether F_op counts it.
    pub counted: bool,
}

/// Joins `pieces`, each a region's number, an area and a first pixel, into `count` regions.
fn gather(count: usize, pieces: impl Iterator<Item = (u32, u32, u32)>) -> Vec<Region> {
    let mut regions = vec![Region { area: 0, first_pixel: u32::MAX, counted: false }; count];
    let mut pixels = 0;
    for (number, area, first_pixel) in pieces {
        let region = &mut regions[number as usize];
        region.area += area;
        region.first_pixel = region.first_pixel.min(first_pixel);
        pixels += area;
    }
    // The order among equal areas and the running sum of fractions are those of the published figures.
    let mut by_size: Vec<&mut Region> = regions.iter_mut().collect();
    by_size.sort_unstable_by_key(|region| Reverse((region.area, region.first_pixel)));
    let mut before = 0.0;
    for region in by_size {
        region.counted = before < COUNTED_AREA;
        before += f64::from(region.area) / f64::from(pixels);
    }
    regions
}

/// The stretches of equal labels in reading order, and the regions that they make up.
fn runs_and_regions(labels: &LabelMap) -> (Vec<(u32, Range<u32>)>, Vec<Region>) {
    let mut end = 0;
    let run = |pixels: &[u32]| {
        let start = end;
        end += pixels.len() as u32;
        (pixels[0], start..end)
    };
    let runs: Vec<_> = labels.as_slice().chunk_by(|a, b| a == b).map(run).collect();
    let regions =
        gather(labels.count(), runs.iter().map(|(label, run)| (*label, run.end - run.start, run.start)));
    (runs, regions)
}

/// The regions of all annotators of an image, in one list.
#[derive(Clone, Debug)]
pub(super) struct HumanRegions {
    pub annotators: usize,
    pub pixels: usize,
    pub regions: Vec<Region>,
    /// The pixels of each region.
    runs: Vec<Vec<Range<u32>>>,
}

impl HumanRegions {
    /// `maps` has at least one map; all are complete and of one size.
    pub fn new(maps: &[LabelMap]) -> Self {
        let (mut all_regions, mut all_runs) = (Vec::new(), Vec::new());
        for map in maps {
            let (runs, regions) = runs_and_regions(map);
            let first = all_regions.len();
            all_regions.extend(regions);
            all_runs.resize(all_regions.len(), Vec::new());
            for (label, run) in runs {
                all_runs[first + label as usize].push(run);
            }
        }
        Self { annotators: maps.len(), pixels: maps[0].size().area(), regions: all_regions, runs: all_runs }
    }
}

/// The pixels that one human region and one region of the result have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overlap {
    pub human: u32,
    pub result: u32,
    pub pixels: u32,
}

/// A result's regions and their overlaps with human ones: all that the region measures need.
pub(super) struct Overlaps {
    pub regions: Vec<Region>,
    /// Sorted by human region. None is empty.
    pub pairs: Vec<Overlap>,
    /// The index in `pairs` of each region's latest overlap.
    latest: Vec<usize>,
}

impl Overlaps {
    /// `labels` is complete, and of the size of `humans`.
    pub fn new(humans: &HumanRegions, labels: &LabelMap) -> Self {
        let (runs, regions) = runs_and_regions(labels);
        let mut run_ends = Vec::with_capacity(humans.pixels);
        for (_, run) in runs {
            run_ends.resize(run.end as usize, run.end);
        }
        let labels = labels.as_slice();
        let mut overlaps = Self::without_pairs(regions);
        for (human, runs) in (0..).zip(&humans.runs) {
            for run in runs {
                let mut start = run.start;
                while start < run.end {
                    let end = run_ends[start as usize].min(run.end);
                    overlaps.add(Overlap { human, result: labels[start as usize], pixels: end - start });
                    start = end;
                }
            }
        }
        overlaps
    }

    /// The overlaps after each region `r` becomes part of `numbers[r]`, one of `count`. No pixel is visited.
    pub fn merged(&self, numbers: &[u32], count: usize) -> Self {
        let pieces =
            numbers.iter().zip(&self.regions).map(|(&number, old)| (number, old.area, old.first_pixel));
        let mut merged = Self::without_pairs(gather(count, pieces));
        for pair in &self.pairs {
            merged.add(Overlap { result: numbers[pair.result as usize], ..*pair });
        }
        merged
    }

    fn without_pairs(regions: Vec<Region>) -> Self {
        Self { latest: vec![usize::MAX; regions.len()], regions, pairs: Vec::new() }
    }

    fn add(&mut self, piece: Overlap) {
        let latest = &mut self.latest[piece.result as usize];
        match self.pairs.get_mut(*latest) {
            Some(pair) if pair.human == piece.human => pair.pixels += piece.pixels,
            _ => {
                *latest = self.pairs.len();
                self.pairs.push(piece);
            }
        }
    }
}
