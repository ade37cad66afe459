//! The learned score's second stage. Few regions are left, so it can afford to look at their surroundings, and to
//! ask which regions somebody would draw.

use super::agglomerate::{Until, agglomerate_watched};
use super::features::{self, Scene, log2};
use super::graph::Graph;
use super::learned::{dot, output};
use crate::algo::mlp::{Mlp, Scratch, sigmoid};
use crate::{Result, Run};

/// The number of terms that a coarse score is a weighted sum of.
pub(crate) const TERMS: usize = 15;

/// What the networks make of a pair of regions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Verdict {
    /// The two nodes, the smaller first.
    pub sides: [u32; 2],
    /// Their shares of the image.
    pub shares: [f32; 2],
    /// Each [`output`], averaged over the networks.
    pub logits: [f32; output::COARSE],
}

impl Verdict {
    /// The reasons to keep the border: how sure it is, what its removal would cost, and the regions' sizes.
    /// The stage began with `regions`.
    pub fn terms(&self, regions: usize) -> [f32; TERMS] {
        let three = |first: usize| [0, 1, 2].map(|offset| sigmoid(self.logits[first + offset]));
        let (precision, recall) = (three(output::PRECISION), three(output::RECALL));
        let [small, large] = self.shares;
        let [log_small, log_large] = self.shares.map(log2);
        let entropy = (small + large) * log2(small + large) - small * log_small - large * log_large;
        let recall = recall[0] + recall[1] - recall[2];
        [
            self.logits[output::APART],
            self.logits[output::APART_FOR_ANY],
            self.logits[output::INFORMATION],
            self.logits[output::DRAWN],
            precision[0],
            precision[1] - precision[2],
            recall,
            self.logits[output::PRECISION],
            log_small + 6.0,
            log_large + 3.0,
            precision[1] + precision[2],
            recall * (log2(regions as f32) - 5.0),
            (log_small + 8.0).min(0.0),
            (2.0 * sigmoid(self.logits[output::INFORMATION]) - 1.0) * entropy.max(0.0).sqrt(),
            log2(regions as f32) - 5.0,
        ]
    }
}

/// Asks the networks about the pairs of one graph.
pub(crate) struct Jury<'a> {
    networks: &'a [Mlp],
    scene: Scene,
    rows: Vec<f32>,
    verdicts: Vec<Verdict>,
    scratch: Scratch,
}

impl<'a> Jury<'a> {
    /// `graph` has no merges yet.
    pub fn new(networks: &'a [Mlp], graph: &Graph) -> Self {
        let scene = Scene::of(graph);
        Self { networks, scene, rows: Vec::new(), verdicts: Vec::new(), scratch: Scratch::default() }
    }

    fn ask(&mut self, graph: &Graph, borders: &[u32]) -> &[Verdict] {
        self.rows.clear();
        self.verdicts.clear();
        for &border in borders {
            features::pair(graph, border, &mut self.rows);
            features::context(graph, &self.scene, border, &mut self.rows);
            let sides = graph.sides(border);
            let shares = sides.map(|side| graph.nodes[side as usize].area as f32 / graph.pixels);
            self.verdicts.push(Verdict { sides, shares, logits: [0.0; output::COARSE] });
        }
        let weight = (self.networks.len() as f32).recip();
        for network in self.networks {
            for (verdict, logits) in
                self.verdicts.iter_mut().zip(network.logits_in(&self.rows, &mut self.scratch))
            {
                verdict.logits.iter_mut().zip(logits).for_each(|(mean, logit)| *mean += weight * logit);
            }
        }
        &self.verdicts
    }

    /// Scores by the sum of the terms, weighted by `mix`.
    pub fn scorer(mut self, mix: [f32; TERMS]) -> impl FnMut(&Graph, &[u32], &mut Vec<f32>) {
        move |graph, borders, scores| {
            let score = |verdict: &Verdict| dot(&verdict.terms(graph.nodes.len()), &mix);
            scores.extend(self.ask(graph, borders).iter().map(score));
        }
    }
}

/// Merges until no region has a neighbour. Returns the verdict on each pair at the moment that it merged.
pub(crate) fn merge_all(
    mut graph: Graph,
    networks: &[Mlp],
    mix: [f32; TERMS],
    run: &Run<'_>,
) -> Result<Vec<Verdict>> {
    let (mut scorer, mut jury) = (Jury::new(networks, &graph).scorer(mix), Jury::new(networks, &graph));
    let mut verdicts = Vec::new();
    let record = |graph: &Graph, border| verdicts.extend_from_slice(jury.ask(graph, &[border]));
    agglomerate_watched(&mut graph, &mut scorer, Until::Done, run, record)?;
    Ok(verdicts)
}
