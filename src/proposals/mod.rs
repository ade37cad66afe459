//! Object proposals: regions that may be objects, best first.
//!
//! A [`Scene`] holds an image's superpixels and their features. A [`Proposer`] builds several hierarchies over them,
//! takes their regions singly, in pairs and in triples, and ranks those by a learned score, in the manner of
//! Multiscale Combinatorial Grouping (Arbeláez, Pont-Tuset, Barron, Marques and Malik, CVPR 2014).
//! The module [`sds`](crate::sds) has an example.

#[cfg(feature = "nn")]
mod builder;
pub(crate) mod cues;
mod forest;
pub(crate) mod group;
pub(crate) mod mask;
mod pixels;
mod pool;
pub(crate) mod profile;
pub(crate) mod proposer;
pub(crate) mod rank;
mod scene;
pub(crate) mod set;
pub(crate) mod superpixels;

#[cfg(feature = "nn")]
pub use builder::SceneBuilder;
pub use mask::Mask;
pub use pixels::PixelMask;
pub use proposer::{Proposal, Proposer};
pub use scene::Scene;
