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
pub mod instances;
mod matching;
#[cfg(feature = "io")]
mod model;
mod objects_parts;
mod overlap;
#[cfg(all(feature = "nn", feature = "train"))]
mod pixel_pairs;
#[cfg(feature = "io")]
mod plot;
mod protocol;
mod region;
#[cfg(feature = "io")]
mod report;
#[cfg(feature = "io")]
mod results;
mod summary;
mod suppress;
#[cfg(feature = "io")]
mod table;
mod thinning;
mod truth;

pub use boundary::{BoundaryCounts, boundary_map};
pub use curve::PrecisionRecall;
pub use evaluator::{Evaluator, ImageCounts};
#[cfg(feature = "train")]
pub(crate) use objects_parts::{OBJECT, PART, PART_CREDIT};
#[cfg(all(feature = "nn", feature = "train"))]
pub use pixel_pairs::{PairAccuracy, pixel_pair_accuracy};
pub use protocol::{Measures, Protocol, even_thresholds};
pub use region::RegionScores;
pub use summary::{Row, Score, Summary};
pub use suppress::suppress_non_maxima;
pub use truth::Truth;
#[cfg(feature = "io")]
pub use {
    plot::{Curve, plot_svg},
    report::Report,
    results::{ResultKind, ResultOptions},
    table::TableFormat,
};
