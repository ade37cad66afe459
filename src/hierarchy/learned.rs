//! The learned merge score, as it is stored in a model file.
//!
//! It works in two stages. One small network removes the borders that nobody would draw. Few regions are then left,
//! so several larger networks can be asked, also about which regions somebody would draw.

use serde::{Deserialize, Serialize};

use super::agglomerate::{Until, agglomerate};
use super::features::{self, PAIR, log2};
use super::graph::{Graph, Merge};
use crate::algo::mlp::{Mlp, Scratch, sigmoid};
use crate::algo::vectors::dot;
use crate::{Error, Result, Run, Weights};

/// What the networks predict of a pair, by position among their outputs.
pub(crate) mod output {
    /// The share of annotators who put the two regions apart.
    pub const APART: usize = 0;
    /// Whether any annotator does.
    #[cfg(feature = "train")]
    pub const APART_FOR_ANY: usize = 1;
    /// How much the annotators' labels tell of which of the two a pixel is in.
    pub const INFORMATION: usize = 2;
    /// How much of the border lies on drawn boundaries.
    #[cfg(feature = "train")]
    pub const DRAWN: usize = 3;
    /// The outputs of the fine network.
    pub const FINE: usize = 4;
    /// The objects-and-parts precision of the smaller region, the larger one and their union.
    pub const PRECISION: usize = 4;
    /// What each of those three adds to objects-and-parts recall.
    pub const RECALL: usize = 7;
    /// The outputs of each coarse network.
    pub const COARSE: usize = 10;
}

/// The number of [`terms`].
const TERMS: usize = 6;

/// Divides coarse scores, so that the highest still differ after the sigmoid.
const COARSE_SPREAD: f32 = 8.0;

const SETTINGS: &str = "hierarchy.score";
const FINE: &str = "hierarchy.fine";
const COARSE: &str = "hierarchy.coarse";

/// How the networks' outputs become levels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The weight of each logit in the fine score.
    pub fine_mix: [f32; output::FINE],
    /// The fine score at which the coarse stage takes over.
    pub handover: f32,
    /// The weight of each of [`terms`] in the coarse score.
    pub coarse_mix: [f32; TERMS],
    /// Added to a coarse merge's score for each doubling of the regions left.
    pub crowding: f32,
    /// The heights (see [`Learned::merge_all`]) of evenly spaced levels from 0 to 1.
    pub scale: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Learned {
    pub fine: Mlp,
    /// Their logits are averaged.
    pub coarse: Vec<Mlp>,
    pub settings: Settings,
}

impl Learned {
    /// The score in `file`, if it has one.
    pub fn load(file: &Weights) -> Result<Option<Self>> {
        let Some((settings, members)) = file.setting::<(Settings, usize)>(SETTINGS)? else { return Ok(None) };
        if members == 0 || settings.scale.len() < 2 || !settings.scale.is_sorted() {
            return Err(Error::BadWeights(format!(
                "setting `{SETTINGS}` needs a coarse network and a rising scale"
            )));
        }
        let network = |name: &str, inputs, outputs| {
            Mlp::load(file, name, inputs, outputs)?
                .ok_or_else(|| Error::BadWeights(format!("`{name}` is missing")))
        };
        let coarse = (0..members).map(|member| network(&format!("{COARSE}{member}"), PAIR, output::COARSE));
        Ok(Some(Self {
            fine: network(FINE, PAIR, output::FINE)?,
            coarse: coarse.collect::<Result<_>>()?,
            settings,
        }))
    }

    #[cfg(feature = "train")]
    pub fn store(&self, file: &mut Weights) {
        file.set_setting(SETTINGS, &(&self.settings, self.coarse.len()));
        self.fine.store(file, FINE);
        for (member, network) in self.coarse.iter().enumerate() {
            network.store(file, &format!("{COARSE}{member}"));
        }
    }

    /// Merges until no region has a neighbour. Returns the merges with their heights as scores. Heights never fall;
    /// the fine stage's lie in 0..1 and the coarse stage's in 1..2.
    pub fn merge_all(&self, mut graph: Graph, run: &Run<'_>) -> Result<Vec<Merge>> {
        let Settings { fine_mix, handover, coarse_mix, crowding, .. } = self.settings;
        let (mut fine, mut coarse) =
            (fine_scorer(&self.fine, fine_mix), coarse_scorer(&self.coarse, coarse_mix));
        agglomerate(&mut graph, &mut fine, Until::Score(handover), &run.part(0.0, 0.8))?;
        let handed_over = graph.count();
        agglomerate(&mut graph, &mut coarse, Until::Done, &run.part(0.8, 1.0))?;

        let mut height = 0f32;
        for (merge, left) in graph.merges.iter_mut().zip((1..=graph.nodes.len()).rev()) {
            height = height.max(if left > handed_over {
                sigmoid(merge.score)
            } else {
                1.0 + sigmoid((merge.score + crowding * log2(left as f32)) / COARSE_SPREAD)
            });
            merge.score = height;
        }
        Ok(graph.merges)
    }
}

impl Settings {
    /// The level of a height.
    pub fn level(&self, height: f32) -> f32 {
        let upper = self.scale.partition_point(|&knot| knot < height).clamp(1, self.scale.len() - 1);
        let (low, high) = (self.scale[upper - 1], self.scale[upper]);
        let within = ((height - low) / (high - low).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0);
        ((upper - 1) as f32 + within) / (self.scale.len() - 1) as f32
    }
}

pub(crate) fn fine_scorer(
    network: &Mlp,
    mix: [f32; output::FINE],
) -> impl FnMut(&Graph, &[u32], &mut Vec<f32>) {
    let (mut rows, mut scratch) = (Vec::new(), Scratch::default());
    move |graph, borders, scores| {
        rows.clear();
        borders.iter().for_each(|&border| features::pair(graph, border, &mut rows));
        scores.extend(network.logits_in(&rows, &mut scratch).map(|logits| dot(logits, &mix)));
    }
}

pub(crate) fn coarse_scorer(
    networks: &[Mlp],
    mix: [f32; TERMS],
) -> impl FnMut(&Graph, &[u32], &mut Vec<f32>) {
    let (mut rows, mut means, mut scratch) = (Vec::new(), Vec::new(), Scratch::default());
    let weight = (networks.len() as f32).recip();
    move |graph, borders, scores| {
        rows.clear();
        borders.iter().for_each(|&border| features::pair(graph, border, &mut rows));
        means.clear();
        means.resize(borders.len(), [0.0; output::COARSE]);
        for network in networks {
            for (mean, logits) in means.iter_mut().zip(network.logits_in(&rows, &mut scratch)) {
                mean.iter_mut().zip(logits).for_each(|(mean, logit)| *mean += weight * logit);
            }
        }
        let score = |(&border, logits)| dot(&terms(graph, border, logits), &mix);
        scores.extend(borders.iter().zip(&means).map(score));
    }
}

/// The reasons to keep a border: how sure it is, what its removal would cost, and the smaller region's size.
fn terms(graph: &Graph, border: u32, logits: &[f32; output::COARSE]) -> [f32; TERMS] {
    let three = |first: usize| [0, 1, 2].map(|offset| sigmoid(logits[first + offset]));
    let (precision, recall) = (three(output::PRECISION), three(output::RECALL));
    [
        logits[output::APART],
        logits[output::INFORMATION],
        precision[0],
        precision[1] - precision[2],
        recall[0] + recall[1] - recall[2],
        log2(graph.smaller_share(border)),
    ]
}
