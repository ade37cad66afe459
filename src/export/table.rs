//! A row of figures for each region.

use crate::{ImageView, LabelMap, Result};

/// The size, place and colour of a region.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegionSummary {
    /// Pixels.
    pub area: usize,
    /// Left, top, width and height.
    pub bbox: [usize; 4],
    /// The mean `[x, y]`; a lone pixel `(0, 0)` has its centroid at `[0.5, 0.5]`.
    pub centroid: [f64; 2],
    /// The mean red, green and blue.
    pub colour: [u8; 3],
}

#[derive(Clone, Copy)]
struct Sums {
    area: u64,
    low: [usize; 2],
    high: [usize; 2],
    /// Doubled, so that pixel centres are whole numbers.
    position: [u64; 2],
    colour: [u64; 3],
}

/// Measures each region of `labels` on `image`.
///
/// # Errors
/// [`Error::SizeMismatch`](crate::Error::SizeMismatch) if their sizes differ.
pub fn summarize(labels: &LabelMap, image: ImageView<'_>) -> Result<Vec<RegionSummary>> {
    image.size().require("labels", labels.size())?;
    let rgb = image.to_rgb8()?;
    let pixels = rgb.as_slice().expect("row-major").as_chunks::<3>().0;
    let width = labels.size().width;
    let empty = Sums { area: 0, low: [usize::MAX; 2], high: [0; 2], position: [0; 2], colour: [0; 3] };
    let mut regions = vec![empty; labels.count()];
    for (y, (row, pixels)) in labels.as_slice().chunks(width).zip(pixels.chunks(width)).enumerate() {
        let mut end = 0;
        for run in row.chunk_by(u32::eq) {
            let start = end;
            end += run.len();
            let Some(sums) = regions.get_mut(run[0] as usize) else { continue };
            sums.area += run.len() as u64;
            sums.low = [sums.low[0].min(start), sums.low[1].min(y)];
            sums.high = [sums.high[0].max(end), y + 1];
            sums.position[0] += run.len() as u64 * (start + end) as u64;
            sums.position[1] += run.len() as u64 * (2 * y + 1) as u64;
            sums.colour = pixels[start..end]
                .iter()
                .fold(sums.colour, |sum, pixel| std::array::from_fn(|at| sum[at] + u64::from(pixel[at])));
        }
    }
    let summary = |Sums { area, low, high, position, colour }| RegionSummary {
        area: area as usize,
        bbox: [low[0], low[1], high[0] - low[0], high[1] - low[1]],
        centroid: position.map(|sum| sum as f64 / (2 * area) as f64),
        colour: colour.map(|sum| ((sum + area / 2) / area) as u8),
    };
    Ok(regions.into_iter().map(summary).collect())
}

/// Writes a header and a line for each region:
/// `region,area,left,top,width,height,centroid_x,centroid_y,red,green,blue`.
///
/// # Errors
/// Those of `out`.
#[cfg(feature = "io")]
pub fn write_csv(out: &mut dyn std::io::Write, regions: &[RegionSummary]) -> std::io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table
        .write_record("region,area,left,top,width,height,centroid_x,centroid_y,red,green,blue".split(','))?;
    for (label, region) in regions.iter().enumerate() {
        let centroid = region.centroid.map(|position| (position * 100.0).round() / 100.0);
        table.serialize((label, region.area, region.bbox, centroid, region.colour))?;
    }
    table.flush()
}
