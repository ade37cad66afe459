//! The hierarchy of an image, at the image's size.

use std::sync::OnceLock;

use super::scene::Scene;
use super::{Granularity, Segmenter};
use crate::hierarchy::{Hierarchy, HierarchyParams, Refitted, Source};
use crate::{LabelMap, Representation, Result, Run, Threads};

pub(super) enum Tree {
    /// Of an image that the network saw as it is.
    Plain(Hierarchy),
    /// Most callers want only a cut, so the leaves are painted when first asked for.
    Fitted { fitted: Box<Refitted>, painted: OnceLock<Hierarchy>, threads: Threads },
}

impl Tree {
    pub fn build(
        segmenter: &Segmenter,
        scene: &Scene<'_>,
        representation: &Representation,
        run: &Run<'_>,
    ) -> Result<Self> {
        let params = &segmenter.params;
        let mut settings = HierarchyParams::default();
        settings.superpixels = (settings.superpixels as f32 * params.detail.max(1.0).powi(2)) as usize;
        if scene.is_blank() {
            // A network finds faint edges even there, which come of its own padding.
            settings.superpixels = 1;
        }
        settings.min_size = scene.working_area(params.min_size);
        let mask = scene.working_mask();
        let source = Source::representation(scene.working_image(), representation);
        let source = mask.as_ref().map_or(source, |mask| source.with_mask(mask.view()));
        let working = segmenter.builder.with_params(settings)?.build(source, &run.part(0.0, 0.5))?;
        if scene.is_plain() {
            return Ok(Self::Plain(working));
        }
        // Giving a pixel to the wrong leaf shows in every cut below the level at which the two meet.
        let leaves = scene.enlarge(working.leaves(), &working.meeting_levels(), &run.part(0.5, 0.9))?;
        let fitted = Box::new(working.refit_spans(leaves, params.min_size, run)?);
        Ok(Self::Fitted { fitted, painted: OnceLock::new(), threads: run.threads().clone() })
    }

    pub fn labels(&self, granularity: Granularity, threads: &Threads) -> Result<LabelMap> {
        let cut = |hierarchy: &Hierarchy| match granularity {
            Granularity::Level(level) => hierarchy.cut(level),
            Granularity::Regions(count) => hierarchy.cut_to(count),
        };
        match self {
            Self::Plain(hierarchy) => Ok(cut(hierarchy)?.into_labels()),
            Self::Fitted { fitted, .. } => fitted.labels(cut, threads),
        }
    }

    pub fn hierarchy(&self) -> &Hierarchy {
        match self {
            Self::Plain(hierarchy) => hierarchy,
            Self::Fitted { fitted, painted, threads } => painted.get().unwrap_or_else(|| {
                // Painted outside the lock: a thread that waits for the pool may take up a job that comes here too.
                let hierarchy = fitted.to_hierarchy(threads);
                painted.get_or_init(|| hierarchy)
            }),
        }
    }

    pub fn into_hierarchy(self) -> Hierarchy {
        match self {
            Self::Plain(hierarchy) => hierarchy,
            Self::Fitted { fitted, painted, threads } => {
                painted.into_inner().unwrap_or_else(|| fitted.to_hierarchy(&threads))
            }
        }
    }
}
