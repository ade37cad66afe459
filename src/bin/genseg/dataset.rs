//! The arguments that name annotated objects, for training and for scoring.

use std::path::{Path, PathBuf};

use genseg::Result;
use genseg::io::objects::Dataset;

use crate::model::wrong_usage;

#[derive(clap::Args)]
pub struct DatasetArgs {
    /// The annotations: a COCO instances file, or a VOC-style folder (JPEGImages, Annotations, SegmentationObject)
    #[arg(long, value_name = "FILE_OR_FOLDER")]
    pub truth: PathBuf,
    /// For a VOC-style folder, the list in ImageSets/Segmentation to use, such as val
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
}

impl DatasetArgs {
    /// A COCO file's images are in the folder `images`, or else beside it.
    pub fn read(&self, images: Option<&Path>) -> Result<Dataset> {
        if self.truth.is_dir() {
            if images.is_some() {
                wrong_usage("--images is for a COCO file; a VOC-style folder has them in JPEGImages");
            }
            return Dataset::read_voc(&self.truth, self.split.as_deref());
        }
        if self.split.is_some() && self.truth.exists() {
            wrong_usage("--split is for a VOC-style folder, not for a COCO file");
        }
        Dataset::read_coco(&self.truth, images.or(self.truth.parent()).unwrap_or(Path::new("")))
    }
}
