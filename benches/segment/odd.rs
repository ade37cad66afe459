//! Inputs that nothing was tuned for, each beside a photograph of as many pixels.

use genseg::segmenter::{Granularity, Segmenter};
use genseg::{ImageView, Run, Size, Threads};
use image::imageops::{FilterType, resize};
use image::{Rgb, RgbImage};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::median_ms;

pub fn table() {
    let photograph =
        image::load_from_memory(include_bytes!("../../examples/sample.jpg")).unwrap().into_rgb8();
    let scaled = |width, height| resize(&photograph, width, height, FilterType::Triangle);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut noise = |width, height| RgbImage::from_fn(width, height, |_, _| Rgb(random.random()));
    let strip = scaled(1500, 1000);
    let inputs = [
        ("Thumbnail", scaled(64, 64)),
        ("Panorama", RgbImage::from_fn(9000, 1000, |x, y| strip[(x % 1500, y)])),
        ("One row", scaled(20_000, 1)),
        ("Noise", noise(481, 321)),
        ("Noise", noise(4000, 3000)),
        ("Flat", RgbImage::from_pixel(1920, 1080, Rgb([200; 3]))),
        ("Screenshot", screenshot(&photograph)),
        ("Photograph", scaled(4000, 3000)),
    ];

    let threads = Threads::new(2).unwrap();
    let run = Run::new(&threads);
    let segmenters = ["hierarchy", "dgs"].map(|method| crate::load("fast", method, &run));
    println!(
        "| Input | Size | `hierarchy` | To a photograph | `dgs` | To a photograph |\n|---|---|---|---|---|---|"
    );
    for (name, image) in inputs {
        let side = f64::from(image.width() * image.height() / 6).sqrt();
        let twin = scaled((3.0 * side) as u32, (2.0 * side) as u32);
        print!("| {name} | {}×{} |", image.width(), image.height());
        for segmenter in &segmenters {
            let [odd, usual] = [&image, &twin].map(|image| time(segmenter, image, &run));
            print!(" {odd:.0} ms | {:.2}× |", odd / usual);
        }
        println!();
    }
}

fn time(segmenter: &Segmenter, image: &RgbImage, run: &Run<'_>) -> f64 {
    let view = ImageView::rgb(image, Size::new(image.width() as usize, image.height() as usize)).unwrap();
    median_ms(3, || segmenter.segment(view, Granularity::default(), run).unwrap())
}

/// A title bar, a side bar and a page, with lines of made-up letters and a photograph.
fn screenshot(photograph: &RgbImage) -> RgbImage {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let letters: Vec<u64> =
        (0..997).map(|_| random.random::<u64>() * u64::from(random.random_bool(0.8))).collect();
    let mut screen = RgbImage::from_fn(1920, 1080, |x, y| {
        let (ground, ink) = match (x, y) {
            (_, ..66) => ([40, 70, 140], [255; 3]),
            (..320, _) => ([45; 3], [200; 3]),
            _ => ([250; 3], [20; 3]),
        };
        let letter = letters[(x / 8 + y / 22 * 131) as usize % letters.len()];
        let inked = x % 8 < 5 && y % 22 < 12 && letter >> (x % 8 + y % 22 * 5) & 1 == 1;
        Rgb(if inked { ink } else { ground })
    });
    image::imageops::replace(&mut screen, photograph, 1200, 200);
    screen
}
