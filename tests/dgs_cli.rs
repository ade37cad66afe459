//! `genseg train seed-merger` and `genseg eval seed-merge`.
#![cfg(all(feature = "cli", feature = "train"))]

mod scene;

use std::path::Path;
use std::process::{Command, Output};

use genseg::io::{write_labels_png, write_representation, write_rgb_png};
use genseg::seeds::{Dgs, DgsParams, SeedSource};
use genseg::{Run, Size, Threads, Weights};
use scene::Scene;
use serde_json::Value;
use tempfile::TempDir;

const SIZE: Size = Size { width: 80, height: 60 };

/// Ten samples and a model file.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: String| folder.path().join(name);
    ["images", "truth", "outputs"].into_iter().for_each(|name| std::fs::create_dir(at(name.into())).unwrap());
    for seed in 0..10 {
        let scene = cut_up(seed);
        write_rgb_png(&at(format!("images/{seed}.png")), scene.pixels.view()).unwrap();
        write_labels_png(&at(format!("truth/{seed}.png")), scene.segments.view()).unwrap();
        write_representation(&at(format!("outputs/{seed}")), &scene.representation).unwrap();
    }
    let mut model = Weights::default();
    model.set_setting("other", &7);
    std::fs::write(at("model".into()), model.to_bytes()).unwrap();
    folder
}

/// A scene whose distance has false boundaries, which cut the segments into many seeds.
fn cut_up(seed: u64) -> Scene {
    let scene = Scene::new(seed, SIZE, 5);
    let seen = &scene.representation;
    let mut distance = seen.distance().to_owned();
    distance
        .indexed_iter_mut()
        .filter(|((y, x), _)| y % 15 == 0 || x % 15 == 0)
        .for_each(|(_, far)| *far = 0.0);
    let representation =
        genseg::Representation::new(seen.embedding().clone(), distance, seen.edges().to_owned());
    Scene { representation: representation.unwrap(), ..scene }
}

fn genseg(folder: &Path, arguments: &str) -> Output {
    let samples = "--representations outputs --images images --truth truth";
    let arguments = arguments.split(' ').chain(samples.split(' '));
    Command::new(env!("CARGO_BIN_EXE_genseg")).current_dir(folder).args(arguments).output().unwrap()
}

fn json(output: Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn fitting_stores_a_classifier_that_tells_the_links_apart() {
    let folder = folder();
    let fit = |threads: usize| {
        let command = format!("train seed-merger --model model --threads {threads}");
        json(genseg(folder.path(), &command));
        std::fs::read(folder.path().join("model")).unwrap()
    };
    let file = fit(1);
    assert!(file == fit(3));
    let model = Weights::from_bytes(&file).unwrap();
    assert_eq!(model.setting("other").unwrap(), Some(7));

    let (unseen, threads) = (cut_up(99), Threads::single());
    let run = Run::new(&threads);
    let regions = |dgs: Dgs| {
        let seeded = dgs.prepare(unseen.image(), &unseen.representation, None, &run).unwrap();
        [0.0, 0.1, 0.85].map(|level| seeded.unary_labels(level, &run).unwrap().count())
    };
    let [initial, fine, coarse] = regions(Dgs::from_weights(&model).unwrap());
    assert!(initial > 15 && (fine, coarse) == (5, 5), "{initial}, {fine} and {coarse} regions");
    assert_ne!(regions(Dgs::new(DgsParams::default()).unwrap()), [initial, fine, coarse]);
}

#[test]
fn the_search_leaves_bad_settings_and_stores_the_better() {
    let folder = folder();
    let settings = r#"{"source":"edges","likelihood":{"reach":3},"smoothing":{"spatial_weight":400,"spatial_sigma":20}}"#;
    let command = format!("train seed-merger --model model --held-out 3 --search 3 --settings {settings}");
    let report = json(genseg(folder.path(), &command));
    let stored = DgsParams::of_model(&Weights::read(folder.path().join("model")).unwrap()).unwrap();
    assert_eq!(stored.source, SeedSource::Edges);
    assert!(stored.smoothing.spatial_weight < 400.0, "{report:#}");
    assert_eq!(report["held_out"]["search"].as_array().unwrap().len(), 27);
    assert!(report["held_out"]["dgs_unary"]["fb"]["ods"].as_f64().unwrap() > 0.8, "{report:#}");
}

#[test]
fn each_feature_beats_guessing_in_the_seed_merge_test() {
    let table = json(genseg(folder().path(), "eval seed-merge --held-out 4"));
    let row = |name: &str| table[name].as_f64().unwrap();
    for name in ["geodesic", "representation", "both", "all"] {
        assert!(row(name) > row("none").max(0.9), "{table}");
    }
}

#[test]
fn failures_name_the_cause_and_leave_the_model() {
    let folder = folder();
    let model = || std::fs::read(folder.path().join("model")).unwrap();
    let before = model();
    std::fs::remove_file(folder.path().join("outputs/9.edges.npy")).unwrap();
    for (command, status, cause) in [
        ("train seed-merger --model model", 1, "9.edges.npy"),
        ("train seed-merger --model model --held-out 10", 1, "leaves none of the 10 images"),
        (r#"train seed-merger --model model --settings {"sauce":1}"#, 2, "unknown field `sauce`"),
        ("train seed-merger --model model --search 3", 2, "--held-out"),
    ] {
        let output = genseg(folder.path(), command);
        assert_eq!(output.status.code(), Some(status), "{command}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{command}");
    }
    assert!(model() == before);
}
