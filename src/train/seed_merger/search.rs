//! Chooses settings by their scores.

use serde::Serialize;

use super::validation::Validation;
use crate::eval::Measures;
use crate::seeds::{Dgs, DgsParams};
use crate::{Result, Run};

/// One point of the grid search.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// The two settings of its grid, by name.
    pub settings: [(&'static str, f32); 2],
    /// F_b at the better of two levels.
    pub fb: f64,
    /// F_op, likewise.
    pub fop: f64,
}

/// Two settings that act together, and so are searched on one grid.
struct Grid {
    settings: fn(&mut DgsParams) -> [(&'static str, &mut f32); 2],
    /// Whether the score is taken after the CRF.
    crf: bool,
}

const GRIDS: [Grid; 3] = [
    Grid {
        settings: |DgsParams { likelihood, .. }| {
            [
                ("representation_weight", &mut likelihood.representation_weight),
                ("geodesic_weight", &mut likelihood.geodesic_weight),
            ]
        },
        crf: false,
    },
    Grid {
        settings: |DgsParams { smoothing, .. }| {
            [
                ("bilateral_weight", &mut smoothing.bilateral_weight),
                ("spatial_weight", &mut smoothing.spatial_weight),
            ]
        },
        crf: true,
    },
    Grid {
        settings: |DgsParams { smoothing, .. }| {
            let colour = smoothing.colour_sigma.as_mut().map(|sigma| ("colour_sigma", sigma));
            [
                ("bilateral_sigma", &mut smoothing.bilateral_sigma),
                colour.unwrap_or(("embedding_sigma", &mut smoothing.embedding_sigma)),
            ]
        },
        crf: true,
    },
];
/// What each setting is multiplied by. The present value comes first.
const FACTORS: [f32; 3] = [1.0, 0.5, 2.0];
/// The level that suits F_b, and the one that suits F_op.
const LEVELS: [f32; 2] = [0.15, 0.5];
/// A smaller gain in F_b + F_op is noise, and changes no setting.
const MIN_GAIN: f64 = 0.002;

/// Tries C_r against C_g, then the CRF's weights, then its sigmas, each at half and twice its value in `params`.
pub(super) fn best_settings(
    validation: &Validation<'_>,
    mut params: DgsParams,
    run: &Run<'_>,
) -> Result<(DgsParams, Vec<Trial>)> {
    let points = (GRIDS.len() * FACTORS.len().pow(2)) as f32;
    let mut trials = Vec::new();
    for grid in GRIDS {
        let centre = params.clone();
        let mut to_beat = f64::MIN;
        for factors in FACTORS.into_iter().flat_map(|a| FACTORS.map(|b| [a, b])) {
            let mut tried = centre.clone();
            (grid.settings)(&mut tried)
                .into_iter()
                .zip(factors)
                .for_each(|((_, value), factor)| *value *= factor);
            let present = factors == [1.0, 1.0];
            if !present && (tried == centre || Dgs::new(tried.clone()).is_err()) {
                continue;
            }
            let run = run.part(trials.len() as f32 / points, (trials.len() + 1) as f32 / points);
            let summary = validation.score(&tried, grid.crf, &LEVELS, &run)?;
            let [fb, fop] =
                [summary.fb, summary.fop].map(|score| score.expect("all measures were taken").ods);
            trials.push(Trial {
                settings: (grid.settings)(&mut tried).map(|(name, value)| (name, *value)),
                fb,
                fop,
            });
            if fb + fop > to_beat {
                (params, to_beat) = (tried, fb + fop + if present { MIN_GAIN } else { 0.0 });
            }
        }
    }
    Ok((params, trials))
}

/// The merge threshold with the best F_op before the CRF. Each is averaged with its two neighbours, as the curve is
/// rough on a hundred images.
pub(super) fn best_threshold(validation: &Validation<'_>, params: &DgsParams, run: &Run<'_>) -> Result<f32> {
    let thresholds: Vec<f32> = (1..20).map(|step| step as f32 / 20.0).collect();
    // With this, each level is its own threshold.
    let params = DgsParams { middle_threshold: 0.5, ..params.clone() };
    let summary = validation.measure(Measures::REGIONS, &params, false, &thresholds, run)?;
    let scores: Vec<f64> = summary.rows.iter().filter_map(|row| Some(row.regions?.fop.f())).collect();
    let smoothed = scores.array_windows().map(|[before, here, after]| before + 2.0 * here + after);
    let best = smoothed.zip(&thresholds[1..]).max_by(|a, b| a.0.total_cmp(&b.0));
    Ok(*best.expect("there are thresholds").1)
}
