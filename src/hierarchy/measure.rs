//! Sums over the pixels of regions and the cracks of borders. They add up when regions merge.
//!
//! Lengths are in units of the square root of the image's area, so that they do not depend on resolution.

use ndarray::ArrayView3;

use super::adjacency::{Borders, Crack, spans};
use super::features::log2;
use super::source::Cues;
use crate::algo::vectors::{add_scaled, dot, squared_gap};
use crate::kernels::simd::dispatch;
use crate::{Embedding, LabelMap, Representation, Size};

/// Defines a struct of `f32` sums and arrays of them, with `add`.
macro_rules! sums {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub(crate) struct $name { $($(#[$field_doc])* pub $field: $kind,)* }

        impl $name {
            #[inline(always)]
            pub fn add(&mut self, other: &Self) {
                $(Sum::add(&mut self.$field, &other.$field);)*
            }
        }
    };
}

trait Sum {
    fn add(&mut self, other: &Self);
}

impl Sum for f32 {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        *self += other;
    }
}

impl<const N: usize> Sum for [f32; N] {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
    }
}

sums! {
    /// Sums over a region's pixels.
    RegionSums {
        /// Sides of pixels on the image's frame.
        frame: f32,
        /// Red, green and blue in 0..=1.
        colour: [f32; 3],
        colour_square: f32,
        /// The step in green from the pixel on the left.
        texture: f32,
        edge: f32,
        distance: f32,
        /// The squared distance of the embedding from its mean over the region.
        scatter: f32,
    }
}

/// Edge strengths at which a border's histogram is split.
pub(crate) const STEPS: [f32; 5] = [0.08, 0.2, 0.4, 0.6, 0.8];

sums! {
    /// Sums over a border's cracks.
    BorderSums {
        cracks: f32,
        edge: f32,
        edge_square: f32,
        edge_log: f32,
        /// Cracks weaker than each of [`STEPS`].
        weaker: [f32; 5],
        distance_log: f32,
        /// How fast the embedding changes there.
        embedding_slope: f32,
        colour_step: f32,
        level_cracks: f32,
        position: [f32; 2],
        position_square: f32,
    }
}

/// What is known of each region.
pub(crate) struct Regions {
    pub areas: Vec<u32>,
    pub sums: Vec<RegionSums>,
    /// The largest distance from a boundary.
    pub depths: Vec<f32>,
    /// `[region, channel]`; empty without an embedding.
    pub means: Vec<f32>,
}

/// Converts pixel positions to the common unit.
struct Frame {
    size: Size,
    unit: f32,
}

impl Frame {
    fn new(size: Size) -> Self {
        Self { size, unit: (size.area() as f32).sqrt().recip() }
    }

    fn position(&self, x: f32, y: f32) -> [f32; 2] {
        [(x - self.size.width as f32 / 2.0) * self.unit, (y - self.size.height as f32 / 2.0) * self.unit]
    }
}

/// Measures the regions of `labels`. Without a network's output only their areas are known.
pub(super) fn regions(labels: &LabelMap, cues: &Cues<'_>) -> Regions {
    let count = labels.count();
    let mut regions = Regions {
        areas: vec![0; count],
        sums: vec![RegionSums::default(); count],
        depths: vec![0.0; count],
        means: Vec::new(),
    };
    let spans: Vec<_> = spans(labels).collect();
    for (region, _, columns) in &spans {
        regions.areas[*region] += columns.len() as u32;
    }
    if let Some((rgb, representation)) = &cues.network {
        regions.add_pixels(&spans, rgb.view(), representation);
        dispatch!(|simd| regions.add_embedding(&spans, representation.embedding()));
    }
    regions
}

type Span = (usize, usize, std::ops::Range<usize>);

impl Regions {
    fn add_pixels(&mut self, spans: &[Span], rgb: ArrayView3<'_, u8>, representation: &Representation) {
        let Size { width, height } = representation.size();
        let rgb = rgb.to_slice().expect("row-major").as_chunks::<3>().0;
        let [edges, distance] =
            [representation.edges(), representation.distance()].map(|map| map.to_slice().expect("row-major"));
        for (region, y, columns) in spans {
            let pixels = y * width + columns.start..y * width + columns.end;
            let (mut colour, mut square, mut texture) = ([0u64; 3], 0u64, 0u64);
            let (mut edge, mut distances, mut depth) = (0.0, 0.0, self.depths[*region]);
            let mut last = rgb[pixels.start][1];
            for ((pixel, here), &away) in
                rgb[pixels.clone()].iter().zip(&edges[pixels.clone()]).zip(&distance[pixels])
            {
                for (sum, &value) in colour.iter_mut().zip(pixel) {
                    *sum += u64::from(value);
                    square += u64::from(value).pow(2);
                }
                texture += u64::from(pixel[1].abs_diff(last));
                last = pixel[1];
                let away = if away < MAX_DISTANCE { away } else { MAX_DISTANCE };
                (edge, distances) = (edge + here, distances + away);
                depth = if away > depth { away } else { depth };
            }
            let length = columns.len() as f32;
            let ends = f32::from(columns.start == 0) + f32::from(columns.end == width);
            self.depths[*region] = depth;
            self.sums[*region].add(&RegionSums {
                frame: (f32::from(*y == 0) + f32::from(y + 1 == height)) * length + ends,
                colour: colour.map(|sum| sum as f32 / 255.0),
                colour_square: square as f32 / (255.0 * 255.0),
                texture: texture as f32 / 255.0,
                edge,
                distance: distances,
                scatter: 0.0,
            });
        }
    }

