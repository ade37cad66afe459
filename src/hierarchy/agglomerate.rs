//! Greedy merging: always the pair with the lowest score.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::Graph;
use crate::{Result, Run};

/// Appends a score for each of the given borders. Lower scores merge sooner.
pub(crate) type Scorer<'a> = dyn FnMut(&Graph, &[u32], &mut Vec<f32>) + 'a;

/// Which merges to make.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Until {
    /// No region with a neighbour has fewer pixels than this.
    MinSize(usize),
    /// Every score is above this.
    Score(f32),
    /// No region has a neighbour.
    Done,
}

/// A region's untouched borders are scored anew only once it has grown by one part in this many. That bounds the
/// work when a large region swallows specks one by one.
const GROWTH: u32 = 8;
const MERGES_PER_REPORT: usize = 1024;

pub(crate) fn agglomerate(
    graph: &mut Graph,
    scorer: &mut Scorer<'_>,
    until: Until,
    run: &Run<'_>,
) -> Result<()> {
    let wanted = |graph: &Graph, border: u32| match until {
        _ if graph.borders[border as usize].gone => false,
        Until::MinSize(size) => (graph.nodes[graph.sides(border)[0] as usize].area as usize) < size,
        _ => true,
    };
    let ceiling = if let Until::Score(ceiling) = until { ceiling } else { f32::INFINITY };
    let mut queue = Queue { heap: BinaryHeap::new(), scores: vec![0.0; graph.borders.len()] };
    let mut scored_areas: Vec<u32> = graph.nodes.iter().map(|node| node.area).collect();
    let mut stale: Vec<u32> = (0..graph.borders.len() as u32).collect();
    let mut scores = Vec::new();
    loop {
        stale.retain(|&border| wanted(graph, border));
        // Batches stay small enough for the first-level cache.
        for batch in stale.chunks(32) {
            scores.clear();
            scorer(graph, batch, &mut scores);
            batch.iter().zip(&scores).for_each(|(&border, &score)| queue.set(border, score, ceiling));
        }
        stale.clear();
        let Some((border, score)) = queue.pop(|border| wanted(graph, border)) else { return Ok(()) };
        if graph.merges.len().is_multiple_of(MERGES_PER_REPORT) {
            run.checkpoint(graph.merges.len(), graph.nodes.len())?;
        }
        let kept = graph.merge(border, score, &mut stale);
        let (area, scored_area) = (graph.nodes[kept as usize].area, &mut scored_areas[kept as usize]);
        if area - *scored_area > *scored_area / GROWTH {
            *scored_area = area;
            stale.clear();
            stale.extend_from_slice(graph.live_borders(kept));
        }
    }
}

/// Bits that sort as the scores do.
fn sortable(score: f32) -> u32 {
    score.to_bits() ^ ((score.to_bits() as i32 >> 31) as u32 | 1 << 31)
}

/// Borders by score. Entries that a later score has replaced are skipped when they come up.
struct Queue {
    heap: BinaryHeap<Reverse<u64>>,
    scores: Vec<f32>,
}

impl Queue {
    fn entry(border: u32, score: f32) -> u64 {
        u64::from(sortable(score)) << 32 | u64::from(border)
    }

    fn set(&mut self, border: u32, score: f32, ceiling: f32) {
        // Absurd weights can overflow to NaN, which `min` replaces.
        let score = score.min(f32::MAX);
        self.scores[border as usize] = score;
        if score <= ceiling {
            self.heap.push(Reverse(Self::entry(border, score)));
        }
    }

    fn pop(&mut self, wanted: impl Fn(u32) -> bool) -> Option<(u32, f32)> {
        loop {
            let Reverse(entry) = self.heap.pop()?;
            let (border, score) = (entry as u32, self.scores[entry as u32 as usize]);
            if entry == Self::entry(border, score) && wanted(border) {
                return Some((border, score));
            }
        }
    }
}
