//! SIMD on rows that hold a value for each label, padded to whole vectors.

mod kernels;
mod stencil;

use pulp::{Arch, Simd};
pub(super) use stencil::{Corner, Stencil, WEIGHT_UNIT};

use super::table::Table;
use crate::Result;
use crate::kernels::simd::{arch, dispatch};

/// The most vectors of a row that are held in registers at once. Longer rows are cut into equal slabs.
const SLAB: usize = 8;

/// A stencil, and the rows of its patch's vertices.
pub(super) type Link<'a> = (Stencil<'a>, &'a mut [f32]);

/// The vectors that suit a number of labels: the narrowest that hold a row, or else the widest.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    arch: Arch,
    lanes: usize,
    labels: usize,
    slabs: usize,
    slab_vectors: usize,
}

/// Calls `kernel::<_, N>(simd, arguments..)`, where `N` is `$count` if that is listed and `$other` if not.
macro_rules! specialised {
    ($layout:ident, $count:expr, [$($listed:literal),*] else $other:expr, $kernel:ident $arguments:tt) => {
        match $layout.arch {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V3(simd) if $layout.lanes == 4 => simd.vectorize(crate::kernels::simd::once(
                #[inline(always)]
                || specialised!(@call $kernel, 1, pulp::x86::V3_128b(simd), $arguments),
            )),
            arch => dispatch!(arch, |simd| match $count {
                $($listed => specialised!(@call $kernel, $listed, simd, $arguments),)*
                _ => specialised!(@call $kernel, $other, simd, $arguments),
            }),
        }
    };
    (@call $kernel:ident, $count:expr, $simd:expr, ($($argument:expr),*)) => {
        kernels::$kernel::<_, { $count }>($simd, $($argument),*)
    };
}

/// Runs a kernel on whole rows. Its constant is the vectors in a row if they are few, and otherwise 0.
macro_rules! by_row {
    ($layout:ident, $kernel:ident $arguments:tt) => {
        specialised!($layout, $layout.vectors(), [1, 2, 3] else 0, $kernel $arguments)
    };
}

/// Runs a kernel slab by slab. Its constant is the vectors in a slab.
macro_rules! by_slab {
    ($layout:ident, $kernel:ident $arguments:tt) => {
        specialised!($layout, $layout.slab_vectors, [1, 2, 3, 4, 5, 6, 7] else SLAB, $kernel $arguments)
    };
}

impl Layout {
    /// Rows of one plain number.
    pub const SCALAR: Self = Self { arch: Arch::Scalar, lanes: 1, labels: 1, slabs: 1, slab_vectors: 1 };

    pub fn new(labels: usize) -> Self {
        fn lanes_of<S: Simd>(_: S) -> usize {
            S::F32_LANES
        }
        let (arch, lanes) = match arch() {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V4(simd) if labels <= 8 => (Arch::V3(*simd), labels.next_multiple_of(4)),
            // Three narrow vectors are a quarter less memory to move than two wide ones.
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V4(simd) if (17..=24).contains(&labels) => (Arch::V3(*simd), 8),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V3(simd) if labels <= 4 => (Arch::V3(simd), 4),
            widest => (widest, dispatch!(widest, |simd| lanes_of(simd))),
        };
        let vectors = labels.div_ceil(lanes);
        let slabs = vectors.div_ceil(SLAB);
        Self { arch, lanes, labels, slabs, slab_vectors: vectors.div_ceil(slabs) }
    }

    pub fn labels(&self) -> usize {
        self.labels
    }

    /// The values in a row, padding included.
    pub fn width(&self) -> usize {
        self.vectors() * self.lanes
    }

    pub fn table(&self, rows: usize) -> Result<Table> {
        Table::zeroed(rows.saturating_mul(self.width()))
    }

    /// Fills `rows` with `sign` times the start of `packed`, and their padding with `-inf`.
    pub fn pad(&self, packed: &[f32], sign: f32, rows: &mut [f32]) {
        by_row!(self, pad(self, packed, sign, rows));
    }

    /// Adds to each row the weighted rows of its corners. `rows` are whole groups, from the number `first` on.
    pub fn slice(&self, links: &mut [Link<'_>], first: usize, rows: &mut [f32]) {
        by_slab!(self, slice(self, links, first, rows));
    }

    /// The transpose of [`Self::slice`], for rows that are each divided by their total.
    pub fn splat(&self, rows: &[f32], totals: &[f32], first: usize, links: &mut [Link<'_>]) {
        by_slab!(self, splat(self, rows, totals, first, links));
    }

    /// Turns logits into probabilities, except that each row has yet to be divided by its total.
    pub fn exponentiate(&self, rows: &mut [f32], totals: &mut [f32]) {
        by_row!(self, exponentiate(self, rows, totals));
    }

    /// Finds the first of the largest values in each row.
    pub fn argmax(&self, rows: &[f32], labels: &mut [u32]) {
        by_row!(self, argmax(self, rows, labels));
    }

    /// Copies the rows `vertices` of `table`.
    pub fn gather(&self, table: &[f32], vertices: &[u32], rows: &mut [f32]) {
        by_row!(self, gather(self, table, vertices, rows));
    }

    /// Sets row `i` to the sum of the rows `copies[starts[i]..starts[i + 1]]` of `table`.
    pub fn merge(&self, table: &[f32], starts: &[u32], copies: &[u32], rows: &mut [f32]) {
        by_row!(self, merge(self, table, starts, copies, rows));
    }

    /// Sets row `i` to row `first + i` of `table` plus half of each of the rows `neighbours[i]`.
    pub fn blur(&self, table: &[f32], first: usize, neighbours: &[[u32; 2]], rows: &mut [f32]) {
        by_row!(self, blur(self, table, first, neighbours, rows));
    }

    fn vectors(&self) -> usize {
        self.slabs * self.slab_vectors
    }

    #[inline(always)]
    fn known_vectors<const N: usize>(&self) -> usize {
        if N == 0 { self.vectors() } else { N }
    }

    #[inline(always)]
    fn known_slabs<const N: usize>(&self) -> usize {
        if N <= SLAB / 2 { 1 } else { self.slabs }
    }
}
