//! One image as the fitting sees it, and the examples that merging it yields.

use std::sync::Arc;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::answers::Answers;
use crate::eval::Truth;
use crate::hierarchy::adjacency::relabelled;
use crate::hierarchy::agglomerate::{Scorer, Until, agglomerate};
use crate::hierarchy::features::{self, Scene};
use crate::hierarchy::graph::Graph;
use crate::hierarchy::learned::output;
use crate::hierarchy::{HierarchyBuilder, Source};
use crate::train::mlp::Examples;
use crate::train::samples::Sample;
use crate::{LabelMap, Result, Run, Threads};

/// A fine pair is always an example once its smaller region covers this share of the image. Most pairs are far
/// smaller, and easy, and they matter less.
const ALWAYS_TAKEN: f32 = 0.03;

/// The regions of an image at the start of a stage, with its ground truth.
pub(super) struct Lesson {
    pub leaves: LabelMap,
    pub graph: Graph,
    pub truth: Arc<Truth>,
    answers: Answers,
}

impl Lesson {
    pub fn new(sample: &Sample) -> Result<Self> {
        let threads = Threads::single();
        let truth = Arc::new(Truth::new(&sample.truth)?);
        let source = Source::representation(sample.image.view(), &sample.representation);
        let cues = source.cues()?;
        let leaves = HierarchyBuilder::default().leaves(&source, &cues, &Run::new(&threads))?;
        let (graph, answers) = (Graph::new(&leaves, &cues, &threads), Answers::new(&leaves, &sample.truth));
        Ok(Self { leaves, graph, truth, answers })
    }

    /// The graph after merging by `scorer`.
    pub fn merged(&self, scorer: &mut Scorer<'_>, until: Until) -> Graph {
        let mut graph = self.graph.clone();
        agglomerate(&mut graph, scorer, until, &Run::new(&Threads::single()))
            .expect("nothing cancels this run");
        graph
    }

    /// The lesson that starts where `graph`, from [`Self::merged`], ends.
    pub fn after(&self, graph: &Graph) -> Self {
        let (contracted, numbers) = graph.contracted();
        Self {
            leaves: relabelled(&self.leaves, &numbers, graph.count()),
            graph: contracted,
            truth: self.truth.clone(),
            answers: self.answers.clone().contracted(graph, &numbers),
        }
    }

    /// A sample of the pairs that `policy` meets, for the fine network.
    pub fn fine_examples(&self, policy: &mut Scorer<'_>, until: Until, seed: u64) -> Examples {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        self.examples(policy, until, output::FINE, &mut |graph, border, row| {
            let taken = rng.random::<f32>() < (smaller_share(graph, border) / ALWAYS_TAKEN).sqrt();
            taken.then(|| {
                features::pair(graph, border, row);
                1.0
            })
        })
    }

    /// The pairs that `policy` meets, for the coarse networks.
    pub fn coarse_examples(&self, policy: &mut Scorer<'_>) -> Examples {
        let scene = Scene::of(&self.graph);
        self.examples(policy, Until::Done, output::COARSE, &mut |graph, border, row| {
            features::pair(graph, border, row);
            features::context(graph, &scene, border, row);
            Some(smaller_share(graph, border).powf(0.25))
        })
    }

    /// `describe` fills a row of features and returns its weight, or passes the pair over.
    fn examples(
        &self,
        policy: &mut Scorer<'_>,
        until: Until,
        outputs: usize,
        describe: &mut Describe<'_>,
    ) -> Examples {
        let (mut answers, mut examples, mut row) = (self.answers.clone(), Examples::default(), Vec::new());
        let mut recording = |graph: &Graph, borders: &[u32], scores: &mut Vec<f32>| {
            answers.follow(graph);
            for &border in borders {
                row.clear();
                if let Some(weight) = describe(graph, border, &mut row) {
                    examples.push(&row, &answers.targets(graph, border)[..outputs], weight);
                }
            }
            policy(graph, borders, scores);
        };
        self.merged(&mut recording, until);
        examples
    }
}

type Describe<'a> = dyn FnMut(&Graph, u32, &mut Vec<f32>) -> Option<f32> + 'a;

fn smaller_share(graph: &Graph, border: u32) -> f32 {
    graph.nodes[graph.sides(border)[0] as usize].area as f32 / graph.pixels
}
