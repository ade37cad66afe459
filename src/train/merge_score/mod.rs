//! Fits the hierarchy's merge score to a model's representations, and calibrates its levels.
//!
//! Each network learns from the pairs of regions that its predecessor's merges produce, so that it meets in
//! training what it will meet in use. `docs/hierarchy.md` describes the score.

mod answers;
mod lesson;
mod scale;

use serde::{Deserialize, Serialize};

use self::lesson::Lesson;
use self::scale::scale;
use super::mlp::{Examples, Fitting};
use super::samples::{Sample, SampleFiles, map_samples};
use crate::algo::mlp::Mlp;
use crate::eval::{Evaluator, ImageCounts, Protocol, Summary, Truth};
use crate::hierarchy::agglomerate::Until;
use crate::hierarchy::learned::{Learned, Settings, coarse_scorer, fine_scorer};
use crate::hierarchy::{Hierarchy, HierarchyBuilder, Source, unlearned};
use crate::{Error, Result, Run, Threads, Weights};

/// The coarse networks: each is fitted without one in this many of the images.
const FOLDS: usize = 4;
/// How often each stage gathers examples and is fitted.
const ROUNDS: usize = 2;
/// A round before the last only has to produce pairs, so it takes one in this many of the steps.
const EARLY_ROUND: usize = 3;

/// How to fit. The defaults were chosen on BSDS500; it can also be read from JSON with any of its fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Recipe {
    /// Updates of the fine network in its last round; at least 3.
    pub fine_steps: usize,
    /// Updates of each coarse network in its last round; at least 3.
    pub coarse_steps: usize,
    /// The mean number of regions that [`Hierarchy::DEFAULT_LEVEL`] gives on the samples; at least 1.
    /// Default: 12, where F_op peaks on BSDS500.
    pub default_regions: f32,
    /// The fine score, a logit, at which the coarse stage takes over.
    pub handover: f32,
    /// The fine score's weights for four logits: that an annotator parts the two regions, that any does, how
    /// much their labels tell the two apart, and that the border is drawn.
    pub fine_mix: [f32; 4],
    /// The coarse score's weights: for the first and third of those logits; for the smaller region's F_op
    /// precision; for the larger one's precision and both regions' recall that the merge would lose; and for the
    /// base-2 logarithm of the smaller region's area.
    pub coarse_mix: [f32; 6],
    /// Added to a coarse merge's score, for its level, for each doubling of the regions left.
    pub crowding: f32,
    /// Seeds the networks and the choice of examples.
    pub seed: u64,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            fine_steps: 3000,
            coarse_steps: 800,
            default_regions: 12.0,
            handover: -0.2,
            fine_mix: [0.5, 0.0, 0.0, 0.5],
            coarse_mix: [0.5, 0.5, 2.5, 0.7, 2.5, -0.1],
            crowding: 0.2,
            seed: 0,
        }
    }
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
/// [`Error::Invalid`] for a setting out of range, fewer than two samples or no borders in them; as [`map_samples`].
pub fn fit(samples: &[SampleFiles], recipe: &Recipe, model: &mut Weights, run: &Run<'_>) -> Result<()> {
    recipe.check()?;
    if samples.len() < 2 {
        return Err(Error::invalid("samples", format!("number {}, but must be at least 2", samples.len())));
    }
    let Recipe { fine_mix, handover, coarse_mix, crowding, .. } = *recipe;
    let threads = run.threads();
    let lessons = map_samples(samples, &run.part(0.0, 0.4), |sample| Lesson::new(&sample))?;
    let fine = recipe.fit_fine(&lessons, &run.part(0.4, 0.6))?;
    let rests = threads
        .map(&lessons, |lesson| lesson.after(&mut fine_scorer(&fine, fine_mix), Until::Score(handover)));
    let coarse = recipe.fit_coarse(&rests, &fine, &run.part(0.6, 0.9))?;

    let settings = Settings { fine_mix, handover, coarse_mix, crowding, scale: Vec::new() };
    let mut learned = Learned { fine, coarse, settings };
    let merges =
        threads.map(lessons, |lesson| learned.merge_all(lesson.graph, &Run::new(&Threads::single())));
    learned.settings.scale = scale(&merges.into_iter().collect::<Result<Vec<_>>>()?, recipe.default_regions);
    run.checkpoint(1, 1)?;
    learned.store(model);
    Ok(())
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

fn steps_in(round: usize, last: usize) -> usize {
    if round + 1 < ROUNDS { last / EARLY_ROUND } else { last }
}

impl Recipe {
    fn check(&self) -> Result<()> {
        for (name, steps) in [("fine_steps", self.fine_steps), ("coarse_steps", self.coarse_steps)] {
            if steps < EARLY_ROUND {
                return Err(Error::invalid(name, format!("is {steps}, but must be at least {EARLY_ROUND}")));
            }
        }
        if !(1.0..).contains(&self.default_regions) {
            return Err(Error::invalid(
                "default_regions",
                format!("is {}, but must be at least 1", self.default_regions),
            ));
        }
        let mut weights =
            self.fine_mix.into_iter().chain(self.coarse_mix).chain([self.handover, self.crowding]);
        match weights.find(|weight| !weight.is_finite()) {
            Some(weight) => Err(Error::invalid("settings", format!("hold {weight}, but must be finite"))),
            None => Ok(()),
        }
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
            let steps = steps_in(round, self.fine_steps);
            let fitting =
                Fitting { hidden: vec![32, 32], steps, noise: 0.05, seed: self.seed, ..Fitting::default() };
            network = Some(fitting.fit(&gather(&examples))?);
        }
        Ok(network.expect("there was a round"))
    }

    /// The lesson `n` is kept from the network `n % networks.len()`.
    fn fit_coarse(&self, lessons: &[Lesson], fine: &Mlp, run: &Run<'_>) -> Result<Vec<Mlp>> {
        let folds = FOLDS.min(lessons.len());
        let (mut networks, mut examples) = (Vec::new(), vec![Examples::default(); lessons.len()]);
        for round in 0..ROUNDS {
            run.checkpoint(round, ROUNDS)?;
            let add_examples = |(index, (lesson, examples)): (usize, (&Lesson, &mut Examples))| {
                examples.append(&match networks.chunks(1).nth(index % folds) {
                    None => lesson.coarse_examples(&mut fine_scorer(fine, self.fine_mix)),
                    Some(network) => lesson.coarse_examples(&mut coarse_scorer(network, self.coarse_mix)),
                });
            };
            run.threads().for_each(lessons.iter().zip(&mut examples).enumerate(), add_examples);
            let fitted = run.threads().map(0..folds, |fold| {
                let seen = examples.iter().enumerate().filter(|(index, _)| index % folds != fold);
                let fitting = Fitting {
                    hidden: vec![64, 32],
                    steps: steps_in(round, self.coarse_steps),
                    noise: 0.2,
                    weight_decay: 0.2,
                    seed: self.seed ^ fold as u64,
                    ..Fitting::default()
                };
                fitting.fit(&gather(seen.map(|(_, examples)| examples)))
            });
            networks = fitted.into_iter().collect::<Result<_>>()?;
        }
        Ok(networks)
    }
}
