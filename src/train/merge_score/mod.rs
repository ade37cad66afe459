//! Fits the hierarchy's merge score to a model's representations, and calibrates its levels.
//!
//! Each network learns from the pairs of regions that its predecessor's merges produce, so that it meets in
//! training what it will meet in use. `docs/hierarchy.md` describes the score.

mod answers;
mod lesson;
mod trial;

use serde::{Deserialize, Serialize};

use self::lesson::Lesson;
use self::trial::{Heights, Trial, search};
use super::mlp::{Examples, Fitting};
use super::samples::{Sample, SampleFiles, map_samples};
use crate::algo::mlp::{Mlp, sigmoid};
use crate::eval::{Evaluator, ImageCounts, Protocol, Summary, Truth};
use crate::hierarchy::agglomerate::Until;
use crate::hierarchy::coarse::{Jury, TERMS};
use crate::hierarchy::learned::{Learned, Settings, fine_scorer, output};
use crate::hierarchy::{Hierarchy, HierarchyBuilder, Source, unlearned};
use crate::{Error, Result, Run, Threads, Weights};

/// The coarse networks: each is fitted without one in this many of the images.
const FOLDS: usize = 4;
/// How often each stage gathers examples and is fitted.
const ROUNDS: usize = 2;
/// The steps between the levels whose heights are stored.
const SCALE_STEPS: usize = 100;

/// How to fit. The defaults were chosen on BSDS500; it can also be read from JSON with any of its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Recipe {
    /// Updates of the fine network in each round.
    pub fine_steps: usize,
    /// Updates of each coarse network in each round.
    pub coarse_steps: usize,
    /// Generations of the search for the coarse score's weights; 0 keeps the usual ones.
    pub search: usize,
    /// Seeds the networks and the choice of examples.
    pub seed: u64,
    fine: Fitting,
    coarse: Fitting,
    fine_mix: [f32; output::FINE],
    handover: f32,
    order_mix: [f32; TERMS],
    height_mix: [f32; TERMS],
    crowding: f32,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            fine_steps: 4000,
            coarse_steps: 2000,
            search: 0,
            seed: 0,
            fine: Fitting { hidden: vec![32, 32], noise: 0.05, ..Fitting::default() },
            coarse: Fitting { hidden: vec![64, 32], noise: 0.2, weight_decay: 0.2, ..Fitting::default() },
            fine_mix: [0.5, 0.0, 0.0, 0.5],
            handover: -0.5,
            order_mix: [0.5, 0.0, 0.5, 0.0, 2.0, 2.0, 2.0, 0.0, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            height_mix: [0.5, 0.0, 0.5, 0.0, 2.0, 2.0, 2.0, 0.0, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            crowding: 0.0,
        }
    }
}

/// What a fitting found out about itself.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fitted {
    /// The mean number of regions at [`Hierarchy::DEFAULT_LEVEL`].
    pub default_regions: f32,
    /// The region measures of the training images, each merged by the one coarse network that did not see it.
    /// Its thresholds are mean numbers of regions.
    pub cross_validated: Summary,
}

/// How well a model's hierarchies agree with ground truth.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The benchmark's measures.
    #[serde(flatten)]
    pub summary: Summary,
    /// F_op at [`Hierarchy::DEFAULT_LEVEL`].
    pub default_fop: f64,
}

/// Fits the merge score on `samples` and puts it into `model`. The result does not depend on the thread count.
///
/// # Errors
/// [`Error::Invalid`] if there are fewer than two samples or they have no borders; as [`map_samples`].
pub fn fit(samples: &[SampleFiles], recipe: &Recipe, model: &mut Weights, run: &Run<'_>) -> Result<Fitted> {
    if samples.len() < 2 {
        return Err(Error::invalid("samples", format!("number {}, but must be at least 2", samples.len())));
    }
    let lessons = map_samples(samples, &run.part(0.0, 0.2), |sample| Lesson::new(&sample))?;
    let fine = recipe.fit_fine(&lessons, &run.part(0.2, 0.4))?;
    let (lessons, fine_heights) = recipe.hand_over(&lessons, &fine, run.threads());
    let coarse = recipe.fit_coarse(&lessons, &fine, &run.part(0.4, 0.7))?;

    let mut settings = recipe.settings();
    let trial = Trial::new(&lessons, &coarse, run.threads())?;
    let trees = trial.trees(settings.order_mix, run.threads());
    let merit = |settings: &Settings| Ok(trial.outcome(&trees, settings, run.threads())?.merit());
    search(&mut settings, recipe.search, &run.part(0.7, 1.0), merit)?;
    let outcome = trial.outcome(&trees, &settings, run.threads())?;
    let default_regions = outcome.best_regions();
    settings.scale = scale(fine_heights, outcome.heights, default_regions);
    Learned { fine, coarse, settings }.store(model);
    Ok(Fitted { default_regions, cross_validated: outcome.summary })
}

/// Scores the hierarchies that `builder` makes of `samples`, by the protocol of BSDS500.
///
/// # Errors
/// [`Error::Invalid`] if there are no samples; as [`map_samples`].
pub fn score(samples: &[SampleFiles], builder: &HierarchyBuilder, run: &Run<'_>) -> Result<Scores> {
    let evaluator = Evaluator::new(Protocol::default())?;
    let summary =
        evaluator.summarize(&map_samples(samples, run, |sample| count(&sample, builder, &evaluator))?)?;
    let default = summary.rows.iter().find(|row| row.threshold == f64::from(Hierarchy::DEFAULT_LEVEL));
    let default_fop = default.and_then(|row| row.regions).expect("the protocol has that level").fop.f();
    Ok(Scores { summary, default_fop })
}

