//! Label maps as runs of equal pixels, on which work costs the length of the borders and not the area.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::components::{UnionFind, runs};
use crate::{LabelMap, Size, Threads};

/// Pixels that one job paints.
const JOB_PIXELS: usize = 1 << 18;

/// Equal pixels side by side in one row.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    label: u32,
}

/// A label map, row by row.
#[derive(Clone)]
pub(crate) struct Spans {
    width: usize,
    spans: Vec<Span>,
    /// Where each row starts in `spans`, and then their end.
    row_starts: Vec<usize>,
}

impl Spans {
    /// A map with no rows yet.
    pub fn new(width: usize) -> Self {
        Self { width, spans: Vec::new(), row_starts: vec![0] }
    }

    pub fn of(labels: ArrayView2<'_, u32>) -> Self {
        let mut spans = Self::new(labels.ncols());
        for row in labels.as_standard_layout().rows() {
            spans.push_row(row.to_slice().expect("made row-major"));
        }
        spans
    }

    pub fn push_row(&mut self, row: &[u32]) {
        let mut end = 0;
        self.spans.extend(runs(row).map(|(label, len)| {
            end += len as u32;
            Span { start: end - len as u32, end, label }
        }));
        self.row_starts.push(self.spans.len());
    }

    /// Puts the rows of `below` under these.
    pub fn append(&mut self, below: Self) {
        self.row_starts.extend(below.row_starts[1..].iter().map(|start| self.spans.len() + start));
        self.spans.extend(below.spans);
    }

    pub fn size(&self) -> Size {
        Size::new(self.width, self.row_starts.len() - 1)
    }

