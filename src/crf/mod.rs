//! The fully connected conditional random field of Krähenbühl and Koltun (2011).
//!
//! A [`DenseCrf`] joins every pair of points of a [`Grid`] through Gaussian [`Kernel`]s. Given a [`Unary`], the
//! evidence for each label at each point, it pulls label borders onto the edges of the kernels' guides.
//!
//! Every array has the grid's shape, followed by an axis of channels or labels where it has several. Strides
//! are free, and [`channels_last`] adapts an array whose channels come first.
//!
//! ```
//! use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
//! use genseg::ndarray::{Array2, Array3};
//! use genseg::{Run, Size, Threads};
//!
//! // The photograph turns bright at column 20, but the mask starts at column 17.
//! let photo = Array3::from_shape_fn((30, 40, 3), |(_, x, _)| if x < 20 { 30_u8 } else { 200 });
//! let mask = Array2::from_shape_fn((30, 40), |(_, x)| if x < 17 { 0.2 } else { 0.8 });
//!
//! let threads = Threads::new(0)?;
//! let run = Run::new(&threads);
//! let crf = DenseCrf::new(Grid::image(Size::new(40, 30)), &Kernel::defaults(photo.view()), &run)?;
//! let labels = crf.labels(&Unary::foreground(mask.view()), DenseCrf::DEFAULT_ITERATIONS, &run)?;
//! assert_eq!((labels[[15, 19]], labels[[15, 20]]), (0, 1));
//! # Ok::<(), genseg::Error>(())
//! ```

mod compatibility;
mod dense_crf;
mod features;
mod grid;
mod inference;
mod kernel;
mod lattice;
mod rows;
mod sweep;
mod term;
mod tiling;
mod unary;

pub use compatibility::Compatibility;
pub use dense_crf::DenseCrf;
pub use grid::{Grid, channels_last};
pub use inference::Inference;
pub use kernel::{Guide, Kernel, Normalization, Sigmas};
pub use unary::Unary;
