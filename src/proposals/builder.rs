//! From a photograph to its scene, in one pass of the network.

use std::sync::Arc;

use super::Scene;
use crate::net::RepresentationNet;
use crate::segmenter::{Segmenter, SegmenterParams};
use crate::{ImageView, Result, Run, Size};

/// Makes the [`Scene`] of a photograph of any size. It does not change once made, and threads may share it.
#[derive(Clone)]
pub struct SceneBuilder {
    network: Arc<RepresentationNet>,
    segmenter: Segmenter,
}

impl SceneBuilder {
    /// The built-in model that the built-in proposer and detector are trained for.
    pub const MODEL: &str = "best";

    /// A builder that uses the hierarchy of `network`, and the maps of its trunk as features.
    ///
    /// # Errors
    /// [`BadWeights`](crate::Error::BadWeights) unless the trunk is DINOv2, as that of `best` is.
    pub fn new(network: Arc<RepresentationNet>) -> Result<Self> {
        network.require_semantic_trunk()?;
        Ok(Self { segmenter: Segmenter::new(network.clone(), SegmenterParams::default())?, network })
    }

    /// The scene of `image`, whose alpha is ignored.
    ///
    /// # Errors
    /// As [`Segmenter::analyse`].
    pub fn build(&self, image: ImageView<'_>, run: &Run<'_>) -> Result<Scene> {
        run.require_memory("the image", &[image.size().area(), 3])?;
        let rgb = image.to_rgb8()?;
        let opaque = ImageView::rgb(rgb.as_slice().expect("row-major"), Size::of(rgb.shape()))?;
        let mut features = None;
        let analysis = self.segmenter.analyse_with(opaque.into(), &run.part(0.0, 0.95), |seen, run| {
            let (representation, maps) = self.network.represent_with_features(seen.working_image(), run)?;
            features = Some(maps);
            Ok(representation)
        })?;
        let (edges, features) = (analysis.representation().edges(), features.expect("the network has run"));
        Scene::new(analysis.hierarchy()?, edges, features.view(), &run.part(0.95, 1.0))
    }
}
