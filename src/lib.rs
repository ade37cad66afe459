//! Splits any photograph into regions, without knowing what they are.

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
