//! Pictures of regions, for people to look at.

#[cfg(feature = "io")]
mod detections;
mod embedding;
mod paint;
mod stages;
mod tsne;
#[cfg(feature = "io")]
mod viewer;

#[cfg(feature = "io")]
pub use detections::overlay_detections;
pub use embedding::{pca_colours, tsne_scatter};
pub use paint::{mean_colours, overlay};
pub use stages::stages;
#[cfg(feature = "io")]
pub use viewer::viewer;
