//! Splits a grid into the units of parallel work. The split depends on the grid alone, which fixes the order of
//! every sum whatever the number of threads.

use std::ops::Range;

use super::Grid;

/// The most points in a strip.
pub(super) const STRIP: usize = 128;

/// The most points in a tile. Larger tiles share fewer lattice vertices; smaller ones occupy more threads.
const TILE: usize = 16_384;

/// The most slices of a volume in a tile.
const TILE_DEPTH: usize = 16;

/// Consecutive points of one row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Strip {
    /// The slice, row and column of the first point.
    pub origin: [usize; 3],
    pub len: usize,
    /// How many points of the tile come before this strip.
    pub offset: usize,
}

/// A box of points, whose lattice vertices are few enough to stay in the cache.
#[derive(Debug)]
pub(super) struct Tile {
    pub strips: Vec<Strip>,
    pub len: usize,
}

impl Tile {
    fn new(slices: &Range<usize>, rows: &Range<usize>, columns: &Range<usize>) -> Self {
        let mut tile = Self { strips: Vec::new(), len: 0 };
        for z in slices.clone() {
            for y in rows.clone() {
                for x in columns.clone().step_by(STRIP) {
                    let len = STRIP.min(columns.end - x);
                    tile.strips.push(Strip { origin: [z, y, x], len, offset: tile.len });
                    tile.len += len;
                }
            }
        }
        tile
    }
}

pub(super) fn tiles(grid: &Grid) -> Vec<Tile> {
    let [depth, height, width] = grid.extent();
    let most_slices = depth.min(TILE_DEPTH);
    let most_rows = height.min(TILE / most_slices / width.min(STRIP));
    let most_columns = TILE / most_slices / most_rows;
    let mut tiles = Vec::new();
    for slices in even_parts(depth, most_slices) {
        for rows in even_parts(height, most_rows) {
            tiles.extend(even_parts(width, most_columns).map(|columns| Tile::new(&slices, &rows, &columns)));
        }
    }
    tiles
}

/// An upper estimate of the memory of [`tiles`].
pub(super) fn bytes(grid: &Grid) -> usize {
    let [depth, height, width] = grid.extent();
    (depth * height * width.div_ceil(STRIP / 2)).saturating_mul(size_of::<Strip>())
}

/// Deals a row-major array with `channels` values a point out to the strips of each tile.
pub(super) fn deal<'a, T>(tiles: &[Tile], mut array: &'a mut [T], channels: usize) -> Vec<Vec<&'a mut [T]>> {
    let mut strips: Vec<_> = (tiles.iter().enumerate())
        .flat_map(|(number, tile)| tile.strips.iter().map(move |strip| (strip, number)))
        .collect();
    strips.sort_by_key(|(strip, _)| strip.origin);
    let mut shares: Vec<_> = tiles.iter().map(|tile| Vec::with_capacity(tile.strips.len())).collect();
    for (strip, number) in strips {
        shares[number].push(array.split_off_mut(..strip.len * channels).expect("the array covers the grid"));
    }
    shares
}

fn even_parts(length: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let step = length.div_ceil(length.div_ceil(most));
    (0..length).step_by(step).map(move |start| start..length.min(start + step))
}
