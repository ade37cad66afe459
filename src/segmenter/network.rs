//! What a segmenter needs from a network.

use crate::{ImageView, Representation, Result, Run, Weights};

/// The first stage of a [`Segmenter`](super::Segmenter). `RepresentationNet` is one; a host may bring its own.
pub trait Network: Send + Sync {
    /// The representation of each image, at the image's size. The images of one call have one size.
    ///
    /// # Errors
    /// Any; the segmenter passes it on.
    fn represent_batch(&self, images: &[ImageView<'_>], run: &Run<'_>) -> Result<Vec<Representation>>;

    /// How many images a call should have, when there are many.
    fn batch_size(&self) -> usize {
        1
    }

    /// What the later stages have learned for this network. Without it they use their unlearned scores.
    fn weights(&self) -> Option<&Weights> {
        None
    }
}

#[cfg(feature = "nn")]
impl Network for crate::net::RepresentationNet {
    fn represent_batch(&self, images: &[ImageView<'_>], run: &Run<'_>) -> Result<Vec<Representation>> {
        Self::represent_batch(self, images, run)
    }

    fn batch_size(&self) -> usize {
        if self.device() == crate::net::Device::Cpu { 1 } else { 16 }
    }

    fn weights(&self) -> Option<&Weights> {
        Some(Self::weights(self))
    }
}
