//! Shortest paths over an edge map, on the 8-connected grid of pixels.
//!
//! Costs are small integers, so Dijkstra's algorithm runs on a ring of buckets in linear time, and its sums
//! are exact. All grids carry a frame of one closed pixel, which spares the bounds of the image any tests.

use ndarray::{Array2, ArrayView2};

use super::bucket_queue::Queue;
use crate::{LabelMap, Size};

const NONE: u32 = LabelMap::NONE;
/// The cost of a straight step through an edge of strength 1.
const UNIT: f32 = 510.0;
/// What a step costs where there is no edge, as a share of [`UNIT`].
const FLAT_COST: f32 = 0.008;

/// How many groups [`Geodesics::contenders`] keeps for each pixel.
pub(crate) const CONTENDERS: usize = 4;

/// A distance in units of one straight step through an edge of strength 1.
pub(crate) fn in_edges(distance: u32) -> f32 {
    distance as f32 * (1.0 / UNIT)
}

/// The groups of sources nearest to a pixel.
#[derive(Clone, Copy)]
pub(crate) struct Contenders {
    /// The nearest group first; unused places, at the end, hold [`LabelMap::NONE`].
    pub(crate) groups: [u32; CONTENDERS],
    /// How much farther than the nearest each group is.
    pub(crate) lags: [u16; CONTENDERS],
}

impl Contenders {
    /// Takes in `group` if it is among the nearest, and says whether that changed anything.
    #[inline]
    fn offer(&mut self, group: u32, lag: u16) -> bool {
        let place = self.groups.iter().position(|&held| held == group || held == NONE).unwrap_or_else(|| {
            (1..CONTENDERS).max_by_key(|&place| self.lags[place]).expect("there are several places")
        });
        let nearer = lag < self.lags[place];
        if nearer {
            (self.groups[place], self.lags[place]) = (group, lag);
        }
        nearer
    }
}

/// For each pixel, the nearest source and the distance to it.
#[derive(Clone, Debug)]
pub(crate) struct Geodesics {
    size: Size,
    /// Half the cost of a straight step past each pixel's lower right corner.
    corners: Vec<u8>,
    /// [`NONE`] for a pixel that is closed or out of reach.
    nearest: Vec<u32>,
    distances: Vec<u32>,
}

impl Geodesics {
    /// Floods the pixels inside `mask` from the regions of `sources`. `edges` is in 0..=1, and each value lies on
    /// its pixel's lower right corner.
    pub(crate) fn new(
        sources: &LabelMap,
        edges: ArrayView2<'_, f32>,
        mask: Option<ArrayView2<'_, bool>>,
    ) -> Self {
        let size = sources.size();
        let (stride, len) = (size.width + 2, (size.width + 2) * (size.height + 2));
        let mut this =
            Self { size, corners: vec![0; len], nearest: vec![NONE; len], distances: vec![0; len] };
        let edges = edges.as_standard_layout();
        let edge_rows = edges.as_slice().expect("standard layout").chunks_exact(size.width);
        for (y, (edges, sources)) in edge_rows.zip(sources.as_slice().chunks_exact(size.width)).enumerate() {
            let row = this.row(y);
            for (corner, &edge) in this.corners[row.clone()].iter_mut().zip(edges) {
                // Squaring narrows the ridges, and quiets the faint edges of texture.
                *corner = ((FLAT_COST + (1.0 - FLAT_COST) * edge * edge) * UNIT / 2.0 + 0.5) as u8;
            }
            this.corners[row.start - 1] = this.corners[row.start];
            this.nearest[row.clone()].copy_from_slice(sources);
            for (distance, &source) in this.distances[row.clone()].iter_mut().zip(sources) {
                *distance = if source == NONE { u32::MAX } else { 0 };
            }
            if let Some(mask) = mask {
                // No path can improve on a distance of 0, so none enters.
                for (at, _) in row.zip(mask.row(y)).filter(|(_, inside)| !**inside) {
                    (this.nearest[at], this.distances[at]) = (NONE, 0);
                }
            }
        }
        this.corners.copy_within(stride..2 * stride, 0);
        this.flood();
        this
    }

