//! The permutohedral lattice of Adams, Baek and Davis (2010), which filters with a Gaussian in any number of
//! dimensions: points are splatted onto the corners of their simplices, the vertices are blurred along each
//! lattice axis, and the result is sliced at the points.

mod numbering;
mod patch;
mod simplex;

use numbering::Numbering;
pub(super) use patch::Patch;
use simplex::key_step;

use super::rows::{Corner, Layout};
use super::table::Table;
use super::tiling::Tile;
use crate::{Result, Threads};

/// About how many values one parallel job of a pass over the vertices writes.
const JOB_VALUES: usize = 1 << 15;

/// Vertices count from 1. Row 0 of every table stays zero, and stands in for a missing neighbour.
pub(super) struct Lattice {
    patches: Vec<Patch>,
    /// `[group, corner]`.
    corners: Table<Corner>,
    /// The copies of vertex `v` are the rows `copies[copy_starts[v]..copy_starts[v + 1]]` of a table of sums.
    copy_starts: Vec<u32>,
    copies: Vec<u32>,
    /// For each axis, the two neighbours of each vertex.
    neighbours: Vec<Vec<[u32; 2]>>,
}

impl Lattice {
    /// An upper bound on the memory that [`Self::new`] takes for each vertex of each patch.
    pub fn bytes_per_copy(dimensions: usize) -> usize {
        64 + 8 * (dimensions + 1)
    }

    /// Joins `patches`, which hold fewer than `u32::MAX` vertices together.
    pub fn new(
        mut patches: Vec<Patch>,
        corners: Table<Corner>,
        dimensions: usize,
        threads: &Threads,
    ) -> Self {
        let copy_count: usize = patches.iter().map(Patch::vertex_count).sum();
        let mut numbering = Numbering::new(copy_count, 2);
        for patch in &mut patches {
            patch.vertices =
                std::mem::take(&mut patch.keys).iter().map(|&key| numbering.number(key) + 1).collect();
        }
        let mut steps: Vec<u64> = (0..dimensions).map(key_step).collect();
        // The lattice has one axis more than it has dimensions, and its axes add up to zero.
        steps.push(steps.iter().fold(0, |sum: u64, &step| sum.wrapping_sub(step)));
        let ((copy_starts, copies), neighbours) = threads.join(
            || list_copies(&patches, numbering.keys().len()),
            || threads.map(steps, |step| find_neighbours(&numbering, step)),
        );
        Self { patches, corners, copy_starts, copies, neighbours }
    }

    pub fn patches(&self) -> &[Patch] {
        &self.patches
    }

    pub fn corners_per_point(&self) -> usize {
        self.neighbours.len()
    }

    /// The corners of the points of `tile`, `[group, corner]`.
    pub fn corners(&self, tile: &Tile) -> &[Corner] {
        &self.corners
            [tile.groups.start * self.corners_per_point()..tile.groups.end * self.corners_per_point()]
    }

    /// The rows of the table of sums and of the table of values that [`Self::blur`] takes.
    pub fn table_rows(&self) -> [usize; 2] {
        let sums = self.copies.len() + 1;
        // An odd number of axes leaves the two tables swapped.
        [sums, if self.neighbours.len() % 2 == 1 { sums } else { self.vertex_rows() }]
    }

    pub fn tables(&self, layout: &Layout) -> Result<[Table; 2]> {
        let [sums, values] = self.table_rows();
        Ok([layout.table(sums)?, layout.table(values)?])
    }

    /// The rows of a table of values that are in use.
    pub fn vertex_rows(&self) -> usize {
        self.copy_starts.len() - 1
    }

    /// The part of a table of sums that each patch splats onto.
    pub fn shares<'a>(&self, sums: &'a mut Table, layout: &Layout) -> Vec<&'a mut [f32]> {
        let rows = std::iter::once(1).chain(self.patches.iter().map(Patch::vertex_count));
        sums.split(rows.map(|rows| rows * layout.width())).split_off(1)
    }

    /// Adds up the patches' `sums` and blurs them into `values`. `sums` is left holding scratch.
    pub fn blur(&self, sums: &mut Table, values: &mut Table, layout: &Layout, threads: &Threads) {
        self.for_vertices(values, layout, threads, &|first, rows| {
            layout.merge(sums, &self.copy_starts[first..], &self.copies, rows);
        });
        for neighbours in &self.neighbours {
            self.for_vertices(sums, layout, threads, &|first, rows| {
                layout.blur(values, first, &neighbours[first..], rows);
            });
            std::mem::swap(sums, values);
        }
    }

    /// Hands `work` the vertices' rows of `table` in parallel pieces, each with the number of its first vertex.
    pub fn for_vertices(
        &self,
        table: &mut Table,
        layout: &Layout,
        threads: &Threads,
        work: &(dyn Fn(usize, &mut [f32]) + Sync),
    ) {
        let (width, rows) = (layout.width(), JOB_VALUES.div_ceil(layout.width().max(8)));
        let pieces = table[width..self.vertex_rows() * width].chunks_mut(rows * width);
        threads.for_each(pieces.enumerate(), |(piece, values)| work(1 + piece * rows, values));
    }

    /// The factor on a sliced value that brings the filter's peak close to the Gaussian's 1.
    pub fn gain(&self) -> f32 {
        1.0 / (1.0 + 0.5_f32.powi(self.neighbours.len() as i32 - 1))
    }
}

/// Sorts the rows of a table of sums by their vertex; the copies of one vertex keep the order of the patches.
fn list_copies(patches: &[Patch], vertex_count: usize) -> (Vec<u32>, Vec<u32>) {
    let vertices = || patches.iter().flat_map(|patch| &patch.vertices).map(|&vertex| vertex as usize);
    let mut starts = vec![0; vertex_count + 2];
    vertices().for_each(|vertex| starts[vertex + 1] += 1);
    let mut total = 0;
    for start in &mut starts {
        total += std::mem::replace(start, total);
    }
    // Each start sits one place late, and moves on to the next vertex's start as its copies are filled in.
    let mut copies = vec![0; total as usize];
    vertices().enumerate().for_each(|(copy, vertex)| {
        copies[starts[vertex + 1] as usize] = copy as u32 + 1;
        starts[vertex + 1] += 1;
    });
    (starts, copies)
}

fn find_neighbours(numbering: &Numbering, step: u64) -> Vec<[u32; 2]> {
    let mut neighbours = vec![[0; 2]; numbering.keys().len() + 1];
    for (vertex, key) in (1..).zip(numbering.keys()) {
        if let Some(next) = numbering.find(key.wrapping_add(step)) {
            neighbours[vertex as usize][1] = next + 1;
            neighbours[next as usize + 1][0] = vertex;
        }
    }
    neighbours
}