fn count(sample: &Sample, builder: &HierarchyBuilder, evaluator: &Evaluator) -> Result<ImageCounts> {
    let threads = Threads::single();
    let run = Run::new(&threads);
    let hierarchy =
        builder.build(Source::representation(sample.image.view(), &sample.representation), &run)?;
    evaluator.contour_map(&Truth::new(&sample.truth)?, hierarchy.contour_map(&run)?.view(), &run)
}

fn gather<'a>(parts: impl IntoIterator<Item = &'a Examples>) -> Examples {
    let mut all = Examples::default();
    parts.into_iter().for_each(|part| all.append(part));
    all
}

impl Recipe {
    fn settings(&self) -> Settings {
        let Self { fine_mix, handover, order_mix, height_mix, crowding, .. } = *self;
        Settings { fine_mix, handover, order_mix, height_mix, crowding, scale: Vec::new() }
    }

    fn fit_fine(&self, lessons: &[Lesson], run: &Run<'_>) -> Result<Mlp> {
        let mut network: Option<Mlp> = None;
        for round in 0..ROUNDS {
            run.checkpoint(round, ROUNDS)?;
            let examples =
                run.threads().map((self.seed << 32..).zip(lessons), |(seed, lesson)| match &network {
                    None => lesson.fine_examples(&mut unlearned::score, Until::Done, seed),
                    Some(network) => lesson.fine_examples(
                        &mut fine_scorer(network, self.fine_mix),
                        Until::Score(self.handover + 1.0),
                        seed,
                    ),
                });
            let steps = if round == 0 { self.fine_steps / 3 } else { self.fine_steps };
            network = Some(Fitting { steps, seed: self.seed, ..self.fine.clone() }.fit(&gather(&examples))?);
        }
        Ok(network.expect("there was a round"))
    }

    /// Runs the fine stage. Returns what is left for the coarse one, and the heights of each lesson's merges.
    fn hand_over(&self, lessons: &[Lesson], fine: &Mlp, threads: &Threads) -> (Vec<Lesson>, Vec<Vec<f32>>) {
        let finish = |lesson: &Lesson| {
            let graph = lesson.merged(&mut fine_scorer(fine, self.fine_mix), Until::Score(self.handover));
            let heights = graph.merges.iter().scan(0f32, |height, merge| {
                *height = height.max(sigmoid(merge.score));
                Some(*height)
            });
            (lesson.after(&graph), heights.collect())
        };
        threads.map(lessons, finish).into_iter().unzip()
    }

    /// The lesson `n` is kept from the network `n % networks.len()`.
    fn fit_coarse(&self, lessons: &[Lesson], fine: &Mlp, run: &Run<'_>) -> Result<Vec<Mlp>> {
        let folds = FOLDS.min(lessons.len());
        let (mut networks, mut examples) = (Vec::new(), vec![Examples::default(); lessons.len()]);
        for round in 0..ROUNDS {
            run.checkpoint(round, ROUNDS)?;
            run.threads().for_each(
                lessons.iter().zip(&mut examples).enumerate(),
                |(index, (lesson, examples))| {
                    examples.append(&match networks.chunks(1).nth(index % folds) {
                        None => lesson.coarse_examples(&mut fine_scorer(fine, self.fine_mix)),
                        Some(network) => lesson
                            .coarse_examples(&mut Jury::new(network, &lesson.graph).scorer(self.order_mix)),
                    });
                },
            );
            let steps = if round + 1 < ROUNDS { self.coarse_steps / 3 } else { self.coarse_steps };
            let fitted = run.threads().map(0..folds, |fold| {
                let seen = examples.iter().enumerate().filter(|(index, _)| index % folds != fold);
                let fitting = Fitting { steps, seed: self.seed ^ fold as u64, ..self.coarse.clone() };
                fitting.fit(&gather(seen.map(|(_, examples)| examples)))
            });
            networks = fitted.into_iter().collect::<Result<_>>()?;
        }
        Ok(networks)
    }
}

/// The heights of evenly spaced levels. The mean number of regions falls by a constant factor a step, from all the
/// leaves to `default_regions` at the default level, and by another from there to 1.
fn scale(fine: Vec<Vec<f32>>, coarse: Vec<Vec<f32>>, default_regions: f32) -> Vec<f32> {
    let heights: Vec<_> =
        fine.into_iter().zip(coarse).map(|(fine, coarse)| [fine, coarse].concat()).collect();
    let heights = Heights::new(&heights);
    let default_regions = default_regions.min(heights.most_regions());
    let height = |step: usize| {
        let (level, default) = (step as f32 / SCALE_STEPS as f32, Hierarchy::DEFAULT_LEVEL);
        heights.leaving(if level < default {
            default_regions * (heights.most_regions() / default_regions).powf(1.0 - level / default)
        } else {
            default_regions.powf((1.0 - level) / (1.0 - default))
        })
    };
    [0.0].into_iter().chain((1..SCALE_STEPS).map(height)).chain([2.0]).collect()
}
