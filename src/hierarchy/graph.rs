//! The region adjacency graph, which contracts as regions merge.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasherDefault, Hasher};

use super::adjacency::Borders;
use super::measure::{self, BorderSums, RegionSums};
use super::source::Cues;
use crate::algo::vectors::squared_gap;
use crate::{LabelMap, Threads};

/// A region as it is now. It keeps the number of one of its leaves.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub area: u32,
    pub sums: RegionSums,
    /// The largest distance from a boundary.
    pub depth: f32,
    /// Sums over all its borders.
    pub outline: Outline,
    /// Its borders, some of which may be gone.
    pub borders: Vec<u32>,
}

/// The sums of [`BorderSums`] that describe a region's whole outline.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outline {
    pub cracks: f32,
    pub edge: f32,
    pub weak: f32,
    pub embedding_slope: f32,
}

impl Outline {
    pub fn of(border: &BorderSums) -> Self {
        Self {
            cracks: border.cracks,
            edge: border.edge,
            weak: border.weaker[2],
            embedding_slope: border.embedding_slope,
        }
    }

    /// Adds `other` so many times. Rounding never takes a sum below 0.
    pub fn plus(self, times: f32, other: Self) -> Self {
        let add = |a: f32, b: f32| (a + times * b).max(0.0);
        Self {
            cracks: add(self.cracks, other.cracks),
            edge: add(self.edge, other.edge),
            weak: add(self.weak, other.weak),
            embedding_slope: add(self.embedding_slope, other.embedding_slope),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Border {
    pub ends: [u32; 2],
    pub sums: BorderSums,
    /// Set once it lies inside a region, or has become part of another border.
    pub gone: bool,
}

/// Two regions made one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Merge {
    /// The number that the result keeps.
    pub kept: u32,
    pub absorbed: u32,
    pub score: f32,
}

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub borders: Vec<Border>,
    /// The merges so far, in order.
    pub merges: Vec<Merge>,
    /// Each border that became part of another, as `[kept, absorbed]`, in order.
    pub border_merges: Vec<[u32; 2]>,
    /// Pixels in the image, masked or not.
    pub pixels: f32,
    /// Mean embeddings, `[node, channel]`.
    pub means: Vec<f32>,
    channels: usize,
    between: HashMap<u64, u32, BuildHasherDefault<PairHasher>>,
}

impl Graph {
    /// A node for each region of `leaves`, and a border for each of [`Borders::of`].
    pub fn new(leaves: &LabelMap, cues: &Cues<'_>, threads: &Threads) -> Self {
        let (regions, (pairs, sums)) = threads.join(
            || measure::regions(leaves, cues),
            || {
                let borders = Borders::of(leaves);
                let sums = measure::borders(&borders, cues);
                (borders.pairs, sums)
            },
        );
        let nodes =
            regions.areas.iter().zip(regions.sums).zip(regions.depths).map(|((&area, sums), depth)| Node {
                area,
                sums,
                depth,
                outline: Outline::default(),
                borders: Vec::with_capacity(8),
            });
        let borders = pairs.into_iter().zip(sums).map(|(ends, sums)| Border { ends, sums, gone: false });
        Self::link(nodes.collect(), borders.collect(), regions.means, leaves.size().area() as f32)
    }

    fn link(mut nodes: Vec<Node>, borders: Vec<Border>, means: Vec<f32>, pixels: f32) -> Self {
        let mut between = HashMap::with_capacity_and_hasher(2 * borders.len(), BuildHasherDefault::default());
        for (number, border) in borders.iter().enumerate() {
            between.insert(key(border.ends), number as u32);
            for end in border.ends {
                let node = &mut nodes[end as usize];
                node.outline = node.outline.plus(1.0, Outline::of(&border.sums));
                node.borders.push(number as u32);
            }
        }
        let channels = means.len() / nodes.len().max(1);
        Self {
            nodes,
            borders,
            merges: Vec::new(),
            border_merges: Vec::new(),
            pixels,
            means,
            channels,
            between,
        }
    }

