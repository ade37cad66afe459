//! Training the networks, and fitting the stages that follow them.

pub mod merge_score;
mod mlp;
pub mod samples;
pub mod seed_merger;
