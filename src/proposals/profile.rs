//! The features from which the ranker judges a region. They name no class, so all classes teach one network.

use pulp::Simd;

use super::Mask;
use super::cues::Cues;
use crate::algo::vectors::{add_scaled, dot};
use crate::hierarchy::Bounds;
use crate::hierarchy::features::log2;
use crate::kernels::simd::dispatch;

/// The length of a row.
pub(crate) const REGION_FEATURES: usize = 49;
/// The leading components whose spread within a region is measured.
const SPREAD: usize = 48;
/// The surroundings are boxes grown by these shares on each side.
const SURROUNDS: [f32; 3] = [0.0, 0.15, 0.6];
/// Sums along borders: length, and length times each of seven strengths.
type Strengths = [f32; 8];

/// What each superpixel and border adds to a region's features.
pub(crate) struct Profiler<'a> {
    cues: &'a Cues,
    strengths: Vec<Strengths>,
    /// The x and y of the superpixels' centres.
    centres: [Vec<f32>; 2],
    /// For each class, the pixels that each superpixel is expected to have of it, as a share of the image in 2²⁴ths.
    /// Sums of integers compile to SIMD.
    masses: Vec<Vec<u32>>,
    /// For each superpixel: the first [`SPREAD`] components, their squared length, its length on the frame per
    /// area, its foreground, and its classes. Padded to whole vectors.
    values: Vec<f32>,
    width: usize,
}

const SQUARES: usize = SPREAD;
const FRAME: usize = SPREAD + 1;
const CLASSES: usize = SPREAD + 2;
const WHOLE_IMAGE: f32 = (1 << 24) as f32;

/// The sums over one region.
#[derive(Default)]
pub(crate) struct Profile {
    means: Vec<f32>,
    inner: Strengths,
    outline: Strengths,
    /// For each border of the outline: the superpixels inside and outside, and its number.
    crossings: Vec<[u16; 3]>,
    /// How many of `crossings` are in use.
    crossed: usize,
}

impl Profile {
    /// The class with the highest mean probability after `skipped` others, if there are so many.
    pub fn likely_class(&self, skipped: usize, classes: usize) -> Option<usize> {
        let means = &self.means[CLASSES..][..classes];
        let rank = |&class: &usize| (means[class].to_bits(), std::cmp::Reverse(class));
        let next = |last: &usize| (0..classes).filter(|class| rank(class) < rank(last)).max_by_key(rank);
        std::iter::successors((0..classes).max_by_key(rank), next).nth(skipped)
    }

    /// The mean probability of any class.
    pub fn foreground(&self) -> f32 {
        self.means[CLASSES..].iter().sum()
    }
}

impl<'a> Profiler<'a> {
    pub fn new(cues: &'a Cues) -> Self {
        let (superpixels, classes) = (cues.superpixels(), cues.labels.classes);
        let strengths = superpixels.borders.iter().zip(&cues.outlines).map(|(border, &outline)| {
            let (weak, late) = ((1.0 - outline).powi(6), 1.0 / (1.0 + border.rank / 30.0));
            [1.0, outline, outline * outline, weak, border.edge, border.level, late, log2(outline + 0.003)]
                .map(|strength| strength * border.length)
        });
        let width = (CLASSES + classes).next_multiple_of(16);
        let mut values = vec![0.0; superpixels.count() * width];
        for (number, (leaf, row)) in superpixels.leaves.iter().zip(values.chunks_mut(width)).enumerate() {
            let components = &cues.appearance.own(number)[..SPREAD];
            row[..SPREAD].copy_from_slice(components);
            (row[SQUARES], row[FRAME]) = (dot(components, components), leaf.frame / leaf.area as f32);
            row[CLASSES..][..classes].copy_from_slice(cues.labels.of(number));
        }
        let (leaves, scale) = (&superpixels.leaves, WHOLE_IMAGE / superpixels.size.area() as f32);
        let mass = |leaf: usize, class: usize| {
            (scale * leaves[leaf].area as f32 * cues.labels.of(leaf)[class]) as u32
        };
        Self {
            cues,
            strengths: strengths.collect(),
            centres: [0, 1].map(|axis| leaves.iter().map(|leaf| leaf.centre[axis]).collect()),
            masses: (0..classes)
                .map(|class| (0..leaves.len()).map(|leaf| mass(leaf, class)).collect())
                .collect(),
            values,
            width,
        }
    }

    /// Fills `profile`, whose memory is reused, for `mask`.
    pub fn measure(&self, mask: &Mask, profile: &mut Profile) {
        dispatch!(|simd| self.measure_with(simd, mask, profile));
    }

