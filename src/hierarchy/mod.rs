//! Nested regions, from superpixels up to the whole image, that can be cut at any level.
//!
//! A [`HierarchyBuilder`] splits a [`Source`] into superpixels by a watershed, then always merges the two
//! neighbours with the lowest score and scores the result against its neighbours anew. The record of those merges
//! is the [`Hierarchy`].
//!
//! ```
//! use genseg::hierarchy::{HierarchyBuilder, Source};
//! use genseg::ndarray::Array2;
//! use genseg::{Run, Threads};
//!
//! // A strong boundary after column 19 and a faint one after column 39.
//! let edges = Array2::from_shape_fn((40, 60), |(_, x)| match x {
//!     19 => 0.9,
//!     39 => 0.1,
//!     _ => 0.0,
//! });
//! let threads = Threads::single();
//! let hierarchy = HierarchyBuilder::default().build(Source::edges(edges.view()), &Run::new(&threads))?;
//! assert_eq!(hierarchy.cut(0.5)?.labels().count(), 2);
//! assert_eq!(hierarchy.cut_to(3)?.labels().view()[[0, 40]], 2);
//!
//! let clicked = hierarchy.chain(25, 10)?;
//! assert_eq!(hierarchy.region(clicked[0])?.area, 20 * 40);
//! # Ok::<(), genseg::Error>(())
//! ```

pub(crate) mod adjacency;
pub(crate) mod agglomerate;
mod builder;
mod contours;
mod cut;
pub(crate) mod features;
pub(crate) mod graph;
pub(crate) mod learned;
pub(crate) mod measure;
mod refit;
mod source;
mod superpixels;
mod tree;
pub(crate) mod unlearned;
mod watershed;

pub use builder::{HierarchyBuilder, HierarchyParams};
pub use cut::Cut;
pub(crate) use refit::Refitted;
pub use source::Source;
pub use tree::{Bounds, Hierarchy, Region};
