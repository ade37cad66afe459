//! Checks that the stages share.

use std::ops::RangeInclusive;

use ndarray::ArrayView2;

use crate::raster::require_within;
use crate::{Embedding, Error, LabelMap, Result, Run, Size};

/// Working memory for each pixel: the geodesics, the contenders, their queues, and a few label maps.
const BYTES_PER_PIXEL: usize = 160;

pub(super) fn require_setting(name: &'static str, value: f32, range: RangeInclusive<f32>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(
        name,
        format!("is {value}, but must be between {} and {}", range.start(), range.end()),
    ))
}

pub(super) fn require_mask(size: Size, mask: Option<ArrayView2<'_, bool>>) -> Result<()> {
    mask.map_or(Ok(()), |mask| size.require("mask", Size::of(mask.shape())))
}

/// Checks what merging and the likelihoods take, and that there is memory for either.
pub(super) fn require_seeded(
    seeds: &LabelMap,
    embedding: &Embedding,
    edges: ArrayView2<'_, f32>,
    mask: Option<ArrayView2<'_, bool>>,
    run: &Run<'_>,
) -> Result<()> {
    let size = seeds.size();
    size.require_usable("seeds")?;
    size.require("edges", Size::of(edges.shape()))?;
    embedding.require_cover(size)?;
    require_mask(size, mask)?;
    let framed_pixels = (size.width + 2).saturating_mul(size.height + 2);
    let per_seed = 40 * embedding.channels() + 1024;
    let bytes =
        framed_pixels.saturating_mul(BYTES_PER_PIXEL).saturating_add(seeds.count().saturating_mul(per_seed));
    run.require_memory("growing the seeds", &[bytes])?;
    require_within("edges", edges, 0.0..=1.0)
}
