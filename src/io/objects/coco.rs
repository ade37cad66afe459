//! Annotations in COCO's format.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::Path;

use serde::Deserialize;

use super::{AnnotatedImage, Dataset, ImageId, read_json};
use crate::eval::instances::{Object, Objects};
use crate::export::Rle;
use crate::proposals::PixelMask;
use crate::sds::Category;
use crate::{Error, Result, Size};

/// A polygon costs memory for each column that it spans, and a tiny file can state any size.
const MAX_SIDE: usize = 1 << 16;

#[derive(Deserialize)]
#[serde(expecting = "COCO annotations: an object with images, annotations and categories")]
struct File {
    images: Vec<Image>,
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    id: ImageId,
    file_name: String,
    width: usize,
    height: usize,
}

#[derive(Deserialize)]
struct Annotation {
    image_id: ImageId,
    category_id: u32,
    segmentation: Segmentation,
    iscrowd: Option<Flag>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be 0 or 1")]
enum Flag {
    Number(u8),
    Truth(bool),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be a list of polygons, or run lengths with size and counts")]
enum Segmentation {
    Polygons(Vec<Vec<f64>>),
    Compressed(Rle),
    Counts { size: [usize; 2], counts: Vec<i64> },
}

impl Dataset {
    /// Reads a COCO instances file, whose `file_name`s start from the folder `images`. Masks may be polygons or run
    /// lengths, compressed or not. Crowds become void.
    ///
    /// # Errors
    /// [`Error::File`], which names the file and the entry, for anything missing or malformed.
    pub fn read_coco(path: &Path, images: &Path) -> Result<Self> {
        let file: File = read_json(path)?;
        let blame = |list: &str, at: usize, problem: &dyn std::fmt::Display| {
            Error::file(path, format!("{list}[{at}]: {problem}"))
        };
        let repeated = |list: &str, at: usize| blame(list, at, &"has the id of an earlier one");
        let image_places =
            places(file.images.iter().map(|image| &image.id)).map_err(|at| repeated("images", at))?;
        let class_places =
            places(file.categories.iter().map(|class| class.id)).map_err(|at| repeated("categories", at))?;
        let sizes: Vec<_> = file.images.iter().map(|image| Size::new(image.width, image.height)).collect();
        if let Some(at) = sizes
            .iter()
            .position(|size| size.require_usable("image").is_err() || size.width.max(size.height) > MAX_SIDE)
        {
            let problem = format!(
                "is {}, but must have sides of 1 to {MAX_SIDE} pixels, and under 2³¹ in all",
                sizes[at]
            );
            return Err(blame("images", at, &problem));
        }

        let mut marked = vec![(Vec::new(), Vec::new()); file.images.len()];
        for (at, Annotation { image_id, category_id, segmentation, iscrowd }) in
            file.annotations.iter().enumerate()
        {
            let unknown = |what: String| blame("annotations", at, &format!("{what} is not listed"));
            let &image = image_places.get(image_id).ok_or_else(|| unknown(format!("image {image_id}")))?;
            let &class =
                class_places.get(category_id).ok_or_else(|| unknown(format!("category {category_id}")))?;
            let mask = segmentation.mask(sizes[image]).map_err(|cause| blame("annotations", at, &cause))?;
            match iscrowd {
                Some(Flag::Number(1..) | Flag::Truth(true)) => marked[image].1.push(mask),
                _ => marked[image].0.push(Object { class, mask }),
            }
        }
        let annotated =
            file.images.into_iter().zip(sizes).zip(marked).map(|((image, size), (objects, crowds))| {
                let objects = Objects::new(objects, PixelMask::union(size, &crowds))?;
                Ok(AnnotatedImage {
                    id: image.id,
                    file: images.join(image.file_name.replace('\\', "/")),
                    objects,
                })
            });
        Self::new(path, file.categories, annotated.collect::<Result<_>>()?)
    }
}

/// The place of each id, or else that of the first to repeat.
fn places<T: Eq + Hash>(ids: impl Iterator<Item = T>) -> Result<HashMap<T, usize>, usize> {
    let mut places = HashMap::new();
    for (at, id) in ids.enumerate() {
        if places.insert(id, at).is_some() {
            return Err(at);
        }
    }
    Ok(places)
}

impl Segmentation {
    fn mask(&self, image: Size) -> Result<PixelMask> {
        let mask = match self {
            Self::Compressed(rle) => PixelMask::from_rle(rle)?,
            Self::Counts { size: [height, width], counts } => {
                PixelMask::from_counts(Size::new(*width, *height), counts)?
            }
            Self::Polygons(polygons) if polygons.iter().all(Vec::is_empty) => {
                return Err(Error::invalid(
                    "segmentation",
                    "is empty; every object needs a mask, not only a box",
                ));
            }
            Self::Polygons(polygons) => {
                let part = |coordinates: &Vec<f64>| match coordinates.as_chunks() {
                    (corners, []) => PixelMask::from_polygon(image, corners),
                    _ => {
                        Err(Error::invalid("segmentation", "has a polygon with an odd number of coordinates"))
                    }
                };
                PixelMask::union(image, &polygons.iter().map(part).collect::<Result<Vec<_>>>()?)
            }
        };
        image.require("segmentation", mask.size()).map(|()| mask)
    }
}
