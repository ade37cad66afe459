//! `genseg embed` and `genseg eval pixel-pairs`, with the built-in model.
#![cfg(all(feature = "cli", feature = "builtin-weights", feature = "train"))]

use std::path::Path;
use std::process::{Command, Output};

use genseg::io::{read_image, read_representation, write_labels_png, write_rgb_png};
use genseg::ndarray::{Array2, Array3, s};
use serde_json::Value;
use tempfile::TempDir;

/// The column at which the image changes from red to blue.
const BORDER: usize = 200;

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let rgb = Array3::from_shape_fn(
        (321, 481, 3),
        |(_, x, c)| if c == 2 * usize::from(x >= BORDER) { 220 } else { 40 },
    );
    write_rgb_png(&folder.path().join("images/a.png"), rgb.view()).unwrap();
    let halves = Array2::from_shape_fn((321, 481), |(_, x)| u32::from(x >= BORDER));
    write_labels_png(&folder.path().join("truth/a.png"), halves.view()).unwrap();
    write_labels_png(&folder.path().join("small/a.png"), halves.slice(s![..100, ..])).unwrap();
    folder
}

fn genseg(folder: &Path, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_genseg"))
        .current_dir(folder)
        .args(arguments.split(' '))
        .output()
        .unwrap()
}

#[test]
fn embed_writes_arrays_and_pictures_that_show_the_border() {
    let folder = folder();
    let output = genseg(folder.path(), "embed images -o out --pca --tsne --stages --truth truth");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let seen = read_representation(&folder.path().join("out/a")).unwrap();
    assert_eq!(seen.embedding().values().dim(), (81, 121, 32));
    let strongest =
        |columns: std::ops::Range<usize>| seen.edges().slice(s![160, columns]).fold(0.0, |a, &b| b.max(a));
    assert!(strongest(BORDER - 2..BORDER + 2) > 0.5 && strongest(50..150) < 0.2);
    assert!(seen.distance()[[160, BORDER]] < 3.0 && seen.distance()[[160, 100]] > 6.0);

    let picture = |name: &str| {
        let image = read_image(folder.path().join(format!("out/a.{name}.png"))).unwrap();
        image.view().to_rgb8().unwrap().into_owned()
    };
    for name in ["pca", "tsne", "distance", "seeds", "graph", "unary", "result"] {
        let picture = picture(name);
        assert!(
            picture.rows().into_iter().any(|pixel| pixel != picture.slice(s![0, 0, ..])),
            "{name} is blank"
        );
    }
    let pca = picture("pca");
    let gap = |a: usize, b: usize| (0..3).map(|c| pca[[160, a, c]].abs_diff(pca[[160, b, c]])).max().unwrap();
    assert!(gap(100, 350) > gap(100, 110).saturating_mul(3));
}

#[test]
fn embed_names_truth_of_the_wrong_size_and_writes_nothing() {
    let folder = folder();
    let output = genseg(folder.path(), "embed images -o out --tsne --truth small");
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains("a.png") && message.contains("481×100"),
        "{message}"
    );
    assert_eq!(folder.path().join("out").read_dir().unwrap().count(), 0);
}

#[test]
fn the_pixel_pair_test_has_a_row_for_each_representation() {
    let sets = "--images images --truth truth --validation-images images --validation-truth truth";
    let output = genseg(folder().path(), &format!("eval pixel-pairs {sets} --model fast --json"));
    let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["name"])), ["RGB", "Lab", "Gabor filters", "fast"]);
    assert!(rows[0]["anywhere"] == 1.0 && rows[3]["nearby"].as_f64().unwrap() > 0.9, "{rows:?}");
}
