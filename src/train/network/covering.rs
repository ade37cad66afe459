//! How well the regions of a network under training cover the validation images' segments.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::data::Crop;
use crate::eval::{Evaluator, ImageCounts, Measures, Protocol, Truth, even_thresholds};
use crate::hierarchy::{Hierarchy, HierarchyBuilder, Source};
use crate::{ImageView, LabelMap, Representation, Result, Run, Weights};

const LEVELS: usize = 19;

/// The covering of the labelled pixels by the method `hierarchy`, as the BSDS500 benchmark defines it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Covering {
    /// At the default level.
    pub default: f64,
    /// At `best_level`.
    pub best: f64,
    /// The best of the levels 0.05, 0.1, …, 0.95.
    pub best_level: f64,
}

pub(super) struct Judge {
    builder: HierarchyBuilder,
    evaluator: Evaluator,
}

impl Judge {
    pub fn new(model: &Weights) -> Result<Self> {
        let protocol = Protocol {
            measures: Measures::REGIONS,
            thresholds: even_thresholds(LEVELS),
            ..Protocol::default()
        };
        Ok(Self {
            builder: HierarchyBuilder::default().with_weights(model)?,
            evaluator: Evaluator::new(protocol)?,
        })
    }

    /// Nothing, if no pixel is labelled.
    pub fn count(
        &self,
        crop: &Crop,
        representation: &Representation,
        run: &Run<'_>,
    ) -> Result<Option<ImageCounts>> {
        let known = Array2::from_shape_fn(crop.size.shape(), |at| {
            crop.truth.iter().all(|truth| truth[at] != LabelMap::NONE)
        });
        if !known.iter().any(|&known| known) {
            return Ok(None);
        }
        // Covering does not depend on where pixels lie, so the labelled ones can be laid in a row.
        let in_a_row = |labels: ArrayView2<'_, u32>| {
            let kept = labels.iter().zip(&known).filter(|(_, known)| **known).map(|(&label, _)| label);
            LabelMap::from_labels(Array1::from_iter(kept).insert_axis(Axis(0)).view())
        };
        let truth = Truth::new(Vec::from_iter(crop.truth.iter().map(|truth| in_a_row(truth.view()))))?;
        let source = Source::representation(ImageView::rgb(&crop.rgb, crop.size)?, representation);
        let (hierarchy, thresholds) =
            (self.builder.build(source, run)?, self.evaluator.protocol().thresholds.clone());
        let cut = |&level: &f64| Ok(in_a_row(hierarchy.cut(level as f32)?.labels().view()));
        let cuts = run.threads().map(&thresholds, cut).into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Some(ImageCounts { thresholds, ..self.evaluator.partitions(&truth, &cuts, run)? }))
    }

    pub fn covering(&self, counts: &[ImageCounts]) -> Result<Covering> {
        let summary = self.evaluator.summarize(counts)?;
        let default = summary.rows.iter().find(|row| row.threshold == f64::from(Hierarchy::DEFAULT_LEVEL));
        let (default, best) =
            default.and_then(|row| row.regions).zip(summary.covering).expect("regions are scored");
        Ok(Covering { default: default.covering, best: best.ods, best_level: best.ods_threshold })
    }
}
