//! General algorithms that the stages share.

mod bucket_queue;
pub(crate) mod components;
pub(crate) mod dense;
pub(crate) mod distance;
pub(crate) mod geodesic;
pub(crate) mod mlp;
pub(crate) mod pca;
pub(crate) mod resize;
pub(crate) mod spans;
pub(crate) mod vectors;
