//! Training the networks, and fitting the stages that follow them.

pub mod detector;
pub mod merge_score;
mod mlp;
#[cfg(feature = "nn")]
pub mod network;
pub mod samples;
pub mod seed_merger;
