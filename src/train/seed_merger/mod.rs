//! Fits the stages of the method `dgs` to one network: the seed classifier, and the settings by grid search.

mod examples;
mod search;
mod validation;

use serde::Serialize;

use self::examples::Link;
use self::validation::Validation;
use super::mlp::{Examples, Fitting};
use super::samples::{SampleFiles, map_samples};
use crate::algo::mlp::Mlp;
use crate::eval::Summary;
use crate::seeds::merger::CLASSIFIER;
use crate::seeds::pipeline::SETTINGS;
use crate::seeds::{Dgs, DgsParams};
use crate::{Error, Result, Run, Weights};

/// The levels at which the method is scored.
pub const LEVELS: [f32; 12] = [0.1, 0.2, 0.28, 0.35, 0.41, 0.46, 0.5, 0.55, 0.62, 0.7, 0.8, 0.9];

/// What [`fit`] does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The settings to start from.
    pub params: DgsParams,
    /// How many of the held-out samples the grid search uses. 0, the default, leaves the search out.
    pub search_samples: usize,
}

/// The scores on the held-out samples, which the classifier has not seen but the settings were chosen on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How often a classifier of the initial seeds' links agrees with the annotators, by its features.
    pub accuracy: Accuracy,
    /// The method `dgs` at [`LEVELS`].
    pub dgs: Summary,
    /// The method `dgs-unary` at [`LEVELS`].
    pub dgs_unary: Summary,
}

/// The paper's table 1, and two more rows.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// With no feature: always the commoner answer.
    pub none: f32,
    /// With the geodesic distance.
    pub geodesic: f32,
    /// With the representation distance.
    pub representation: f32,
    /// With those two.
    pub both: f32,
    /// With all that [`SeedMerger`](crate::seeds::SeedMerger) uses.
    pub all: f32,
}

/// Fits the classifier on `training` and stores it in `model`, along with the settings. The result is the same on
/// every run.
///
/// With `held_out` samples, it also puts level 0.5 at the threshold with the best F_op on them, searches the
/// settings if `options` say so, and reports the scores.
///
/// # Errors
/// [`Error::Invalid`] for a setting out of range, if `training` holds no two seeds, or for a search with nothing held
/// out; otherwise as [`map_samples`]. `model` is then unchanged.
pub fn fit(
    training: &[SampleFiles],
    held_out: &[SampleFiles],
    options: &Options,
    model: &mut Weights,
    run: &Run<'_>,
) -> Result<Option<Report>> {
    if options.search_samples > 0 && held_out.is_empty() {
        return Err(Error::invalid("search", "needs held-out samples"));
    }
    let mut params = options.params.clone();
    let mut fitted = model.clone();
    let fitting_ends = if held_out.is_empty() { 1.0 } else { 0.15 };
    fit_classifier(training, &params, &mut fitted, &run.part(0.0, fitting_ends))?;
    let mut report = None;
    if !held_out.is_empty() {
        let accuracy = accuracy(training, held_out, &params, &run.part(0.15, 0.25))?;
        let validation = Validation::read(held_out, &fitted, &run.part(0.25, 0.3))?;
        params.middle_threshold = search::best_threshold(&validation, &params, &run.part(0.3, 0.4))?;
        if options.search_samples > 0 {
            params = search::best_settings(
                &validation.first(options.search_samples),
                params,
                &run.part(0.4, 0.8),
            )?;
        }
        let scoring = run.part(if options.search_samples > 0 { 0.8 } else { 0.4 }, 1.0);
        let dgs_unary = validation.score(&params, false, &LEVELS, &scoring.part(0.0, 0.3))?;
        let dgs = validation.score(&params, true, &LEVELS, &scoring.part(0.3, 1.0))?;
        report = Some(Report { accuracy, dgs, dgs_unary });
    }
    fitted.set_setting(SETTINGS, &params);
    *model = fitted;
    Ok(report)
}

/// Learns from the links that the fixed weights lead to, and then also from those that the classifier itself does.
fn fit_classifier(
    training: &[SampleFiles],
    params: &DgsParams,
    model: &mut Weights,
    run: &Run<'_>,
) -> Result<()> {
    let rounds = if params.merger.reweigh { 2 } else { 1 };
    let mut dgs = Dgs::new(params.clone())?;
    let mut links = Vec::new();
    for round in 0..rounds {
        let run = run.part(round as f32 / rounds as f32, (round + 1) as f32 / rounds as f32);
        links.extend(links_of(training, &dgs, params.merger.reweigh, &run)?);
        let mut examples = Examples::default();
        links.iter().for_each(|link| examples.push(&link.features, &[link.parted], link.weight));
        let fitting = Fitting { steps: 4000, batch: 512, noise: 0.1, ..Fitting::default() };
        fitting.fit(&examples)?.store(model, CLASSIFIER);
        dgs = dgs.with_classifier(model)?;
    }
    Ok(())
}

fn links_of(files: &[SampleFiles], dgs: &Dgs, merged: bool, run: &Run<'_>) -> Result<Vec<Link>> {
    let memory_limit = run.memory_limit();
    let links = map_samples(files, run, |sample| examples::links(dgs, &sample, merged, memory_limit))?;
    Ok(links.into_iter().flatten().collect())
}

fn accuracy(
    training: &[SampleFiles],
    held_out: &[SampleFiles],
    params: &DgsParams,
    run: &Run<'_>,
) -> Result<Accuracy> {
    let dgs = Dgs::new(params.clone())?;
    let training = links_of(training, &dgs, false, &run.part(0.0, 0.6))?;
    let held_out = links_of(held_out, &dgs, false, &run.part(0.6, 1.0))?;
    let agreement = |says_parted: &dyn Fn(&Link) -> bool| {
        let agreeing =
            held_out.iter().map(|link| if says_parted(link) { link.parted } else { 1.0 - link.parted });
        agreeing.sum::<f32>() / held_out.len().max(1) as f32
    };
    let with = |used: std::ops::Range<usize>| -> Result<f32> {
        let mut examples = Examples::default();
        training.iter().for_each(|link| examples.push(&link.features[used.clone()], &[link.parted], 1.0));
        let classifier: Mlp = Fitting { steps: 1000, ..Fitting::default() }.fit(&examples)?;
        Ok(agreement(&|link| classifier.logits(&link.features[used.clone()])[0] > 0.0))
    };
    Ok(Accuracy {
        none: agreement(&|_| true).max(agreement(&|_| false)),
        representation: with(0..1)?,
        geodesic: with(1..2)?,
        both: with(0..2)?,
        all: with(0..crate::seeds::graph::FEATURES)?,
    })
}
