//! The k-nearest-neighbour graph of the seeds, and the features of its links.

use std::collections::BTreeMap;

use ndarray::ArrayView2;

use super::moments::Moments;
use crate::Size;
use crate::algo::components::runs;
use crate::algo::geodesic::{Geodesics, in_edges};

/// What the classifier sees of a link. The first two are the paper's: the distance between the seeds' mean
/// embeddings, and their geodesic distance.
pub(crate) type Features = [f32; FEATURES];
pub(crate) const FEATURES: usize = 26;

/// A seed, or several merged ones, with its zone: the pixels that are geodesically nearest to it.
#[derive(Clone, Debug)]
struct Node {
    moments: Moments,
    mean: Vec<f32>,
    /// The root of the embedding's total variance.
    spread: f32,
    area: f32,
    /// The sum of the zone's rows, each as a share of the image's height.
    rows: f32,
    /// The length of its contact with the image's frame.
    frame: f32,
    /// The whole border with other zones.
    rim: Link,
    links: BTreeMap<u32, Link>,
}

impl Node {
    fn summarise(&mut self) {
        self.mean = self.moments.mean().collect();
        self.spread = self.moments.variance().sum::<f32>().sqrt();
    }

    fn perimeter(&self) -> f32 {
        (self.rim.length + self.frame).max(1.0)
    }
}

/// The border between two zones.
#[derive(Clone, Copy, Debug)]
struct Link {
    /// The shortest path across it from seed to seed.
    geodesic: u32,
    length: f32,
    edge_sum: f32,
    edge_squares: f32,
    /// The sum of the edges' logarithms, which gaps in a contour pull down.
    edge_logs: f32,
}

impl Link {
    const EMPTY: Self =
        Self { geodesic: u32::MAX, length: 0.0, edge_sum: 0.0, edge_squares: 0.0, edge_logs: 0.0 };

    /// This border with `times` the `other`, which takes it away if negative.
    fn plus(&self, times: f32, other: &Self) -> Self {
        Self {
            geodesic: self.geodesic.min(other.geodesic),
            length: self.length + times * other.length,
            edge_sum: self.edge_sum + times * other.edge_sum,
            edge_squares: self.edge_squares + times * other.edge_squares,
            edge_logs: self.edge_logs + times * other.edge_logs,
        }
    }

    fn absorb(&mut self, other: &Self) {
        *self = self.plus(1.0, other);
    }

    /// The mean edge strength and mean logarithm. One step of full strength is added, so that a zone with no other
    /// border counts as closed.
    fn closure(&self) -> [f32; 2] {
        [self.edge_sum + 1.0, self.edge_logs].map(|sum| sum / (self.length.max(0.0) + 1.0))
    }
}

/// Seeds, linked to their geodesically nearest neighbours among those whose zones touch theirs.
#[derive(Clone, Debug)]
pub(crate) struct SeedGraph {
    nodes: Vec<Node>,
    image_area: f32,
}

impl SeedGraph {
    /// Links each seed to its `neighbours` nearest.
    pub(super) fn new(
        geodesics: &Geodesics,
        moments: &[Moments],
        edges: ArrayView2<'_, f32>,
        neighbours: usize,
    ) -> Self {
        let node = |moments: &Moments| {
            let (moments, links) = (moments.clone(), BTreeMap::new());
            let mut node = Node {
                moments,
                mean: Vec::new(),
                spread: 0.0,
                area: 0.0,
                rows: 0.0,
                frame: 0.0,
                rim: Link::EMPTY,
                links,
            };
            node.summarise();
            node
        };
        let mut nodes: Vec<Node> = moments.iter().map(node).collect();
        let Size { width, height } = geodesics.size();
        for (y, row) in geodesics.zones().rows().into_iter().enumerate() {
            let mut x = 0;
            for (zone, len) in runs(row.to_slice().expect("zones are row-major")) {
                if let Some(node) = nodes.get_mut(zone as usize) {
                    let ends = usize::from(x == 0) + usize::from(x + len == width);
                    node.frame += (ends + len * (usize::from(y == 0) + usize::from(y + 1 == height))) as f32;
                    node.area += len as f32;
                    node.rows += (len * y) as f32 / height as f32;
                }
                x += len;
            }
        }
        geodesics.for_each_crossing(|[a, b], geodesic, corners| {
            let edge = 0.5 * (edges[corners[0]] + edges[corners[1]]);
            let crossing = Link {
                geodesic,
                length: 1.0,
                edge_sum: edge,
                edge_squares: edge * edge,
                edge_logs: (edge + 0.01).ln(),
            };
            nodes[a.min(b) as usize].links.entry(a.max(b)).or_insert(Link::EMPTY).absorb(&crossing);
        });

        let mut links = Vec::new();
        for (a, node) in (0..).zip(&mut nodes) {
            links.extend(std::mem::take(&mut node.links).into_iter().map(|(b, link)| (a, b, link)));
        }
        links.sort_by_key(|(_, _, link)| link.geodesic);
        let mut nearer = vec![0; nodes.len()];
        for (a, b, link) in links {
            let kept = nearer[a as usize].min(nearer[b as usize]) < neighbours;
            for (node, other) in [(a as usize, b), (b as usize, a)] {
                nearer[node] += 1;
                nodes[node].rim.absorb(&link);
                nodes[node].links.extend(kept.then_some((other, link)));
            }
        }
        Self { nodes, image_area: geodesics.size().area() as f32 }
    }

