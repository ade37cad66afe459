//! Files: photographs, label maps, arrays and data sets.

mod files;
mod image;
mod npy;
pub mod objects;
mod png;
pub mod truth;
pub mod ucm;

pub use self::image::{Image, Limits, count_pixels, is_image_name, read_image, read_mask};
pub use self::png::{MAX_PNG_REGIONS, is_own_png, write_labels_png, write_rgb_png};
pub use files::{list_files, write_whole};
pub use npy::{read_float_npy, read_npy, read_representation, write_npy, write_representation};