    #[inline(always)]
    fn add_embedding(&mut self, spans: &[Span], embedding: &Embedding) {
        let (stride, channels, columns_of_cells) =
            (embedding.stride(), embedding.channels(), embedding.values().dim().1);
        let cells = embedding.values().to_slice().expect("row-major");
        let mut squares = vec![0.0; cells.len() / channels];
        for (square, cell) in squares.iter_mut().zip(cells.chunks_exact(channels)) {
            *square = dot(cell, cell);
        }
        self.means = vec![0.0; self.areas.len() * channels];
        for (region, y, columns) in spans {
            let sum = &mut self.means[region * channels..][..channels];
            let first = y / stride * columns_of_cells;
            let (mut start, mut column) = (columns.start, columns.start / stride);
            while start < columns.end {
                let end = columns.end.min((column + 1) * stride);
                let weight = (end - start) as f32;
                add_scaled(sum, weight, &cells[(first + column) * channels..][..channels]);
                self.sums[*region].scatter += weight * squares[first + column];
                (start, column) = (end, column + 1);
            }
        }
        for ((mean, sums), &area) in
            self.means.chunks_exact_mut(channels).zip(&mut self.sums).zip(&self.areas)
        {
            mean.iter_mut().for_each(|value| *value /= area as f32);
            sums.scatter = (sums.scatter - area as f32 * dot(mean, mean)).max(0.0);
        }
    }
}

/// Distances beyond this many pixels tell no more, and could overflow their sums.
const MAX_DISTANCE: f32 = 1e4;

/// Measures `borders`. Without a network's output only their lengths and edge strengths are known.
pub(super) fn borders(borders: &Borders, cues: &Cues<'_>) -> Vec<BorderSums> {
    let (edges, width) = (cues.edges.as_slice().expect("row-major"), cues.edges.ncols());
    let mut sums = vec![BorderSums::default(); borders.pairs.len()];
    let Some((rgb, representation)) = &cues.network else {
        for (crack, border) in borders.cracks() {
            sums[border].cracks += 1.0;
            sums[border].edge += crack.strength(edges, width);
        }
        return sums;
    };
    let maps = CrackMaps {
        frame: Frame::new(representation.size()),
        edges,
        distance: representation.distance().to_slice().expect("row-major"),
        rgb: rgb.as_slice().expect("row-major").as_chunks().0,
        embedding: representation.embedding(),
        slopes: slopes(representation.embedding()),
    };
    for (crack, border) in borders.cracks() {
        sums[border].add(&maps.at(crack));
    }
    sums
}

/// For each cell, how far the embedding moves between the cells on either side of it.
fn slopes(embedding: &Embedding) -> Vec<f32> {
    let (rows, columns, channels) = embedding.values().dim();
    let cells = embedding.values().to_slice().expect("row-major");
    let cell = |y: usize, x: usize| {
        &cells[(y.min(rows - 1) * columns + x.min(columns - 1)) * channels..][..channels]
    };
    let mut slopes = Vec::with_capacity(rows * columns);
    for y in 0..rows {
        slopes.extend((0..columns).map(|x| {
            let across = squared_gap(cell(y, x.saturating_sub(1)), cell(y, x + 1));
            (across + squared_gap(cell(y.saturating_sub(1), x), cell(y + 1, x))).sqrt()
        }));
    }
    slopes
}

struct CrackMaps<'a> {
    frame: Frame,
    edges: &'a [f32],
    distance: &'a [f32],
    rgb: &'a [[u8; 3]],
    embedding: &'a Embedding,
    slopes: Vec<f32>,
}

impl CrackMaps<'_> {
    fn at(&self, crack: Crack) -> BorderSums {
        let Size { width, height } = self.frame.size;
        let (pixel, step) = (crack.pixel(), crack.across(width));
        let (y, x) = (pixel / width, pixel % width);
        let edge = crack.strength(self.edges, width);
        // Colours are compared one pixel further out on each side, clear of the blur.
        let (place, extent) = if crack.is_below() { (y, height) } else { (x, width) };
        let near = self.rgb[pixel - step * usize::from(place > 0)];
        let far = self.rgb[pixel + step + step * usize::from(place + 2 < extent)];
        let colour_step: u32 = (0..3).map(|channel| u32::from(near[channel].abs_diff(far[channel]))).sum();
        let stride = self.embedding.stride();
        let position = self.frame.position(x as f32 + 0.5, y as f32 + 0.5);
        BorderSums {
            cracks: 1.0,
            edge,
            edge_square: edge * edge,
            edge_log: log2(edge + 0.002),
            weaker: STEPS.map(|step| f32::from(edge < step)),
            distance_log: log2(self.distance[pixel] + 0.5),
            embedding_slope: self.slopes[y / stride * width.div_ceil(stride) + x / stride],
            colour_step: colour_step as f32 / 765.0,
            level_cracks: f32::from(crack.is_below()),
            position,
            position_square: position[0] * position[0] + position[1] * position[1],
        }
    }
}