    /// The number of spans.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    fn row(&self, y: usize) -> Range<usize> {
        self.row_starts[y]..self.row_starts[y + 1]
    }

    pub fn paint_row(&self, y: usize, row: &mut [u32]) {
        for span in &self.spans[self.row(y)] {
            row[span.start as usize..span.end as usize].fill(span.label);
        }
    }

    pub fn paint(&self, threads: &Threads) -> Array2<u32> {
        let (mut pixels, width) = (vec![0; self.size().area()], self.width.max(1));
        let rows = JOB_PIXELS.div_ceil(width);
        threads.for_each(pixels.chunks_mut(rows * width).enumerate(), |(job, band)| {
            (job * rows..).zip(band.chunks_exact_mut(width)).for_each(|(y, row)| self.paint_row(y, row));
        });
        Array2::from_shape_vec(self.size().shape(), pixels).expect("sized above")
    }

    /// Gives label `n` the number `numbers[n]`. [`LabelMap::NONE`] stays.
    pub fn renumber(&mut self, numbers: &[u32]) {
        for span in &mut self.spans {
            span.label = numbers.get(span.label as usize).copied().unwrap_or(LabelMap::NONE);
        }
    }

    /// The pixels of each label below `count`.
    pub fn areas(&self, count: usize) -> Vec<usize> {
        let mut areas = vec![0; count];
        for span in self.spans.iter().filter(|span| span.label != LabelMap::NONE) {
            areas[span.label as usize] += (span.end - span.start) as usize;
        }
        areas
    }

    /// Calls `visit` with the places of every two spans that touch, and the pixel sides that they share.
    fn for_each_touch(&self, mut visit: impl FnMut([usize; 2], usize)) {
        let mut above = 0..0;
        for y in 0..self.size().height {
            let mut here = self.row(y);
            here.clone().skip(1).for_each(|right| visit([right - 1, right], 1));
            while !above.is_empty() {
                let (upper, lower) = (self.spans[above.start], self.spans[here.start]);
                let shared = upper.end.min(lower.end) - upper.start.max(lower.start);
                visit([above.start, here.start], shared as usize);
                above.start += usize::from(upper.end <= lower.end);
                here.start += usize::from(lower.end <= upper.end);
            }
            above = self.row(y);
        }
    }

    /// Calls `visit` with the two labels and the length of each stretch of border between regions.
    pub fn for_each_contact(&self, mut visit: impl FnMut([u32; 2], usize)) {
        self.for_each_touch(|pair, length| {
            let [a, b] = pair.map(|span| self.spans[span].label);
            if a != b && a.max(b) != LabelMap::NONE {
                visit([a, b], length);
            }
        });
    }

    /// Labels each 4-connected piece with its number in reading order, and returns the label that each had.
    /// [`LabelMap::NONE`] stays.
    pub fn split(&mut self) -> Vec<u32> {
        let mut sets = UnionFind::new(self.spans.len());
        self.for_each_touch(|[a, b], _| {
            if self.spans[a].label == self.spans[b].label {
                sets.join(a as u32, b as u32);
            }
        });
        let (set_of_span, set_count) = sets.into_numbers();
        let (mut numbers, mut origins) = (vec![LabelMap::NONE; set_count], Vec::new());
        for (span, set) in self.spans.iter_mut().zip(set_of_span) {
            let number = &mut numbers[set as usize];
            if *number == LabelMap::NONE && span.label != LabelMap::NONE {
                *number = origins.len() as u32;
                origins.push(span.label);
            }
            span.label = *number;
        }
        origins
    }

    /// Joins each of the `count` regions that has fewer than `min_area` pixels to the neighbour with which it shares
    /// the longest border, until the only small ones left have no neighbour. Regions that are `apart` take no part.
    /// Returns the new count.
    pub fn absorb_specks(&mut self, count: usize, min_area: usize, apart: impl Fn(u32) -> bool) -> usize {
        let mut areas = self.areas(count);
        // A speck, its neighbour, and the length of a stretch of their border.
        let mut contacts = Vec::new();
        self.for_each_contact(|[a, b], length| {
            if !apart(a) && !apart(b) {
                let both = [(a, b, length), (b, a, length)];
                contacts.extend(both.into_iter().filter(|contact| areas[contact.0 as usize] < min_area));
            }
        });
        let mut sets = UnionFind::new(count);
        while !contacts.is_empty() {
            contacts.sort_unstable();
            // Each speck picks one neighbour and large regions pick none, so two large ones are never joined.
            for of_speck in contacts.chunk_by(|a, b| a.0 == b.0) {
                let borders = of_speck.chunk_by(|a, b| a.1 == b.1);
                let longest =
                    borders.max_by_key(|border| border.iter().map(|contact| contact.2).sum::<usize>());
                let (speck, host, _) = longest.expect("chunks are not empty")[0];
                let (speck, host) = (sets.find(speck), sets.find(host));
                if speck != host {
                    areas[sets.join(speck, host) as usize] = areas[speck as usize] + areas[host as usize];
                }
            }
            contacts.retain_mut(|(speck, host, _)| {
                (*speck, *host) = (sets.find(*speck), sets.find(*host));
                speck != host && areas[*speck as usize] < min_area
            });
        }
        let (numbers, count) = sets.into_numbers();
        self.renumber(&numbers);
        count
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use ndarray::s;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn bands_paint_back_and_have_the_borders_of_their_pixels() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let choices = [0, 0, 0, 0, 1, 1, 2, LabelMap::NONE];
        let labels = Array2::from_shape_fn((700, 401), |_| choices[rng.random_range(0..choices.len())]);
        let mut spans = Spans::of(labels.slice(s![..9, ..]));
        spans.append(Spans::of(labels.slice(s![9.., ..])));
        assert_eq!(spans.paint(&Threads::new(2).unwrap()), labels);

        let (mut found, mut expected) = (BTreeMap::new(), BTreeMap::new());
        spans.for_each_contact(|pair, length| *found.entry(pair).or_insert(0) += length);
        for ((y, x), &a) in labels.indexed_iter() {
            let next = [(y + 1, x), (y, x + 1)].into_iter().filter_map(|pixel| labels.get(pixel));
            for &b in next.filter(|&&b| a != b && a.max(b) != LabelMap::NONE) {
                *expected.entry([a, b]).or_insert(0) += 1;
            }
        }
        assert_eq!(found, expected);
    }
}
