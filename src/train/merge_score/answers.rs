//! What the annotators say about the regions and borders of a graph: the networks' targets.

use ndarray::Array2;

use crate::LabelMap;
use crate::algo::distance::to_nearest;
use crate::eval::{OBJECT, PART, PART_CREDIT, boundary_map};
use crate::hierarchy::adjacency::{Borders, spans};
use crate::hierarchy::graph::Graph;
use crate::hierarchy::learned::output;

/// How far from a drawn boundary a border may lie, as a share of the diagonal. It is below F_b's tolerance, or
/// short borders that only end on a boundary would count as drawn.
const NEAR: f32 = 0.005;
/// F_op ignores the smallest regions; those below this share of the image are usually among them.
const COUNTED: f32 = 0.002;
/// Scales a region's share of its image's recall to fill 0..1.
const RECALL_SCALE: f32 = 4.0;

#[derive(Clone, Copy)]
struct Segment {
    annotator: usize,
    area: f32,
}

/// Ground truth that follows a graph's merges.
#[derive(Clone)]
pub(super) struct Answers {
    annotators: usize,
    /// The segments of all annotators, one annotator after another.
    segments: Vec<Segment>,
    counted_segments: usize,
    /// For each node, the segments that it meets, in order, and by how many pixels.
    overlaps: Vec<Vec<(usize, f32)>>,
    /// For each border, the sum over its cracks of their worth to F_b.
    drawn: Vec<f32>,
    /// The graph's merges of nodes and of borders that are taken in.
    followed: (usize, usize),
}

impl Answers {
    /// The answers for the graph of `leaves`.
    pub fn new(leaves: &LabelMap, truth: &[LabelMap]) -> Self {
        let (mut segments, mut overlaps) = (Vec::new(), vec![Vec::new(); leaves.count()]);
        let (spans, width): (Vec<_>, _) = (spans(leaves).collect(), leaves.size().width);
        for (annotator, map) in truth.iter().enumerate() {
            let first = segments.len();
            segments.resize(first + map.count(), Segment { annotator, area: 0.0 });
            for (leaf, y, columns) in &spans {
                for run in map.as_slice()[y * width..][columns.clone()].chunk_by(u32::eq) {
                    segments[first + run[0] as usize].area += run.len() as f32;
                    overlaps[*leaf].push((first + run[0] as usize, run.len() as f32));
                }
            }
        }
        overlaps.iter_mut().for_each(tidy);
        let least = COUNTED * leaves.size().area() as f32;
        let counted_segments = segments.iter().filter(|segment| segment.area >= least).count().max(1);
        let drawn = drawn(leaves, truth);
        Self { annotators: truth.len(), segments, counted_segments, overlaps, drawn, followed: (0, 0) }
    }

    /// Takes in the merges that `graph` has made since the last call.
    pub fn follow(&mut self, graph: &Graph) {
        for merge in &graph.merges[self.followed.0..] {
            let absorbed = std::mem::take(&mut self.overlaps[merge.absorbed as usize]);
            self.overlaps[merge.kept as usize].extend(absorbed);
            tidy(&mut self.overlaps[merge.kept as usize]);
        }
        for &[kept, absorbed] in &graph.border_merges[self.followed.1..] {
            self.drawn[kept as usize] += self.drawn[absorbed as usize];
        }
        self.followed = (graph.merges.len(), graph.border_merges.len());
    }

