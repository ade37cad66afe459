//! Exported regions, read back by independent code, give the label map again.

use std::collections::HashSet;

use genseg::export::{Rle, polygons, summarize, write_coco, write_geojson, write_svg};
use genseg::ndarray::{Array2, array};
use genseg::{ImageView, LabelMap};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

type Rings = Vec<Vec<[usize; 2]>>;

/// Noise of a few labels, rich in holes, islands and corners that touch.
fn label_maps() -> impl Strategy<Value = LabelMap> {
    (1..14usize, 1..14usize).prop_flat_map(|shape| {
        let label = prop::sample::select(vec![0, 0, 0, 0, 0, 1, 1, 2, LabelMap::NONE]);
        prop::collection::vec(label, shape.0 * shape.1).prop_map(move |labels| {
            LabelMap::from_labels(Array2::from_shape_vec(shape, labels).unwrap().view())
        })
    })
}

fn summary(labels: &LabelMap) -> Vec<genseg::export::RegionSummary> {
    let ramp: Vec<u8> = (0..labels.size().area() * 3).map(|sample| sample as u8).collect();
    summarize(labels, ImageView::rgb(&ramp, labels.size()).unwrap()).unwrap()
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn sides(ring: &[[usize; 2]]) -> impl Iterator<Item = (&[usize; 2], &[usize; 2])> {
    ring.iter().zip(ring.iter().cycle().skip(1))
}

/// Gives each pixel the region whose rings a ray from its centre crosses an odd number of times.
fn filled(shape: (usize, usize), regions: &[Rings]) -> Array2<u32> {
    Array2::from_shape_fn(shape, |(y, x)| {
        let crosses = |(a, b): &(&[usize; 2], &[usize; 2])| a[0] > x && (a[1] > y) != (b[1] > y);
        let holds =
            |rings: &Rings| rings.iter().flat_map(|ring| sides(ring)).filter(crosses).count() % 2 == 1;
        let owners: Vec<_> = (0..regions.len()).filter(|&region| holds(&regions[region])).collect();
        assert!(owners.len() <= 1, "polygons overlap");
        owners.first().map_or(LabelMap::NONE, |&region| region as u32)
    })
}

fn run_lengths(counts: &str) -> Vec<i64> {
    let mut runs: Vec<i64> = Vec::new();
    for number in counts.as_bytes().split_inclusive(|digit| (digit - 48) & 32 == 0) {
        let bits = number.iter().rev().fold(0, |value, digit| value << 5 | i64::from((digit - 48) & 31));
        let unused = 64 - 5 * number.len();
        runs.push((bits << unused >> unused) + if runs.len() > 2 { runs[runs.len() - 2] } else { 0 });
    }
    runs
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn geojson_fills_back_and_its_rings_are_valid(labels in label_maps()) {
        let text = written(|out| write_geojson(out, &polygons(&labels), &summary(&labels)));
        let file: Value = serde_json::from_str(&text).unwrap();
        prop_assert_eq!(&file["type"], "FeatureCollection");
        let mut regions = Vec::new();
        for feature in file["features"].as_array().unwrap() {
            let coordinates = feature["geometry"]["coordinates"].clone();
            let pieces: Vec<Rings> = match feature["geometry"]["type"].as_str().unwrap() {
                "Polygon" => vec![serde_json::from_value(coordinates).unwrap()],
                _ => serde_json::from_value(coordinates).unwrap(),
            };
            for (index, ring) in pieces.iter().flat_map(|rings| rings.iter().enumerate()) {
                let area: i64 = sides(ring).map(|(a, b)| (a[0] * b[1]) as i64 - (b[0] * a[1]) as i64).sum();
                prop_assert_eq!(area > 0, index == 0, "only exteriors turn anticlockwise");
                prop_assert_eq!(ring.first(), ring.last());
                prop_assert_eq!(ring.iter().collect::<HashSet<_>>().len(), ring.len() - 1, "a ring touches itself");
            }
            regions.push(pieces.concat());
        }
        prop_assert_eq!(filled(labels.size().shape(), &regions), labels.view());
    }

    #[test]
    fn svg_fills_back(labels in label_maps()) {
        let text = written(|out| write_svg(out, labels.size(), &polygons(&labels), &summary(&labels)));
        let corner = |text: &str| text.split_once(',').map(|(x, y)| [x, y].map(|number| number.parse().unwrap())).unwrap();
        let rings = |path: &str| path.split_terminator('Z').map(|ring| ring[1..].split(' ').map(corner).collect()).collect();
        let regions: Vec<Rings> = text.split(" d=\"").skip(1).map(|rest| rings(rest.split_once('"').unwrap().0)).collect();
        prop_assert_eq!(filled(labels.size().shape(), &regions), labels.view());
    }

    #[test]
    fn run_lengths_fill_back(labels in label_maps()) {
        for (region, mask) in Rle::of_regions(&labels).iter().enumerate() {
            let runs = run_lengths(&mask.counts).into_iter().enumerate();
            let decoded: Vec<bool> = runs.flat_map(|(index, length)| vec![index % 2 == 1; length as usize]).collect();
            prop_assert_eq!(decoded, labels.view().t().iter().map(|&label| label == region as u32).collect::<Vec<_>>());
        }
    }
}

#[test]
fn run_lengths_match_pycocotools() {
    let labels = Array2::from_shape_fn((40, 50), |(y, x)| {
        u32::from((3..30).contains(&x) && y >= x && y % 35 > 4 && x % 9 == 3)
    });
    let masks = Rle::of_regions(&LabelMap::from_labels(labels.view()));
    assert_eq!(masks[0].counts, "0m3n0d6I9G[h0");
    assert_eq!(masks[1].counts, "m3n0a:I9G[h0");
    assert_eq!(masks[1].size, [40, 50]);
}

#[test]
fn a_coco_file_keeps_its_name_as_text() {
    let labels = LabelMap::from_labels(array![[0, 1, 1], [0, 0, 1]].view());
    let name = "a \"b\"\\\n.jpg";
    let file: Value =
        serde_json::from_str(&written(|out| write_coco(out, name, &labels, &summary(&labels)))).unwrap();
    assert_eq!(file["images"][0]["file_name"], name);
    assert_eq!(file["annotations"][1]["bbox"], serde_json::json!([1, 0, 2, 2]));
    assert_eq!(
        file["annotations"][1]["segmentation"],
        serde_json::json!({ "size": [2, 3], "counts": "2111" })
    );
}

#[test]
#[cfg(feature = "io")]
fn the_table_has_a_line_for_each_region() {
    let labels = LabelMap::from_labels(array![[0, 1, 1], [0, LabelMap::NONE, 1]].view());
    assert_eq!(
        written(|out| genseg::export::write_csv(out, &summary(&labels))),
        "region,area,left,top,width,height,centroid_x,centroid_y,red,green,blue\n\
         0,2,0,0,1,2,0.5,1.0,5,6,7\n\
         1,3,1,0,2,2,2.17,0.83,8,9,10\n"
    );
}