    fn flood(&mut self) {
        let mut queue = Queue::new();
        for at in (0..self.size.height).flat_map(|y| self.row(y)) {
            let around = |at: usize| self.distances[at - 1] | self.distances[at] | self.distances[at + 1];
            let stride = self.size.width + 2;
            if self.nearest[at] != NONE && around(at - stride) | around(at) | around(at + stride) != 0 {
                queue.push(0, at);
            }
        }
        while let Some((distance, at)) = queue.pop() {
            if distance != self.distances[at] {
                continue;
            }
            for (next, cost) in self.steps(at) {
                let farther = distance.saturating_add(cost).min(u32::MAX - 1);
                if farther < self.distances[next] {
                    (self.distances[next], self.nearest[next]) = (farther, self.nearest[at]);
                    queue.push(farther, next);
                }
            }
        }
    }

    /// The size of the image.
    pub(crate) fn size(&self) -> Size {
        self.size
    }

    /// The nearest source of each pixel: its zone.
    pub(crate) fn zones(&self) -> Array2<u32> {
        let rows: Vec<_> = (0..self.size.height).map(|y| &self.nearest[self.row(y)]).collect();
        Array2::from_shape_vec(self.size.shape(), rows.concat()).expect("the rows cover the image")
    }

    /// The sources that were flooded from, with [`LabelMap::NONE`] between them.
    pub(crate) fn sources(&self) -> Array2<u32> {
        Array2::from_shape_fn(self.size.shape(), |(y, x)| {
            let at = self.row(y).start + x;
            if self.distances[at] == 0 { self.nearest[at] } else { NONE }
        })
    }

    /// Calls `visit` for each two pixels that share a side but not a zone, with their zones, the length of the
    /// path between the two sources through them, and the two corners of that side as indices of the edge map.
    pub(crate) fn for_each_crossing(&self, mut visit: impl FnMut([u32; 2], u32, [(usize, usize); 2])) {
        for y in 0..self.size.height {
            for (x, at) in self.row(y).enumerate() {
                if self.nearest[at] == self.nearest[at + 1]
                    && self.nearest[at] == self.nearest[at + self.size.width + 2]
                {
                    continue;
                }
                let [right, down, ..] = self.steps(at);
                for ((next, cost), corner) in
                    [(right, (y.saturating_sub(1), x)), (down, (y, x.saturating_sub(1)))]
                {
                    let zones = [self.nearest[at], self.nearest[next]];
                    if zones[0] != zones[1] && !zones.contains(&NONE) {
                        visit(
                            zones,
                            self.distances[at].saturating_add(self.distances[next]).saturating_add(cost),
                            [corner, (y, x)],
                        );
                    }
                }
            }
        }
    }

    /// Puts source `n` in the group `group_of[n]`, and finds for each pixel the nearest groups, leaving out those
    /// that are more than `reach` (as [`in_edges`]) behind the first. Use [`Self::row`] to index the result.
    ///
    /// A group's lag never shrinks along its shortest paths, so the search starts at the borders between groups,
    /// goes in order of lag, and touches only a band around them.
    pub(crate) fn contenders(&self, group_of: &[u32], reach: f32) -> Vec<Contenders> {
        let reach = ((reach * UNIT) as u32).min(u32::from(u16::MAX) - 1);
        let alone = |&source: &u32| {
            let mut pixel = Contenders { groups: [NONE; CONTENDERS], lags: [u16::MAX; CONTENDERS] };
            (pixel.groups[0], pixel.lags[0]) = (group_of.get(source as usize).copied().unwrap_or(NONE), 0);
            pixel
        };
        let mut pixels: Vec<Contenders> = self.nearest.iter().map(alone).collect();
        let mut queue = Queue::new();
        let stride = self.size.width + 2;
        for at in (0..self.size.height).flat_map(|y| self.row(y)) {
            let source = self.nearest[at];
            let around =
                |at: usize| self.nearest[at - 1..=at + 1].iter().fold(0, |bits, other| bits | other ^ source);
            if source != NONE && around(at - stride) | around(at) | around(at + stride) != 0 {
                queue.push(0, (at, pixels[at].groups[0]));
            }
        }
        while let Some((lag, (at, group))) = queue.pop() {
            let Contenders { groups, lags } = pixels[at];
            if !groups.into_iter().zip(lags).any(|held| held == (group, lag as u16)) {
                continue;
            }
            let distance = self.distances[at].saturating_add(lag);
            for (next, cost) in self.steps(at) {
                let lag = distance.saturating_add(cost).saturating_sub(self.distances[next]).max(lag);
                if lag <= reach && self.nearest[next] != NONE && pixels[next].offer(group, lag as u16) {
                    queue.push(lag, (next, group));
                }
            }
        }
        pixels
    }