    /// The target of each [`output`] for `border`.
    pub fn targets(&self, graph: &Graph, border: u32) -> [f32; output::COARSE] {
        let sides = graph.sides(border);
        let [small, large] = sides.map(|side| &self.overlaps[side as usize]);
        let [small_area, large_area] = sides.map(|side| graph.nodes[side as usize].area as f32);
        let mut union = [&small[..], large].concat();
        tidy(&mut union);

        let (main_of_small, main_of_large) = (self.main_segments(small), self.main_segments(large));
        let apart = main_of_small.zip(main_of_large).filter(|(a, b)| a != b).count();
        let spread = |pixels: f32| f64::from(pixels) * f64::from(pixels).ln();
        let total = |list: &[(usize, f32)]| list.iter().map(|&(_, pixels)| spread(pixels)).sum::<f64>();
        let side_entropy = spread(small_area + large_area) - spread(small_area) - spread(large_area);
        let entropy_left = (total(&union) - total(small) - total(large)) / self.annotators as f64;

        let mut targets = [0.0; output::COARSE];
        targets[output::APART] = apart as f32 / self.annotators as f32;
        targets[output::APART_FOR_ANY] = f32::from(apart > 0);
        targets[output::INFORMATION] = (1.0 - entropy_left / side_entropy) as f32;
        targets[output::DRAWN] = self.drawn[border as usize] / graph.borders[border as usize].sums.cracks;
        let regions = [(small, small_area), (large, large_area), (&union, small_area + large_area)];
        for (offset, (overlaps, area)) in regions.into_iter().enumerate() {
            (targets[output::PRECISION + offset], targets[output::RECALL + offset]) =
                self.credits(overlaps, area, COUNTED * graph.pixels);
        }
        targets.map(|target| target.clamp(0.0, 1.0))
    }

    /// For each annotator, the segment that holds most of a region.
    fn main_segments(&self, overlaps: &[(usize, f32)]) -> impl Iterator<Item = Option<usize>> {
        let lists = overlaps.chunk_by(|a, b| self.segments[a.0].annotator == self.segments[b.0].annotator);
        lists.map(|list| list.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|main| main.0))
    }

    /// A region's own objects-and-parts precision, and what it adds to recall, whatever the other regions are.
    fn credits(&self, overlaps: &[(usize, f32)], area: f32, least: f32) -> (f32, f32) {
        let (object, part, part_credit) = (OBJECT as f32, PART as f32, PART_CREDIT as f32);
        let (mut matches, mut is_part, mut fragments, mut recall) = (false, false, 0.0, 0.0);
        for &(segment, pixels) in overlaps {
            let segment = self.segments[segment];
            let (own, theirs, counts) = (pixels / area, pixels / segment.area, segment.area >= least);
            let earned = match (own >= object, theirs >= object) {
                (true, true) => {
                    matches |= counts;
                    1.0
                }
                (true, false) => {
                    is_part |= counts && theirs >= part;
                    theirs
                }
                (false, true) => {
                    fragments += own / self.annotators as f32;
                    if own >= part { part_credit } else { 0.0 }
                }
                (false, false) => 0.0,
            };
            recall += if counts { earned } else { 0.0 };
        }
        let precision = if matches {
            1.0
        } else if is_part {
            part_credit
        } else {
            fragments
        };
        (precision, RECALL_SCALE * recall / self.counted_segments as f32)
    }
}

/// Sorts by segment, and adds up each segment's entries.
fn tidy(overlaps: &mut Vec<(usize, f32)>) {
    overlaps.sort_by_key(|&(segment, _)| segment);
    overlaps.dedup_by(|next, kept| {
        if next.0 == kept.0 {
            kept.1 += next.1;
        }
        next.0 == kept.0
    });
    overlaps.shrink_to_fit();
}

/// F_b's recall counts every annotator and its precision any one, so a crack is worth the mean of the two.
fn drawn(leaves: &LabelMap, truth: &[LabelMap]) -> Vec<f32> {
    let size = leaves.size();
    let near = NEAR * (size.width as f32).hypot(size.height as f32);
    let mut shares = Array2::<f32>::zeros(size.shape());
    for map in truth {
        let distances = to_nearest(boundary_map(map).view());
        shares.zip_mut_with(&distances, |share, &distance| {
            *share += f32::from(distance <= near) / truth.len() as f32
        });
    }
    let (borders, shares) = (Borders::of(leaves), shares.as_slice().expect("row-major"));
    let mut drawn = vec![0.0; borders.pairs.len()];
    for (crack, border) in borders.cracks() {
        drawn[border] += (shares[crack.pixel()] + f32::from(shares[crack.pixel()] > 0.0)) / 2.0;
    }
    drawn
}
