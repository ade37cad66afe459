//! From the counts of each image to the scores of a data set.

use serde::Serialize;

use super::curve::{average_precision, best_between, first_best};
use super::{BoundaryCounts, ImageCounts, PrecisionRecall, RegionScores};
use crate::{Error, Result};

/// One measure of a data set. ODS and OIS both pick thresholds on the scored images, so neither is held out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The score at the best single threshold.
    pub ods: f64,
    /// The score when each image has its own best threshold.
    pub ois: f64,
    /// Average precision, for F_b and F_op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ap: Option<f64>,
    /// For covering, the score when each human region has its own best threshold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<f64>,
    /// The threshold of `ods`. For F_b it may lie between two listed ones.
    pub ods_threshold: f64,
    /// The precision and recall of `ods`, for F_b and F_op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ods_point: Option<PrecisionRecall>,
    /// The precision and recall of `ois`, for F_b and F_op.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ois_point: Option<PrecisionRecall>,
}

/// The figures of a data set at one threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The threshold, or the partition's number.
    pub threshold: f64,
    /// The counts, summed over the images.
    pub boundary: Option<BoundaryCounts>,
    /// The means over the images, with covering weighted by annotators and pixels.
    pub regions: Option<RegionScores>,
}

/// The scores of a data set. A measure that was not taken is `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Boundaries.
    pub fb: Option<Score>,
    /// Objects and parts.
    pub fop: Option<Score>,
    /// The covering of the human regions.
    pub covering: Option<Score>,
    /// The probabilistic Rand index.
    pub pri: Option<Score>,
    /// The variation of information, in bits. Lower is better.
    pub vi: Option<Score>,
    /// The figures at each threshold.
    #[serde(skip)]
    pub rows: Vec<Row>,
}

impl Summary {
    pub(super) fn new(images: &[ImageCounts]) -> Result<Self> {
        let first = require_alike(images)?;
        let (has_boundary, has_regions) = (!first.boundary.is_empty(), !first.regions.is_empty());
        let row = |(index, &threshold)| Row {
            threshold,
            boundary: has_boundary.then(|| images.iter().map(|image| image.boundary[index]).sum()),
            regions: has_regions.then(|| mean_regions(images, |image| image.regions[index])),
        };
        let rows: Vec<Row> = first.thresholds.iter().enumerate().map(row).collect();
        let regions = |score: &dyn Fn() -> Score| has_regions.then(score);
        Ok(Self {
            fb: has_boundary.then(|| boundary_score(images, &rows)),
            fop: regions(&|| {
                let (threshold, ods, ois) = best_regions(images, &rows, |scores| scores.fop.f());
                let curve: Vec<_> = rows.iter().filter_map(|row| Some(row.regions?.fop)).collect();
                Score::of_curve(threshold, ods.fop, ois.fop, &curve)
            }),
            covering: regions(&|| {
                let (threshold, ods, ois) = best_regions(images, &rows, |scores| scores.covering);
                let best = Some(weighted_mean(images, images.iter().map(|image| image.best_covering)));
                Score { best, ..Score::plain(threshold, ods.covering, ois.covering) }
            }),
            pri: regions(&|| {
                let (threshold, ods, ois) = best_regions(images, &rows, |scores| scores.pri);
                Score::plain(threshold, ods.pri, ois.pri)
            }),
            vi: regions(&|| {
                let (threshold, ods, ois) = best_regions(images, &rows, |scores| -scores.vi);
                Score::plain(threshold, ods.vi, ois.vi)
            }),
            rows,
        })
    }

    /// F_b, F_op, covering, PRI and VI, in that order.
    pub fn scores(&self) -> [Option<Score>; 5] {
        [self.fb, self.fop, self.covering, self.pri, self.vi]
    }
}

impl Score {
    fn plain(ods_threshold: f64, ods: f64, ois: f64) -> Self {
        Self { ods, ois, ap: None, best: None, ods_threshold, ods_point: None, ois_point: None }
    }

    fn of_curve(
        threshold: f64,
        ods: PrecisionRecall,
        ois: PrecisionRecall,
        curve: &[PrecisionRecall],
    ) -> Self {
        let ap = Some(average_precision(curve));
        Self { ap, ods_point: Some(ods), ois_point: Some(ois), ..Self::plain(threshold, ods.f(), ois.f()) }
    }
}

fn require_alike(images: &[ImageCounts]) -> Result<&ImageCounts> {
    let first = images.first().filter(|first| !first.thresholds.is_empty());
    let first = first.ok_or_else(|| Error::invalid("images", "is empty"))?;
    let length = |taken: bool| if taken { first.thresholds.len() } else { 0 };
    let lengths = (length(!first.boundary.is_empty()), length(!first.regions.is_empty()));
    let differs = |image: &ImageCounts| {
        image.thresholds != first.thresholds || (image.boundary.len(), image.regions.len()) != lengths
    };
    match images.iter().position(differs) {
        Some(index) => Err(Error::invalid(
            "images",
            format!("must all have the same thresholds and measures, but number {index} differs"),
        )),
        None => Ok(first),
    }
}

fn boundary_score(images: &[ImageCounts], rows: &[Row]) -> Score {
    let curve: Vec<_> = rows.iter().filter_map(|row| Some(row.boundary?.precision_recall())).collect();
    let (threshold, ods) = best_between(&images[0].thresholds, &curve);
    let best = |image: &ImageCounts| *first_best(&image.boundary, |counts| counts.precision_recall().f());
    let ois: BoundaryCounts = images.iter().map(best).sum();
    Score::of_curve(threshold, ods, ois.precision_recall(), &curve)
}

/// By `merit`: the best threshold, the scores there, and the mean of each image's best scores.
fn best_regions(
    images: &[ImageCounts],
    rows: &[Row],
    merit: fn(&RegionScores) -> f64,
) -> (f64, RegionScores, RegionScores) {
    let shared = rows.iter().filter_map(|row| Some((row.threshold, row.regions?)));
    let (threshold, ods) = first_best(shared, |(_, scores)| merit(scores));
    (threshold, ods, mean_regions(images, |image| *first_best(&image.regions, |scores| merit(scores))))
}

fn mean_regions(images: &[ImageCounts], pick: impl Fn(&ImageCounts) -> RegionScores) -> RegionScores {
    let picked: Vec<RegionScores> = images.iter().map(pick).collect();
    let mean =
        |measure: fn(&RegionScores) -> f64| picked.iter().map(measure).sum::<f64>() / picked.len() as f64;
    RegionScores {
        fop: PrecisionRecall::mean(picked.iter().map(|scores| scores.fop)),
        covering: weighted_mean(images, picked.iter().map(|scores| scores.covering)),
        pri: mean(|scores| scores.pri),
        vi: mean(|scores| scores.vi),
    }
}

fn weighted_mean(images: &[ImageCounts], values: impl Iterator<Item = f64>) -> f64 {
    let sum: f64 = images.iter().zip(values).map(|(image, value)| image.weight * value).sum();
    sum / images.iter().map(|image| image.weight).sum::<f64>()
}
