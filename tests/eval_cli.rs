//! `genseg eval bsds` on every form of result and ground truth, and on broken ones.
#![cfg(feature = "cli")]

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use genseg::io::ucm::write_ucm;
use genseg::io::{write_labels_png, write_npy, write_rgb_png};
use genseg::ndarray::{Array2, Array3};
use matrw::{CellArray, MatFile, MatVariable, NumericArray, Structure};
use serde_json::Value;

const SHAPE: (usize, usize) = (30, 41);

/// Label 1 left of column 20; on the right, 2 above row `split` and 3 from there on.
fn regions(split: usize) -> Array2<u32> {
    Array2::from_shape_fn(SHAPE, |(y, x)| if x < 20 { 1 } else { 2 + u32::from(y >= split) })
}

/// `regions(10)` below the threshold 0.4, and `regions(0)` from there to 0.8.
fn contours() -> Array2<f32> {
    Array2::from_shape_fn((2 * SHAPE.0 + 1, 2 * SHAPE.1 + 1), |at| match at {
        (_, 40) => 0.8,
        (20, 41..) => 0.4,
        _ => 0.0,
    })
}

fn matrix<T: Copy + Into<f64>>(values: &Array2<T>) -> MatVariable {
    let by_column: Vec<f64> = values.t().iter().map(|&value| value.into()).collect();
    MatVariable::NumericArray(NumericArray::new(values.shape().to_vec(), by_column.into(), None).unwrap())
}

fn cells(cells: Vec<MatVariable>) -> MatVariable {
    MatVariable::CellArray(CellArray::new(vec![1, cells.len()], cells).unwrap())
}

/// A scratch folder that the command runs in.
struct Folder(tempfile::TempDir);

impl Folder {
    /// With `truth/a.png` and `truth/b.png`, both `regions(10)`.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.labels("truth/a.png", &regions(10));
        folder.labels("truth/b.png", &regions(10));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn labels(&self, name: &str, labels: &Array2<u32>) {
        write_labels_png(&self.path(name), labels.view()).unwrap();
    }

    fn mat(&self, name: &str, variable: &str, value: MatVariable, compress: bool) {
        let mut file = MatFile::new();
        file.insert(variable, value);
        matrw::save_matfile_v7(self.path(name).to_str().unwrap(), file, compress).unwrap();
    }

    fn run(&self, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_genseg"));
        command.current_dir(self.0.path()).args(["eval", "bsds"]).args(arguments.split(' ')).output().unwrap()
    }

