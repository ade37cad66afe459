//! The measures of the BSDS500 benchmark: F_b, F_op, covering, PRI and VI.
//!
//! Prepare each image's [`Truth`] once, let an [`Evaluator`] count how a result agrees with it, and
//! summarize the counts of all images. `docs/evaluation.md` gives the protocol.
//!
//! ```
//! use genseg::eval::{Evaluator, Protocol, Truth};
//! use genseg::ndarray::Array2;
//! use genseg::{LabelMap, Run, Threads};
//!
//! let halves = Array2::from_shape_fn((8, 8), |(_, x)| u32::from(x >= 4));
//! let truth = Truth::new(vec![LabelMap::from_labels(halves.view())])?;
//! let whole = LabelMap::from_labels(Array2::zeros((8, 8)).view());
//!
//! let evaluator = Evaluator::new(Protocol::default())?;
//! let counts = evaluator.partitions(&truth, &[whole], &Run::new(&Threads::single()))?;
//! let summary = evaluator.summarize(&[counts])?;
//! assert_eq!(summary.covering.unwrap().ods, 0.5);
//! assert_eq!(summary.vi.unwrap().ods, 1.0);
//! # Ok::<(), genseg::Error>(())
//! ```

mod bitmap;
mod boundary;
mod contours;
mod curve;
mod evaluator;
mod matching;
mod objects_parts;
mod overlap;
mod protocol;
mod region;
mod summary;
mod thinning;
mod truth;

pub use boundary::{BoundaryCounts, boundary_map};
pub use curve::PrecisionRecall;
pub use evaluator::{Evaluator, ImageCounts};
pub use protocol::{Measures, Protocol, even_thresholds};
pub use region::RegionScores;
pub use summary::{Row, Score, Summary};
pub use truth::Truth;
