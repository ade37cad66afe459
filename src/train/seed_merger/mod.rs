//! Fits the stages of the method `dgs` to one network: the seed classifier, and the settings by grid search.

mod accuracy;
mod examples;
mod search;
mod validation;

use serde::Serialize;

pub use self::accuracy::{Accuracy, accuracy};
use self::examples::links_of;
pub use self::search::Trial;
use self::validation::Validation;
use super::mlp::{Examples, Fitting};
use super::samples::SampleFiles;
use crate::eval::{Summary, even_thresholds};
use crate::seeds::merger::CLASSIFIER;
use crate::seeds::pipeline::SETTINGS;
use crate::seeds::{Dgs, DgsParams};
use crate::{Error, Result, Run, Weights};

/// The method is scored at this many evenly spaced levels.
const LEVELS: usize = 12;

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
    /// Each point of the grid search, in order.
    pub search: Vec<Trial>,
    /// The method `dgs` at the 12 levels k/13.
    pub dgs: Summary,
    /// The method `dgs-unary` at the same levels.
    pub dgs_unary: Summary,
}

/// Fits the classifier on `training` and stores it in `model`, along with the settings. The result is the same on
/// every run.
///
/// With `held_out` samples, it also puts level 0.5 at the threshold with the best F_op on them, searches the
/// settings if `options` say so, and reports the scores.
///
/// # Errors
/// [`Error::Invalid`] for a setting out of range, if `training` holds no two seeds, or for a search with nothing held
/// out; otherwise as [`map_samples`](super::samples::map_samples). `model` is then unchanged.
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
        let validation = Validation::read(held_out, &fitted, &run.part(0.15, 0.2))?;
        params.middle_threshold = search::best_threshold(&validation, &params, &run.part(0.2, 0.3))?;
        let mut search = Vec::new();
        if options.search_samples > 0 {
            let samples = validation.first(options.search_samples);
            (params, search) = search::best_settings(&samples, params, &run.part(0.3, 0.8))?;
        }
        let scoring = run.part(if search.is_empty() { 0.3 } else { 0.8 }, 1.0);
        let levels: Vec<f32> = even_thresholds(LEVELS).into_iter().map(|level| level as f32).collect();
        let dgs_unary = validation.score(&params, false, &levels, &scoring.part(0.0, 0.3))?;
        let dgs = validation.score(&params, true, &levels, &scoring.part(0.3, 1.0))?;
        report = Some(Report { search, dgs, dgs_unary });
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
        links.iter().for_each(|link| examples.push(&link.features, &link.verdict, link.weight));
        let fitting = Fitting { steps: 2000, batch: 512, noise: 0.1, ..Fitting::default() };
        fitting.fit(&examples)?.store(model, CLASSIFIER);
        dgs = dgs.with_classifier(model)?;
    }
    Ok(())
}
