//! The measures of detections and proposals, and the files that they are read from.
#![cfg(feature = "cli")]

use std::fs;
use std::process::{Command, Output};

use genseg::eval::instances::{DetectionScores, Object, Objects, ProposalScores};
use genseg::io::objects::{Dataset, Entry, ImageId, read_results, write_results};
use genseg::io::write_labels_png;
use genseg::ndarray::Array2;
use genseg::proposals::PixelMask;
use genseg::sds::Category;
use serde_json::{Value, json};
use tempfile::TempDir;

const SHAPE: (usize, usize) = (2, 40);

/// Whole columns.
fn band(columns: std::ops::Range<usize>) -> PixelMask {
    PixelMask::from_array(Array2::from_shape_fn(SHAPE, |(_, x)| columns.contains(&x)).view()).unwrap()
}

fn object(class: usize, columns: std::ops::Range<usize>) -> Object {
    Object { class, mask: band(columns) }
}

fn classes() -> Vec<Category> {
    [(1, "bolt"), (2, "nut & washer")].map(|(id, name)| Category { id, name: name.into() }).into()
}

/// Two nuts and a bolt, with void beside the first.
fn truth() -> Objects {
    Objects::new(vec![object(1, 0..10), object(0, 20..30), object(1, 30..40)], band(10..15)).unwrap()
}

fn assert_close(found: f64, wanted: f64) {
    assert!((found - wanted).abs() < 1e-12, "{found} for {wanted}");
}

#[test]
fn average_precision_follows_the_protocol() {
    let results = [
        (object(1, 0..15), 0.9),  // Exact once the void is left out; its box has 2/3.
        (object(1, 0..10), 0.8),  // A duplicate.
        (object(1, 20..30), 0.7), // The wrong class.
        (object(1, 30..36), 0.6), // Exactly 0.6, which is not above 0.6.
    ];
    let images = [truth().compare(results.iter().rev().map(|(object, score)| (object, *score))).unwrap()];
    let scores = DetectionScores::of(&images, &classes());
    let nuts = &scores.classes[1];
    assert_eq!(nuts.ap_r.by_overlap, [0.75, 0.75, 0.75, 0.75, 0.75, 0.5, 0.5, 0.5, 0.5]);
    assert_eq!(nuts.ap_b.by_overlap, [0.75, 0.75, 0.75, 0.75, 0.75, 0.5, 0.25, 0.25, 0.25]);
    assert_eq!(
        nuts.pr_r.iter().map(|point| [point.precision, point.recall]).collect::<Vec<_>>(),
        [[1.0, 0.5], [0.5, 1.0]]
    );
    assert_eq!([scores.classes[0].ap_r.volume, scores.ap_r.at_50, scores.ap_r.at_70], [0.0, 0.375, 0.25]);
    assert_close(scores.ap_r.volume, 5.75 / 18.0);

    let first = ProposalScores::of(&images, 1);
    assert_close(first.jaccard, 1.0 / 3.0);
    let all = ProposalScores::of(&images, 10);
    assert_eq!([all.proposals, all.recall_50, all.recall_70], [4.0, 1.0, 2.0 / 3.0]);
    assert_close(all.jaccard, 2.6 / 3.0);
    assert_close(all.average_recall, 23.0 / 30.0);
}

#[test]
fn a_later_hit_raises_earlier_precision_and_takes_the_best_unclaimed_object() {
    let truth = Objects::new(vec![object(0, 0..10), object(0, 2..12)], band(0..0)).unwrap();
    let results = [object(0, 20..30), object(0, 0..10), object(0, 0..10)];
    let scores =
        DetectionScores::of(&[truth.compare(results.iter().zip([3.0, 2.0, 1.0])).unwrap()], &classes());
    assert_eq!(scores.classes.len(), 1);
    assert_close(scores.ap_r.at_50, 2.0 / 3.0);
    assert_close(scores.ap_r.at_70, 0.25);
}

