//! Pictures of regions, for people to look at.

#[cfg(feature = "io")]
mod detections;
mod paint;
mod stages;
#[cfg(feature = "io")]
mod viewer;

#[cfg(feature = "io")]
pub use detections::overlay_detections;
pub use paint::{mean_colours, overlay};
pub use stages::stages;
#[cfg(feature = "io")]
pub use viewer::viewer;
