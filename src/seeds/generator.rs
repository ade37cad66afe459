//! Initial seeds: the components of a map that is thresholded at several scales.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::inputs::{require_mask, require_setting};
use crate::algo::components::{areas, connected, renumbered, runs};
use crate::algo::distance::to_nearest;
use crate::raster::require_within;
use crate::{Error, LabelMap, Result, Run, Size};

const NONE: u32 = LabelMap::NONE;
const MAX_SCALES: usize = 64;
/// Working memory for each pixel, where components are as small as they can be.
const BYTES_PER_PIXEL: usize = 48;

/// The settings of a [`SeedGenerator`]. The paper gives no values; the defaults are ours.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GeneratorParams {
    /// Seeds lie where the distance to a boundary is above this many pixels (the paper's ε).
    pub threshold: f32,
    /// The radii in pixels of the disks that erode those places, at most 64, in any order.
    pub radii: Vec<f32>,
    /// For [`SeedGenerator::generate_from_edges`]: seeds lie where the edges are weaker than these, at most 64.
    pub edge_levels: Vec<f32>,
    /// A component of fewer pixels starts no seed.
    pub min_area: usize,
    /// Only this many seeds are kept, the largest. Each separate part of a mask keeps one regardless.
    pub max_seeds: usize,
}

impl Default for GeneratorParams {
    fn default() -> Self {
        Self {
            threshold: 0.8,
            radii: vec![0.2, 0.4, 0.6, 0.9, 1.2, 1.6, 2.1, 2.7, 3.4, 4.2, 5.2, 6.7, 9.0, 13.0],
            edge_levels: vec![
                0.02, 0.04, 0.07, 0.1, 0.14, 0.19, 0.25, 0.32, 0.4, 0.48, 0.56, 0.64, 0.72, 0.8,
            ],
            min_area: 4,
            max_seeds: 2000,
        }
    }
}

/// Finds seeds, patches that each lie within one segment, in a map of distances to the nearest boundary
/// (paper section 4.1.1).
///
/// Seeds are the 4-connected components of `distance > threshold`. Where a gap in a contour joins two segments,
/// erosion by a disk wider than the gap parts them again. Each seed is then taken at the smallest radius at which it
/// is still alone in its component.
///
/// ```
/// use genseg::ndarray::Array2;
/// use genseg::seeds::{GeneratorParams, SeedGenerator};
/// use genseg::{Run, Threads};
///
/// // A boundary runs down column 20.
/// let distance = Array2::from_shape_fn((30, 40), |(_, x)| x.abs_diff(20) as f32);
/// let generator = SeedGenerator::new(GeneratorParams::default())?;
/// let seeds = generator.generate(distance.view(), None, &Run::new(&Threads::single()))?;
/// assert_eq!(seeds.count(), 2);
/// # Ok::<(), genseg::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct SeedGenerator {
    /// With the radii in falling order, ending in 0, and the edge levels in rising order.
    params: GeneratorParams,
}

impl SeedGenerator {
    /// Checks the settings.
    ///
    /// # Errors
    /// [`Error::Invalid`] for one that is negative, not finite or past its limit.
    pub fn new(mut params: GeneratorParams) -> Result<Self> {
        require_setting("threshold", params.threshold, 0.0..=1e6)?;
        for (name, scales, most) in [("radii", &params.radii, 1e6), ("edge_levels", &params.edge_levels, 1.0)]
        {
            if scales.len() > MAX_SCALES {
                let problem = format!("number {}, above the limit of {MAX_SCALES}", scales.len());
                return Err(Error::invalid(name, problem));
            }
            scales.iter().try_for_each(|&scale| require_setting(name, scale, 0.0..=most))?;
        }
        if params.max_seeds == 0 {
            return Err(Error::invalid("max_seeds", "is 0, but must be at least 1"));
        }
        params.radii.push(0.0);
        params.radii.sort_by(|a, b| b.total_cmp(a));
        params.radii.dedup();
        params.edge_levels.sort_by(f32::total_cmp);
        Ok(Self { params })
    }

