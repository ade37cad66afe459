//! Pictures of regions, for people to look at.

mod paint;
#[cfg(feature = "io")]
mod viewer;

pub use paint::{mean_colours, overlay};
#[cfg(feature = "io")]
pub use viewer::viewer;
