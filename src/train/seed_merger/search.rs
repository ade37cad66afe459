//! Chooses settings by their scores.

use super::validation::Validation;
use crate::eval::Measures;
use crate::seeds::DgsParams;
use crate::{Result, Run};

/// Two settings that act together, and so are searched on one grid.
struct Grid {
    settings: fn(&mut DgsParams) -> [&mut f32; 2],
    /// Whether the score is taken after the CRF.
    crf: bool,
}

const GRIDS: [Grid; 3] = [
    Grid {
        settings: |all| [&mut all.likelihood.representation_weight, &mut all.likelihood.geodesic_weight],
        crf: false,
    },
    Grid {
        settings: |all| [&mut all.smoothing.bilateral_weight, &mut all.smoothing.spatial_weight],
        crf: true,
    },
    Grid {
        settings: |all| {
            let smoothing = &mut all.smoothing;
            [
                &mut smoothing.bilateral_sigma,
                smoothing.colour_sigma.as_mut().unwrap_or(&mut smoothing.embedding_sigma),
            ]
        },
        crf: true,
    },
];
/// What each setting is multiplied by. The present value comes first.
const FACTORS: [f32; 3] = [1.0, 0.5, 2.0];
/// The level that suits F_b, and the one that suits F_op.
const LEVELS: [f32; 2] = [0.35, 0.5];
/// A smaller gain in F_b + F_op is noise, and changes no setting.
const MIN_GAIN: f64 = 0.002;

/// Tries C_r against C_g, then the CRF's weights, then its sigmas, each at half and twice its value in `params`.
pub(super) fn best_settings(
    validation: &Validation<'_>,
    mut params: DgsParams,
    run: &Run<'_>,
) -> Result<DgsParams> {
    let trials = (GRIDS.len() * FACTORS.len().pow(2)) as f32;
    let mut done = 0.0;
    for grid in GRIDS {
        let centre = params.clone();
        let mut to_beat = f64::MIN;
        for factors in FACTORS.into_iter().flat_map(|a| FACTORS.map(|b| [a, b])) {
            let run = run.part(done / trials, (done + 1.0) / trials);
            done += 1.0;
            let mut trial = centre.clone();
            (grid.settings)(&mut trial).into_iter().zip(factors).for_each(|(value, factor)| *value *= factor);
            let present = factors == [1.0, 1.0];
            if !present && (trial == centre || crate::seeds::Dgs::new(trial.clone()).is_err()) {
                continue;
            }
            let summary = validation.score(&trial, grid.crf, &LEVELS, &run)?;
            let score: f64 = [summary.fb, summary.fop].into_iter().flatten().map(|score| score.ods).sum();
            if score > to_beat {
                (params, to_beat) = (trial, if present { score + MIN_GAIN } else { score });
            }
        }
    }
    Ok(params)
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
