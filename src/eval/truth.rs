use ndarray::Array2;

use super::bitmap::Bitmap;
use super::boundary::{HumanBoundaries, thin_borders};
use super::overlap::HumanRegions;
use crate::{Error, LabelMap, Result, Size};

/// The human segmentations of one image, prepared for scoring. It keeps outlines, not pixels, so the truth of
/// a whole data set fits in memory.
#[derive(Clone, Debug)]
pub struct Truth {
    size: Size,
    pub(super) regions: HumanRegions,
    pub(super) boundaries: HumanBoundaries,
}

impl Truth {
    /// Prepares one map for each annotator. Their boundaries are those of [`boundary_map`](super::boundary_map).
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no map or a pixel has no label; [`Error::SizeMismatch`] if sizes differ.
    pub fn new(annotations: impl AsRef<[LabelMap]>) -> Result<Self> {
        let annotations = annotations.as_ref();
        let size = common_size(annotations)?;
        Ok(Self::prepare(size, annotations, &Vec::from_iter(annotations.iter().map(thin_borders))))
    }

    /// As [`Truth::new`], for a data set that comes with its own boundary map for each annotator.
    ///
    /// # Errors
    /// As [`Truth::new`], and likewise if the boundary maps differ from the annotations in number or size.
    pub fn with_boundaries(annotations: &[LabelMap], boundaries: &[Array2<bool>]) -> Result<Self> {
        let size = common_size(annotations)?;
        if boundaries.len() != annotations.len() {
            let problem = format!("has {} maps for {} annotators", boundaries.len(), annotations.len());
            return Err(Error::invalid("boundaries", problem));
        }
        boundaries.iter().try_for_each(|mask| size.require("boundaries", Size::of(mask.shape())))?;
        let maps: Vec<_> = boundaries.iter().map(|mask| Bitmap::from_mask(mask.view())).collect();
        Ok(Self::prepare(size, annotations, &maps))
    }

    /// Reads and prepares what [`read_truth`](crate::io::truth::read_truth) reads. Like the benchmark, it takes
    /// a MAT file's own `Boundaries` where it has them.
    ///
    /// # Errors
    /// [`Error::File`] if it is missing or damaged.
    #[cfg(feature = "io")]
    pub fn read(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let truth = match crate::io::truth::read_annotations(path.as_ref(), None)? {
            (maps, Some(boundaries)) => Self::with_boundaries(&maps, &boundaries),
            (maps, None) => Self::new(maps),
        };
        truth.map_err(|cause| Error::file(path, cause))
    }

    fn prepare(size: Size, annotations: &[LabelMap], boundaries: &[Bitmap]) -> Self {
        Self { size, regions: HumanRegions::new(annotations), boundaries: HumanBoundaries::new(boundaries) }
    }

    /// The size of the image.
    pub fn size(&self) -> Size {
        self.size
    }

    /// The number of annotators.
    pub fn annotators(&self) -> usize {
        self.regions.annotators
    }
}

fn common_size(annotations: &[LabelMap]) -> Result<Size> {
    let size = annotations.first().map_or(Size::new(0, 0), LabelMap::size);
    size.require_usable("annotations")?;
    require_partitions("annotations", annotations, size)?;
    Ok(size)
}

/// Checks that there are `maps`, and that each labels every pixel of an image of `size`.
pub(super) fn require_partitions(name: &'static str, maps: &[LabelMap], size: Size) -> Result<()> {
    if maps.is_empty() {
        return Err(Error::invalid(name, "is empty"));
    }
    for map in maps {
        size.require(name, map.size())?;
        if map.as_slice().contains(&LabelMap::NONE) {
            return Err(Error::invalid(name, "has pixels without a region, but the measures need them all"));
        }
    }
    Ok(())
}
