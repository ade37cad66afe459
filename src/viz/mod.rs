//! Pictures of regions, for people to look at.

mod paint;
mod stages;
#[cfg(feature = "io")]
mod viewer;

pub use paint::{mean_colours, overlay};
pub use stages::stages;
#[cfg(feature = "io")]
pub use viewer::viewer;