    #[inline(always)]
    fn measure_with<S: Simd>(&self, simd: S, mask: &Mask, profile: &mut Profile) {
        let (leaves, Profile { means, crossings, .. }) = (&self.cues.superpixels().leaves, &mut *profile);
        means.clear();
        means.resize(self.width, 0.0);
        crossings.resize(self.strengths.len() + 1, [0; 3]);
        let (means, values) = (S::as_mut_simd_f32s(means).0, S::as_simd_f32s(&self.values).0);
        let (mut inner, mut outline, per_pixel) = ([0.0; 8], [0.0; 8], (mask.area() as f32).recip());
        let mut crossed = 0;
        for leaf in mask.set.iter() {
            let (weight, row) =
                (simd.splat_f32s(leaves[leaf].area as f32 * per_pixel), &values[leaf * means.len()..]);
            for (mean, &value) in means.iter_mut().zip(row) {
                *mean = simd.add_f32s(*mean, simd.mul_f32s(weight, value));
            }
            // Without a branch, which would often be mispredicted.
            for &(neighbour, border) in &leaves[leaf].links {
                let (strengths, inside) =
                    (self.strengths[usize::from(border)], mask.set.contains(neighbour.into()));
                let share = f32::from(u8::from(inside));
                for at in 0..strengths.len() {
                    inner[at] += 0.5 * share * strengths[at];
                    outline[at] += (1.0 - share) * strengths[at];
                }
                crossings[crossed] = [leaf as u16, neighbour, border];
                crossed += usize::from(!inside);
            }
        }
        (profile.inner, profile.outline, profile.crossed) = (inner, outline, crossed);
    }

    /// Appends the features of a measured mask, taken as an object of `class`.
    pub fn describe(&self, mask: &Mask, profile: &Profile, class: usize, row: &mut Vec<f32>) {
        let (size, unit) = (mask.size(), self.cues.superpixels().unit);
        let Profile { means, inner, outline, .. } = profile;
        let pixels = mask.area().max(1) as f32;
        let (side, frame) = (pixels.sqrt() / unit, means[FRAME] * pixels);

        let Bounds { width, height, .. } = mask.bounds();
        let ([left, top, right, bottom], width, height) =
            (mask.padded_box(0.0), width.max(1) as f32, height.max(1) as f32);
        let [across, down] = [size.width, size.height].map(|pixels| pixels as f32);
        row.extend([
            log2(side),
            side,
            log2(width / height),
            pixels / (width * height),
            width / across,
            height / down,
        ]);
        row.extend([top / down, bottom / down, ((left + right) / across - 1.0).abs()]);
        row.extend([log2((outline[0] + frame) / side + 0.1), frame / (outline[0] + frame + 1e-6)]);

        for sums in [outline, inner] {
            row.extend(sums[1..].iter().map(|sum| sum / (sums[0] + 1e-6)));
        }
        row.extend([inner[0], inner[1], inner[2], inner[6], outline[3]].map(|sum| log2(sum / side + 0.02)));
        let length = dot(&means[..SPREAD], &means[..SPREAD]);
        row.extend(
            [length, means[SQUARES] - length].map(|squares| (squares.max(0.0) / SPREAD as f32).sqrt()),
        );
        self.describe_class(mask, profile, class, row);
    }

    /// How much of the class lies in the mask, just beyond its outline, and around it.
    fn describe_class(&self, mask: &Mask, profile: &Profile, class: usize, row: &mut Vec<f32>) {
        let (labels, classes) = (&self.cues.labels, &profile.means[CLASSES..]);
        let (own, foreground) = (classes[class], profile.foreground());
        let others = classes.iter().enumerate().filter(|&(other, _)| other != class);
        let rival = others.fold(0f32, |most, (_, &mean)| most.max(mean));
        row.extend([
            own,
            log2((own + 0.003) / (1.003 - own).max(0.003)),
            foreground,
            rival,
            own / (foreground + 1e-4),
        ]);

        let mut rim = [0.0; 4];
        for &[inside, outside, border] in &profile.crossings[..profile.crossed] {
            let (within, beyond) = (labels.of(inside.into())[class], labels.of(outside.into())[class]);
            let [length, outline, ..] = self.strengths[usize::from(border)];
            add_scaled(&mut rim, length, &[within, beyond, labels.foreground(outside.into())]);
            rim[3] += (length - outline) * beyond;
        }
        row.extend(rim.map(|sum| sum / (profile.outline[0] + 1e-6)));

        let area = (mask.area() as f32 / mask.size().area() as f32).max(1e-9);
        let masses = &self.masses[class];
        let [near, wide, far] = SURROUNDS.map(|share| self.mass_within(masses, mask.padded_box(share)));
        let masses = [near, wide, far, masses.iter().sum()].map(|mass| mass as f32 / WHOLE_IMAGE);
        for mass in masses {
            let missed = (mass / area - own).max(0.0);
            row.extend([own / (1.0 + missed), log2(missed + 0.02)]);
        }
    }

    fn mass_within(&self, masses: &[u32], [left, top, right, bottom]: [f32; 4]) -> u32 {
        dispatch!(|simd| {
            let mut total = 0;
            for ((&x, &y), &mass) in self.centres[0].iter().zip(&self.centres[1]).zip(masses) {
                total += mass * u32::from((x >= left) & (x <= right) & (y >= top) & (y <= bottom));
            }
            total
        })
    }
}
