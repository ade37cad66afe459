//! Regions in the forms that other tools read: COCO run lengths, polygons and tables.
//!
//! Coordinates are in pixels, `x` to the right and `y` down, from the top left corner of the image. Pixel
//! `(x, y)` is the square from `(x, y)` to `(x + 1, y + 1)`. Pixels of no region appear in no output.

mod coco;
mod polygons;
mod table;
mod vector;

pub use coco::{Rle, write_coco};
pub use polygons::{Polygon, Ring, polygons};
#[cfg(feature = "io")]
pub use table::write_csv;
pub use table::{RegionSummary, summarize};
pub use vector::{write_geojson, write_svg};
