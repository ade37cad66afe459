//! Average precision, by the protocol of Hariharan et al. (ECCV 2014).

use serde::Serialize;

use super::{Comparison, mean};
use crate::eval::PrecisionRecall;
use crate::sds::Category;

/// The overlaps that a correct detection must exceed, for each entry of [`AveragePrecision::by_overlap`].
pub const OVERLAPS: [f64; 9] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];
const HALF: usize = 4;
const SEVEN_TENTHS: usize = 6;
const MASKS: usize = 0;
const BOXES: usize = 1;

/// Average precisions, in 0..=1.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AveragePrecision {
    /// At an overlap of 0.5.
    pub at_50: f64,
    /// At 0.7.
    pub at_70: f64,
    /// The mean over [`OVERLAPS`]: AP_vol.
    pub volume: f64,
    /// At each of those.
    pub by_overlap: [f64; 9],
}

impl AveragePrecision {
    fn new(at: impl Fn(usize) -> f64) -> Self {
        let by_overlap: [f64; 9] = std::array::from_fn(at);
        Self {
            at_50: by_overlap[HALF],
            at_70: by_overlap[SEVEN_TENTHS],
            volume: mean(by_overlap.into_iter()),
            by_overlap,
        }
    }
}

/// The scores of one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassScores {
    /// The class.
    #[serde(flatten)]
    pub category: Category,
    /// How many objects of it there are.
    pub objects: usize,
    /// By the overlap of masks.
    pub ap_r: AveragePrecision,
    /// By the overlap of boxes.
    pub ap_b: AveragePrecision,
    /// The precision-recall curve by masks at an overlap of 0.5, with a point for each correct detection.
    pub pr_r: Vec<PrecisionRecall>,
    /// The same by boxes.
    pub pr_b: Vec<PrecisionRecall>,
}

/// The scores of a data set.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DetectionScores {
    /// The mean over the classes, by masks.
    pub ap_r: AveragePrecision,
    /// The mean over the classes, by boxes.
    pub ap_b: AveragePrecision,
    /// Each class that has an object.
    pub classes: Vec<ClassScores>,
}

impl DetectionScores {
    /// The scores of `images`, whose objects and results are of `classes`.
    pub fn of(images: &[Comparison], classes: &[Category]) -> Self {
        let score = |(class, category): (usize, &Category)| {
            let objects =
                images.iter().flat_map(|image| &image.classes).filter(|&&other| other == class).count();
            let curves = |kind| OVERLAPS.map(|overlap| curve(images, (class, objects), kind, overlap));
            let (mut masks, mut boxes) = (curves(MASKS), curves(BOXES));
            (objects > 0).then(|| ClassScores {
                category: category.clone(),
                objects,
                ap_r: AveragePrecision::new(|at| area(&masks[at], objects)),
                ap_b: AveragePrecision::new(|at| area(&boxes[at], objects)),
                pr_r: std::mem::take(&mut masks[HALF]),
                pr_b: std::mem::take(&mut boxes[HALF]),
            })
        };
        let classes: Vec<_> = classes.iter().enumerate().filter_map(score).collect();
        Self {
            ap_r: AveragePrecision::new(|at| mean(classes.iter().map(|class| class.ap_r.by_overlap[at]))),
            ap_b: AveragePrecision::new(|at| mean(classes.iter().map(|class| class.ap_b.by_overlap[at]))),
            classes,
        }
    }
}

/// A point for each correct detection, with the highest precision at that or any higher recall.
fn curve(
    images: &[Comparison],
    (class, objects): (usize, usize),
    kind: usize,
    threshold: f64,
) -> Vec<PrecisionRecall> {
    let mut verdicts = Vec::new();
    for image in images {
        let mut unclaimed: Vec<usize> =
            (0..image.classes.len()).filter(|&at| image.classes[at] == class).collect();
        for result in image.results.iter().filter(|result| result.class == class) {
            let overlap = |place: &usize| result.overlaps[unclaimed[*place]][kind];
            let best = (0..unclaimed.len()).rev().max_by(|a, b| overlap(a).total_cmp(&overlap(b)));
            let claimed = best.filter(|place| overlap(place) > threshold);
            verdicts.push((result.score, claimed.map(|place| unclaimed.remove(place)).is_some()));
        }
    }
    verdicts.sort_by(|a, b| b.0.total_cmp(&a.0));
    let ranks = verdicts.iter().enumerate().filter(|(_, verdict)| verdict.1).map(|(before, _)| before + 1);
    let point = |(rank, correct): (usize, u32)| PrecisionRecall {
        precision: f64::from(correct) / rank as f64,
        recall: f64::from(correct) / objects as f64,
    };
    let mut points: Vec<_> = ranks.zip(1..).map(point).collect();
    for at in (1..points.len()).rev() {
        points[at - 1].precision = points[at - 1].precision.max(points[at].precision);
    }
    points
}

fn area(curve: &[PrecisionRecall], objects: usize) -> f64 {
    curve.iter().fold(0.0, |sum, point| sum + point.precision) / objects as f64
}
