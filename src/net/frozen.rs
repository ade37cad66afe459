//! The pretrained trunks that a model file leaves out.

use std::sync::Arc;

use candle_core::Tensor;

use super::decoder::Features;
use super::dinov2::{self, Dinov2};
use super::layers::Source;
use super::network::Trunk;
use super::ops::{Backend, Ops};
use super::resnet::{self, ResNet};
use super::stored::load_stored;
use super::{NetOptions, find_trunk};
use crate::{Result, Run, Size};

/// A trunk whose weights stay as they were published. Clones share them.
#[derive(Clone)]
pub(crate) enum Frozen {
    Dinov2(Arc<Dinov2>),
    ResNet(Arc<ResNet>),
}

impl Frozen {
    /// The frozen part of `trunk`, which must have one, from the hub or the trunk folder.
    pub fn fetch(trunk: Trunk, options: &NetOptions, backend: &Backend, run: &Run<'_>) -> Result<Self> {
        let find = |repository| find_trunk(repository, options.trunk_folder.as_deref(), run);
        let published = match trunk {
            Trunk::Dinov2 => dinov2::published(&find(dinov2::REPOSITORY)?)?,
            _ => resnet::published(&find(resnet::REPOSITORY)?)?,
        };
        load_stored(&published, backend, run.threads(), |source| Self::load(trunk, source))
    }

    pub fn load(trunk: Trunk, source: &mut dyn Source) -> Result<Self> {
        Ok(match trunk {
            Trunk::Dinov2 => Self::Dinov2(Arc::new(Dinov2::load(source)?)),
            _ => Self::ResNet(Arc::new(ResNet::load(source)?)),
        })
    }

    /// Its maps, finest first.
    pub fn forward(&self, ops: &Ops, pixels: &Tensor, run: &Run<'_>) -> Result<Vec<Features>> {
        match self {
            Self::Dinov2(dinov2) => {
                let size = Size::of(&pixels.dims()[1..]);
                let grid = Dinov2::grid(size);
                let stride = [size.height as f32 / grid.height as f32, size.width as f32 / grid.width as f32];
                Ok(vec![Features { maps: dinov2.forward(ops, pixels, run)?, stride }])
            }
            Self::ResNet(resnet) => resnet.forward(ops, pixels, run),
        }
    }
}
