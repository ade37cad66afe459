//! One image as the fitting sees it, and the examples that merging it yields.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::answers::Answers;
use crate::hierarchy::agglomerate::{Scorer, Until, agglomerate};
use crate::hierarchy::features;
use crate::hierarchy::graph::Graph;
use crate::hierarchy::learned::output;
use crate::hierarchy::{HierarchyBuilder, Source};
use crate::train::mlp::Examples;
use crate::train::samples::Sample;
use crate::{Result, Run, Threads};

/// A fine pair is always an example once its smaller region covers this share of the image. Most pairs are far
/// smaller, and easy, and they matter less.
const ALWAYS_TAKEN: f32 = 0.03;

/// The regions of an image at the start of a stage, with its ground truth.
pub(super) struct Lesson {
    pub graph: Graph,
    answers: Answers,
}

impl Lesson {
    pub fn new(sample: &Sample) -> Result<Self> {
        let threads = Threads::single();
        let source = Source::representation(sample.image.view(), &sample.representation);
        let cues = source.cues()?;
        let leaves = HierarchyBuilder::default().leaves(&source, &cues, &Run::new(&threads))?;
        let (graph, answers) = (Graph::new(&leaves, &cues, &threads), Answers::new(&leaves, &sample.truth));
        Ok(Self { graph, answers })
    }

    /// The graph after merging by `scorer`.
    fn merged(&self, scorer: &mut Scorer<'_>, until: Until) -> Graph {
        let mut graph = self.graph.clone();
        agglomerate(&mut graph, scorer, until, &Run::new(&Threads::single()))
            .expect("nothing cancels this run");
        graph
    }

    /// The lesson that starts where merging by `scorer` ends.
    pub fn after(&self, scorer: &mut Scorer<'_>, until: Until) -> Self {
        let (graph, mut answers) = (self.merged(scorer, until), self.answers.clone());
        answers.follow(&graph);
        Self { graph, answers }
    }

    /// A sample of the pairs that `policy` meets, for the fine network.
    pub fn fine_examples(&self, policy: &mut Scorer<'_>, until: Until, seed: u64) -> Examples {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let taken = |share: f32| (rng.random::<f32>() < (share / ALWAYS_TAKEN).sqrt()).then_some(1.0);
        self.examples(policy, until, output::FINE, taken)
    }

    /// The pairs that `policy` meets, for the coarse networks.
    pub fn coarse_examples(&self, policy: &mut Scorer<'_>) -> Examples {
        self.examples(policy, Until::Done, output::COARSE, |share| Some(share.sqrt().sqrt()))
    }

    /// `weigh` gives a pair's weight from its smaller region's share of the image, or passes it over.
    fn examples(
        &self,
        policy: &mut Scorer<'_>,
        until: Until,
        outputs: usize,
        mut weigh: impl FnMut(f32) -> Option<f32>,
    ) -> Examples {
        let (mut answers, mut examples, mut row) = (self.answers.clone(), Examples::default(), Vec::new());
        let mut recording = |graph: &Graph, borders: &[u32], scores: &mut Vec<f32>| {
            answers.follow(graph);
            for &border in borders {
                if let Some(weight) = weigh(graph.smaller_share(border)) {
                    row.clear();
                    features::pair(graph, border, &mut row);
                    examples.push(&row, &answers.targets(graph, border)[..outputs], weight);
                }
            }
            policy(graph, borders, scores);
        };
        self.merged(&mut recording, until);
        examples
    }
}
