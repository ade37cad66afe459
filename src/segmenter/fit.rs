//! Carries labels from the working size to the image's own, and fits their borders to its edges.
//!
//! The labels climb a pyramid of the image. Beside a border, each finer pixel takes
//! a vote among the coarser pixels around it, weighted by nearness and by likeness of colour: a joint bilateral
//! mode filter. Borders move onto edges where there are any and become smooth curves elsewhere, at a cost that
//! follows their length and not the image's area.

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView2, ArrayView3};
use pulp::Simd;

use crate::kernels::simd::dispatch;
use crate::{Result, Run, Size, Threads};

/// The side of the square of coarse pixels that vote.
const SIDE: usize = 5;
/// The voters, padded to whole vectors.
const LANES: usize = 32;
/// The distance, in coarse pixels, at which a vote falls to nothing.
const REACH: f32 = 3.0;
/// The RGB distance at which a vote falls to a quarter.
const COLOUR_SCALE: f32 = 40.0;
/// Coarse rows that one job refines.
const BAND: usize = 16;

/// The image at one resolution.
#[derive(Clone, Copy)]
struct Level<'a> {
    pixels: &'a [[u8; 3]],
    size: Size,
    /// The width and height of a pixel, in pixels of the image itself.
    pitch: [f64; 2],
}

impl<'a> Level<'a> {
    fn new(rgb: ArrayView3<'a, u8>, pitch: [f64; 2]) -> Self {
        Self { pixels: rgb.to_slice().expect("row-major").as_chunks().0, size: Size::of(rgb.shape()), pitch }
    }

    fn row(&self, y: usize) -> &'a [[u8; 3]] {
        &self.pixels[y.min(self.size.height - 1) * self.size.width..][..self.size.width]
    }
}

/// How wrong it is to give a pixel the first label where the second is right; 0 for equal labels.
pub(super) type Cost<'a> = &'a (dyn Fn(u32, u32) -> f32 + Sync);

/// Labels for `image`, from the `labels` of its resized copy `working`. All three are row-major.
/// A label may vanish, or fall into pieces.
pub(super) fn fit_borders(
    labels: ArrayView2<'_, u32>,
    working: ArrayView3<'_, u8>,
    image: ArrayView3<'_, u8>,
    cost: Cost<'_>,
    run: &Run<'_>,
) -> Result<Array2<u32>> {
    let full = Level::new(image, [1.0; 2]);
    let pitch =
        [full.size.width as f64 / labels.ncols() as f64, full.size.height as f64 / labels.nrows() as f64];
    let mut halves: Vec<Array3<u8>> = Vec::new();
    // The first step at least doubles: a grid that is barely finer would shift straight borders onto its own lines.
    while pitch[0].max(pitch[1]) > f64::from(4 << halves.len()) {
        halves
            .push(halve(halves.last().map_or(full, |last| Level::new(last.view(), [1.0; 2])), run.threads()));
    }
    let halves = halves
        .iter()
        .enumerate()
        .rev()
        .map(|(index, half)| Level::new(half.view(), [f64::from(2 << index); 2]));

    let mut coarse = Level::new(working, pitch);
    let mut labels = labels.to_slice().expect("row-major").to_vec();
    for fine in halves.chain([full]) {
        labels = Step::new(&labels, coarse, fine, cost).refine(run.threads());
        run.checkpoint(fine.size.area(), full.size.area())?;
        coarse = fine;
    }
    Ok(Array2::from_shape_vec(full.size.shape(), labels).expect("the last level is the image"))
}

/// The means of blocks of 2×2 pixels.
fn halve(image: Level<'_>, threads: &Threads) -> Array3<u8> {
    let size = image.size.in_cells(2);
    let mut half = vec![0; size.area() * 3];
    threads.for_each(half.chunks_mut(BAND * size.width * 3).enumerate(), |(band, rows)| {
        let mut means = vec![0; size.width * 6];
        for (y, row) in (band * BAND..).zip(rows.chunks_mut(size.width * 3)) {
            let (upper, lower) = (image.row(2 * y).as_flattened(), image.row(2 * y + 1).as_flattened());
            dispatch!(|simd| halve_row(upper, lower, &mut means, row));
        }
    });
    Array3::from_shape_vec((size.height, size.width, 3), half).expect("sized above")
}

