//! Simultaneous Detection and Segmentation (Hariharan, Arbeláez, Girshick and Malik, ECCV 2014): a class and a mask
//! for each object.
//!
//! A [`Detector`] takes [proposals](crate::proposals), describes each by its box and by its foreground, scores it for
//! each class, suppresses duplicates and refines the masks that remain.
//!
//! ```no_run
//! # #[cfg(all(feature = "nn", feature = "io"))] {
//! use genseg::net::{NetOptions, RepresentationNet};
//! use genseg::proposals::SceneBuilder;
//! use genseg::sds::{Detector, DetectorParams, builtin_weights};
//! use genseg::{Run, Threads};
//!
//! let threads = Threads::new(0)?;
//! let run = Run::new(&threads);
//! let network = RepresentationNet::load(SceneBuilder::MODEL, &NetOptions::default(), &run)?;
//! let scene = SceneBuilder::new(network.into())?.build(genseg::io::read_image("photo.jpg")?.view(), &run)?;
//! let detector = Detector::from_weights(&builtin_weights()?, DetectorParams::default())?;
//! for found in detector.detect(&scene, &run)? {
//!     println!("{} {:.2} {:?}", detector.classes()[found.class].name, found.score, found.mask.bounds());
//! }
//! # }
//! # Ok::<(), genseg::Error>(())
//! ```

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
