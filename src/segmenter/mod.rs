//! Image in, regions out: a network and the stages after it, for photographs of any size.
//!
//! The [crate's page](crate) has an example.

mod analysis;
mod fit;
mod many;
mod network;
mod params;
mod scene;
mod tree;

use std::sync::Arc;

use crate::hierarchy::{Hierarchy, HierarchyBuilder};
use crate::seeds::Dgs;
use crate::{LabelMap, Representation, Result, Run, Weights};
pub use analysis::Analysis;
#[cfg(feature = "io")]
pub use many::ImageFile;
pub use network::Network;
pub use params::{Granularity, Method, SegmenterParams};
pub(crate) use scene::Scene;
pub use scene::{Input, working_size};

/// The share of an image's work that is done when it is resized, when the network has run, and when it is analysed.
const MILESTONES: [f32; 3] = [0.05, 0.5, 0.8];

/// Splits images into regions. It does not change once made, and threads may share it.
///
/// Its label maps have the size of the image and 4-connected regions, numbered from 0 in reading order.
#[derive(Clone)]
pub struct Segmenter {
    network: Arc<dyn Network>,
    params: SegmenterParams,
    builder: HierarchyBuilder,
    dgs: Dgs,
}

impl Segmenter {
    /// Loads a built-in model, such as `fast` or `best`, or a model file.
    ///
    /// # Errors
    /// As [`RepresentationNet::load`](crate::net::RepresentationNet::load) and [`Self::new`].
    #[cfg(feature = "nn")]
    pub fn load(
        name_or_path: impl AsRef<std::path::Path>,
        options: &crate::net::NetOptions,
        params: SegmenterParams,
        run: &Run<'_>,
    ) -> Result<Self> {
        Self::new(Arc::new(crate::net::RepresentationNet::load(name_or_path, options, run)?), params)
    }

    /// Puts the later stages behind a network, which several segmenters may share.
    ///
    /// # Errors
    /// [`Invalid`](crate::Error::Invalid) for a setting out of range;
    /// [`BadWeights`](crate::Error::BadWeights) if the network's weights for the later stages are damaged.
    pub fn new(network: Arc<dyn Network>, params: SegmenterParams) -> Result<Self> {
        params.check()?;
        let none = Weights::default();
        let weights = network.weights().unwrap_or(&none);
        let (builder, dgs) =
            (HierarchyBuilder::default().with_weights(weights)?, Dgs::from_weights(weights)?);
        Ok(Self { network, params, builder, dgs })
    }

    /// The settings.
    pub fn params(&self) -> &SegmenterParams {
        &self.params
    }

    /// The regions of an [`ImageView`](crate::ImageView), or of an [`Input`] with a mask.
    ///
    /// # Errors
    /// As [`Self::analyse`] and [`Analysis::labels`].
    pub fn segment<'a>(
        &self,
        input: impl Into<Input<'a>>,
        granularity: Granularity,
        run: &Run<'_>,
    ) -> Result<LabelMap> {
        granularity.check(self.params.method)?;
        let analysed = MILESTONES[2];
        self.analyse(input.into(), &run.part(0.0, analysed))?.labels(granularity, &run.part(analysed, 1.0))
    }

    /// The hierarchy of an image, at the image's size. Its cuts are what [`Self::segment`] gives.
    ///
    /// # Errors
    /// As [`Self::analyse`] and [`Analysis::hierarchy`].
    pub fn hierarchy<'a>(&self, input: impl Into<Input<'a>>, run: &Run<'_>) -> Result<Hierarchy> {
        self.params.method.require_hierarchy()?;
        self.analyse(input.into(), run)?.into_hierarchy()
    }

    /// Does the work that every granularity of one image shares.
    ///
    /// # Errors
    /// [`SizeMismatch`](crate::Error::SizeMismatch) for a mask of another size; [`Invalid`](crate::Error::Invalid)
    /// for a sample that is not finite; [`MemoryLimit`](crate::Error::MemoryLimit) and
    /// [`Cancelled`](crate::Error::Cancelled) as `run` decides; and whatever the network reports.
    pub fn analyse<'a>(&'a self, input: Input<'a>, run: &Run<'_>) -> Result<Analysis<'a>> {
        self.analyse_with(input, run, |scene, run| Ok(self.represent(&[scene], run)?.remove(0)))
    }

    /// As [`Self::analyse`], with `represent` in place of the network.
    pub(crate) fn analyse_with<'a>(
        &'a self,
        input: Input<'a>,
        run: &Run<'_>,
        represent: impl FnOnce(&Scene<'_>, &Run<'_>) -> Result<Representation>,
    ) -> Result<Analysis<'a>> {
        let [resized, represented, _] = MILESTONES.map(|share| share / MILESTONES[2]);
        let scene = Scene::new(input, self.params.detail, &run.part(0.0, resized))?;
        let representation = represent(&scene, &run.part(resized, represented))?;
        Analysis::new(self, scene, representation, &run.part(represented, 1.0))
    }

    fn represent(&self, scenes: &[&Scene<'_>], run: &Run<'_>) -> Result<Vec<Representation>> {
        let images: Vec<_> = scenes.iter().map(|scene| scene.working_image()).collect();
        let representations = self.network.represent_batch(&images, run)?;
        if representations.len() != images.len() {
            let problem = format!("gave {} results for {} images", representations.len(), images.len());
            return Err(crate::Error::invalid("network", problem));
        }
        Ok(representations)
    }
}