    /// The number of seeds before any merge.
    pub(crate) fn seeds(&self) -> usize {
        self.nodes.len()
    }

    /// The links of `node`, each as `[node, neighbour]`.
    pub(crate) fn links_of(&self, node: u32) -> impl Iterator<Item = [u32; 2]> {
        self.nodes[node as usize].links.keys().map(move |&other| [node, other])
    }

    /// Each link once.
    pub(crate) fn links(&self) -> impl Iterator<Item = [u32; 2]> {
        (0..self.nodes.len() as u32).flat_map(|node| self.links_of(node)).filter(|[a, b]| a < b)
    }

    /// The share of the image that the smaller zone of a link covers.
    pub(crate) fn smaller_share(&self, [a, b]: [u32; 2]) -> f32 {
        self.nodes[a as usize].area.min(self.nodes[b as usize].area) / self.image_area
    }

    /// The link with its smaller zone first.
    pub(crate) fn by_size(&self, [a, b]: [u32; 2]) -> [u32; 2] {
        let key = |node: u32| (self.nodes[node as usize].area, node);
        if key(a) < key(b) { [a, b] } else { [b, a] }
    }

    /// The features of a link; they do not depend on its direction.
    pub(crate) fn features(&self, [a, b]: [u32; 2]) -> Features {
        let link = &self.nodes[a as usize].links[&b];
        let [small, large] = self.by_size([a, b]).map(|node| &self.nodes[node as usize]);
        let distance = small.mean.iter().zip(&large.mean).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
        let edge = link.edge_sum / link.length;
        let rests = [small, large].map(|node| node.rim.plus(-1.0, link));
        let closures = [rests[0], rests[1], rests[0].plus(1.0, &rests[1])].map(|rest| rest.closure());
        let [small_area, large_area] = [small, large].map(|node| node.area.max(1.0));
        let joint_perimeter = (small.perimeter() + large.perimeter() - 2.0 * link.length).max(1.0);
        let raggedness = |perimeter: f32, area: f32| (perimeter / area.sqrt()).ln();
        [
            distance.ln_1p(),
            in_edges(link.geodesic).ln_1p(),
            edge,
            (link.edge_squares / link.length - edge * edge).max(0.0).sqrt(),
            link.edge_logs / link.length,
            (link.length / self.image_area.sqrt()).ln(),
            (small_area / self.image_area).ln(),
            (large_area / self.image_area).ln(),
            link.length / small.perimeter(),
            link.length / large.perimeter(),
            small.frame / small.perimeter(),
            large.frame / large.perimeter(),
            closures[0][0],
            closures[0][1],
            closures[1][0],
            closures[1][1],
            closures[2][0],
            closures[2][1],
            small.spread.ln_1p(),
            large.spread.ln_1p(),
            raggedness(small.perimeter(), small_area),
            raggedness(large.perimeter(), large_area),
            raggedness(joint_perimeter, small_area + large_area),
            small.rows / small_area,
            large.rows / large_area,
            (small.moments.pixels() / small_area).min(1.0),
        ]
    }

    /// Merges `gone` into its neighbour `kept`.
    pub(crate) fn merge(&mut self, [kept, gone]: [u32; 2]) {
        let mut links = std::mem::take(&mut self.nodes[gone as usize].links);
        let shared = links.remove(&kept).expect("only neighbours merge");
        self.nodes[kept as usize].links.remove(&gone);
        for (other, link) in links {
            self.nodes[other as usize].links.remove(&gone);
            for (from, to) in [(kept, other), (other, kept)] {
                self.nodes[from as usize].links.entry(to).or_insert(Link::EMPTY).absorb(&link);
            }
        }
        let [kept, gone] = self.nodes.get_disjoint_mut([kept as usize, gone as usize]).expect("two nodes");
        kept.moments.absorb(&gone.moments);
        kept.area += gone.area;
        kept.rows += gone.rows;
        kept.frame += gone.frame;
        kept.rim = kept.rim.plus(1.0, &gone.rim).plus(-2.0, &shared);
        kept.summarise();
    }
}
