//! Objects in files: annotations in the styles of PASCAL VOC and COCO, and results in COCO's.

mod coco;
mod results;
mod voc;

use std::path::{Path, PathBuf};

pub use results::{Entry, ImageId, read_results, write_results};
pub use voc::VOC_CLASSES;

use crate::eval::instances::Objects;
use crate::sds::Category;
use crate::{Error, Result};

/// Images whose objects have classes and masks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dataset {
    /// The classes that the objects refer to.
    pub classes: Vec<Category>,
    /// At least one image.
    pub images: Vec<AnnotatedImage>,
}

/// One image of a [`Dataset`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AnnotatedImage {
    /// What results call it.
    pub id: ImageId,
    /// Where the photograph should be; it has not been opened.
    pub file: PathBuf,
    /// Its ground truth.
    pub objects: Objects,
}

impl Dataset {
    fn new(source: &Path, classes: Vec<Category>, images: Vec<AnnotatedImage>) -> Result<Self> {
        if images.is_empty() {
            return Err(Error::file(source, "holds no images"));
        }
        Ok(Self { classes, images })
    }
}

fn read_text(path: &Path) -> Result<String> {
    let mut text = std::fs::read_to_string(path).map_err(|cause| Error::file(path, cause))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// An error gives the place of the entry, such as `annotations[3].image_id`.
fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_text(path)?;
    let mut json = serde_json::Deserializer::from_str(&text);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|cause| Error::file(path, cause))?;
    json.end().map_err(|cause| Error::file(path, cause))?;
    Ok(value)
}
