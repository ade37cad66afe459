//! Scores the coarse stage on the training images, each by the network that did not see it.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::lesson::Lesson;
use crate::algo::components::UnionFind;
use crate::algo::mlp::Mlp;
use crate::eval::leaves::Leaves;
use crate::eval::{Evaluator, ImageCounts, Measures, Protocol, Summary};
use crate::hierarchy::coarse::{TERMS, Verdict, merge_all};
use crate::hierarchy::graph::Merge;
use crate::hierarchy::learned::Settings;
use crate::{Result, Run, Threads};

/// The cuts that are scored: from 2.5 regions an image on average, each with 12% more.
const CUTS: usize = 26;

fn mean_regions(cut: usize) -> f32 {
    2.5 * 1.12f32.powi(cut as i32)
}

/// The heights of the merges of many images.
pub(super) struct Heights {
    falling: Vec<f32>,
    images: usize,
}

impl Heights {
    pub fn new(images: &[Vec<f32>]) -> Self {
        let mut falling = images.concat();
        falling.sort_unstable_by(|a, b| b.total_cmp(a));
        Self { falling, images: images.len() }
    }

    /// The mean number of regions before any merge.
    pub fn most_regions(&self) -> f32 {
        1.0 + self.falling.len() as f32 / self.images as f32
    }

    /// The height at which an image has this many regions on average.
    pub fn leaving(&self, regions: f32) -> f32 {
        self.falling.get(((regions - 1.0) * self.images as f32) as usize).copied().unwrap_or(0.0)
    }
}

pub(super) struct Trial<'a> {
    lessons: &'a [Lesson],
    leaves: Vec<Leaves<'a>>,
    /// The lesson `n` was kept from the network `n % networks.len()`.
    networks: &'a [Mlp],
}

pub(super) struct Outcome {
    pub summary: Summary,
    /// For each lesson.
    pub heights: Vec<Vec<f32>>,
}

impl<'a> Trial<'a> {
    pub fn new(lessons: &'a [Lesson], networks: &'a [Mlp], threads: &Threads) -> Result<Self> {
        let leaves = threads.map(lessons, |lesson| Leaves::new(&lesson.truth, &lesson.leaves));
        Ok(Self { lessons, leaves: leaves.into_iter().collect::<Result<_>>()?, networks })
    }

    /// The coarse merges of each lesson.
    pub fn trees(&self, mix: [f32; TERMS], threads: &Threads) -> Vec<Vec<Verdict>> {
        threads.map(self.lessons.iter().zip(self.networks.chunks(1).cycle()), |(lesson, network)| {
            merge_all(lesson.graph.clone(), network, mix, &Run::new(&Threads::single()))
                .expect("nothing cancels this run")
        })
    }

    pub fn outcome(&self, trees: &[Vec<Verdict>], settings: &Settings, threads: &Threads) -> Result<Outcome> {
        let ranked = threads.map(trees.iter().zip(self.lessons), |(tree, lesson)| {
            settings.ranked(tree, lesson.graph.count())
        });
        let heights: Vec<Vec<f32>> =
            ranked.iter().map(|merges| merges.iter().map(|merge| merge.score).collect()).collect();
        let pooled = Heights::new(&heights);
        let cuts: Vec<f32> = (0..CUTS).map(|cut| pooled.leaving(mean_regions(cut))).collect();
        let counts =
            threads.map(ranked.iter().enumerate(), |(image, merges)| self.count(image, merges, &cuts));
        let evaluator = Evaluator::new(Protocol { measures: Measures::REGIONS, ..Protocol::default() })?;
        Ok(Outcome { summary: evaluator.summarize(&counts)?, heights })
    }

    fn count(&self, image: usize, merges: &[Merge], cuts: &[f32]) -> ImageCounts {
        let (mut sets, mut done, mut regions) =
            (UnionFind::new(self.lessons[image].graph.count()), 0, Vec::new());
        for &cut in cuts.iter().rev() {
            let merges = &merges[done..merges.partition_point(|merge| merge.score <= cut)];
            done += merges.len();
            for merge in merges {
                sets.join(merge.kept, merge.absorbed);
            }
            let unchanged = regions.last().copied().filter(|_| merges.is_empty());
            regions.push(unchanged.unwrap_or_else(|| {
                let (numbers, count) = sets.clone().into_numbers();
                self.leaves[image].score(&numbers, count)
            }));
        }
        regions.reverse();
        let truth = &self.lessons[image].truth;
        ImageCounts {
            thresholds: (0..CUTS).map(|cut| mean_regions(cut).into()).collect(),
            boundary: Vec::new(),
            regions,
            best_covering: 0.0,
            weight: (truth.annotators() * truth.size().area()) as f64,
        }
    }
}

/// Improves the weights of the heights by an evolution strategy, whose averaging over many random steps keeps it
/// from chasing the luck of single images.
pub(super) fn search(
    settings: &mut Settings,
    generations: usize,
    run: &Run<'_>,
    merit: impl Fn(&Settings) -> Result<f64>,
) -> Result<()> {
    const PAIRS: usize = 8;
    /// A step that matters, for each term and for the crowding.
    const STEPS: [f32; TERMS + 1] =
        [0.15, 0.15, 0.15, 0.15, 0.7, 0.7, 1.5, 0.1, 0.08, 0.08, 0.25, 0.8, 0.15, 0.7, 0.12, 0.12];
    let moved = |settings: &Settings, direction: &[f32; TERMS + 1], length: f32| {
        let mut moved = settings.clone();
        let values = moved.height_mix.iter_mut().chain([&mut moved.crowding]);
        values.zip(direction).zip(STEPS).for_each(|((value, way), step)| *value += length * way * step);
        moved
    };
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for generation in 0..generations {
        let mut gains = Vec::new();
        for pair in 0..PAIRS {
            run.checkpoint(generation * PAIRS + pair, generations * PAIRS)?;
            let direction = std::array::from_fn(|_| rng.sample(StandardNormal));
            let merit = |length| merit(&moved(settings, &direction, length));
            gains.push((direction, (merit(1.0)? - merit(-1.0)?) as f32));
        }
        let norm = gains.iter().map(|(_, gain)| gain * gain).sum::<f32>().sqrt().max(1e-6);
        let rate = 0.6 * (1.0 - generation as f32 / generations as f32).sqrt();
        for (direction, gain) in gains {
            *settings = moved(settings, &direction, rate * gain / norm);
        }
    }
    Ok(())
}

impl Outcome {
    /// The best cut by `measure` and its value, with each cut averaged with its neighbours against noise.
    pub fn peak(&self, measure: fn(crate::eval::RegionScores) -> f64) -> (usize, f64) {
        let values: Vec<f64> = self.summary.rows.iter().filter_map(|row| row.regions.map(measure)).collect();
        let smooth = values.array_windows().map(|[a, b, c, d, e]| (a + e + 2.0 * (b + d) + 3.0 * c) / 9.0);
        (2..).zip(smooth).max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are five cuts")
    }

    /// The mean number of regions at the best F_op.
    pub fn best_regions(&self) -> f32 {
        mean_regions(self.peak(|scores| scores.fop.f()).0)
    }

    pub fn merit(&self) -> f64 {
        self.peak(|scores| scores.fop.f()).1 + self.peak(|scores| scores.covering - scores.vi / 4.0).1
    }
}