    /// Where row `y` of the image lies in a framed grid.
    pub(crate) fn row(&self, y: usize) -> std::ops::Range<usize> {
        let start = (y + 1) * (self.size.width + 2) + 1;
        start..start + self.size.width
    }

    /// The neighbours of a pixel, and the cost of the step to each. A straight step passes between two corners,
    /// a diagonal one through one.
    #[inline(always)]
    fn steps(&self, at: usize) -> [(usize, u32); 8] {
        let (up, down) = (at - (self.size.width + 2), at + self.size.width + 2);
        let [nw, ne, sw, se] = [up - 1, up, at - 1, at].map(|corner| u32::from(self.corners[corner]));
        // 181 / 64 is twice the root of 2.
        let diagonal = |corner: u32| corner * 181 / 64;
        [
            (at + 1, ne + se),
            (down, sw + se),
            (at - 1, nw + sw),
            (up, nw + ne),
            (up - 1, diagonal(nw)),
            (up + 1, diagonal(ne)),
            (down - 1, diagonal(sw)),
            (down + 1, diagonal(se)),
        ]
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn zones_meet_at_the_edge_and_stop_at_the_mask() {
        let sources = LabelMap::from_labels(array![[0, NONE, NONE, NONE, NONE, 1, NONE, NONE]].view());
        let edges = array![[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]];
        let mask = array![[true, true, true, true, true, true, false, true]];
        let geodesics = Geodesics::new(&sources, edges.view(), Some(mask.view()));
        assert_eq!(geodesics.zones(), array![[0, 0, 0, 0, 1, 1, NONE, NONE]]);
        let mut crossings = Vec::new();
        geodesics.for_each_crossing(|zones, length, pixel| crossings.push((zones, in_edges(length), pixel)));
        let [([0, 1], length, [(0, 3), (0, 3)])] = crossings[..] else { panic!("{crossings:?}") };
        assert!((length - (1.0 + 4.0 * FLAT_COST)).abs() < 0.01, "{length}");
    }

    /// The distance from `group` to every pixel, by relaxing all steps until none helps.
    fn relaxed(geodesics: &Geodesics, sources: &LabelMap, group_of: &[u32], group: u32) -> Vec<u32> {
        let pixels: Vec<usize> = (0..geodesics.size.height).flat_map(|y| geodesics.row(y)).collect();
        let mut distances = vec![u32::MAX / 2; geodesics.nearest.len()];
        for (&at, &source) in pixels.iter().zip(sources.as_slice()) {
            if group_of.get(source as usize) == Some(&group) {
                distances[at] = 0;
            }
        }
        loop {
            let before = distances.clone();
            for &at in &pixels {
                let arrivals = geodesics.steps(at).map(|(next, cost)| distances[next] + cost);
                distances[at] = arrivals.into_iter().fold(distances[at], u32::min);
            }
            if before == distances {
                return pixels.iter().map(|&at| distances[at]).collect();
            }
        }
    }

    #[test]
    fn contenders_agree_with_a_search_from_each_group() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
        let edges = Array2::from_shape_fn((17, 23), |_| rng.random::<f32>());
        let sources =
            Array2::from_shape_fn(
                (17, 23),
                |(y, x)| if rng.random_bool(0.05) { (y * 23 + x) as u32 } else { NONE },
            );
        let sources = LabelMap::from_labels(sources.view());
        let group_of: Vec<u32> = (0..sources.count() as u32).map(|source| source % 7).collect();
        let geodesics = Geodesics::new(&sources, edges.view(), None);
        let exact: Vec<_> = (0..7).map(|group| relaxed(&geodesics, &sources, &group_of, group)).collect();
        for reach in [0.5, 100.0] {
            let found = geodesics.contenders(&group_of, reach);
            for (pixel, at) in (0..17).flat_map(|y| geodesics.row(y)).enumerate() {
                let mut lags: Vec<u32> =
                    exact.iter().map(|group| group[pixel] - geodesics.distances[at]).collect();
                let Contenders { groups, lags: held } = found[at];
                let held = groups.into_iter().zip(held.map(u32::from)).filter(|(group, _)| *group != NONE);
                let mut held: Vec<u32> = held
                    .inspect(|&(group, lag)| assert_eq!(lag, lags[group as usize]))
                    .map(|(_, lag)| lag)
                    .collect();
                held.sort_unstable();
                lags.sort_unstable();
                lags.retain(|&lag| lag <= (reach * UNIT) as u32);
                lags.truncate(CONTENDERS);
                assert_eq!(held, lags);
            }
        }
    }
}
