//! Splits a grid into the units of parallel work. The split depends on the grid alone, which fixes the order of
//! every sum whatever the number of threads.

use std::ops::Range;

use super::Grid;

/// The most points in a strip.
pub(super) const STRIP: usize = 128;

/// Points whose corners are stored and unpacked side by side. The last group of a strip is filled up with
/// points that have no weight.
pub(super) const GROUP: usize = 8;

/// One quantity for every point of a group.
pub(super) type Group<T> = [T; GROUP];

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
    /// How many groups of the tile come before this strip.
    pub first_group: usize,
}

/// A box of points, whose lattice vertices are few enough to stay in the cache.
#[derive(Debug)]
pub(super) struct Tile {
    pub strips: Vec<Strip>,
    /// Its groups, among those of all tiles.
    pub groups: Range<usize>,
}

impl Tile {
    fn new(slices: &Range<usize>, rows: &Range<usize>, columns: &Range<usize>, first_group: usize) -> Self {
        let mut tile = Self { strips: Vec::new(), groups: first_group..first_group };
        for z in slices.clone() {
            for y in rows.clone() {
                for x in columns.clone().step_by(STRIP) {
                    let len = STRIP.min(columns.end - x);
                    tile.strips.push(Strip { origin: [z, y, x], len, first_group: tile.groups.len() });
                    tile.groups.end += len.div_ceil(GROUP);
                }
            }
        }
        tile
    }
}

/// Tiles so small that 16 bits number their vertices, even if points with this many `corners` share none.
pub(super) fn tiles(grid: &Grid, corners: usize) -> Vec<Tile> {
    let [depth, height, width] = grid.extent();
    let most_points = TILE.min((1 << 16) / corners);
    let most_strips = most_points / width.min(STRIP);
    let most_slices = depth.min(TILE_DEPTH).min(most_strips);
    let most_rows = height.min(most_strips / most_slices);
    let most_columns = (most_points / most_slices / most_rows / STRIP).max(1) * STRIP;
    let mut tiles: Vec<Tile> = Vec::new();
    for slices in even_parts(depth, most_slices, 1) {
        for rows in even_parts(height, most_rows, 1) {
            for columns in even_parts(width, most_columns, GROUP) {
                tiles.push(Tile::new(
                    &slices,
                    &rows,
                    &columns,
                    tiles.last().map_or(0, |tile| tile.groups.end),
                ));
            }
        }
    }
    tiles
}

/// The groups of all [`tiles`].
pub(super) fn group_count(grid: &Grid) -> usize {
    let [depth, height, width] = grid.extent();
    depth * height * width.div_ceil(GROUP)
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

/// All parts but the last are multiples of `unit`, which must divide `most`.
fn even_parts(length: usize, most: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let step = length.div_ceil(length.div_ceil(most)).next_multiple_of(unit);
    (0..length).step_by(step).map(move |start| start..length.min(start + step))
}
