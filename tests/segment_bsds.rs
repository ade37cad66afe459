//! How the size and the form of a picture change its regions, over BSDS500 val. `GENSEG_DATA` names the data folder.
#![cfg(all(feature = "io", feature = "builtin-weights"))]

use std::path::{Path, PathBuf};

use genseg::eval::{Evaluator, Measures, Protocol, Truth};
use genseg::io::truth::pair_images;
use genseg::ndarray::Array2;
use genseg::net::NetOptions;
use genseg::segmenter::{Granularity, Segmenter, SegmenterParams};
use genseg::{ImageView, LabelMap, Run, Size, Threads};
use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{FilterType, resize};

type Form<'a> = (&'a str, &'a dyn Fn(&RgbImage) -> RgbImage);

fn data(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("GENSEG_DATA").expect("GENSEG_DATA names the data folder")).join(path)
}

fn scaled(image: &RgbImage, factor: f32) -> RgbImage {
    let [width, height] = [image.width(), image.height()].map(|side| (side as f32 * factor) as u32);
    resize(image, width, height, FilterType::Triangle)
}

fn saved_again(image: &RgbImage) -> RgbImage {
    let mut bytes = Vec::new();
    JpegEncoder::new_with_quality(&mut bytes, 90).encode_image(image).unwrap();
    image::load_from_memory(&bytes).unwrap().into_rgb8()
}

/// The labels of `image` at the default level, read at the pixel centres of `size`.
fn labels_at(size: Size, image: &RgbImage, segmenter: &Segmenter, run: &Run<'_>) -> LabelMap {
    let own = Size::new(image.width() as usize, image.height() as usize);
    let labels = segmenter.segment(ImageView::rgb(image, own).unwrap(), Granularity::default(), run).unwrap();
    let sampled = Array2::from_shape_fn(size.shape(), |(y, x)| {
        labels.view()
            [[(2 * y + 1) * own.height / (2 * size.height), (2 * x + 1) * own.width / (2 * size.width)]]
    });
    LabelMap::from_labels(sampled.view())
}

#[test]
#[ignore = "needs BSDS500"]
fn other_sizes_and_lossy_copies_score_as_the_original_does() {
    let forms: [Form<'_>; 4] = [
        ("original", &RgbImage::clone),
        ("enlarged 4 times", &|image| scaled(image, 4.0)),
        ("JPEG of quality 90", &saved_again),
        ("halved", &|image| scaled(image, 0.5)),
    ];
    let threads = Threads::new(0).unwrap();
    let run = Run::new(&threads);
    let segmenters = ["hierarchy", "dgs"].map(|method| {
        let mut params = SegmenterParams::default();
        params.method = method.parse().unwrap();
        Segmenter::load("fast", &NetOptions::default(), params, &run).unwrap()
    });
    let mut protocol = Protocol::default();
    protocol.measures = Measures::REGIONS;
    let evaluator = Evaluator::new(protocol).unwrap();

    // For each method, each image's counts against the annotators and against the original's result.
    let mut counts = [(); 2].map(|()| [Vec::new(), Vec::new()]);
    for pair in pair_images(&data("bsds500/images/val"), &data("bsds500/groundTruth/val")).unwrap() {
        let (truth, original) =
            (Truth::read(&pair.truth).unwrap(), image::open(&pair.file).unwrap().into_rgb8());
        let images = forms.map(|(_, make)| make(&original));
        for (segmenter, counts) in segmenters.iter().zip(&mut counts) {
            let maps = images.each_ref().map(|image| labels_at(truth.size(), image, segmenter, &run));
            for (reference, counts) in [&truth, &Truth::new(&maps[..1]).unwrap()].into_iter().zip(counts) {
                counts.push(evaluator.partitions(reference, &maps, &run).unwrap());
            }
        }
    }

    println!(
        "| Method | Form | Covering of the truth | Covering of the original's result |\n|---|---|---|---|"
    );
    let mut losses = Vec::new();
    for (segmenter, counts) in segmenters.iter().zip(counts) {
        let [of_truth, of_original] = counts.map(|counts| {
            evaluator
                .summarize(&counts)
                .unwrap()
                .rows
                .iter()
                .map(|row| row.regions.unwrap().covering)
                .collect::<Vec<_>>()
        });
        for (index, (name, _)) in forms.iter().enumerate() {
            println!(
                "| `{}` | {name} | {:.3} | {:.3} |",
                segmenter.params().method,
                of_truth[index],
                of_original[index]
            );
        }
        losses.extend([1, 2].map(|index| of_truth[0] - of_truth[index]));
    }
    assert!(losses.iter().all(|loss| loss.abs() < 0.02), "{losses:?}");
}
