//! A web page that shows a hierarchy.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::ExtendedColorType;
use image::codecs::jpeg::JpegEncoder;
use serde_json::json;

use crate::algo::components::runs;
use crate::algo::resize::{resize_rgb, sample_centres};
use crate::hierarchy::Hierarchy;
use crate::{Error, ImageView, Result, Size, Threads};

/// The longest side of the picture in the page. A browser redraws that much as fast as a slider moves.
const MAX_SIDE: usize = 2048;
const JPEG_QUALITY: u8 = 90;

/// One HTML file, needing no other, that shows `hierarchy` over `image` under the heading `name`.
/// Its slider starts at `level`; a click selects a region, and each further click grows it.
///
/// # Errors
/// [`Error::SizeMismatch`] if the hierarchy is not of the image's size.
pub fn viewer(
    hierarchy: &Hierarchy,
    image: ImageView<'_>,
    name: &str,
    level: f32,
    threads: &Threads,
) -> Result<String> {
    let full = image.size();
    full.require("hierarchy", hierarchy.size())?;
    let scale = (MAX_SIDE as f64 / full.width.max(full.height) as f64).min(1.0);
    let [width, height] =
        [full.width, full.height].map(|side| ((side as f64 * scale).round() as usize).max(1));

    let shown = resize_rgb(image.to_rgb8()?.view(), Size::new(width, height), threads);
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY)
        .encode(shown.as_slice().expect("row-major"), width as u32, height as u32, ExtendedColorType::Rgb8)
        .map_err(|cause| Error::invalid("image", format!("cannot be encoded: {cause}")))?;
    let leaves = sample_centres(hierarchy.leaves().view(), Size::new(width, height));

    // As signed numbers, "no leaf" and "no parent" are -1.
    let leaf_runs =
        runs(leaves.as_slice().expect("row-major")).flat_map(|(leaf, length)| [leaf as i32, length as i32]);
    let regions = 0..hierarchy.parents().len() as u32;
    let areas = regions.clone().map(|region| Ok(hierarchy.region(region)?.area));
    let data = json!({
        "name": name, "level": level, "width": width, "height": height,
        "photo": format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg)),
        "runs": leaf_runs.collect::<Vec<_>>(),
        "parents": bytemuck::cast_slice::<u32, i32>(hierarchy.parents()),
        "grown": regions.map(|region| hierarchy.grow(region)).collect::<Result<Vec<_>>>()?,
        "levels": hierarchy.levels(),
        "areas": areas.collect::<Result<Vec<_>>>()?,
    });
    // Without a "<", no name can end the script element that holds the data.
    Ok(include_str!("viewer.html").replacen("/*DATA*/", &data.to_string().replace('<', "\\u003c"), 1))
}
