//! What is timed. `rust.rs` and `host.cpp` know each feature by its task, and `peers/survey.py` each peer.

use crate::inputs::{Given, Input};

pub struct Feature {
    pub title: &'static str,
    pub task: &'static str,
    pub model: &'static str,
    pub given: Given,
    /// The arguments of `genseg`, but for the image, the threads and the output. `ARRAY` is the given array.
    pub command: Option<&'static str>,
    pub peer: Option<Peer>,
}

#[derive(Clone, Copy)]
pub struct Peer {
    pub task: &'static str,
    pub name: &'static str,
    /// It uses one thread and nothing wider than AVX2, so one time serves every setting.
    pub is_plain: bool,
}

const GRAPH: Peer = Peer { task: "graph", name: "OpenCV's graph segmentation", is_plain: false };
const CRF: Peer = Peer { task: "crf", name: "pydensecrf2 with 21 labels", is_plain: true };
const LINKAGE: Peer = Peer { task: "linkage", name: "scikit-image and higra", is_plain: true };
const NETWORK: Peer = Peer {
    task: "network",
    name: "ONNX Runtime; under AVX2, which that cannot be held to, PyTorch",
    is_plain: false,
};

const fn stage(title: &'static str, task: &'static str, model: &'static str, given: Given) -> Feature {
    Feature { title, task, model, given, command: None, peer: None }
}

impl Feature {
    /// A network's time depends only on the working size, of which these inputs have all kinds.
    pub fn suits(&self, input: &Input) -> bool {
        self.task != "network" || ["Thumbnail", "Photograph", "Panorama"].contains(&input.name)
    }

    const fn command(self, arguments: &'static str) -> Self {
        Self { command: Some(arguments), ..self }
    }

    const fn beside(self, peer: Peer) -> Self {
        Self { peer: Some(peer), ..self }
    }
}

pub const FEATURES: [Feature; 17] = [
    stage("Segmenting with `fast`", "hierarchy", "fast", Given::Image).command("segment").beside(GRAPH),
    stage("Segmenting with `best`", "hierarchy", "best", Given::Image).command("segment --model best"),
    stage("The method `dgs`", "dgs", "fast", Given::Image).command("segment --method dgs").beside(CRF),
    stage("The method `dgs-unary`", "dgs-unary", "fast", Given::Image).command("segment --method dgs-unary"),
    stage("The network `fast`", "network", "fast", Given::WorkingImage).command("embed").beside(NETWORK),
    stage("The network `best`", "network", "best", Given::WorkingImage)
        .command("embed --model best")
        .beside(NETWORK),
    stage("The network `paper`", "network", "paper", Given::WorkingImage)
        .command("embed --model paper")
        .beside(NETWORK),
    stage("`SeedGenerator`", "seeds", "fast", Given::WorkingImage),
    stage("`SeedMerger`", "merge", "fast", Given::WorkingImage),
    stage("`LikelihoodModel`", "likelihoods", "fast", Given::WorkingImage),
    stage("`DenseCrf`", "crf", "fast", Given::Logits).command("crf --logits ARRAY").beside(CRF),
    stage("A hierarchy from an edge map", "linkage", "fast", Given::Edges).beside(LINKAGE),
    stage("A cut", "cut", "fast", Given::Image),
    stage("A hierarchy and its contour map", "contours", "fast", Given::Image)
        .command("segment --ucm --no-overlay"),
    stage("Every export", "exports", "fast", Given::Image)
        .command("segment --export npy,coco,geojson,svg,csv,mean,html"),
    stage("1,000 proposals", "propose", "best", Given::Image).command("propose --count 1000"),
    stage("Detection", "detect", "best", Given::Image).command("detect"),
];