#[inline(always)]
fn halve_row(upper: &[u8], lower: &[u8], means: &mut [u8], half: &mut [u8]) {
    // Averaging at every offset and dropping each second pixel afterwards keeps the arithmetic in vectors.
    for ((((mean, &a), &b), &c), &d) in
        means.iter_mut().zip(upper).zip(&upper[3..]).zip(lower).zip(&lower[3..])
    {
        *mean = ((u16::from(a) + u16::from(b) + u16::from(c) + u16::from(d) + 2) / 4) as u8;
    }
    for last in upper.len() - 3..upper.len() {
        means[last] = upper[last].midpoint(lower[last]);
    }
    for (pixel, pair) in half.as_chunks_mut::<3>().0.iter_mut().zip(means.as_chunks::<6>().0) {
        pixel.copy_from_slice(&pair[..3]);
    }
}

/// How the fine positions along one axis fall into the coarse ones.
struct Axis {
    /// For each coarse position, the first fine one whose centre it holds; and then the end.
    starts: Vec<usize>,
    /// For each fine position, its centre less that of its coarse one, in coarse pixels.
    offsets: Vec<f32>,
}

impl Axis {
    fn new(coarse: usize, fine: usize, ratio: f64) -> Self {
        let centre = |position: usize| (position as f64 + 0.5) * ratio;
        let cells: Vec<usize> =
            (0..fine).map(|position| (centre(position) as usize).min(coarse - 1)).collect();
        Self {
            starts: (0..=coarse).map(|cell| cells.partition_point(|&other| other < cell)).collect(),
            offsets: (0..fine)
                .map(|position| (centre(position) - cells[position] as f64 - 0.5) as f32)
                .collect(),
        }
    }

    fn within(&self, cells: Range<usize>) -> Range<usize> {
        self.starts[cells.start]..self.starts[cells.end]
    }
}

/// One step up the pyramid.
struct Step<'a> {
    labels: &'a [u32],
    coarse: Level<'a>,
    fine: Level<'a>,
    columns: Axis,
    rows: Axis,
    cost: Cost<'a>,
}

impl<'a> Step<'a> {
    fn new(labels: &'a [u32], coarse: Level<'a>, fine: Level<'a>, cost: Cost<'a>) -> Self {
        let columns = Axis::new(coarse.size.width, fine.size.width, fine.pitch[0] / coarse.pitch[0]);
        let rows = Axis::new(coarse.size.height, fine.size.height, fine.pitch[1] / coarse.pitch[1]);
        Self { labels, coarse, fine, columns, rows, cost }
    }

    fn refine(&self, threads: &Threads) -> Vec<u32> {
        let mut refined = vec![0; self.fine.size.area()];
        let mut rest = refined.as_mut_slice();
        let bands = (0..self.coarse.size.height).step_by(BAND).map(|top| {
            let band = top..(top + BAND).min(self.coarse.size.height);
            let pixels = self.rows.within(band.clone()).len() * self.fine.size.width;
            (band, rest.split_off_mut(..pixels).expect("the bands cover the rows once"))
        });
        threads.for_each(bands, |(band, mut target)| {
            let mut ballot = Ballot::default();
            let mut contested = vec![false; self.coarse.size.width];
            for y in band {
                let pixels = self.rows.within(y..y + 1).len() * self.fine.size.width;
                let target = target.split_off_mut(..pixels).expect("within the band");
                if pixels > 0 {
                    dispatch!(|simd| self.refine_row(simd, y, &mut ballot, &mut contested, target));
                }
            }
        });
        refined
    }

