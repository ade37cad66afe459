//! The learned merge score, as it is stored in a model file.
//!
//! It works in two stages. The fine one removes the borders that nobody would draw; the rest is left to
//! [`coarse`].

use serde::{Deserialize, Serialize};

use super::agglomerate::{Until, agglomerate};
use super::coarse::{self, TERMS, Verdict};
use super::features::{self, PAIR, PAIR_IN_CONTEXT, log2};
use super::graph::{Graph, Merge};
use super::pooling::pool;
use crate::algo::mlp::{Mlp, Scratch, sigmoid};
use crate::{Error, Result, Run, Weights};

/// What the networks predict of a pair, by position among their outputs.
pub(crate) mod output {
    /// The share of annotators who put the two regions apart.
    pub const APART: usize = 0;
    /// Whether any annotator does.
    pub const APART_FOR_ANY: usize = 1;
    /// How much the annotators' labels tell of which of the two a pixel is in.
    pub const INFORMATION: usize = 2;
    /// How much of the border lies on drawn boundaries.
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

/// Far beyond the scores of any fitted network.
const SCORE_LIMIT: f32 = 1e3;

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
    /// The weight of each of [`Verdict::terms`] in the score that picks the next coarse merge.
    pub order_mix: [f32; TERMS],
    /// Likewise, in the score that gives a coarse merge its height once the tree is whole.
    pub height_mix: [f32; TERMS],
    /// Added to a coarse merge's score for each doubling of the regions left.
    pub crowding: f32,
    /// The heights (see [`Settings::ranked`]) of evenly spaced levels from 0 to 1.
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
        let coarse =
            (0..members).map(|member| network(&format!("{COARSE}{member}"), PAIR_IN_CONTEXT, output::COARSE));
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

    /// Merges until no region has a neighbour. Returns the merges, with their heights as scores.
    pub fn merge_all(&self, mut graph: Graph, run: &Run<'_>) -> Result<Vec<Merge>> {
        let until = Until::Score(self.settings.handover);
        agglomerate(
            &mut graph,
            &mut fine_scorer(&self.fine, self.settings.fine_mix),
            until,
            &run.part(0.0, 0.8),
        )?;
        let (rest, numbers) = graph.contracted();
        let regions = rest.count();
        let verdicts = coarse::merge_all(rest, &self.coarse, self.settings.order_mix, &run.part(0.8, 1.0))?;

        let mut leaves = vec![0; regions];
        numbers.iter().enumerate().for_each(|(leaf, &number)| leaves[number as usize] = leaf as u32);
        let fine = graph.merges.iter().map(|merge| Merge { score: sigmoid(merge.score), ..*merge });
        let coarse = self.settings.ranked(&verdicts, regions).into_iter().map(|merge| Merge {
            kept: leaves[merge.kept as usize],
            absorbed: leaves[merge.absorbed as usize],
            ..merge
        });
        Ok(fine.chain(coarse).collect())
    }
}

impl Settings {
    /// The merges of a coarse stage that began with `regions`, in the order of their heights, with those as scores.
    /// They lie in 1..2; the fine stage's lie in 0..1.
    pub fn ranked(&self, verdicts: &[Verdict], regions: usize) -> Vec<Merge> {
        let scored = |verdict: &Verdict| {
            let [absorbed, kept] = verdict.sides;
            // Absurd weights can overflow to NaN, which `min` replaces.
            let score = dot(&verdict.terms(regions), &self.height_mix).min(SCORE_LIMIT);
            Merge { kept, absorbed, score: score.max(-SCORE_LIMIT) }
        };
        let mut merges: Vec<Merge> = verdicts.iter().map(scored).collect();
        pool(&mut merges, regions);
        merges.sort_by(|a, b| a.score.total_cmp(&b.score));
        let mut height = 1f32;
        for (merge, left) in merges.iter_mut().zip((1..=regions).rev()) {
            height = height.max(1.0 + sigmoid((merge.score + self.crowding * log2(left as f32)) / 8.0));
            merge.score = height;
        }
        merges
    }

    /// The level of a height.
    pub fn level(&self, height: f32) -> f32 {
        let upper = self.scale.partition_point(|&knot| knot < height).clamp(1, self.scale.len() - 1);
        let (low, high) = (self.scale[upper - 1], self.scale[upper]);
        let within = ((height - low) / (high - low).max(f32::MIN_POSITIVE)).clamp(0.0, 1.0);
        ((upper - 1) as f32 + within) / (self.scale.len() - 1) as f32
    }
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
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
