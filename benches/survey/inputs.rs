//! Inputs that nothing was tuned for, as files that every interface can read.

use std::path::{Path, PathBuf};

use genseg::Size;
use genseg::io::{list_files, write_npy};
use genseg::ndarray::{Array2, Array3};
use genseg::segmenter::working_size;
use image::codecs::jpeg::JpegEncoder;
use image::imageops::{FilterType, replace, resize};
use image::{Rgb, RgbImage};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::data;

const LABELS: usize = 21;
/// The side of the squares in which the logits favour one label.
const CELL: usize = 24;

pub struct Input {
    pub name: &'static str,
    pub size: Size,
    content: Content,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Photographs,
    Noise,
    Flat,
    Screenshot,
}

/// Each odd input follows a photograph of as many pixels.
pub const INPUTS: [Input; 8] = [
    input("Thumbnail", 96, 64, Content::Photographs),
    input("Photograph", 481, 321, Content::Photographs),
    input("Noise", 481, 321, Content::Noise),
    input("Full HD", 1920, 1080, Content::Photographs),
    input("Panorama", 5760, 360, Content::Photographs),
    input("Flat", 1920, 1080, Content::Flat),
    input("Screenshot", 1920, 1080, Content::Screenshot),
    input("12 megapixels", 4000, 3000, Content::Photographs),
];

const fn input(name: &'static str, width: usize, height: usize, content: Content) -> Input {
    Input { name, size: Size { width, height }, content }
}

/// What a feature starts from.
#[derive(Clone, Copy, PartialEq)]
pub enum Given {
    Image,
    /// The image at the size at which the networks see it.
    WorkingImage,
    /// Also `IMAGE.npy`, with an edge map.
    Edges,
    /// Also `IMAGE.npy`, with logits as `[row, column, label]`.
    Logits,
}

impl Input {
    pub fn is_odd(&self) -> bool {
        self.content != Content::Photographs || self.size.width > 2 * self.size.height
    }

    /// Returns the image's path.
    pub fn write(&self, given: Given, folder: &Path) -> PathBuf {
        let mut image = self.draw();
        if given == Given::WorkingImage {
            let Size { width, height } = working_size(self.size, 1.0);
            image = resize(&image, width as u32, height as u32, FilterType::Triangle);
        }
        let is_photograph = self.content == Content::Photographs;
        let path = folder.join(if is_photograph { "image.jpg" } else { "image.png" });
        match is_photograph {
            true => image
                .write_with_encoder(JpegEncoder::new_with_quality(std::fs::File::create(&path).unwrap(), 92)),
            false => image.save(&path),
        }
        .unwrap();
        let array = path.with_added_extension("npy");
        match given {
            Given::Edges => write_npy(&array, gradient(&image).view()).unwrap(),
            Given::Logits => write_npy(&array, logits(self.size).view()).unwrap(),
            Given::Image | Given::WorkingImage => {}
        }
        path
    }

    fn draw(&self) -> RgbImage {
        let (width, height) = (self.size.width as u32, self.size.height as u32);
        let mut random = ChaCha8Rng::seed_from_u64(1);
        match self.content {
            Content::Photographs if width < 321 => {
                resize(&mosaic(481, 321), width, height, FilterType::Triangle)
            }
            Content::Photographs => mosaic(width, height),
            Content::Noise => RgbImage::from_fn(width, height, |_, _| Rgb(random.random())),
            Content::Flat => RgbImage::from_pixel(width, height, Rgb([200; 3])),
            Content::Screenshot => screenshot(width, height),
        }
    }
}

/// Photographs side by side. An enlargement would have less detail, and be easier.
fn mosaic(width: u32, height: u32) -> RgbImage {
    let files = list_files(&data("voc2007/JPEGImages")).unwrap();
    let photographs = files.iter().map(|file| image::open(file).unwrap().into_rgb8());
    let mut photographs = photographs.filter(|photograph| photograph.dimensions() == (500, 375));
    let mut mosaic = RgbImage::new(width, height);
    for top in (0..height).step_by(375) {
        for left in (0..width).step_by(500) {
            replace(&mut mosaic, &photographs.next().unwrap(), left.into(), top.into());
        }
    }
    mosaic
}

/// A title bar, a side bar and a page, with lines of made-up letters and a photograph.
fn screenshot(width: u32, height: u32) -> RgbImage {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let letters: Vec<u64> =
        (0..997).map(|_| random.random::<u64>() * u64::from(random.random_bool(0.8))).collect();
    let mut screen = RgbImage::from_fn(width, height, |x, y| {
        let (ground, ink) = match (x, y) {
            (_, ..66) => ([40, 70, 140], [255; 3]),
            (..320, _) => ([45; 3], [200; 3]),
            _ => ([250; 3], [20; 3]),
        };
        let letter = letters[(x / 8 + y / 22 * 131) as usize % letters.len()];
        let inked = x % 8 < 5 && y % 22 < 12 && letter >> (x % 8 + y % 22 * 5) & 1 == 1;
        Rgb(if inked { ink } else { ground })
    });
    replace(&mut screen, &mosaic(500, 375), 1200, 200);
    screen
}

fn gradient(image: &RgbImage) -> Array2<f32> {
    Array2::from_shape_fn((image.height() as usize, image.width() as usize), |(y, x)| {
        let (x, y) = (x as u32, y as u32);
        let (right, below) = ((x + 1).min(image.width() - 1), (y + 1).min(image.height() - 1));
        let step = |channel| {
            let gap = |a, b| f32::from(image[a][channel].abs_diff(image[b][channel]));
            gap((x, y), (right, below)) + gap((right, y), (x, below))
        };
        (0..3).map(step).sum::<f32>() / (6.0 * 255.0)
    })
}

/// Noisy squares, so that most borders have to move.
fn logits(size: Size) -> Array3<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    Array3::from_shape_fn((size.height, size.width, LABELS), |(y, x, label)| {
        random.random::<f32>() + if (y / CELL * 5 + x / CELL) % LABELS == label { 3.0 } else { 0.0 }
    })
}