    #[inline(always)]
    fn label_row(&self, y: usize) -> &'a [u32] {
        &self.labels[y.min(self.coarse.size.height - 1) * self.coarse.size.width..][..self.coarse.size.width]
    }

    /// Fills `target`, the fine rows within the coarse row `y`.
    #[inline(always)]
    fn refine_row<S: Simd>(
        &self,
        simd: S,
        y: usize,
        ballot: &mut Ballot,
        contested: &mut [bool],
        target: &mut [u32],
    ) {
        let (here, width) = (self.label_row(y), self.fine.size.width);
        let mut end = 0;
        for run in here.chunk_by(u32::eq) {
            end += run.len();
            target[self.columns.within(end - run.len()..end)].fill(run[0]);
        }
        for start in (width..target.len()).step_by(width) {
            target.copy_within(..width, start);
        }

        contested.fill(false);
        let (above, below) = (self.label_row(y.saturating_sub(1)), self.label_row(y + 1));
        mark_differences(contested, here, above);
        mark_differences(contested, here, below);
        mark_differences(contested, here, &here[1..]);
        mark_differences(&mut contested[1..], &here[1..], here);

        for x in (0..here.len()).filter(|&x| contested[x]) {
            let columns = self.columns.within(x..x + 1);
            if columns.is_empty() {
                continue;
            }
            ballot.gather(self, x, y);
            for (fine_y, target) in self.rows.within(y..y + 1).zip(target.chunks_exact_mut(width)) {
                let colours = self.fine.row(fine_y);
                for fine_x in columns.clone() {
                    let offset = [self.columns.offsets[fine_x], self.rows.offsets[fine_y]];
                    target[fine_x] = ballot.vote(simd, offset, colours[fine_x]);
                }
            }
        }
    }
}

#[inline(always)]
fn mark_differences(marks: &mut [bool], a: &[u32], b: &[u32]) {
    for ((mark, a), b) in marks.iter_mut().zip(a).zip(b) {
        *mark |= a != b;
    }
}

/// The `x` and `y` of each voter from the middle one. The padding lies out of reach.
const POSITIONS: [[f32; LANES]; 2] = {
    let mut positions = [[2.0 * REACH; LANES]; 2];
    let mut lane = 0;
    while lane < SIDE * SIDE {
        positions[0][lane] = (lane % SIDE) as f32 - (SIDE / 2) as f32;
        positions[1][lane] = (lane / SIDE) as f32 - (SIDE / 2) as f32;
        lane += 1;
    }
    positions
};

/// The voters around one coarse pixel.
#[derive(Default)]
struct Ballot {
    colours: [[f32; LANES]; 3],
    candidates: Vec<u32>,
    /// For each candidate, its cost if each voter is right.
    costs: Vec<[f32; LANES]>,
}

impl Ballot {
    #[inline(always)]
    fn gather(&mut self, step: &Step<'_>, x: usize, y: usize) {
        let own = step.label_row(y)[x];
        let mut labels = [own; LANES];
        for dy in 0..SIDE {
            let y = (y + dy).saturating_sub(SIDE / 2);
            let (label_row, colour_row) = (step.label_row(y), step.coarse.row(y));
            for dx in 0..SIDE {
                let x = (x + dx).saturating_sub(SIDE / 2).min(label_row.len() - 1);
                labels[dy * SIDE + dx] = label_row[x];
                for (colours, sample) in self.colours.iter_mut().zip(colour_row[x]) {
                    colours[dy * SIDE + dx] = f32::from(sample);
                }
            }
        }
        self.candidates.clear();
        let mut unlisted = u32::MAX;
        let mut next = own;
        loop {
            self.candidates.push(next);
            for (lane, &label) in labels.iter().enumerate() {
                unlisted &= !(u32::from(label == next) << lane);
            }
            let Some(&label) = labels.get(unlisted.trailing_zeros() as usize) else { break };
            next = label;
        }
        // Weighing by cost keeps two small regions on one side of a strong border from splitting their vote,
        // which would dent that border wherever they meet it.
        self.costs.clear();
        for &candidate in &self.candidates {
            let mut costs = [0.0; LANES];
            for &other in self.candidates.iter().filter(|&&other| other != candidate) {
                let cost = if self.candidates.len() == 2 { 1.0 } else { (step.cost)(candidate, other) };
                for (slot, &label) in costs.iter_mut().zip(&labels) {
                    *slot = if label == other { cost } else { *slot };
                }
            }
            self.costs.push(costs);
        }
    }

