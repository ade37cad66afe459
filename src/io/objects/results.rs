//! Proposals and detections in COCO's results format.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Dataset, read_json};
use crate::eval::instances::{Comparison, Object};
use crate::export::Rle;
use crate::hierarchy::Bounds;
use crate::io::write_whole;
use crate::proposals::PixelMask;
use crate::sds::Category;
use crate::{Error, Result, Run};

/// JSON's readers keep whole numbers exactly up to this.
const MAX_NUMBER: u64 = 1 << 53;

/// What results call an image.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be a whole number or a text")]
pub enum ImageId {
    /// A number.
    Number(u64),
    /// Anything else.
    Name(String),
}

impl ImageId {
    /// The stem of a file's name, as a number if it is one.
    pub fn of_stem(stem: &str) -> Self {
        let number = stem.parse().ok().filter(|&number| number <= MAX_NUMBER && !stem.starts_with('+'));
        number.map_or_else(|| Self::Name(stem.into()), Self::Number)
    }
}

impl fmt::Display for ImageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Name(name) => write!(f, "{name:?}"),
        }
    }
}

/// One proposal or detection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its image.
    pub image_id: ImageId,
    /// The name of the image's file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_name: Option<String>,
    /// The number of its class; none for a proposal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category_id: Option<u32>,
    /// The name of its class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// Its mask.
    pub segmentation: Rle,
    /// The x, y, width and height of the mask's box. It is not read from files.
    #[serde(skip_deserializing)]
    pub bbox: [usize; 4],
    /// Higher is better.
    pub score: f32,
}

impl Entry {
    /// A detection of `category`, or else a proposal.
    pub fn new(
        image_id: ImageId,
        file_name: &str,
        mask: &PixelMask,
        score: f32,
        category: Option<&Category>,
    ) -> Self {
        let Bounds { x, y, width, height } = mask.bounds();
        Self {
            image_id,
            file_name: Some(file_name.into()),
            category_id: category.map(|category| category.id),
            category: category.map(|category| category.name.clone()),
            segmentation: mask.to_rle(),
            bbox: [x, y, width, height],
            score,
        }
    }
}

/// Writes a list of results, whole or not at all.
///
/// # Errors
/// As [`write_whole`].
pub fn write_results(path: &Path, entries: &[Entry]) -> Result<()> {
    write_whole(path, |file| serde_json::to_writer(file, entries))
}

/// Reads a list of results, whose masks are compressed run lengths.
///
/// # Errors
/// [`Error::File`], which names the entry, if it is missing or malformed.
pub fn read_results(path: &Path) -> Result<Vec<Entry>> {
    read_json(path)
}

impl Dataset {
    /// Compares proposals with the objects of each image, whatever their classes. An entry's image is the one of its
    /// `file_name`, or else of its `image_id`. Returns a comparison for each image, and how many entries are of none.
    ///
    /// # Errors
    /// [`Error::Invalid`], which names the entry, for a mask that is damaged or of another size;
    /// [`Error::Cancelled`] as `run` decides.
    pub fn compare_proposals(&self, entries: &[Entry], run: &Run<'_>) -> Result<(Vec<Comparison>, usize)> {
        self.compare(entries, &|_| Ok(0), run)
    }

    /// As [`Self::compare_proposals`], for detections. An entry's class is the one named by its `category`; without
    /// that, the one numbered by its `category_id`. Those of other classes count for nothing.
    ///
    /// # Errors
    /// As there, and for an entry that states no class.
    pub fn compare_detections(&self, entries: &[Entry], run: &Run<'_>) -> Result<(Vec<Comparison>, usize)> {
        let class = |entry: &Entry| {
            let place = match (&entry.category, entry.category_id) {
                (Some(name), _) => self.classes.iter().position(|class| class.name == *name),
                (None, Some(id)) => self.classes.iter().position(|class| class.id == id),
                (None, None) => {
                    return Err(Error::invalid("category_id", "is missing, as in a file of proposals"));
                }
            };
            Ok(place.unwrap_or(self.classes.len()))
        };
        self.compare(entries, &class, run)
    }

    fn compare(
        &self,
        entries: &[Entry],
        class: &(dyn Fn(&Entry) -> Result<usize> + Sync),
        run: &Run<'_>,
    ) -> Result<(Vec<Comparison>, usize)> {
        let by_id: HashMap<_, _> =
            self.images.iter().zip(0..).map(|(image, place)| (&image.id, place)).collect();
        // A name that several images share tells nothing.
        let mut by_name = HashMap::new();
        for (place, image) in self.images.iter().enumerate() {
            by_name.entry(image.file.file_name()).and_modify(|place| *place = None).or_insert(Some(place));
        }
        let (mut groups, mut strays) = (vec![Vec::new(); self.images.len()], 0);
        for (at, entry) in entries.iter().enumerate() {
            let named =
                entry.file_name.as_ref().and_then(|name| *by_name.get(&Path::new(name).file_name())?);
            match named.or_else(|| by_id.get(&entry.image_id).copied()) {
                Some(place) => groups[place].push(at),
                None => strays += 1,
            }
        }
        run.checkpoint(0, 1)?;
        let comparisons = run.threads().map(self.images.iter().zip(groups), |(image, group)| {
            let object = |entry: &Entry| {
                let mask = PixelMask::from_rle(&entry.segmentation)?;
                image.objects.size().require("segmentation", mask.size())?;
                Ok((Object { class: class(entry)?, mask }, f64::from(entry.score)))
            };
            let blamed = |at: usize| {
                object(&entries[at])
                    .map_err(|cause: Error| Error::invalid("results", format!("[{at}]: {cause}")))
            };
            let results = group.into_iter().map(blamed).collect::<Result<Vec<_>>>()?;
            image.objects.compare(results.iter().map(|(object, score)| (object, *score)))
        });
        run.checkpoint(1, 1)?;
        Ok((comparisons.into_iter().collect::<Result<_>>()?, strays))
    }
}
