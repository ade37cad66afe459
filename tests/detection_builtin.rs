//! The built-in detector on real photographs. These tests need DINOv2 from the hub and `GENSEG_DATA`; the first also
//! needs Python with pycocotools.
#![cfg(all(feature = "cli", feature = "builtin-weights", feature = "hub", feature = "train"))]

use std::path::{Path, PathBuf};
use std::process::Command;

use genseg::io::objects::{Dataset, read_results};
use genseg::io::{read_image, write_npy, write_rgb_png};
use genseg::ndarray::{Array3, Axis, stack};
use genseg::net::{NetOptions, RepresentationNet};
use genseg::proposals::{Proposer, SceneBuilder};
use genseg::sds::{Detector, DetectorParams, builtin_weights};
use genseg::{Run, Threads};
use serde_json::{Value, json};

fn voc() -> PathBuf {
    let data = std::env::var_os("GENSEG_DATA").expect("GENSEG_DATA names the data folder");
    Path::new(&data).join("voc2007").canonicalize().unwrap()
}

/// Runs a command that must succeed, and returns what it prints.
fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn genseg(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_genseg"));
    command.current_dir(folder).args(line.split(' '));
    command
}

#[test]
fn the_built_in_file_has_the_classes_of_voc() {
    let detector = Detector::from_weights(&builtin_weights().unwrap(), DetectorParams::default()).unwrap();
    let classes = detector.classes().iter().map(|class| (class.name.as_str(), class.id));
    assert!(classes.eq(genseg::io::objects::VOC_CLASSES.into_iter().zip(1..)));
}

#[test]
#[ignore = "needs the hub, GENSEG_DATA and pycocotools"]
fn pycocotools_decodes_the_librarys_masks_from_the_commands_files() {
    let (folder, file) = (tempfile::tempdir().unwrap(), voc().join("JPEGImages/000032.jpg"));
    let (threads, weights) = (Threads::new(0).unwrap(), builtin_weights().unwrap());
    let run = Run::new(&threads);
    let network = RepresentationNet::load(SceneBuilder::MODEL, &NetOptions::default(), &run).unwrap();
    let scene =
        SceneBuilder::new(network.into()).unwrap().build(read_image(&file).unwrap().view(), &run).unwrap();
    let proposals = Proposer::from_weights(&weights).unwrap().propose(&scene, 200, &run).unwrap();
    let detections =
        Detector::from_weights(&weights, DetectorParams::default()).unwrap().detect(&scene, &run).unwrap();
    for (line, masks) in [
        (
            "propose --count 200",
            proposals.iter().map(|found| found.mask.pixels().to_array()).collect::<Vec<_>>(),
        ),
        ("detect --overlay .", detections.iter().map(|found| found.mask.pixels().to_array()).collect()),
    ] {
        output_of(genseg(folder.path(), line).args(["-o", "results.json"]).arg(&file));
        let masks = stack(Axis(0), &masks.iter().map(|mask| mask.view()).collect::<Vec<_>>()).unwrap();
        write_npy(&folder.path().join("masks.npy"), masks.mapv(f32::from).view()).unwrap();
        output_of(Command::new("python3").arg("tests/oracles/coco_results.py").arg(folder.path()));
    }
    let results = read_results(&folder.path().join("results.json")).unwrap();
    let mut best: Vec<_> = results[..4].iter().map(|result| result.category.as_deref().unwrap()).collect();
    best.sort_unstable();
    assert_eq!(best, ["aeroplane", "aeroplane", "person", "person"]);
    assert_eq!(read_image(folder.path().join("000032.detections.png")).unwrap().view().size(), scene.size());
}

#[test]
#[ignore = "needs the hub"]
fn blank_images_give_an_empty_list_and_a_broken_one_fails_alone() {
    let folder = tempfile::tempdir().unwrap();
    for (side, shade) in [(1, 90), (200, 0), (300, 128), (900, 255)] {
        write_rgb_png(
            &folder.path().join(format!("{side}.png")),
            Array3::from_elem((side, side, 3), shade).view(),
        )
        .unwrap();
    }
    std::fs::write(folder.path().join("broken.jpg"), "no image").unwrap();
    let output = genseg(folder.path(), "detect . -o found.json").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no results for 1 of 5"));
    assert_eq!(std::fs::read_to_string(folder.path().join("found.json")).unwrap(), "[]");
}

#[test]
#[ignore = "needs the hub and GENSEG_DATA"]
fn a_detector_of_ones_own_is_trained_from_a_coco_file() {
    let folder = tempfile::tempdir().unwrap();
    let dataset = Dataset::read_voc(&voc(), Some("train")).unwrap();
    let (mut images, mut annotations, mut files) = (Vec::new(), Vec::new(), Vec::new());
    let is_pet = |class: usize| ["cat", "dog"].contains(&dataset.classes[class].name.as_str());
    for image in dataset
        .images
        .iter()
        .filter(|image| image.objects.objects().iter().any(|object| is_pet(object.class)))
        .take(18)
    {
        let size = image.objects.size();
        images.push(
            json!({"id": image.id, "file_name": image.file, "width": size.width, "height": size.height}),
        );
        let pets = image.objects.objects().iter().filter(|object| is_pet(object.class));
        let pets = pets
            .map(|pet| json!({"image_id": image.id, "category_id": 77, "segmentation": pet.mask.to_rle()}));
        annotations.push(pets.collect::<Vec<_>>());
        files.push(&image.file);
    }
    for (name, part) in [("train.json", 0..12), ("val.json", 12..18)] {
        let categories = [json!({"id": 77, "name": "pet"})];
        let file = json!({"images": images[part.clone()], "annotations": annotations[part].concat(), "categories": categories});
        std::fs::write(folder.path().join(name), file.to_string()).unwrap();
    }
    output_of(&mut genseg(folder.path(), "train detector --truth train.json -o pets.safetensors"));
    output_of(genseg(folder.path(), "detect --detector pets.safetensors -o found.json").args(&files[12..]));
    let scores =
        output_of(&mut genseg(folder.path(), "eval detections --truth val.json --results found.json --json"));
    let found = serde_json::from_slice::<Value>(&scores).unwrap()["ap_r"]["at_50"].as_f64().unwrap();
    println!("AP^r {found}");
    assert!(found > 0.6);
}
