//! One pass over the points, which forms their logits a few at a time and hands them on while they are in the
//! cache. The marginals of the whole grid are therefore never stored.

use std::ops::Range;
use std::sync::Mutex;

use super::DenseCrf;
use super::prefetch::Prefetch;
use super::rows::Layout;
use super::table::{Table, zeroed};
use super::term::End;
use super::tiling::{GROUP, STRIP};
use super::unary::Reader;
use crate::{Result, Threads};

/// About how many values a block holds: a small part of the first-level cache.
const BLOCK_VALUES: usize = 2048;

/// Some consecutive points of a strip.
pub(super) struct Block<'a> {
    pub tile: usize,
    /// The number of the strip in its tile.
    pub strip: usize,
    pub in_strip: Range<usize>,
    /// The number of its first group in the tile.
    pub first_group: usize,
    /// What [`Reader::read`] gave for these points and the rest of the strip.
    pub unary: &'a [f32],
    /// A padded row for each point of whole groups: the unary plus the messages.
    pub logits: &'a mut [f32],
    /// Room for a number for each row.
    pub totals: &'a mut [f32],
    pub prefetch: &'a mut Option<Prefetch>,
}

impl Block<'_> {
    /// Turns the logits into marginals times their `totals`.
    pub fn exponentiate(&mut self, layout: &Layout) {
        layout.exponentiate(self.logits, self.totals);
        self.prefetch.iter_mut().for_each(Prefetch::step);
    }

    /// The marginals of each point, after [`Self::exponentiate`].
    pub fn marginals(&self, layout: &Layout) -> impl Iterator<Item = impl Iterator<Item = f32>> {
        let rows = self.logits.chunks_exact(layout.width()).zip(&self.totals[..self.in_strip.len()]);
        rows.map(|(row, total)| {
            let share = 1.0 / total;
            row[..layout.labels()].iter().map(move |value| value * share)
        })
    }
}

/// What one thread works in.
pub(super) struct Scratch {
    unary: Vec<f32>,
    logits: Table,
    /// For each kernel, the messages at the vertices of the current patch.
    messages: Vec<Table>,
}

impl Scratch {
    /// An upper bound on the rows of one scratch.
    pub fn rows(crf: &DenseCrf) -> usize {
        2 * STRIP + largest_patches(crf).sum::<usize>()
    }

    fn new(crf: &DenseCrf, layout: &Layout) -> Result<Self> {
        Ok(Self {
            unary: zeroed(STRIP * layout.labels())?,
            logits: layout.table(block_len(layout))?,
            messages: largest_patches(crf).map(|rows| layout.table(rows)).collect::<Result<_>>()?,
        })
    }
}

pub(super) struct Sweep<'a> {
    pub crf: &'a DenseCrf,
    pub layout: &'a Layout,
    pub unary: Reader<'a>,
    /// For each kernel, the messages at its vertices; none before the first update, when the unary's values
    /// are checked instead.
    pub messages: Option<&'a [Table]>,
    /// Kept from sweep to sweep, as fresh memory is slow to touch.
    pub spare: &'a Mutex<Vec<Scratch>>,
}

impl Sweep<'_> {
    /// Visits the blocks of each tile in order, with that tile's state.
    pub fn run<T: Send>(
        &self,
        states: Vec<T>,
        threads: &Threads,
        visit: impl Fn(&mut T, Block<'_>) + Sync,
    ) -> Result<()> {
        let visit_tile = |(tile, mut state)| self.visit_tile(tile, &mut |block| visit(&mut state, block));
        threads.map(states.into_iter().enumerate(), visit_tile).into_iter().collect()
    }

    fn visit_tile(&self, tile: usize, visit: &mut dyn FnMut(Block<'_>)) -> Result<()> {
        let Self { crf, layout, .. } = *self;
        let spare = || self.spare.lock().expect("nothing panics while holding the lock");
        let scratch = spare().pop();
        let mut scratch = scratch.map_or_else(|| Scratch::new(crf, layout), Ok)?;
        let (width, messages) = (layout.width(), self.messages.unwrap_or_default());
        let strips = &crf.tiles[tile].strips;
        let stencils = crf.terms.iter().map(|term| term.stencil(End::Receiver, &crf.tiles[tile]));
        let mut links: Vec<_> = stencils.zip(scratch.messages.iter_mut().map(|table| &mut **table)).collect();
        let (block_len, mut totals) = (block_len(layout), [0.0; STRIP]);
        for (number, strip) in strips.iter().enumerate() {
            let unary = self.unary.read(strip, self.messages.is_none(), &mut scratch.unary)?;
            for ((term, all), (_, local)) in crf.terms.iter().zip(messages).zip(&mut links) {
                let patch = &term.lattice.patches()[tile];
                let new = patch.new_vertices(number);
                layout.gather(all, &patch.vertices()[new.clone()], &mut local[new.start * width..]);
            }
            let next = strips.get(number + 1).and_then(|next| self.unary.scores(next));
            let prefetch = &mut next.map(|scores| Prefetch::new(scores, 3 * strip.len.div_ceil(block_len)));
            for start in (0..strip.len).step_by(block_len) {
                let in_strip = start..strip.len.min(start + block_len);
                let (first_group, rows) =
                    (strip.first_group + start / GROUP, in_strip.len().next_multiple_of(GROUP));
                let (unary, logits) =
                    (&unary[start * layout.labels()..], &mut scratch.logits[..rows * width]);
                let (points, filler) = logits.split_at_mut(in_strip.len() * width);
                layout.pad(unary, self.unary.sign(), points);
                if !filler.is_empty() {
                    filler.fill(0.0);
                }
                prefetch.iter_mut().for_each(Prefetch::step);
                if self.messages.is_some() {
                    layout.slice(&mut links, first_group, logits);
                }
                prefetch.iter_mut().for_each(Prefetch::step);
                let totals = &mut totals[..rows];
                visit(Block { tile, strip: number, in_strip, first_group, unary, logits, totals, prefetch });
            }
        }
        spare().push(scratch);
        Ok(())
    }
}

fn block_len(layout: &Layout) -> usize {
    (BLOCK_VALUES / layout.width()).clamp(1, STRIP).next_multiple_of(GROUP)
}

fn largest_patches(crf: &DenseCrf) -> impl Iterator<Item = usize> {
    crf.terms
        .iter()
        .map(|term| term.lattice.patches().iter().fold(0, |most, patch| patch.vertex_count().max(most)))
}
