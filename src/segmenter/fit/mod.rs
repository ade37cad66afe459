//! Carries labels from the working size to the image's own, and fits their borders to its edges.
//!
//! The labels climb a pyramid of the image. Beside a border, each finer pixel takes
//! a vote among the coarser pixels around it, weighted by nearness and by likeness of colour: a joint bilateral
//! mode filter. Borders move onto edges where there are any and become smooth curves elsewhere, at a cost that
//! follows their length and not the image's area.

mod ballot;
mod pyramid;

use std::ops::Range;

use ndarray::{Array2, Array3, ArrayView3};
use pulp::Simd;

use crate::algo::components::runs;
use crate::algo::spans::Spans;
use crate::kernels::simd::dispatch;
use crate::{Result, Run, Threads};
use ballot::{Ballot, SIDE};
use pyramid::{Level, halve};

/// Coarse rows that one job refines.
const BAND: usize = 16;

/// How wrong it is to give a pixel the first label where the second is right; 0 for equal labels.
pub(super) type Cost<'a> = &'a (dyn Fn(u32, u32) -> f32 + Sync);

/// Labels for `image`, from the `labels` of its resized copy `working`. All three are row-major.
/// A label may vanish, or fall into pieces.
pub(super) fn fit_borders(
    mut labels: Array2<u32>,
    working: ArrayView3<'_, u8>,
    image: ArrayView3<'_, u8>,
    cost: Cost<'_>,
    run: &Run<'_>,
) -> Result<Spans> {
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
    for fine in halves {
        labels = Step::new(&labels, coarse, fine, cost).refine(run.threads()).paint(run.threads());
        run.checkpoint(fine.size.area(), full.size.area())?;
        coarse = fine;
    }
    Ok(Step::new(&labels, coarse, full, cost).refine(run.threads()))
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
    fn new(labels: &'a Array2<u32>, coarse: Level<'a>, fine: Level<'a>, cost: Cost<'a>) -> Self {
        let columns = Axis::new(coarse.size.width, fine.size.width, fine.pitch[0] / coarse.pitch[0]);
        let rows = Axis::new(coarse.size.height, fine.size.height, fine.pitch[1] / coarse.pitch[1]);
        Self { labels: labels.as_slice().expect("row-major"), coarse, fine, columns, rows, cost }
    }

    fn refine(&self, threads: &Threads) -> Spans {
        let (height, width) = (self.coarse.size.height, self.fine.size.width);
        let bands = threads.map((0..height).step_by(BAND), |top| {
            let (mut band, mut ballot, mut rows) = (Spans::new(width), Ballot::default(), Vec::new());
            let mut contested = vec![0; self.coarse.size.width.next_multiple_of(8)];
            for y in (top..height).take(BAND).filter(|&y| !self.rows.within(y..y + 1).is_empty()) {
                rows.resize(self.rows.within(y..y + 1).len() * width, 0);
                dispatch!(|simd| self.refine_row(simd, y, &mut ballot, &mut contested, &mut rows));
                rows.chunks_exact(width).for_each(|row| band.push_row(row));
            }
            band
        });
        let mut refined = Spans::new(width);
        bands.into_iter().for_each(|band| refined.append(band));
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
        contested: &mut [u8],
        target: &mut [u32],
    ) {
        let (here, width) = (self.label_row(y), self.fine.size.width);
        let mut end = 0;
        for (label, len) in runs(here) {
            end += len;
            target[self.columns.within(end - len..end)].fill(label);
        }
        for start in (width..target.len()).step_by(width) {
            target.copy_within(..width, start);
        }

        contested.fill(0);
        let (above, below) = (self.label_row(y.saturating_sub(1)), self.label_row(y + 1));
        mark_differences(contested, here, above);
        mark_differences(contested, here, below);
        mark_differences(contested, here, &here[1..]);
        mark_differences(&mut contested[1..], &here[1..], here);

        let around = std::array::from_fn(|dy| (y + dy).saturating_sub(SIDE / 2));
        let (labels, colours) = (around.map(|y| self.label_row(y)), around.map(|y| self.coarse.row(y)));
        for x in marked(contested) {
            let columns = self.columns.within(x..x + 1);
            if columns.is_empty() {
                continue;
            }
            ballot.gather(&labels, &colours, x, self.cost);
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
fn mark_differences(marks: &mut [u8], a: &[u32], b: &[u32]) {
    for ((mark, a), b) in marks.iter_mut().zip(a).zip(b) {
        *mark |= u8::from(a != b);
    }
}

/// The places of the 1s among 0s, found eight at a time.
#[inline(always)]
fn marked(marks: &[u8]) -> impl Iterator<Item = usize> {
    marks.as_chunks::<8>().0.iter().enumerate().flat_map(|(block, &marks)| {
        let mut rest = u64::from_le_bytes(marks);
        std::iter::from_fn(move || {
            let place = (rest != 0).then(|| 8 * block + rest.trailing_zeros() as usize / 8);
            rest &= rest.wrapping_sub(1);
            place
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;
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
        fit_borders(coarse, working.view(), image.view(), &cost, &Run::new(threads)).unwrap().paint(threads)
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