fn coco() -> Value {
    json!({
        "categories": [{"id": 1, "name": "bolt", "supercategory": ""}, {"id": 2, "name": "nut & washer"}],
        "images": [{"id": 12, "file_name": "0012.jpg", "width": 40, "height": 2}],
        "annotations": [
            {"image_id": 12, "category_id": 2, "segmentation": [[0, 0, 6, 0, 6, 2, 0, 2], [4, 0, 10.2, 0, 10.2, 2, 4, 2]]},
            {"image_id": 12, "category_id": 1, "segmentation": {"size": [2, 40], "counts": [40, 20, 20]}, "iscrowd": 0},
            {"image_id": 12, "category_id": 2, "segmentation": band(30..40).to_rle(), "iscrowd": false},
            {"image_id": 12, "category_id": 2, "segmentation": band(8..15).to_rle(), "iscrowd": 1},
        ],
    })
}

const XML: &str = "\u{feff}<?xml version=\"1.0\"?>\r\n<annotation>\r\n<object><part><name>thread</name></part>\
    <name> nut &amp; washer\r\n</name></object><object><name>bolt</name></object>\
    <object><name><![CDATA[nut & washer]]></name></object></annotation>";

/// [`truth`] as `coco.json` and in VOC's layout.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("coco.json"), format!("\u{feff}{:#}", coco())).unwrap();
    let numbers = Array2::from_shape_fn(SHAPE, |(_, x)| [1, 1, 255, 0, 2, 2, 3, 3][x / 5]);
    write_labels_png(&path("SegmentationObject/0012.png"), numbers.view()).unwrap();
    fs::create_dir(path("Annotations")).unwrap();
    fs::write(path("Annotations/0012.xml"), XML).unwrap();
    folder
}

#[test]
fn both_styles_of_annotation_give_the_same_objects() {
    let folder = folder();
    let from_coco =
        Dataset::read_coco(&folder.path().join("coco.json"), &folder.path().join("JPEGImages")).unwrap();
    assert_eq!((&from_coco.classes, &from_coco.images[0].objects), (&classes(), &truth()));
    assert_eq!(Dataset::read_voc(folder.path(), None).unwrap(), from_coco);

    fs::create_dir_all(folder.path().join("ImageSets/Segmentation")).unwrap();
    fs::write(folder.path().join("ImageSets/Segmentation/val.txt"), "0012\r\n\r\n").unwrap();
    assert!(Dataset::read_voc(folder.path(), None).unwrap_err().to_string().contains("has the splits val"));
    assert_eq!(Dataset::read_voc(folder.path(), Some("val")).unwrap(), from_coco);

    let names =
        XML.replace("nut &amp; washer", "dog").replace("nut & washer", "dog").replace("bolt", "person");
    fs::write(folder.path().join("Annotations/0012.xml"), names).unwrap();
    let voc = Dataset::read_voc(folder.path(), Some("val")).unwrap();
    assert_eq!(
        voc.images[0].objects.objects().iter().map(|object| voc.classes[object.class].id).collect::<Vec<_>>(),
        [12, 15, 12]
    );
}

