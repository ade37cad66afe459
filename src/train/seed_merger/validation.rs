//! Scores settings on held-out samples.

use std::sync::Arc;

use crate::eval::{Evaluator, Measures, Protocol, Summary, Truth};
use crate::io::Image;
use crate::seeds::{Dgs, DgsParams};
use crate::train::samples::{SampleFiles, map_samples};
use crate::{Representation, Result, Run, Threads, Weights};

/// Samples held in memory, and the model whose classifier is to be used on them.
pub(super) struct Validation<'a> {
    samples: Vec<Arc<(Image, Representation, Truth)>>,
    model: &'a Weights,
}

impl<'a> Validation<'a> {
    pub(super) fn read(files: &[SampleFiles], model: &'a Weights, run: &Run<'_>) -> Result<Self> {
        let samples = map_samples(files, run, |sample| {
            Ok(Arc::new((sample.image, sample.representation, Truth::new(sample.truth)?)))
        })?;
        Ok(Self { samples, model })
    }

    /// The first `count` samples, or all if there are fewer.
    pub(super) fn first(&self, count: usize) -> Self {
        Self { samples: self.samples.iter().take(count).cloned().collect(), model: self.model }
    }

    /// All measures of the regions at `levels`.
    pub(super) fn score(
        &self,
        params: &DgsParams,
        crf: bool,
        levels: &[f32],
        run: &Run<'_>,
    ) -> Result<Summary> {
        self.measure(Measures::ALL, params, crf, levels, run)
    }

    pub(super) fn measure(
        &self,
        measures: Measures,
        params: &DgsParams,
        crf: bool,
        levels: &[f32],
        run: &Run<'_>,
    ) -> Result<Summary> {
        let dgs = Dgs::new(params.clone())?.with_classifier(self.model)?;
        let evaluator = Evaluator::new(Protocol { measures, ..Protocol::default() })?;
        let (single, memory_limit) = (Threads::single(), run.memory_limit());
        let mut images = Vec::new();
        for batch in self.samples.chunks(4 * run.threads().count()) {
            let counts = run.threads().map(batch, |sample| {
                let (image, representation, truth) = &**sample;
                let run = Run::new(&single).with_memory_limit(memory_limit);
                let seeded = dgs.prepare(image.view(), representation, None, &run)?;
                let labels = |&level: &f32| {
                    if crf { seeded.labels(level, &run) } else { seeded.unary_labels(level, &run) }
                };
                let mut counts = evaluator.partitions(
                    truth,
                    &levels.iter().map(labels).collect::<Result<Vec<_>>>()?,
                    &run,
                )?;
                counts.thresholds = levels.iter().map(|&level| level.into()).collect();
                Ok(counts)
            });
            images.extend(counts.into_iter().collect::<Result<Vec<_>>>()?);
            run.checkpoint(images.len(), self.samples.len())?;
        }
        evaluator.summarize(&images)
    }
}
