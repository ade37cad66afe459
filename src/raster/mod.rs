//! The plain arrays that the stages exchange. All are indexed `[row, column, channel]`.

mod labels;
mod representation;
mod size;
mod view;

pub use labels::LabelMap;
pub(crate) use representation::require_within;
pub use representation::{Embedding, Representation};
pub use size::Size;
pub use view::{ImageView, Layout, Samples};
