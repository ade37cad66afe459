//! `genseg segment` with the built-in model, run as a user runs it.
#![cfg(all(feature = "cli", feature = "builtin-weights"))]

use std::path::{Path, PathBuf};
use std::process::Command;

use genseg::io::{read_npy, ucm::read_ucm};
use genseg::ndarray::Ix2;
use image::{GrayImage, ImageBuffer, Luma, Rgba, RgbaImage};

const SAMPLE: &[u8] = include_bytes!("../examples/sample.jpg");
const SMALL: &[u8] = include_bytes!("fixtures/forms/palette.png");

/// A folder to run the command in.
struct Desk(tempfile::TempDir);

impl Desk {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for (name, bytes) in files {
            std::fs::create_dir_all(desk.path(name).parent().unwrap()).unwrap();
            std::fs::write(desk.path(name), bytes).unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs `genseg segment ARGS`, checks its exit status, and returns what it said.
    #[track_caller]
    fn segment(&self, args: &str, status: i32) -> String {
        self.finish(Command::new(env!("CARGO_BIN_EXE_genseg")).arg("segment").args(args.split(' ')), status)
    }

    #[track_caller]
    fn finish(&self, command: &mut Command, status: i32) -> String {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "{said}");
        said
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn labels(&self, stem: &str) -> ImageBuffer<Luma<u16>, Vec<u16>> {
        image::open(self.path(&format!("{stem}.labels.png")))
            .unwrap()
            .as_luma16()
            .expect("16-bit grey")
            .clone()
    }
}

/// The mean over the pixels of how well their region in `a` is matched by one in `b`.
fn covering(a: &[u16], b: &[u16]) -> f64 {
    let count = |labels: &[u16]| usize::from(*labels.iter().max().unwrap()) + 1;
    let mut overlaps = genseg::ndarray::Array2::<f64>::zeros((count(a), count(b)));
    a.iter().zip(b).for_each(|(&a, &b)| overlaps[[a.into(), b.into()]] += 1.0);
    let areas = overlaps.sum_axis(genseg::ndarray::Axis(0));
    let weighted = overlaps
        .rows()
        .into_iter()
        .map(|row| row.sum() * (&row / (&areas + row.sum() - row)).fold(0.0, |a, &b| b.max(a)));
    weighted.sum::<f64>() / a.len() as f64
}

#[test]
fn a_photograph_gives_every_result() {
    let desk = Desk::with(&[("été.JPG", SAMPLE)]);
    let said =
        desk.segment("été.JPG -o out --regions 12 --ucm --export npy,coco,geojson,svg,csv,mean,html", 0);
    assert_eq!(said, "wrote 12 regions of 1 image to out\n");
    let suffixes =
        "coco.json geojson labels.npy labels.png mean.png overlay.png regions.csv svg ucm.png viewer.html";
    assert_eq!(
        desk.names("out"),
        suffixes.split(' ').map(|suffix| format!("été.{suffix}")).collect::<Vec<_>>()
    );
    let labels = desk.labels("out/été");
    assert_eq!((labels.dimensions(), labels.iter().max()), ((600, 400), Some(&11)));
    let array = read_npy::<u32, Ix2>(&desk.path("out/été.labels.npy")).unwrap();
    assert!(array.iter().copied().eq(labels.iter().map(|&label| u32::from(label))));
    assert_eq!(read_ucm(desk.path("out/été.ucm.png")).unwrap().dim(), (801, 1201));
}

#[test]
fn every_method_goes_from_fine_to_coarse_alike_on_any_threads() {
    let desk = Desk::with(&[("a.jpg", SAMPLE)]);
    for method in ["hierarchy", "dgs", "dgs-unary"] {
        let [fine, threaded, coarse] = ["0.2 --threads 1", "0.2 --threads 3", "0.8"].map(|rest| {
            desk.segment(&format!("a.jpg -o out --no-overlay --method {method} --level {rest}"), 0);
            desk.labels("out/a")
        });
        assert!(fine == threaded && fine.iter().max() > coarse.iter().max(), "{method}");
    }
    assert_eq!(desk.names("out"), ["a.labels.png"]);
}

#[test]
fn forms_of_one_picture_give_the_same_regions() {
    let desk = Desk::with(&[("in/original.jpg", SAMPLE)]);
    let picture = image::load_from_memory(SAMPLE).unwrap();
    picture.save(desk.path("in/webp.webp")).unwrap();
    picture.to_rgba16().save(desk.path("in/deep.tif")).unwrap();
    let mut twelve_bits = picture.to_rgb16();
    twelve_bits.iter_mut().for_each(|sample| *sample >>= 4);
    twelve_bits.save(desk.path("in/twelve.png")).unwrap();
    picture.save(desk.path("in/lossy.jpg")).unwrap();
    desk.segment("in -o out", 0);
    let original = desk.labels("out/original");
    assert!(["webp", "deep", "twelve"].iter().all(|stem| desk.labels(&format!("out/{stem}")) == original));
    let covering = covering(&original, &desk.labels("out/lossy"));
    assert!(covering > 0.8, "{covering}");
}

#[test]
fn bad_files_are_reported_and_the_rest_go_on() {
    let files = [
        ("in/a.png", SMALL),
        ("in/b.jpg", &SAMPLE[..30_000]),
        ("in/c.png", b""),
        ("in/d.gif", b"text"),
        ("in/e", SMALL),
    ];
    let desk = Desk::with(&files);
    let said = desk.segment("in absent.jpg -o out --no-overlay", 1);
    for cause in [
        "b.jpg: is cut short",
        "c.png: is empty",
        "d.gif: is not a JPEG",
        "absent.jpg: ",
        "no results for 4 of 6",
    ] {
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!(desk.names("out"), ["a.labels.png", "e.labels.png"]);
}

#[test]
#[cfg(target_os = "linux")]
fn oversized_files_are_refused_under_a_memory_cap() {
    let claiming = |side: u16| {
        let mut bytes = SAMPLE.to_vec();
        let frame = bytes.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        bytes[frame + 5..frame + 9].copy_from_slice([side.to_be_bytes(); 2].as_flattened());
        bytes
    };
    let desk =
        Desk::with(&[("in/a.jpg", &claiming(60_000)), ("in/b.jpg", &claiming(25_000)), ("in/c.png", SMALL)]);
    let script = "ulimit -v 2000000 && exec \"$0\" segment in -o out --threads 2 --max-megapixels 1000";
    let said = desk.finish(Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_genseg")]), 1);
    assert!(
        said.contains("a.jpg: is 60000×60000, above the limit of 1000 megapixels (--max-megapixels"),
        "{said}"
    );
    assert!(said.contains("b.jpg: out of memory"), "{said}");
    assert_eq!(desk.names("out"), ["c.labels.png", "c.overlay.png"]);
}

#[test]
fn inputs_with_one_stem_keep_apart_and_none_is_overwritten() {
    let desk =
        Desk::with(&[("a/x.png", SMALL), ("a/x.gif", SMALL), ("b/x.png", SMALL), ("b/x.labels.png", SMALL)]);
    desk.segment("a b/x.png -o out --no-overlay", 0);
    assert_eq!(
        [desk.names("out/a"), desk.names("out/b")].concat(),
        ["x.gif.labels.png", "x.png.labels.png", "x.labels.png"]
    );

    assert!(desk.segment("b -o b", 1).contains("would overwrite the input"));
    assert_eq!(std::fs::read(desk.path("b/x.labels.png")).unwrap(), SMALL);
    for _ in 0..2 {
        assert!(desk.segment("a -o a", 0).contains("of 2 images"));
    }
}

#[test]
fn a_job_can_be_split_and_resumed() {
    let desk = Desk::with(&[("in/a.png", SMALL), ("in/b.png", SMALL), ("in/deep/a.png", SMALL)]);
    desk.segment("in -r -o out --shard 2/2", 0);
    assert_eq!(desk.names("out"), ["b.labels.png", "b.overlay.png"]);
    let said = desk.segment("in -r -o out --skip-finished", 0);
    assert!(said.contains("skipped 1 finished image") && said.contains("of 2 images"), "{said}");
    std::fs::remove_file(desk.path("out/deep/a.overlay.png")).unwrap();
    assert!(desk.segment("in -r -o out --skip-finished", 0).contains("skipped 2"));
}

#[test]
fn a_mask_leaves_pixels_out() {
    let desk = Desk::with(&[("a.jpg", SAMPLE), ("masks/other.png", SMALL)]);
    let mask = GrayImage::from_fn(600, 400, |x, y| Luma([u8::from(x > y)]));
    mask.save(desk.path("masks/a.png")).unwrap();
    desk.segment("a.jpg -o out --mask masks", 0);
    assert!(
        desk.labels("out/a")
            .iter()
            .zip(mask.iter())
            .all(|(&label, &inside)| (label == 65535) == (inside == 0))
    );
    assert!(
        desk.segment("a.jpg -o out --mask masks/other.png", 1)
            .contains("`mask` is 45×30, but must be 600×400")
    );
}

#[test]
fn labels_beyond_sixteen_bits_go_to_an_array() {
    let desk = Desk::with(&[("out/holes.labels.png", b"from an earlier run")]);
    let holes =
        RgbaImage::from_fn(600, 500, |x, y| Rgba([9, 9, 9, if x % 2 + y % 2 == 2 { 0 } else { 255 }]));
    holes.save(desk.path("holes.png")).unwrap();
    assert!(
        desk.segment("holes.png -o out --no-overlay --level 1", 0).contains("75001 regions do not fit a PNG")
    );
    assert_eq!(desk.names("out"), ["holes.labels.npy"]);
    assert_eq!(read_npy::<u32, Ix2>(&desk.path("out/holes.labels.npy")).unwrap()[[499, 599]], 75_000);
}

#[test]
fn wrong_usage_writes_nothing() {
    let desk = Desk::with(&[("a.png", SMALL)]);
    let cases = [
        "--level 1.5",
        "--level NaN",
        "--regions 0",
        "--level 0.5 --regions 3",
        "--method dgs --regions 3",
        "--method dgs --ucm",
        "--method slic",
        "--detail 99",
        "--shard 3/2",
        "--device tpu",
    ];
    for args in cases {
        desk.segment(&format!("a.png -o out {args}"), 2);
    }
    assert!(desk.segment("a.png -o out --model absent", 1).contains("neither a file nor a built-in model"));
    assert!(!Path::exists(&desk.path("out")));
}