    fn text(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, causes: &[&str]) {
        let output = self.run(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{message}");
        assert!(
            causes.iter().all(|cause| message.contains(cause)) && !message.contains("panicked"),
            "{message}"
        );
    }
}

#[test]
fn every_form_of_a_perfect_result_scores_one() {
    let folder = Folder::new();
    let edges = Array2::from_shape_fn(SHAPE, |(y, x)| contours()[[2 * y + 2, 2 * x + 2]]);
    for stem in ["a", "b"] {
        write_ucm(&folder.path(&format!("ucm/{stem}.ucm.png")), contours().view()).unwrap();
        folder.labels(&format!("ucm/{stem}.labels.png"), &regions(0));
        write_ucm(&folder.path(&format!("plain-ucm/{stem}.png")), contours().view()).unwrap();
        folder.mat(&format!("ucm2/{stem}.mat"), "ucm2", matrix(&contours()), stem == "a");
        folder.mat(
            &format!("segs/{stem}.MAT"),
            "segs",
            cells(vec![matrix(&regions(0)), matrix(&regions(10))]),
            true,
        );
        folder.labels(&format!("edges/{stem}.png"), &edges.mapv(|value| (value * 65535.0) as u32));
        folder.mat(&format!("edge-mat/{stem}.mat"), "E", matrix(&edges), true);
    }
    let mut by_scipy = fs::read(folder.path("ucm2/b.mat")).unwrap();
    by_scipy[..29].copy_from_slice(b"MATLAB 5.0 MAT-file Platform:");
    fs::write(folder.path("ucm2/b.mat"), by_scipy).unwrap();
    folder.labels("labels/a.labels.png", &regions(10));
    write_npy(&folder.path("labels/b.labels.npy"), regions(10).view()).unwrap();
    for stray in
        ["truth/Thumbs.db", "truth/._a.png", "ucm/a.overlay.png", "ucm2/notes.txt", "edges/.DS_Store"]
    {
        fs::write(folder.path(stray), "stray").unwrap();
    }

    for results in ["ucm", "plain-ucm --kind ucm", "ucm2", "segs", "labels", "truth --kind labels"] {
        let scores = folder.json(&format!("--truth truth --results {results}"));
        for (measure, perfect) in [("fb", 1.0), ("fop", 1.0), ("covering", 1.0), ("pri", 1.0), ("vi", 0.0)] {
            for choice in ["ods", "ois"] {
                assert!(
                    (scores[measure][choice].as_f64().unwrap() - perfect).abs() < 1e-9,
                    "{results}: {scores}"
                );
            }
        }
        assert_eq!(scores["protocol"]["images"], 2);
    }
    for results in ["edges", "edge-mat"] {
        let scores = folder.json(&format!("--truth truth --results {results}"));
        assert!(scores["fb"]["ods"] == 1.0 && scores["fop"].is_null(), "{results}: {scores}");
    }
    let labels = folder.json("--truth truth --results ucm --kind labels --only regions");
    assert!(labels["covering"]["ods"].as_f64().unwrap() < 0.9 && labels["fb"].is_null());
}

#[test]
fn suppression_and_thinning_each_narrow_a_wide_edge() {
    let folder = Folder::new();
    folder.labels("halves/a.png", &regions(0));
    let ridge =
        Array2::from_shape_fn(SHAPE, |(_, x)| 60_000u32.saturating_sub(15_000 * x.abs_diff(19) as u32));
    folder.labels("edges/a.png", &ridge);
    let precision = |options: &str| {
        let scores = folder.json(&format!("--truth halves --results edges --levels 0.3 {options}"));
        scores["fb"]["ods_point"]["precision"].as_f64().unwrap()
    };
    assert_eq!(["--no-thinning", "--no-thinning --nms", "--subset"].map(precision), [0.2, 1.0, 1.0]);
}

#[test]
fn every_form_of_ground_truth_gives_the_same_scores() {
    let folder = Folder::new();
    write_ucm(&folder.path("results/a.ucm.png"), contours().view()).unwrap();
    let humans = [regions(10), regions(17)];
    let annotator = |labels| {
        MatVariable::Structure(Structure::new(
            [("Segmentation".to_owned(), matrix(labels))].into_iter().collect(),
        ))
    };
    folder.mat("mat/a.mat", "groundTruth", cells(humans.iter().map(annotator).collect()), true);
    for (index, labels) in humans.iter().enumerate() {
        folder.labels(&format!("grey/a/{index}.png"), &(labels * 256));
        // Each label lights one channel, so that no channel alone tells them apart.
        let colours = Array3::from_shape_fn((SHAPE.0, SHAPE.1, 3), |(y, x, channel)| {
            u8::from(labels[[y, x]] as usize == channel + 1)
        });
        write_rgb_png(&folder.path(&format!("colour/a/{index}.png")), colours.view()).unwrap();

        let file = fs::File::create(folder.path(&format!("palette/a/{index}.png"))).unwrap();
        let mut encoder = png::Encoder::new(file, SHAPE.1 as u32, SHAPE.0 as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_depth(png::BitDepth::Two);
        encoder.set_palette(vec![0; 12]);
        let pack =
            |four: &[u32]| four.iter().zip([6, 4, 2, 0]).map(|(&label, shift)| (label as u8) << shift).sum();
        let packed: Vec<u8> =
            labels.as_slice().unwrap().chunks(SHAPE.1).flat_map(|row| row.chunks(4).map(pack)).collect();
        encoder.write_header().unwrap().write_image_data(&packed).unwrap();
    }
    let expected = folder.json("--truth mat --results results");
    // The second annotator's regions have the Jaccard indices 1, 10/17 and 13/20.
    let covered = 1230.0 + 600.0 + 357.0 * 10.0 / 17.0 + 273.0 * 13.0 / 20.0;
    assert!((expected["covering"]["ods"].as_f64().unwrap() - covered / 2460.0).abs() < 1e-12);
    for truth in ["grey", "colour", "palette"] {
        assert_eq!(folder.json(&format!("--truth {truth} --results results")), expected, "{truth}");
    }
}

#[test]
fn the_protocol_tables_and_plots_are_written() {
    let folder = Folder::new();
    folder.labels("odd/=1,2.png", &regions(10));
    write_ucm(&folder.path("results/=1,2.ucm.png"), contours().view()).unwrap();
    let text =
        folder.text("--truth odd --results results --thresholds 9 --tolerance 0.01 -o out --name <b>&");
    for line in
        ["Thresholds: 9 (0.1, 0.2, ..., 0.9)", "Tolerance:  0.01 ", "Thinning:   on", "F_op       1.0000"]
    {
        assert!(text.contains(line), "{text}");
    }
    let read = |name: &str| fs::read_to_string(folder.path(&format!("out/{name}"))).unwrap();
    let lines =
        ["thresholds.csv", "images.csv", "image-thresholds.csv"].map(|name| read(name).lines().count());
    assert_eq!(lines, [10, 2, 10]);
    assert!(read("image-thresholds.csv").lines().nth(1).unwrap().starts_with("\"'=1,2\",0.1,1.0,"));
    for plot in ["fb.svg", "fop.svg"].map(read) {
        assert!(plot.contains("[F = 1.000] &lt;b&gt;&amp;") && plot.contains("F 0.9"));
    }

    let printed = folder.json("--truth odd --results results --thresholds 9 -o out --tables json");
    assert_eq!(serde_json::from_str::<Value>(&read("scores.json")).unwrap(), printed);
    let rows: Value = serde_json::from_str(&read("image-thresholds.json")).unwrap();
    assert!(
        rows[4]["image"] == "=1,2" && rows[4]["threshold"] == 0.5 && rows[4]["total_test"] == 30,
        "{rows}"
    );
}

#[test]
fn no_image_is_skipped_silently() {
    let folder = Folder::new();
    let arguments = "--truth truth --results results";
    fs::write(folder.path("results/Thumbs.db"), "stray").unwrap();
    folder.fails(arguments, 1, &["results", "holds no results"]);
    folder.mat("results/a.mat", "ucm2", matrix(&contours()), true);
    folder.fails(arguments, 1, &["results", "b.png"]);
    assert_eq!(folder.json(&format!("{arguments} --subset"))["protocol"]["images"], 1);

    let fails_with = |variable, value, cause| {
        folder.mat("results/b.mat", variable, value, true);
        folder.fails(arguments, 1, &["b.mat", cause]);
    };
    fails_with("ucm2", matrix(&contours().reversed_axes()), "is 61×83, but must be 83×61");
    fails_with("ucm2", matrix(&(contours() * 255.0)), "between 0 and 1");
    fails_with("ucm2", "text".into(), "not a full matrix");
    fails_with("segs", cells(vec![matrix(&regions(0))]), "a.mat holds a contour map");
    fails_with("segs", cells(vec![matrix(&contours())]), "whole-number");

    let whole = fs::read(folder.path("results/a.mat")).unwrap();
    let (mut flipped, mut hdf5) = (whole.clone(), whole.clone());
    flipped[whole.len() - 9] ^= 0xff;
    hdf5[125] = 2;
    let damaged =
        [(&whole[..whole.len() - 9], "cut short"), (&flipped, "damaged"), (&hdf5, "-v7"), (&[], "MAT file")];
    for (bytes, cause) in damaged {
        fs::write(folder.path("results/b.mat"), bytes).unwrap();
        folder.fails(arguments, 1, &["b.mat", cause]);
    }

    fs::write(folder.path("results/b.mat"), &whole).unwrap();
    let truth = fs::read(folder.path("truth/b.png")).unwrap();
    fs::write(folder.path("truth/b.png"), &truth[..truth.len() / 2]).unwrap();
    folder.fails(arguments, 1, &["b.png"]);
    fs::write(folder.path("results/c.mat"), &whole).unwrap();
    folder.fails(arguments, 1, &["no ground truth", "c.mat"]);
}

#[test]
fn a_protocol_out_of_range_is_wrong_usage() {
    let folder = Folder::new();
    for (option, cause) in
        [("--tolerance 4", "diagonal"), ("--levels 0.5,0.2", "rising"), ("--thresholds 0", "0")]
    {
        folder.fails(&format!("--truth truth --results truth {option}"), 2, &[cause]);
    }
}

#[test]
#[cfg(feature = "builtin-weights")]
fn a_model_run_in_place_scores_as_its_saved_results_do() {
    let folder = Folder::new();
    let photograph = image::load_from_memory(include_bytes!("../examples/sample.jpg")).unwrap();
    for (stem, left) in [("a", 100), ("b", 300)] {
        let part = photograph.crop_imm(left, 150, SHAPE.1 as u32, SHAPE.0 as u32);
        part.save(folder.path(&format!("images/{stem}.png"))).unwrap();
    }
    for (method, levels, saving, thresholds) in [
        ("hierarchy", "", "--ucm", 99),
        ("dgs", " --levels 0.5", "--level=0.5", 12),
        ("dgs-unary", " --levels 0.5", "--level=0.5", 12),
    ] {
        let mut segment = Command::new(env!("CARGO_BIN_EXE_genseg"));
        segment
            .current_dir(folder.0.path())
            .args(["segment", "images", "-o", method, "--method", method, saving]);
        assert!(segment.output().unwrap().status.success());
        let saved = folder.json(&format!("--truth truth --results {method}"));
        let in_place = folder.json(&format!("--truth truth --images images --method {method}{levels}"));
        for measure in ["fb", "fop", "covering", "pri", "vi"] {
            assert_eq!(
                in_place[measure]["ods"].as_f64().unwrap(),
                saved[measure]["ods"],
                "{method}, {measure}"
            );
        }
        let text = folder.text(&format!("--truth truth --images images --method {method}"));
        assert!(text.contains(&format!("Thresholds: {thresholds} (0.0")), "{text}");
    }

    photograph.save(folder.path("images/b.png")).unwrap();
    folder.fails("--truth truth --images images", 1, &["b.png", "is 600×400, but must be 41×30"]);
    fs::remove_file(folder.path("images/b.png")).unwrap();
    folder.fails("--truth truth --images images", 1, &["nothing for the ground truth b.png"]);
    assert_eq!(folder.json("--truth truth --images images --subset")["protocol"]["images"], 1);
    for usage in [
        "--truth truth",
        "--truth truth --results dgs --images images",
        "--truth truth --results dgs --model best",
    ] {
        folder.fails(usage, 2, &["--results"]);
    }
}
