//! The networks: one pass gives an image's embedding, distance to the nearest boundary, and edge strength.

mod catalogue;
pub(crate) mod decoder;
mod device;
pub(crate) mod dinov2;
pub(crate) mod frozen;
#[cfg(feature = "hub")]
mod hub;
pub(crate) mod layers;
pub(crate) mod mobilenet;
pub(crate) mod network;
pub(crate) mod ops;
pub(crate) mod pretrained;
mod repnet;
pub(crate) mod resnet;
mod semantic;
pub(crate) mod stored;
#[cfg(test)]
pub(crate) mod tests;

use std::path::{Path, PathBuf};

use candle_core::Tensor;
use ndarray::{Array2, Array3};

use crate::{Embedding, ImageView, Representation, Result, Run, Size, Weights};
pub(crate) use catalogue::find_trunk;
pub use catalogue::{MODEL_NAMES, find_model};
use decoder::EMBEDDING_STRIDE;
pub use device::Device;
use layers::spending;
use network::Network;
use ops::{Backend, Planes};

/// A GPU takes images in batches of about this many pixels; more gains nothing.
const BATCH_PIXELS: usize = 1 << 22;

/// How a network is loaded.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct NetOptions {
    /// Where it runs.
    pub device: Device,
    /// On CUDA, compute in half precision. The CPU ignores this.
    pub half: bool,
    /// A folder with the pretrained trunk's `model.safetensors`, for models that need one. Without it the trunk
    /// is downloaded from the Hugging Face hub on first use, and kept in the user's cache folder.
    pub trunk_folder: Option<PathBuf>,
}

/// A trained network. It does not change once loaded, and threads may share it.
pub struct RepresentationNet {
    pub(crate) network: Network,
    pub(crate) backend: Backend,
    weights: Weights,
    device: Device,
}

impl RepresentationNet {
    /// Loads a built-in model (see [`MODEL_NAMES`]) or a model file. `run` follows the download of a trunk.
    ///
    /// # Errors
    /// As [`find_model`] and [`Self::from_weights`].
    pub fn load(name_or_path: impl AsRef<Path>, options: &NetOptions, run: &Run<'_>) -> Result<Self> {
        Self::from_weights(find_model(name_or_path)?, options, run)
    }

    /// Builds the network that `weights` describe.
    ///
    /// # Errors
    /// [`BadWeights`](crate::Error::BadWeights) if they are incomplete; [`File`](crate::Error::File) if the trunk cannot be
    /// had; [`Device`](crate::Error::Device) or [`Unsupported`](crate::Error::Unsupported) if the device cannot.
    pub fn from_weights(weights: Weights, options: &NetOptions, run: &Run<'_>) -> Result<Self> {
        let (device, backend) = options.device.open(options.half)?;
        let network = Network::stored(&weights, options, &backend, run)?;
        Ok(Self { network, backend, weights, device })
    }

    /// The model file, which also holds what the later stages have learned.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// Where the network runs; never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.device
    }

    /// Runs the network on `image` at its own size. The built-in models are trained for about 481×321 pixels.
    ///
    /// # Errors
    /// [`MemoryLimit`](crate::Error::MemoryLimit), [`OutOfMemory`](crate::Error::OutOfMemory) on a GPU, or
    /// [`Cancelled`](crate::Error::Cancelled); the network stays usable after each.
    pub fn represent(&self, image: ImageView<'_>, run: &Run<'_>) -> Result<Representation> {
        Ok(self.represent_batch(&[image], run)?.remove(0))
    }

    /// As [`Self::represent`] for each image. On a GPU, neighbours of one size share a pass.
    ///
    /// # Errors
    /// As [`Self::represent`].
    pub fn represent_batch(&self, images: &[ImageView<'_>], run: &Run<'_>) -> Result<Vec<Representation>> {
        let mut done = Vec::with_capacity(images.len());
        for alike in images.chunk_by(|a, b| a.size() == b.size()) {
            let pixels = alike[0].size().area();
            run.require_memory("the network", &[pixels, self.network.bytes_per_pixel()])?;
            let at_once = if self.device == Device::Cpu { 1 } else { (BATCH_PIXELS / pixels).max(1) };
            for batch in alike.chunks(at_once) {
                let [from, to] =
                    [done.len(), done.len() + batch.len()].map(|count| count as f32 / images.len() as f32);
                done.extend(self.pass(batch, &run.part(from, to))?);
            }
        }
        run.checkpoint(1, 1)?;
        Ok(done)
    }

    fn pass(&self, images: &[ImageView<'_>], run: &Run<'_>) -> Result<Vec<Representation>> {
        let size = images[0].size();
        let mut rgb = Vec::with_capacity(images.len() * size.area() * 3);
        for image in images {
            rgb.extend_from_slice(image.to_rgb8()?.as_slice().expect("row-major"));
        }
        let rgb = Tensor::from_vec(rgb, (images.len(), size.height, size.width, 3), &self.backend.device)?;
        let ops = self.backend.ops(run.threads());
        let outputs = self.network.forward(&ops, &rgb, run)?;
        let fetch = |index| assemble(ops.planes(&outputs.embedding, &outputs.maps, index, size)?, size);
        let fetched = match images.len() {
            1 => Ok(vec![fetch(0)?]),
            count => run.threads().map(0..count, fetch).into_iter().collect(),
        };
        spending(rgb, [outputs.embedding, outputs.maps])?;
        fetched
    }
}

pub(crate) fn assemble(planes: Planes, size: Size) -> Result<Representation> {
    let cells = size.in_cells(EMBEDDING_STRIDE);
    let shape = (cells.height, cells.width, planes.embedding.len() / cells.area());
    let embedding = Array3::from_shape_vec(shape, planes.embedding).expect("a vector for each cell");
    let [distance, edges] = [planes.distance, planes.edges]
        .map(|plane| Array2::from_shape_vec(size.shape(), plane).expect("a value for each pixel"));
    Representation::new(Embedding::new(embedding, EMBEDDING_STRIDE)?, distance, edges)
}
