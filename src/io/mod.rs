//! Files: photographs, label maps, arrays and data sets.

mod files;
mod image;
mod npy;
pub mod truth;
pub mod ucm;

pub use self::image::{Image, is_image_name, read_image, write_labels_png, write_rgb_png};
pub use files::{list_files, write_whole};
pub use npy::{read_npy, read_representation, write_npy, write_representation};
