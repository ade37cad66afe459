//! Precision-recall curves, read as the Berkeley benchmark reads them.

use serde::Serialize;

/// A point of a precision-recall curve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PrecisionRecall {
    /// The share of the result that is right.
    pub precision: f64,
    /// The share of the truth that was found.
    pub recall: f64,
}

impl PrecisionRecall {
    /// Their harmonic mean, or 0 if both are 0.
    pub fn f(&self) -> f64 {
        let sum = self.precision + self.recall;
        if sum == 0.0 { 0.0 } else { 2.0 * self.precision * self.recall / sum }
    }

    pub(super) fn mean(points: impl ExactSizeIterator<Item = Self>) -> Self {
        let count = points.len() as f64;
        let (precision, recall) =
            points.fold((0.0, 0.0), |sum, point| (sum.0 + point.precision, sum.1 + point.recall));
        Self { precision: precision / count, recall: recall / count }
    }
}

fn blend(from: f64, to: f64, share: f64) -> f64 {
    from + (to - from) * share
}

/// The first of `items`, of which there is at least one, with the largest `merit`.
pub(super) fn first_best<T>(items: impl IntoIterator<Item = T>, merit: impl Fn(&T) -> f64) -> T {
    let best = items.into_iter().reduce(|best, item| if merit(&item) > merit(&best) { item } else { best });
    best.expect("there is at least one threshold")
}

/// The threshold and point of largest F, among 100 points on each stretch of the curve.
pub(super) fn best_between(thresholds: &[f64], curve: &[PrecisionRecall]) -> (f64, PrecisionRecall) {
    let between = thresholds.windows(2).zip(curve.windows(2)).flat_map(|(thresholds, ends)| {
        (1..100).map(move |step| {
            let share = f64::from(step) / 99.0;
            let precision = blend(ends[0].precision, ends[1].precision, share);
            let recall = blend(ends[0].recall, ends[1].recall, share);
            (blend(thresholds[0], thresholds[1], share), PrecisionRecall { precision, recall })
        })
    });
    first_best(std::iter::once((thresholds[0], curve[0])).chain(between), |(_, point)| point.f())
}

/// The area under the curve, sampled at recalls of 0, 0.01, …, 1. Recalls that it does not reach count 0.
pub(super) fn average_precision(curve: &[PrecisionRecall]) -> f64 {
    let mut points = curve.to_vec();
    points.sort_by(|a, b| a.recall.total_cmp(&b.recall));
    points.dedup_by_key(|point| point.recall);
    let precision_at = |recall: f64| {
        let ends = points.windows(2).find(|ends| (ends[0].recall..=ends[1].recall).contains(&recall))?;
        let share = (recall - ends[0].recall) / (ends[1].recall - ends[0].recall);
        Some(blend(ends[0].precision, ends[1].precision, share))
    };
    (0..=100).map(|step| precision_at(f64::from(step) / 100.0).unwrap_or(0.0)).sum::<f64>() / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(points: &[(f64, f64)]) -> Vec<PrecisionRecall> {
        points.iter().map(|&(precision, recall)| PrecisionRecall { precision, recall }).collect()
    }

    #[test]
    fn the_best_point_may_lie_between_thresholds() {
        let (threshold, point) = best_between(&[0.2, 0.4], &curve(&[(0.2, 1.0), (1.0, 0.2)]));
        assert!((threshold - 0.3).abs() < 0.002 && (point.f() - 0.6).abs() < 1e-4);
    }

    #[test]
    fn only_the_observed_recalls_earn_precision() {
        // 26 samples, from 0.25 to 0.5, whose mean precision is 0.8.
        let short = curve(&[(0.6, 0.5), (1.0, 0.25), (0.1, 0.25)]);
        assert!((average_precision(&short) - 0.26 * 0.8).abs() < 1e-12);
        assert_eq!(average_precision(&short[..1]), 0.0);
    }
}