#[test]
fn a_malformed_annotation_is_named_with_its_file_and_entry() {
    let folder = folder();
    let path = folder.path().join("coco.json");
    for (place, value, wanted) in [
        ("/annotations/1/image_id", json!(13), "annotations[1]: image 13 is not listed"),
        ("/annotations/2/category_id", json!(0), "annotations[2]: category 0 is not listed"),
        ("/annotations/2/category_id", json!("nut"), "annotations[2].category_id: invalid type"),
        ("/annotations/0/segmentation", json!([]), "annotations[0]: `segmentation` is empty"),
        (
            "/annotations/0/segmentation",
            json!([[1, 2, 3]]),
            "annotations[0]: `segmentation` has a polygon with an odd",
        ),
        (
            "/annotations/0/segmentation",
            json!(null),
            "annotations[0].segmentation: must be a list of polygons",
        ),
        ("/annotations/1/segmentation/counts", json!([90, -10]), "annotations[1]: `counts` must be lengths"),
        (
            "/annotations/1/segmentation/size",
            json!([40, 2]),
            "annotations[1]: `segmentation` is 2×40, but must be 40×2",
        ),
        ("/images/0/width", json!(1u64 << 40), "images[0]: is 1099511627776×2"),
        ("/categories/1/id", json!(1), "categories[1]: has the id of an earlier one"),
    ] {
        let mut file = coco();
        *file.pointer_mut(place).unwrap() = value;
        fs::write(&path, file.to_string()).unwrap();
        let message = Dataset::read_coco(&path, folder.path()).unwrap_err().to_string();
        assert!(message.contains(&format!("coco.json: {wanted}")), "{message}");
    }
    for (xml, wanted) in [
        (XML.replace("<name>bolt</name>", ""), "0012.xml: object 2 has no <name>"),
        (
            XML.replace("<object><name>bolt</name></object>", ""),
            "0012.png: has pixels of object 3, but the XML file lists 2",
        ),
        (XML.replace("bolt</name>", "bolt"), "0012.xml: expected 'name' tag"),
    ] {
        fs::write(folder.path().join("Annotations/0012.xml"), xml).unwrap();
        let message = Dataset::read_voc(folder.path(), None).unwrap_err().to_string();
        assert!(message.contains(wanted), "{message}");
    }
}

fn genseg(folder: &TempDir, line: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_genseg")).current_dir(folder).args(line.split(' ')).output().unwrap()
}

#[test]
fn the_commands_score_a_file_of_results() {
    let folder = folder();
    let results = folder.path().join("results.json");
    let entry = |stem: &str, columns, class: usize| {
        Entry::new(
            ImageId::of_stem(stem),
            &format!("{stem}.png"),
            &band(columns),
            0.5,
            Some(&classes()[class]),
        )
    };
    write_results(&results, &[entry("0012", 0..10, 1), entry("0012", 20..30, 0), entry("other", 0..1, 0)])
        .unwrap();
    let written: Value = serde_json::from_slice(&fs::read(&results).unwrap()).unwrap();
    assert_eq!(
        [&written[1]["image_id"], &written[1]["bbox"], &written[2]["image_id"]],
        [&json!(12), &json!([20, 0, 10, 2]), &json!("other")]
    );
    assert_eq!(read_results(&results).unwrap()[1].segmentation, band(20..30).to_rle());

    let scores = |line: &str| serde_json::from_slice::<Value>(&genseg(&folder, line).stdout).unwrap();
    for truth in [".", "coco.json"] {
        let detections =
            scores(&format!("eval detections --truth {truth} --results results.json --json -o plots"));
        assert_eq!(detections["ap_r"]["at_50"], 0.75);
        let proposals =
            scores(&format!("eval proposals --truth {truth} --results results.json --json --counts 1,5"));
        assert_close(proposals[1]["jaccard"].as_f64().unwrap(), 2.0 / 3.0);
    }
    assert!(fs::read_to_string(folder.path().join("plots/pr-2.svg")).unwrap().contains("nut &amp; washer"));

    let mut damaged = entry("12", 0..1, 0);
    damaged.segmentation.counts.pop();
    for (entries, status, wanted) in [
        (vec![], 0, ""),
        (vec![entry("7", 0..1, 0)], 1, "is about other images"),
        (vec![entry("12", 0..1, 0), damaged], 1, "[1]: `counts`"),
    ] {
        write_results(&results, &entries).unwrap();
        let output = genseg(&folder, "eval detections --truth . --results results.json");
        assert_eq!(output.status.code(), Some(status));
        assert!(String::from_utf8_lossy(&output.stderr).contains(wanted), "{output:?}");
    }
}

#[cfg(feature = "nn")]
#[test]
fn wrong_usage_ends_with_status_2() {
    for line in [
        "propose a.jpg -o a.json --count 0",
        "detect a.jpg -o a.json --max-overlap 2",
        "detect a.jpg -o a.json --proposals 0",
    ] {
        assert_eq!(genseg(&folder(), line).status.code(), Some(2), "{line}");
    }
}