    /// The candidate of least expected cost for a pixel of `colour` at `offset` from the middle voter.
    #[inline(always)]
    fn vote<S: Simd>(&self, simd: S, offset: [f32; 2], colour: [u8; 3]) -> u32 {
        let colour = colour.map(f32::from);
        let mut weights = [0.0; LANES];
        for (lane, weight) in weights.iter_mut().enumerate() {
            let [dx, dy] = [POSITIONS[0][lane] - offset[0], POSITIONS[1][lane] - offset[1]];
            let red = self.colours[0][lane] - colour[0];
            let green = self.colours[1][lane] - colour[1];
            let blue = self.colours[2][lane] - colour[2];
            let nearness = (REACH * REACH - dx * dx - dy * dy).max(0.0);
            let root = nearness / (COLOUR_SCALE * COLOUR_SCALE + red * red + green * green + blue * blue);
            *weight = root * root;
        }
        let mut best = (f32::INFINITY, 0);
        for (&candidate, costs) in self.candidates.iter().zip(&self.costs) {
            let mut total = simd.splat_f32s(0.0);
            for (&weight, &cost) in S::as_simd_f32s(&weights).0.iter().zip(S::as_simd_f32s(costs).0) {
                total = simd.mul_add_e_f32s(weight, cost, total);
            }
            let total = simd.reduce_sum_f32s(total);
            if total < best.0 {
                best = (total, candidate);
            }
        }
        best.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::algo::resize::{resize_rgb, sample_centres};
    use crate::kernels::simd::at_every_level;

    /// Fits `truth`, sampled at `working`, to an image that has `contrast` between its labels 0 and 1.
    fn fitted(truth: &Array2<u32>, contrast: u32, working: Size, threads: &Threads) -> Array2<u32> {
        let (height, width) = truth.dim();
        let image = Array3::from_shape_fn((height, width, 3), |(y, x, _)| {
            (40 + contrast * truth[[y, x]].min(1)) as u8
        });
        let coarse = sample_centres(truth.view(), working);
        let cost = |a: u32, b: u32| if a == 0 || b == 0 { 1.0 } else { 0.01 };
        let working = resize_rgb(image.view(), working, threads);
        fit_borders(coarse.view(), working.view(), image.view(), &cost, &Run::new(threads)).unwrap()
    }

    fn disc() -> Array2<u32> {
        Array2::from_shape_fn((301, 403), |(y, x)| {
            u32::from((y as f32 - 150.0).hypot(x as f32 - 190.0) < 110.0)
        })
    }

    fn wrong(a: &Array2<u32>, b: &Array2<u32>) -> usize {
        a.iter().zip(b).filter(|(a, b)| a != b).count()
    }

    #[test]
    fn a_border_lands_on_the_edge_at_every_simd_level() {
        at_every_level(|level| {
            let wrong = wrong(&fitted(&disc(), 120, Size::new(40, 30), &Threads::single()), &disc());
            assert!(wrong < 20, "{level}: {wrong} pixels of a border 690 long");
        });
    }

    #[test]
    fn without_an_edge_a_border_is_smooth() {
        let slope = Array2::from_shape_fn((300, 400), |(y, x)| u32::from(2 * y > x + 100));
        let labels = fitted(&slope, 0, Size::new(40, 30), &Threads::single());
        let heights: Vec<u32> = labels.columns().into_iter().map(|column| column.sum()).collect();
        assert!(
            heights.windows(2).all(|pair| pair[0].abs_diff(pair[1]) <= 2),
            "steps of 10 remain: {heights:?}"
        );
    }

    #[test]
    fn a_weak_border_does_not_dent_a_strong_one() {
        let junction =
            Array2::from_shape_fn((200, 200), |(y, x)| if y < 100 { 0 } else { 1 + u32::from(x < 100) });
        let labels = fitted(&junction, 0, Size::new(20, 20), &Threads::single());
        let top = labels.mapv(|label| label == 0);
        assert!(top.columns().into_iter().all(|column| column == top.column(0)));
    }

    #[test]
    fn threads_change_nothing_and_any_sizes_work() {
        for working in [Size::new(57, 41), Size::new(1, 1), Size::new(400, 1), Size::new(900, 700)] {
            let alone = fitted(&disc(), 30, working, &Threads::single());
            assert_eq!(alone, fitted(&disc(), 30, working, &Threads::new(3).unwrap()));
        }
    }
}
