//! Annotations in the layout of PASCAL VOC.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{AnnotatedImage, Dataset, ImageId, read_text};
use crate::eval::instances::{Object, Objects};
use crate::io::truth::{has_extension, read_png_values};
use crate::io::{is_image_name, list_files};
use crate::proposals::PixelMask;
use crate::sds::Category;
use crate::{Error, Result};

/// The names of VOC's classes 1 to 20.
#[rustfmt::skip]
pub const VOC_CLASSES: [&str; 20] = [
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog",
    "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
];
const BACKGROUND: u64 = 0;
const VOID: u64 = 255;

impl Dataset {
    /// Reads a folder with `JPEGImages/STEM.*`, `Annotations/STEM.xml` and `SegmentationObject/STEM.png`. In that
    /// palette or grey image, 0 is background, 255 is void, and `k` is the `k`th `<object>` of the XML file.
    ///
    /// `split` names a list of stems in `ImageSets/Segmentation`; a folder without such lists is read whole.
    /// If all names are [VOC's](VOC_CLASSES), the classes are those 20. Otherwise they are the sorted names, from 1.
    ///
    /// # Errors
    /// [`Error::File`], which names the file and the entry, for anything missing or malformed.
    pub fn read_voc(folder: &Path, split: Option<&str>) -> Result<Self> {
        let stems = stems(folder, split)?;
        let path = |subfolder: &str, stem: &str, extension: &str| {
            folder.join(subfolder).join(format!("{stem}.{extension}"))
        };
        let names: Vec<_> = stems
            .iter()
            .map(|stem| object_names(&path("Annotations", stem, "xml")))
            .collect::<Result<_>>()?;
        let mut known: BTreeSet<&str> = names.iter().flatten().map(String::as_str).collect();
        if known.iter().all(|name| VOC_CLASSES.contains(name)) {
            known.extend(VOC_CLASSES);
        }
        let known = Vec::from_iter(known);

        // Scoring needs no photographs, so they need not be there.
        let photographs = list_files(&folder.join("JPEGImages"))
            .unwrap_or_default()
            .into_iter()
            .filter(|file| is_image_name(file));
        let photographs: BTreeMap<_, _> = photographs.map(|file| (stem_of(&file), file)).collect();
        let image = |(stem, names): (&String, &Vec<String>)| {
            let classes: Vec<_> =
                names.iter().map(|name| known.partition_point(|other| *other < name.as_str())).collect();
            Ok(AnnotatedImage {
                id: ImageId::of_stem(stem),
                file: photographs.get(stem).cloned().unwrap_or_else(|| path("JPEGImages", stem, "jpg")),
                objects: objects(&path("SegmentationObject", stem, "png"), &classes)?,
            })
        };
        let images = stems.iter().zip(&names).map(image).collect::<Result<_>>()?;
        Self::new(
            folder,
            known.iter().zip(1..).map(|(&name, id)| Category { id, name: name.into() }).collect(),
            images,
        )
    }
}

fn stem_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn stems_in(folder: PathBuf, extension: &str) -> Result<Vec<String>> {
    Ok(list_files(&folder)?
        .iter()
        .filter(|file| has_extension(file, extension))
        .map(|file| stem_of(file))
        .collect())
}

fn stems(folder: &Path, split: Option<&str>) -> Result<Vec<String>> {
    let lists = folder.join("ImageSets").join("Segmentation");
    let Some(split) = split else {
        // Reading everything would mix the test images into training.
        return match stems_in(lists, "txt").unwrap_or_default().join(", ") {
            splits if splits.is_empty() => stems_in(folder.join("SegmentationObject"), "png"),
            splits => Err(Error::file(folder, format!("has the splits {splits}; choose one (--split)"))),
        };
    };
    let (text, mut seen) = (read_text(&lists.join(format!("{split}.txt")))?, BTreeSet::new());
    Ok(text
        .lines()
        .map(str::trim)
        .filter(|stem| !stem.is_empty() && seen.insert(*stem))
        .map(String::from)
        .collect())
}

/// The class of each `<object>`.
fn object_names(path: &Path) -> Result<Vec<String>> {
    let text = read_text(path)?;
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document =
        roxmltree::Document::parse_with_options(&text, options).map_err(|cause| Error::file(path, cause))?;
    if !document.root_element().has_tag_name("annotation") {
        return Err(Error::file(path, "is no VOC annotation: its root is not <annotation>"));
    }
    let name = |(object, number): (roxmltree::Node<'_, '_>, usize)| {
        let name = object
            .children()
            .filter(|child| child.has_tag_name("name"))
            .take(1)
            .flat_map(|name| name.children());
        match name.filter(|part| part.is_text()).filter_map(|part| part.text()).collect::<String>().trim() {
            "" => Err(Error::file(path, format!("object {number} has no <name>"))),
            name => Ok(name.to_owned()),
        }
    };
    document
        .root_element()
        .children()
        .filter(|child| child.has_tag_name("object"))
        .zip(1..)
        .map(name)
        .collect()
}

fn objects(path: &Path, classes: &[usize]) -> Result<Objects> {
    let (labels, values) = read_png_values(path)?;
    let masks: BTreeMap<u64, PixelMask> = values.into_iter().zip(PixelMask::of_regions(&labels)).collect();
    let (mut objects, mut void) = (Vec::new(), PixelMask::empty(labels.size()));
    for (value, mask) in masks.into_iter().filter(|&(value, _)| value != BACKGROUND) {
        match classes.get(value as usize - 1) {
            Some(&class) => objects.push(Object { class, mask }),
            None if value == VOID => void = mask,
            None => {
                let problem = format!(
                    "has pixels of object {value}, but the XML file lists {}; it must be a palette or grey image of their numbers",
                    classes.len()
                );
                return Err(Error::file(path, problem));
            }
        }
    }
    Objects::new(objects, void)
}
