//! Image files as people really save them, and broken ones.
#![cfg(feature = "io")]

use std::io::Cursor;
use std::path::{Path, PathBuf};

use genseg::LabelMap;
use genseg::io::truth::read_truth;
use genseg::io::ucm::read_strengths;
use genseg::io::{Limits, read_float_npy, read_image, read_mask, read_npy, write_labels_png, write_npy};
use genseg::ndarray::{Array2, Array3, Ix2, array};
use image::{DynamicImage, GrayImage, ImageBuffer, ImageFormat, Luma, Rgb, Rgba, RgbaImage};
use matrw::{CellArray, MatFile, MatVariable, NumericArray, Structure};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const LOSSLESS: [&str; 8] = [
    "palette.png",
    "palette.gif",
    "palette.bmp",
    "lzw.tif",
    "interlaced.png",
    "turned.png",
    "turned.webp",
    "turned.tif",
];
const LOSSY: [&str; 4] = ["progressive.jpg", "lossy.webp", "cmyk.jpg", "turned.jpg"];

fn form(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/forms").join(name)
}

fn picture() -> DynamicImage {
    image::open(form("palette.png")).unwrap()
}

fn encoded(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Calls `read` on a file called `name` that holds `bytes`.
fn with_file<R>(name: &str, bytes: &[u8], read: impl FnOnce(&Path) -> R) -> R {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    read(&folder.path().join(name))
}

fn pixels(path: &Path) -> Array3<u8> {
    read_image(path).unwrap().view().to_rgb8().unwrap().into_owned()
}

fn complaint(path: &Path) -> String {
    read_image(path).map(|image| image.view().size()).expect_err("the file is bad").to_string()
}

fn mean_difference(a: &Array3<u8>, b: &Array3<u8>) -> f64 {
    assert_eq!(a.dim(), b.dim());
    a.iter().zip(b).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / a.len() as f64
}

#[test]
fn lossless_forms_give_the_same_pixels() {
    let expected = Array3::from_shape_vec((30, 45, 3), picture().into_rgb8().into_raw()).unwrap();
    for name in LOSSLESS {
        assert_eq!(pixels(&form(name)), expected, "{name}");
    }
    let twelve_bits: Vec<u16> =
        expected.iter().map(|&sample| (u32::from(sample) * 4095 / 255) as u16).collect();
    let forms: [(DynamicImage, _); 7] = [
        (picture().into_rgba8().into(), ImageFormat::Png),
        (picture().into_rgba16().into(), ImageFormat::Png),
        (picture().into_rgb16().into(), ImageFormat::Tiff),
        (picture().into_rgb32f().into(), ImageFormat::Tiff),
        (ImageBuffer::<Rgb<u16>, _>::from_raw(45, 30, twelve_bits).unwrap().into(), ImageFormat::Png),
        (picture(), ImageFormat::WebP),
        (picture(), ImageFormat::Bmp),
    ];
    for (image, format) in forms {
        assert_eq!(
            with_file("image", &encoded(&image, format), pixels),
            expected,
            "{:?} {format:?}",
            image.color()
        );
    }
}

#[test]
fn grey_forms_give_the_same_pixels() {
    let grey = DynamicImage::from(picture().into_luma8());
    let read = |image: DynamicImage| with_file("grey.png", &encoded(&image, ImageFormat::Png), pixels);
    let expected = read(grey.to_rgb8().into());
    for image in [grey.to_luma16().into(), grey.to_luma_alpha8().into(), grey.to_luma_alpha16().into(), grey]
    {
        assert_eq!(read(image), expected);
    }
    assert!(mean_difference(&pixels(&form("grey.jpg")), &expected) < 8.0);
}

#[test]
fn lossy_forms_give_nearly_the_same_pixels() {
    for name in LOSSY {
        let difference = mean_difference(&pixels(&form(name)), &pixels(&form("palette.png")));
        assert!(difference < 6.0, "{name}: {difference}");
    }
}

#[test]
fn the_name_does_not_matter() {
    let bytes = std::fs::read(form("turned.jpg")).unwrap();
    for name in ["PHOTO.JPG", "photo.png", "photo", "写真 é.dat"] {
        assert_eq!(with_file(name, &bytes, pixels), pixels(&form("turned.jpg")));
    }
}

#[test]
fn a_jpeg_may_carry_data_after_its_end() {
    let mut bytes = std::fs::read(form("turned.jpg")).unwrap();
    bytes.extend(b"\0\0\0\x18ftypmp42, the video of a motion photo");
    assert_eq!(with_file("motion.jpg", &bytes, pixels), pixels(&form("turned.jpg")));
}

#[test]
fn bad_files_are_named_with_their_cause() {
    assert!(with_file("a.jpg", b"", complaint).ends_with("a.jpg: is empty"));
    assert!(with_file("a.jpg", b"<html>Not found</html>", complaint).contains("a.jpg: is not a JPEG, PNG"));
    assert!(with_file("a.jpg", b"\0\0\0\x18ftypheic\0\0\0\0", complaint).contains("HEIC"));
    assert!(complaint(Path::new("absent.png")).starts_with("absent.png: "));
    for name in LOSSLESS.iter().chain(&LOSSY) {
        let bytes = std::fs::read(form(name)).unwrap();
        for tenths in [1, 5, 9] {
            let message = with_file(name, &bytes[..bytes.len() * tenths / 10], complaint);
            assert!(message.contains("cut short"), "{message}");
        }
    }
}

#[test]
fn oversized_files_are_refused_from_the_header() {
    let mut bytes = encoded(&picture(), ImageFormat::Jpeg);
    let frame = bytes.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    bytes[frame + 5..frame + 9].fill(0xf0);
    let message = with_file("huge.jpg", &bytes, complaint);
    assert!(
        message.contains("is 61680×61680, above the limit of 300 megapixels (--max-megapixels"),
        "{message}"
    );

    let mut limits = Limits::default();
    limits.max_pixels = 45 * 30;
    assert!(limits.read_image(form("lzw.tif")).is_ok());
    limits.max_memory = 1000;
    assert!(limits.read_image(form("lzw.tif")).unwrap_err().to_string().contains("memory limit"));
    limits.max_pixels -= 1;
    assert!(limits.read_image(form("lzw.tif")).unwrap_err().to_string().contains("--max-megapixels"));
}

#[test]
fn masks_are_read_however_they_are_painted() {
    let inside = |x: u32, y: u32| u8::from(x > y + 3);
    let expected = Array2::from_shape_fn((12, 20), |(y, x)| inside(x as u32, y as u32));
    let grey =
        |white: u8| DynamicImage::from(GrayImage::from_fn(20, 12, |x, y| Luma([white * inside(x, y)])));
    let ink = RgbaImage::from_fn(20, 12, |x, y| Rgba([0, 0, 0, 255 * inside(x, y)]));
    for (mask, format) in
        [(grey(1), ImageFormat::Png), (grey(255), ImageFormat::Jpeg), (ink.into(), ImageFormat::Png)]
    {
        assert_eq!(with_file("mask", &encoded(&mask, format), |path| read_mask(path).unwrap()), expected);
    }
}

#[test]
fn labels_never_wrap() {
    with_file("labels.png", b"", |path| {
        write_labels_png(path, array![[0, 258], [65534, LabelMap::NONE]].t()).unwrap();
        assert_eq!(image::open(path).unwrap().into_luma16().into_raw(), [0, 65534, 258, 65535]);
        assert!(write_labels_png(path, array![[65536]].view()).unwrap_err().to_string().contains("65536"));
    });
}

#[test]
fn an_array_shorter_than_its_header_says_is_refused() {
    with_file("a.npy", b"", |path| {
        write_npy(path, array![[1u32]].view()).unwrap();
        let mut bytes = std::fs::read(path).unwrap();
        let (shape, claim) = (bytes.iter().position(|&byte| byte == b'(').unwrap(), b"(9999999, 9999999)}");
        bytes[shape..][..claim.len()].copy_from_slice(claim);
        std::fs::write(path, bytes).unwrap();
        assert!(read_npy::<u32, Ix2>(path).unwrap_err().to_string().contains("cut short"));
    });
}

#[test]
fn floats_of_every_width_are_read() {
    with_file("a.npy", b"", |path| {
        write_npy(path, array![[1.0f64, -2.0], [0.5, 0.0]].view()).unwrap();
        let expected = read_float_npy::<Ix2>(path).unwrap();
        assert_eq!(expected, array![[1.0, -2.0], [0.5, 0.0]]);
        write_npy(path, array![[0x3c00u16, 0x3800], [0xc000, 0]].t()).unwrap();
        assert!(read_float_npy::<Ix2>(path).unwrap_err().to_string().contains("must hold floats"));
        let mut bytes = std::fs::read(path).unwrap();
        let kind = bytes.windows(3).position(|text| text == b"<u2").unwrap() + 1;
        bytes[kind] = b'f';
        std::fs::write(path, bytes).unwrap();
        assert_eq!(read_float_npy::<Ix2>(path).unwrap(), expected);
    });
}

type Damage = Vec<(prop::sample::Index, u8, bool)>;

/// A few bytes to overwrite, half of them near the start, where the headers are.
fn damage() -> impl Strategy<Value = Damage> {
    prop::collection::vec(any::<(prop::sample::Index, u8, bool)>(), 1..4)
}

fn damaged(mut bytes: Vec<u8>, damage: &Damage) -> Vec<u8> {
    for &(place, value, in_header) in damage {
        let place = place.index(if in_header { bytes.len().min(200) } else { bytes.len() });
        bytes[place] = value;
    }
    bytes
}

/// The bytes of the file that `write` makes.
fn saved(write: impl FnOnce(&Path)) -> Vec<u8> {
    with_file("saved", b"", |path| {
        write(path);
        std::fs::read(path).unwrap()
    })
}

/// Ground truth as BSDS500 stores it.
fn mat_file(compress: bool) -> Vec<u8> {
    let labels = NumericArray::new(vec![2, 3], vec![1u16, 1, 2, 2, 3, 3].into(), None).unwrap();
    let fields = [("Segmentation".to_owned(), MatVariable::NumericArray(labels))];
    let annotator = MatVariable::Structure(Structure::new(fields.into_iter().collect()));
    let mut file = MatFile::new();
    file.insert("groundTruth", MatVariable::CellArray(CellArray::new(vec![1, 1], vec![annotator]).unwrap()));
    saved(|path| matrw::save_matfile_v7(path.to_str().unwrap(), file, compress).unwrap())
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_gives_an_image_or_an_error(
        name in prop::sample::select([&LOSSLESS[..], &LOSSY].concat()),
        damage in damage(),
    ) {
        let bytes = damaged(std::fs::read(form(name)).unwrap(), &damage);
        let mut limits = Limits::default();
        limits.max_pixels = 100_000;
        match with_file(name, &bytes, |path| limits.read_image(path)) {
            Ok(image) => prop_assert!(image.view().size().area() <= limits.max_pixels),
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }

    #[test]
    fn damaged_ground_truth_gives_labels_or_an_error(form in 0..3usize, damage in damage()) {
        let (name, bytes) = match form {
            0 => ("a.png", saved(|path| write_labels_png(path, array![[1, 2, 3], [1, 2, 3]].view()).unwrap())),
            _ => ("a.mat", mat_file(form == 1)),
        };
        prop_assert_eq!(with_file(name, &bytes, |path| read_truth(path).unwrap())[0].count(), 3);
        match with_file(name, &damaged(bytes, &damage), |path| read_truth(path)) {
            Ok(maps) => prop_assert!(maps.iter().all(|map| map.size().area() == 6)),
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }

    #[test]
    fn damaged_arrays_and_edge_maps_give_values_or_an_error(damage in damage()) {
        let array = saved(|path| write_npy(path, Array2::from_elem((5, 9), 0.5f32).view()).unwrap());
        let edges = encoded(&picture().into_luma8().into(), ImageFormat::Png);
        for outcome in [
            with_file("values.npy", &damaged(array, &damage), read_float_npy::<Ix2>),
            with_file("values.png", &damaged(edges, &damage), |path| read_strengths(path)),
        ] {
            match outcome {
                Ok(values) => prop_assert!([5 * 9, 45 * 30].contains(&values.len())),
                Err(error) => prop_assert!(error.to_string().contains("values.")),
            }
        }
    }
}
