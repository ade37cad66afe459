//! One pass over the points, which forms their logits a few at a time and hands them on while they are in the
//! cache. The marginals of the whole grid are therefore never stored.

use std::ops::Range;
use std::sync::Mutex;

use super::DenseCrf;
use super::rows::{Layout, Table};
use super::term::End;
use super::tiling::STRIP;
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
    pub in_tile: Range<usize>,
    /// What [`Reader::read`] gave for these points and the rest of the strip.
    pub unary: &'a [f32],
    /// A padded row for each point: the unary plus the messages.
    pub logits: &'a mut [f32],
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
            unary: super::rows::zeroed(STRIP * layout.labels())?,
            logits: Table::zeroed(block_len(layout), layout)?,
            messages: largest_patches(crf).map(|rows| Table::zeroed(rows, layout)).collect::<Result<_>>()?,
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
    /// Visits the blocks of each tile in order, with that tile's state, and returns the states.
    pub fn run<T: Send>(
        &self,
        states: Vec<T>,
        threads: &Threads,
        visit: impl Fn(&mut T, Block<'_>) + Sync,
    ) -> Result<Vec<T>> {
        let visit_tile = |(tile, mut state)| {
            self.visit_tile(tile, &mut |block| visit(&mut state, block))?;
            Ok(state)
        };
        threads.map(states.into_iter().enumerate(), visit_tile).into_iter().collect()
    }

    fn visit_tile(&self, tile: usize, visit: &mut dyn FnMut(Block<'_>)) -> Result<()> {
        let Self { crf, layout, .. } = *self;
        let spare = || self.spare.lock().expect("nothing panics while holding the lock");
        let scratch = spare().pop();
        let mut scratch = scratch.map_or_else(|| Scratch::new(crf, layout), Ok)?;
        let (width, messages) = (layout.width(), self.messages.unwrap_or_default());
        for (number, strip) in crf.tiles[tile].strips.iter().enumerate() {
            let unary = self.unary.read(strip, self.messages.is_none(), &mut scratch.unary)?;
            for ((term, all), local) in crf.terms.iter().zip(messages).zip(&mut scratch.messages) {
                let patch = &term.lattice.patches()[tile];
                let new = patch.new_vertices(number);
                layout.gather(all, &patch.vertices()[new.clone()], &mut local[new.start * width..]);
            }
            for start in (0..strip.len).step_by(block_len(layout)) {
                let in_strip = start..strip.len.min(start + block_len(layout));
                let in_tile = strip.offset + in_strip.start..strip.offset + in_strip.end;
                let (unary, logits) =
                    (&unary[start * layout.labels()..], &mut scratch.logits[..in_strip.len() * width]);
                layout.pad(unary, self.unary.sign(), logits);
                for (term, local) in crf.terms.iter().zip(&scratch.messages).take(messages.len()) {
                    let corners = term.lattice.patches()[tile].corners(in_tile.clone());
                    layout.slice(
                        local,
                        corners,
                        term.scales(End::Receiver, tile, in_tile.clone()),
                        term.gain,
                        logits,
                    );
                }
                visit(Block { tile, strip: number, in_strip, in_tile, unary, logits });
            }
        }
        spare().push(scratch);
        Ok(())
    }
}

fn block_len(layout: &Layout) -> usize {
    (BLOCK_VALUES / layout.width()).clamp(1, STRIP)
}

fn largest_patches(crf: &DenseCrf) -> impl Iterator<Item = usize> {
    crf.terms
        .iter()
        .map(|term| term.lattice.patches().iter().fold(0, |most, patch| patch.vertex_count().max(most)))
}
