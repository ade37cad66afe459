//! From what the network saw to regions at the image's size.

use super::scene::Scene;
use super::tree::Tree;
use super::{Granularity, Method, Segmenter};
use crate::algo::components::absorb_specks;
use crate::hierarchy::Hierarchy;
use crate::{ImageView, LabelMap, Representation, Result, Run};

/// A piece that fitting cuts off a region joins a neighbour, unless it covers so many working pixels.
const SPECK_AREA: usize = 32;

/// An image that a [`Segmenter`] has looked at, ready to give regions at any granularity.
pub struct Analysis<'a> {
    segmenter: &'a Segmenter,
    scene: Scene<'a>,
    representation: Representation,
    tree: Option<Tree>,
}

impl<'a> Analysis<'a> {
    pub(super) fn new(
        segmenter: &'a Segmenter,
        scene: Scene<'a>,
        representation: Representation,
        run: &Run<'_>,
    ) -> Result<Self> {
        scene.working_image().size().require("representation", representation.size())?;
        let wanted = segmenter.params.method == Method::Hierarchy;
        let tree = wanted.then(|| Tree::build(segmenter, &scene, &representation, run)).transpose()?;
        run.checkpoint(1, 1)?;
        Ok(Self { segmenter, scene, representation, tree })
    }

    /// The image, as 8-bit RGB.
    pub fn image(&self) -> ImageView<'_> {
        self.scene.image()
    }

    /// The image as the network saw it, at the working size.
    pub fn working_image(&self) -> ImageView<'_> {
        self.scene.working_image()
    }

    /// What the network saw, at the working size.
    pub fn representation(&self) -> &Representation {
        &self.representation
    }

    /// The hierarchy, at the size of the image.
    ///
    /// # Errors
    /// [`Invalid`](crate::Error::Invalid) unless the method is [`Method::Hierarchy`].
    pub fn hierarchy(&self) -> Result<&Hierarchy> {
        self.tree().map(Tree::hierarchy)
    }

    /// Gives up the hierarchy.
    ///
    /// # Errors
    /// As [`Self::hierarchy`].
    pub fn into_hierarchy(self) -> Result<Hierarchy> {
        self.tree.map(Tree::into_hierarchy).ok_or_else(|| self.segmenter.params.method.lacks_hierarchy())
    }

    /// The regions at one granularity.
    ///
    /// # Errors
    /// As [`Granularity::check`]; [`MemoryLimit`](crate::Error::MemoryLimit) and
    /// [`Cancelled`](crate::Error::Cancelled) as `run` decides.
    pub fn labels(&self, granularity: Granularity, run: &Run<'_>) -> Result<LabelMap> {
        match granularity {
            Granularity::Level(level) => Ok(self.levels(&[level], run)?.remove(0)),
            Granularity::Regions(_) => {
                let labels = self.tree()?.labels(granularity, run.threads())?;
                run.checkpoint(1, 1).map(|()| labels)
            }
        }
    }

    /// The regions at each of several levels. For the `dgs` methods this finds and scores the seeds only once.
    ///
    /// # Errors
    /// As [`Self::labels`].
    pub fn levels(&self, levels: &[f32], run: &Run<'_>) -> Result<Vec<LabelMap>> {
        let method = self.segmenter.params.method;
        levels.iter().try_for_each(|&level| Granularity::Level(level).check(method))?;
        run.require_memory("the label maps", &[levels.len(), self.image().size().area(), size_of::<u32>()])?;
        let maps = match &self.tree {
            Some(tree) => {
                levels.iter().map(|&level| tree.labels(Granularity::Level(level), run.threads())).collect()
            }
            None => self.dgs_levels(levels, run),
        }?;
        run.checkpoint(1, 1).map(|()| maps)
    }

    fn tree(&self) -> Result<&Tree> {
        self.tree.as_ref().ok_or_else(|| self.segmenter.params.method.lacks_hierarchy())
    }

    fn dgs_levels(&self, levels: &[f32], run: &Run<'_>) -> Result<Vec<LabelMap>> {
        let step =
            |from: f32, to: f32| run.part(from / (levels.len() + 1) as f32, to / (levels.len() + 1) as f32);
        let (image, mask) = (self.scene.working_image(), self.scene.working_mask());
        let seeded = self.segmenter.dgs.prepare(
            image,
            &self.representation,
            mask.as_ref().map(|mask| mask.view()),
            &step(0.0, 1.0),
        )?;
        let at_level = |(index, &level): (usize, &f32)| {
            let run = step(index as f32 + 1.0, index as f32 + 2.0);
            let labels = match self.segmenter.params.method {
                Method::DgsUnary => seeded.unary_labels(level, &run.part(0.0, 0.7)),
                _ => seeded.labels(level, &run.part(0.0, 0.7)),
            };
            self.at_full_size(labels?, &run.part(0.7, 1.0))
        };
        levels.iter().enumerate().map(at_level).collect()
    }

    fn at_full_size(&self, working: LabelMap, run: &Run<'_>) -> Result<LabelMap> {
        let min_size = self.segmenter.params.min_size;
        if self.scene.is_plain() {
            return Ok(if min_size > 1 { absorb_specks(&working, min_size) } else { working });
        }
        let mut labels = self.scene.enlarge(&working, &|_, _| 1.0, run)?;
        let speck = (SPECK_AREA * labels.size().area()).div_ceil(working.size().area());
        let origins = labels.split();
        let transparent = |piece: u32| origins[piece as usize] == Hierarchy::APART;
        let count = labels.absorb_specks(origins.len(), min_size.max(speck), transparent);
        Ok(LabelMap::from_dense(labels.paint(run.threads()), count))
    }
}
