//! Outlines of regions, along the edges of their pixels.

use ndarray::{Array2, ArrayView2};

use crate::LabelMap;
use crate::algo::components::connected;

/// The `[x, y]` corners of a closed outline that never touches itself. The first is not repeated at the end.
pub type Ring = Vec<[u32; 2]>;

/// One 4-connected piece of a region. Its rings have the piece on their right, as seen on a screen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Polygon {
    /// The outer outline.
    pub exterior: Ring,
    /// The outlines of what the piece encloses.
    pub holes: Vec<Ring>,
}

impl Polygon {
    /// The exterior, and then the holes.
    pub fn rings(&self) -> impl Iterator<Item = &Ring> {
        [&self.exterior].into_iter().chain(&self.holes)
    }
}

/// For each region, the polygons that cover exactly its pixels: one, if it is connected.
pub fn polygons(labels: &LabelMap) -> Vec<Vec<Polygon>> {
    let pieces = connected(labels.view());
    let mut outlines: Vec<(u32, Polygon)> = Vec::with_capacity(pieces.count());
    let mut top_traced = Array2::from_elem(labels.size().shape(), false);
    let pieces = pieces.view();
    for ((y, x), &piece) in pieces.indexed_iter() {
        if piece == LabelMap::NONE || (y > 0 && pieces[[y - 1, x]] == piece) || top_traced[[y, x]] {
            continue;
        }
        let ring = trace(pieces, [x as isize, y as isize], &mut top_traced);
        // Pieces are numbered in reading order, and the top of a piece's first pixel lies on its exterior.
        match outlines.get_mut(piece as usize) {
            Some((_, polygon)) => polygon.holes.push(ring),
            None => outlines.push((labels.view()[[y, x]], Polygon { exterior: ring, holes: Vec::new() })),
        }
    }
    let mut regions = vec![Vec::new(); labels.count()];
    for (label, polygon) in outlines {
        regions[label as usize].push(polygon);
    }
    regions
}

/// East, south, west and north: each a right turn from the last.
const STEPS: [[isize; 2]; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];
/// From a corner, the pixel ahead and to the right when heading each way.
const AHEAD_RIGHT: [[isize; 2]; 4] = [[0, 0], [-1, 0], [-1, -1], [0, -1]];

/// Follows the outline that runs east along the top of the pixel `start`.
fn trace(pieces: ArrayView2<'_, u32>, start: [isize; 2], top_traced: &mut Array2<bool>) -> Ring {
    let index = |[x, y]: [isize; 2]| [y as usize, x as usize];
    let add = |a: [isize; 2], b: [isize; 2]| [a[0] + b[0], a[1] + b[1]];
    let piece = pieces[index(start)];
    let (mut corner, mut heading, mut ring) = (start, 0, Ring::new());
    loop {
        if heading == 0 {
            top_traced[index(corner)] = true;
        }
        corner = add(corner, STEPS[heading]);
        // Trying left first crosses the corners where a piece touches itself. That makes a hole there, as
        // GIS tools demand, in place of a ring that pinches.
        let follows_piece =
            |heading: &usize| pieces.get(index(add(corner, AHEAD_RIGHT[*heading]))) == Some(&piece);
        let next = [(heading + 3) % 4, heading].into_iter().find(follows_piece).unwrap_or((heading + 1) % 4);
        if next != heading {
            ring.push(corner.map(|position| position as u32));
        }
        heading = next;
        if (corner, heading) == (start, 0) {
            return ring;
        }
    }
}