    /// The seeds of `distance` (`[row, column]`, in pixels), with [`LabelMap::NONE`] between them.
    ///
    /// Seeds lie where `mask` is true. A part of the mask, or a whole image, that holds no seed becomes one.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `distance` is empty, negative or NaN; [`Error::SizeMismatch`] for a mask of another
    /// size; [`Error::MemoryLimit`] and [`Error::Cancelled`] as `run` decides.
    pub fn generate(
        &self,
        distance: ArrayView2<'_, f32>,
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<LabelMap> {
        require_map("distance", distance, f32::MAX, mask, run)?;
        self.seeds_above(&self.depth(distance, mask), &self.params.radii, mask, run)
    }

    /// The indirect way: seeds as the components of `edges` (in 0..=1) below each of the edge levels.
    ///
    /// # Errors
    /// As [`Self::generate`].
    pub fn generate_from_edges(
        &self,
        edges: ArrayView2<'_, f32>,
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<LabelMap> {
        require_map("edges", edges, 1.0, mask, run)?;
        let levels: Vec<f32> = self.params.edge_levels.iter().map(|level| -level).collect();
        self.seeds_above(&masked(edges.as_standard_layout().mapv(|edge| -edge), mask), &levels, mask, run)
    }

    /// The seeds among the components of `depth` above each of the falling `levels`.
    fn seeds_above(
        &self,
        depth: &Array2<f32>,
        levels: &[f32],
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<LabelMap> {
        let size = Size::of(depth.shape());
        let mut seeds = Seeds { labels: vec![NONE; size.area()], count: 0 };
        let batches = levels.chunks(scales_at_once(run));
        let steps = batches.len().max(1);
        for (step, levels) in batches.enumerate() {
            run.checkpoint(step, steps)?;
            let above =
                |&level: &f32| connected(depth.mapv(|depth| if depth > level { 0 } else { NONE }).view());
            for components in run.threads().map(levels, above) {
                seeds.take_in(&components, self.params.min_area, true);
            }
        }
        let mut seeds = seeds.largest(size, self.params.max_seeds);
        if mask.is_some() || seeds.count == 0 {
            let open = mask.map_or_else(
                || Array2::zeros(size.shape()),
                |mask| mask.mapv(|inside| if inside { 0 } else { NONE }),
            );
            seeds.take_in(&connected(open.view()), 0, false);
        }
        run.checkpoint(steps, steps)?;
        Ok(seeds.into_map(size))
    }

    /// For each pixel, the radius of the erosion that removes it. The predicted distance caps it, because over a weak
    /// boundary the prediction dips without reaching the threshold.
    fn depth(&self, distance: ArrayView2<'_, f32>, mask: Option<ArrayView2<'_, bool>>) -> Array2<f32> {
        let mut depth =
            masked(distance.as_standard_layout().mapv(|distance| distance - self.params.threshold), mask);
        let to_outside = to_nearest(depth.mapv(|depth| depth <= 0.0).view());
        depth.zip_mut_with(&to_outside, |depth, &to_outside| *depth = depth.min(to_outside));
        depth
    }
}

fn scales_at_once(run: &Run<'_>) -> usize {
    run.threads().count().min(4)
}

fn require_map(
    name: &'static str,
    map: ArrayView2<'_, f32>,
    most: f32,
    mask: Option<ArrayView2<'_, bool>>,
    run: &Run<'_>,
) -> Result<()> {
    let size = Size::of(map.shape());
    size.require_usable(name)?;
    require_mask(size, mask)?;
    run.require_memory("seed generation", &[size.area(), BYTES_PER_PIXEL, scales_at_once(run)])?;
    require_within(name, map, 0.0..=most)
}

/// Sinks the pixels outside `mask` below every level.
fn masked(mut depth: Array2<f32>, mask: Option<ArrayView2<'_, bool>>) -> Array2<f32> {
    if let Some(mask) = mask {
        depth.zip_mut_with(&mask, |depth, &inside| *depth = if inside { *depth } else { f32::MIN });
    }
    depth
}

/// The seeds found so far.
struct Seeds {
    labels: Vec<u32>,
    count: u32,
}

impl Seeds {
    /// Makes a seed of each component that holds none and has `min_area` pixels. With `grow`, a seed that is alone
    /// in its component fills it. No seed may span two components.
    fn take_in(&mut self, components: &LabelMap, min_area: usize, grow: bool) {
        const SEVERAL: u32 = NONE - 1;
        let mut owners = vec![NONE; components.count()];
        let mut areas = vec![0; components.count()];
        let mut spans = Vec::new();
        let mut start = 0;
        for (component, len) in runs(components.as_slice()) {
            let span = start..start + len;
            start = span.end;
            let Some(owner) = owners.get_mut(component as usize) else { continue };
            for (seed, _) in runs(&self.labels[span.clone()]).filter(|(seed, _)| *seed != NONE) {
                *owner = if grow && [NONE, seed].contains(owner) { seed } else { SEVERAL };
            }
            areas[component as usize] += len;
            spans.push((component as usize, span));
        }
        for (component, span) in spans {
            if owners[component] == NONE && areas[component] >= min_area {
                owners[component] = self.count;
                self.count += 1;
            }
            if owners[component] < SEVERAL {
                self.labels[span].fill(owners[component]);
            }
        }
    }

    fn largest(self, size: Size, count: usize) -> Self {
        if self.count as usize <= count {
            return self;
        }
        let seeds = self.into_map(size);
        let areas = areas(&seeds);
        let mut order: Vec<usize> = (0..areas.len()).collect();
        order.sort_by_key(|&seed| std::cmp::Reverse(areas[seed]));
        let mut numbers = vec![NONE; areas.len()];
        (0..).zip(&order[..count]).for_each(|(number, &seed)| numbers[seed] = number);
        Self { labels: renumbered(&seeds, &numbers, count).as_slice().to_vec(), count: count as u32 }
    }

    fn into_map(self, size: Size) -> LabelMap {
        let labels = Array2::from_shape_vec(size.shape(), self.labels).expect("a label for each pixel");
        LabelMap::from_dense(labels, self.count as usize)
    }
}
