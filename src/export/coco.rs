//! COCO's run-length masks and annotation files.

use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::RegionSummary;
use crate::{LabelMap, Size};

/// A mask in COCO's compressed run-length form. It serialises as `pycocotools` reads it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rle {
    /// Height and width.
    pub size: [usize; 2],
    /// The lengths of the runs of 0 and 1 down the columns, as text.
    pub counts: String,
}

impl Rle {
    /// The mask of each region, from one pass over `labels`.
    pub fn of_regions(labels: &LabelMap) -> Vec<Self> {
        let size = labels.size();
        // Found row by row, which suits the cache, and then put in COCO's order.
        let mut changes = vec![Vec::new(); size.width];
        let mut above: Option<&[u32]> = None;
        for (y, row) in labels.as_slice().chunks(size.width.max(1)).enumerate() {
            for (x, &label) in
                row.iter().enumerate().filter(|&(x, label)| above.is_none_or(|above| above[x] != *label))
            {
                changes[x].push((x * size.height + y, label));
            }
            above = Some(row);
        }
        let mut flips = vec![Vec::new(); labels.count()];
        let mut current = LabelMap::NONE;
        for (position, label) in changes.into_iter().flatten() {
            for changed in
                [current, label].into_iter().filter(|&changed| current != label && changed != LabelMap::NONE)
            {
                flips[changed as usize].push(position);
            }
            current = label;
        }
        flips.iter().map(|flips| Self::from_flips(size, flips)).collect()
    }

    /// The mask that starts as 0 and changes at each of these column-major positions.
    pub(crate) fn from_flips(size: Size, flips: &[usize]) -> Self {
        let starts = [0].into_iter().chain(flips.iter().copied());
        let ends = flips.iter().copied().chain([size.area()]);
        let runs: Vec<i64> = starts.zip(ends).map(|(start, end)| (end - start) as i64).collect();
        let mut counts = String::new();
        for (index, &run) in runs.iter().enumerate() {
            // Signed, five bits to a character, lowest first; bit 5 says that more follow.
            let mut rest = if index > 2 { run - runs[index - 2] } else { run };
            while !(-16..16).contains(&rest) {
                counts.push(char::from(b'0' + 32 + (rest & 31) as u8));
                rest >>= 5;
            }
            counts.push(char::from(b'0' + (rest & 31) as u8));
        }
        Self { size: [size.height, size.width], counts }
    }
}

/// Writes a COCO annotation file for one image, with one category, `region`.
/// `regions` is the [summary](super::summarize) of `labels`; an annotation's `id` is its label plus 1.
///
/// # Errors
/// Those of `out`.
pub fn write_coco(
    out: &mut dyn Write,
    file_name: &str,
    labels: &LabelMap,
    regions: &[RegionSummary],
) -> std::io::Result<()> {
    let annotation = |(label, (mask, region)): (usize, (Rle, &RegionSummary))| {
        json!({
            "id": label + 1, "image_id": 1, "category_id": 1, "iscrowd": 0,
            "area": region.area, "bbox": region.bbox, "segmentation": mask,
        })
    };
    let annotations: Vec<_> =
        Rle::of_regions(labels).into_iter().zip(regions).enumerate().map(annotation).collect();
    let Size { width, height } = labels.size();
    let file = json!({
        "info": {},
        "images": [{ "id": 1, "file_name": file_name, "width": width, "height": height }],
        "categories": [{ "id": 1, "name": "region" }],
        "annotations": annotations,
    });
    Ok(serde_json::to_writer(out, &file)?)
}
