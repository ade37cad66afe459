//! Human segmentations: reading them, and pairing them with images or results.

mod labels;
pub(crate) mod mat;
mod pairs;

use std::path::Path;

use ndarray::Array2;

pub use labels::read_labels_png;
pub(crate) use labels::read_png_values;
pub(crate) use pairs::pair_images_with;
pub use pairs::{Pair, Unpaired, pair_files, pair_images};

use super::list_files;
use crate::{Error, LabelMap, Result};

/// Reads the human segmentations of one image: a map for each annotator, at least one, all of one size.
///
/// `path` is a BSDS500 MAT file, a label PNG (see [`read_labels_png`]), or a folder with one PNG for each
/// annotator.
///
/// # Errors
/// [`Error::File`] if a file is missing or damaged, holds no segmentation, or the sizes differ.
pub fn read_truth(path: impl AsRef<Path>) -> Result<Vec<LabelMap>> {
    read_truth_ignoring(path.as_ref(), None)
}

/// As [`read_truth`], but pixels of a PNG that have the value `ignore` belong to no region.
pub(crate) fn read_truth_ignoring(path: &Path, ignore: Option<u64>) -> Result<Vec<LabelMap>> {
    Ok(read_annotations(path, ignore)?.0)
}

/// Each annotator's regions, and their boundaries if the file stores those too.
type Annotations = (Vec<LabelMap>, Option<Vec<Array2<bool>>>);

pub(crate) fn read_annotations(path: &Path, ignore: Option<u64>) -> Result<Annotations> {
    let read_png = |path: &Path| {
        let (labels, values) = read_png_values(path)?;
        let Some(void) = values.iter().position(|&value| Some(value) == ignore) else { return Ok(labels) };
        let labels = labels.view().mapv(|label| if label as usize == void { LabelMap::NONE } else { label });
        Ok(LabelMap::from_labels(labels.view()))
    };
    let mut boundaries = None;
    let maps = if path.is_dir() {
        let files = list_files(path)?;
        files
            .iter()
            .filter(|file| has_extension(file, "png"))
            .map(|file| read_png(file))
            .collect::<Result<_>>()?
    } else if has_extension(path, "mat") {
        let file = mat::Mat::read(path)?;
        let annotators = file.variable("groundTruth")?;
        boundaries = annotators.boundaries();
        annotators.label_maps()?
    } else {
        vec![read_png(path)?]
    };
    let size = maps.first().ok_or_else(|| Error::file(path, "holds no segmentation"))?.size();
    match maps.iter().find(|map| map.size() != size) {
        Some(other) => {
            Err(Error::file(path, format!("holds segmentations of {size} and of {}", other.size())))
        }
        None => Ok((maps, boundaries)),
    }
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}
