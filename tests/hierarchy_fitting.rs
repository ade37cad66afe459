//! `genseg train merge-score` on scenes whose edges mislead, so that only a learned score can get them right.
#![cfg(all(feature = "cli", feature = "train"))]

use std::process::{Command, Output};

use genseg::hierarchy::{Hierarchy, HierarchyBuilder, Source};
use genseg::io::{write_labels_png, write_representation, write_rgb_png};
use genseg::ndarray::{Array2, Array3};
use genseg::train::merge_score::Recipe;
use genseg::{Embedding, ImageView, LabelMap, Representation, Run, Size, Threads, Weights};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

const SIDE: usize = 48;
const TILE: usize = 8;
const STRIDE: usize = 4;
const SCENES: u64 = 14;
const QUICK: &str = r#"{"fine_steps": 300, "coarse_steps": 300}"#;

/// Twelve rectangles of whole tiles. All tiles have equally strong edges; the embedding tells the rectangles apart.
struct Scene {
    rgb: Array3<u8>,
    representation: Representation,
    truth: Array2<u32>,
}

impl Scene {
    fn new(seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut lines = |count| rand::seq::index::sample(&mut rng, SIDE / TILE - 1, count).into_vec();
        let (rows, columns) = (lines(2), lines(3));
        let passed =
            |lines: &[usize], at: usize| lines.iter().filter(|&&line| line < at / TILE).count() as u32;
        let truth = Array2::from_shape_fn((SIDE, SIDE), |(y, x)| 4 * passed(&rows, y) + passed(&columns, x));
        let embedding = Array3::from_shape_fn((SIDE / STRIDE, SIDE / STRIDE, 12), |(y, x, channel)| {
            2.0 * f32::from(truth[[y * STRIDE, x * STRIDE]] == channel as u32) + rng.random_range(0.0..0.2)
        });
        let edges = Array2::from_shape_fn((SIDE, SIDE), |(y, x)| {
            let on_line = [y, x].iter().any(|at| (at + 1) % TILE == 0 && at + 1 < SIDE);
            0.7 * f32::from(on_line) + rng.random_range(0.0..0.1)
        });
        let embedding = Embedding::new(embedding, STRIDE).unwrap();
        Self {
            rgb: Array3::from_shape_simple_fn((SIDE, SIDE, 3), || rng.random()),
            representation: Representation::new(embedding, Array2::ones((SIDE, SIDE)), edges).unwrap(),
            truth,
        }
    }

    fn hierarchy(&self, builder: &HierarchyBuilder) -> Hierarchy {
        let image = ImageView::rgb(self.rgb.as_slice().unwrap(), Size::new(SIDE, SIDE)).unwrap();
        builder
            .build(Source::representation(image, &self.representation), &Run::new(&Threads::single()))
            .unwrap()
    }
}

/// A scratch folder with the scenes, and a model file that holds one setting.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..SCENES {
            let (scene, path) =
                (Scene::new(seed), |kind: &str| folder.path().join(kind).join(seed.to_string()));
            write_rgb_png(&path("images").with_extension("png"), scene.rgb.view()).unwrap();
            write_labels_png(&path("truth").with_extension("png"), scene.truth.view()).unwrap();
            write_representation(&path("outputs"), &scene.representation).unwrap();
        }
        let mut model = Weights::default();
        model.set_setting("other", &7);
        std::fs::write(folder.path().join("model"), model.to_bytes()).unwrap();
        Self(folder)
    }

    fn fit(&self, arguments: &[&str]) -> Output {
        let fixed = "train merge-score --representations outputs --images images --truth truth --model model";
        let mut command = Command::new(env!("CARGO_BIN_EXE_genseg"));
        command.current_dir(self.0.path()).args(fixed.split(' ')).args(arguments).output().unwrap()
    }

    fn model(&self) -> Weights {
        Weights::read(self.0.path().join("model")).unwrap()
    }
}

#[test]
fn the_fitted_score_finds_what_edges_alone_cannot_with_any_thread_count() {
    let folder = Folder::new();
    let output = folder.fit(&["--held-out", "2", "--settings", QUICK, "--threads", "1"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["fop"]["ods"].as_f64().unwrap() > 0.9, "{report}");

    let model = folder.model();
    assert_eq!(model.setting("other").unwrap(), Some(7));
    let learned = HierarchyBuilder::default().with_weights(&model).unwrap();
    let unseen = Scene::new(SCENES);
    let truth = LabelMap::from_labels(unseen.truth.view());
    let agreement = |builder: &HierarchyBuilder| {
        let cut = unseen.hierarchy(builder).cut_to(truth.count()).unwrap();
        let same = cut.labels().view().iter().zip(truth.view()).filter(|(a, b)| a == b).count();
        same as f32 / (SIDE * SIDE) as f32
    };
    assert!(agreement(&learned) > 0.95);
    assert!(agreement(&HierarchyBuilder::default()) < 0.7);
    let regions =
        |seed| Scene::new(seed).hierarchy(&learned).cut(Hierarchy::DEFAULT_LEVEL).unwrap().labels().count();
    let mean = (0..SCENES).map(regions).sum::<usize>() as f32 / SCENES as f32;
    assert!((mean - Recipe::default().default_regions).abs() < 1.0, "{mean}");

    assert!(folder.fit(&["--held-out", "2", "--settings", QUICK, "--threads", "3"]).status.success());
    assert!(folder.model().to_bytes() == model.to_bytes());
}

#[test]
fn bad_input_is_named_and_leaves_the_model_alone() {
    let folder = Folder::new();
    let refused = |arguments: &[&str], status: i32, cause: &str| {
        let output = folder.fit(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && message.contains(cause), "{message}");
        assert!(!HierarchyBuilder::default().with_weights(&folder.model()).unwrap().is_learned());
    };
    refused(&["--held-out", "99"], 1, "none of the 14 images");
    refused(&["--held-out", "13"], 1, "at least 2");
    refused(&["--settings", r#"{"steps": 1}"#], 2, "unknown field `steps`");
    refused(&["--settings", r#"{"default_regions": 0}"#], 1, "`default_regions` is 0");
    std::fs::remove_file(folder.0.path().join("outputs/3.edges.npy")).unwrap();
    refused(&[], 1, "3.edges.npy");
}
