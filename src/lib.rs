//! Splits any photograph into regions, without knowing what they are.
//!
//! ```
//! # #[cfg(all(feature = "builtin-weights", feature = "io"))] {
//! use genseg::net::NetOptions;
//! use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
//! use genseg::{Run, Threads};
//!
//! let threads = Threads::new(0)?;
//! let run = Run::new(&threads);
//! let segmenter = Segmenter::load("fast", &NetOptions::default(), SegmenterParams::default(), &run)?;
//! let image = genseg::io::read_image("examples/sample.jpg")?;
//! let labels = segmenter.segment(image.view(), Granularity::Regions(12), &run)?;
//! assert_eq!(labels.count(), 12);
//! # }
//! # Ok::<(), genseg::Error>(())
//! ```
//!
//! [`segmenter`] chains the stages, and each also works alone on plain arrays: the networks (`net`), [`hierarchy`],
//! [`seeds`], [`crf`], [`proposals`] and [`sds`]. Every call that does real work takes a [`Run`].

mod algo;
#[cfg(feature = "capi")]
mod capi;
pub mod crf;
mod error;
pub mod eval;
pub mod export;
pub mod hierarchy;
#[cfg(feature = "io")]
pub mod io;
mod kernels;
#[cfg(feature = "nn")]
pub mod net;
pub mod proposals;
mod raster;
mod run;
pub mod sds;
pub mod seeds;
pub mod segmenter;
mod threads;
#[cfg(feature = "train")]
pub mod train;
pub mod viz;
mod weights;

pub use error::{Error, Result};
pub use ndarray;
pub use raster::{Embedding, ImageView, LabelMap, Layout, Representation, Samples, Size};
pub use run::Run;
pub use threads::Threads;
pub use weights::{Precision, Weights};
