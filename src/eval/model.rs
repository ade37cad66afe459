//! A model, run in place.

use std::path::Path;

use super::results::blame;
use super::{Evaluator, ImageCounts, Report, ResultKind, Truth};
use crate::io::Limits;
use crate::io::truth::{Unpaired, pair_images_with};
use crate::segmenter::{Analysis, ImageFile, Method, Segmenter};
use crate::{Result, Run};

impl Evaluator {
    /// Segments each image in the folder `images`, and scores it against the folder `truth`.
    ///
    /// A hierarchy is scored by its contour map. The other methods run again with each of the protocol's
    /// thresholds as their level, so a dozen thresholds suit them better than the default 99.
    ///
    /// # Errors
    /// [`Error::File`](crate::Error::File), naming the file, if one lacks its partner, is damaged or has the wrong
    /// size; whatever `run` refuses.
    pub fn model(
        &self,
        segmenter: &Segmenter,
        images: &Path,
        truth: &Path,
        unpaired: Unpaired,
        run: &Run<'_>,
    ) -> Result<Report> {
        let pairs = pair_images_with(images, truth, unpaired)?;
        let files: Vec<_> =
            pairs.iter().map(|pair| ImageFile { image: pair.file.clone(), mask: None }).collect();
        let kind =
            if segmenter.params().method == Method::Hierarchy { ResultKind::Ucm } else { ResultKind::Labels };
        let score = |index: usize, analysis: Analysis<'_>, run: &Run<'_>| {
            let truth = Truth::read(&pairs[index].truth)?;
            self.analysis(&truth, &analysis, kind, run).map_err(|cause| blame(&pairs[index], cause))
        };
        let mut scored = Vec::with_capacity(pairs.len());
        let keep = |index: usize, counts: Result<_>| {
            counts.map(|counts| scored.push((pairs[index].stem.clone(), counts)))
        };
        segmenter.analyse_files(&files, Limits::default(), run, score, keep)?;
        Report::new(self, kind, scored)
    }

    fn analysis(
        &self,
        truth: &Truth,
        analysis: &Analysis<'_>,
        kind: ResultKind,
        run: &Run<'_>,
    ) -> Result<ImageCounts> {
        truth.size().require("image", analysis.image().size())?;
        if kind == ResultKind::Ucm {
            return self.contour_map(truth, analysis.hierarchy()?.contour_map(run)?.view(), run);
        }
        let thresholds = self.protocol().thresholds.clone();
        let levels: Vec<f32> = thresholds.iter().map(|&threshold| threshold as f32).collect();
        Ok(ImageCounts { thresholds, ..self.partitions(truth, &analysis.levels(&levels, run)?, run)? })
    }
}
