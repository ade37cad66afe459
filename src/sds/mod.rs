//! Simultaneous Detection and Segmentation (Hariharan, Arbeláez, Girshick and Malik, ECCV 2014): a class and a mask
//! for each object.
//!
//! A [`Detector`] takes [proposals](crate::proposals), describes each by its box and by its foreground, scores it for
//! each class, suppresses duplicates and refines the masks that remain.
//!
//! `examples/detect.rs` is a whole program. Its first run downloads the trunk of the model `best`.

pub(crate) mod context;
mod detection;
pub(crate) mod detector;
pub(crate) mod lattice;
pub(crate) mod model;
mod params;
pub(crate) mod pathways;
pub(crate) mod refine;
pub(crate) mod top_down;

pub use detection::{Category, Detection, keep_best_of_each_class, suppress};
pub use detector::Detector;
pub use model::builtin_weights;
pub use params::{DetectorParams, Refinement, Scoring};