    /// A fresh graph of the present regions, in the order of their first leaves, and each old node's number in it.
    pub fn contracted(&self) -> (Self, Vec<u32>) {
        let mut owners: Vec<u32> = (0..self.nodes.len() as u32).collect();
        for merge in self.merges.iter().rev() {
            owners[merge.absorbed as usize] = owners[merge.kept as usize];
        }
        let (mut nodes, mut means) = (Vec::new(), Vec::new());
        let mut numbers = vec![u32::MAX; owners.len()];
        for (old, &owner) in owners.iter().enumerate() {
            if numbers[owner as usize] == u32::MAX {
                numbers[owner as usize] = nodes.len() as u32;
                nodes.push(Node {
                    outline: Outline::default(),
                    borders: Vec::new(),
                    ..self.nodes[owner as usize]
                });
                means.extend_from_slice(self.mean(owner));
            }
            numbers[old] = numbers[owner as usize];
        }
        let borders = self.borders.iter().filter(|border| !border.gone);
        let borders =
            borders.map(|border| Border { ends: border.ends.map(|end| numbers[end as usize]), ..*border });
        (Self::link(nodes, borders.collect(), means, self.pixels), numbers)
    }

    /// How many regions there are now.
    pub fn count(&self) -> usize {
        self.nodes.len() - self.merges.len()
    }

    pub fn mean(&self, node: u32) -> &[f32] {
        &self.means[node as usize * self.channels..][..self.channels]
    }

    /// The two regions of a border, the smaller first.
    pub fn sides(&self, border: u32) -> [u32; 2] {
        let [a, b] = self.borders[border as usize].ends;
        let rank = |node: u32| (self.nodes[node as usize].area, node);
        if rank(a) < rank(b) { [a, b] } else { [b, a] }
    }

    /// The share of the image in the smaller region of `border`.
    pub fn smaller_share(&self, border: u32) -> f32 {
        self.nodes[self.sides(border)[0] as usize].area as f32 / self.pixels
    }

    /// Merges the smaller region of `border` into the larger, whose number it returns.
    /// `changed` receives the borders that grew or changed hands.
    pub fn merge(&mut self, border: u32, score: f32, changed: &mut Vec<u32>) -> u32 {
        let [absorbed, kept] = self.sides(border);
        self.merges.push(Merge { kept, absorbed, score });
        self.borders[border as usize].gone = true;
        self.between.remove(&key([kept, absorbed]));
        self.add_up(kept, absorbed, Outline::of(&self.borders[border as usize].sums));

        for number in std::mem::take(&mut self.nodes[absorbed as usize].borders) {
            let Border { ends: [a, b], sums, gone: false } = self.borders[number as usize] else { continue };
            let neighbour = a ^ b ^ absorbed;
            self.between.remove(&key([a, b]));
            match self.between.entry(key([kept, neighbour])) {
                Entry::Occupied(twin) => {
                    self.borders[*twin.get() as usize].sums.add(&sums);
                    self.borders[number as usize].gone = true;
                    self.border_merges.push([*twin.get(), number]);
                    changed.push(*twin.get());
                }
                Entry::Vacant(place) => {
                    place.insert(number);
                    self.borders[number as usize].ends = [kept, neighbour];
                    self.nodes[kept as usize].borders.push(number);
                    changed.push(number);
                }
            }
        }
        kept
    }

    fn add_up(&mut self, kept: u32, absorbed: u32, shared: Outline) {
        let gap = squared_gap(self.mean(kept), self.mean(absorbed));
        let [node, other] =
            self.nodes.get_disjoint_mut([kept as usize, absorbed as usize]).expect("two nodes");
        let share = other.area as f32 / (node.area + other.area) as f32;
        node.sums.add(&other.sums);
        node.sums.scatter += gap * share * node.area as f32;
        node.area += other.area;
        node.depth = node.depth.max(other.depth);
        node.outline = node.outline.plus(1.0, other.outline).plus(-2.0, shared);
        let channels =
            [kept, absorbed].map(|node| node as usize * self.channels..(node as usize + 1) * self.channels);
        let [mean, other] = self.means.get_disjoint_mut(channels).expect("two nodes");
        mean.iter_mut().zip(other).for_each(|(mean, other)| *mean += share * (*other - *mean));
    }

    /// The borders of `node` that are not gone.
    pub fn live_borders(&mut self, node: u32) -> &[u32] {
        let borders = &mut self.nodes[node as usize].borders;
        borders.retain(|&border| !self.borders[border as usize].gone);
        borders
    }
}

fn key([a, b]: [u32; 2]) -> u64 {
    u64::from(a.min(b)) << 32 | u64::from(a.max(b))
}

/// One multiplication; the standard hasher would take longer than the rest of a merge.
#[derive(Default)]
struct PairHasher(u64);

impl Hasher for PairHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, key: u64) {
        let product = u128::from(self.0 ^ key) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
