//! `genseg crf` on arrays as NumPy and PyTorch users save them, and on wrong ones.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use genseg::crf::{DenseCrf, Kernel, Unary};
use genseg::ndarray::{Array2, Array3, ArrayD, ArrayView, Axis, Dimension, IxDyn, s};
use genseg::{Run, Threads, io};
use half::f16;

use crate::{distance, image_grid, scene};

const SHAPE: (usize, usize) = (30, 41);

/// A scratch folder with `photo.png`, and `p.npy` with three labels.
struct Folder {
    root: tempfile::TempDir,
    photo: Array3<u8>,
    /// Exact in half precision, so that every type holds the same.
    probabilities: Array3<f32>,
}

impl Folder {
    fn new() -> Self {
        let (photo, energies) = scene(SHAPE.0, SHAPE.1, 3);
        let odds = (-energies).exp();
        let probabilities =
            (&odds / &odds.sum_axis(Axis(2)).insert_axis(Axis(2))).mapv(|p| f16::from_f32(p).to_f32());
        let folder = Self { root: tempfile::tempdir().unwrap(), photo, probabilities };
        io::write_rgb_png(&folder.path("photo.png"), folder.photo.view()).unwrap();
        folder.save("p.npy", folder.probabilities.view(), "<f4", false);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Writes the bytes that `numpy.save` does, without the library that reads them.
    fn save<D: Dimension>(&self, name: &str, values: ArrayView<'_, f32, D>, dtype: &str, fortran: bool) {
        let sides: Vec<_> = values.shape().iter().map(usize::to_string).collect();
        let (shape, order) = (sides.join(", "), if fortran { "True" } else { "False" });
        let header = format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}");
        let mut bytes = [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
        for &value in if fortran { values.reversed_axes() } else { values } {
            match dtype {
                "<f2" => bytes.extend(f16::from_f32(value).to_le_bytes()),
                "<f4" => bytes.extend(value.to_le_bytes()),
                ">f4" => bytes.extend(value.to_be_bytes()),
                "<f8" => bytes.extend(f64::from(value).to_le_bytes()),
                _ => bytes.extend((value as i64).to_le_bytes()),
            }
        }
        fs::write(self.path(name), bytes).unwrap();
    }

    fn run(&self, arguments: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_genseg"));
        command
            .current_dir(self.root.path())
            .args(["crf", "photo.png"])
            .args(arguments.split(' '))
            .output()
            .unwrap()
    }

    /// The labels that the command writes.
    #[track_caller]
    fn labels(&self, arguments: &str) -> Array2<u32> {
        let output = self.run(&format!("{arguments} -o new/labels.png"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let image::DynamicImage::ImageLuma16(labels) = image::open(self.path("new/labels.png")).unwrap()
        else {
            panic!("the labels are not 16-bit grey");
        };
        fs::remove_dir_all(self.path("new")).unwrap();
        Array2::from_shape_vec(SHAPE, labels.into_raw()).unwrap().mapv(u32::from)
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, cause: &str) {
        let output = self.run(&format!("{arguments} -o labels.png"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.contains(cause),
            "{}: {message}",
            output.status
        );
        assert!(!self.path("labels.png").exists());
    }

    /// What the library gives.
    fn expected(
        &self,
        kernels: &[Kernel<'_>],
        unary: &Unary<'_>,
        iterations: usize,
    ) -> (Array2<u32>, ArrayD<f32>) {
        let threads = Threads::single();
        let run = Run::new(&threads);
        let crf = DenseCrf::new(image_grid(&self.photo), kernels, &run).unwrap();
        let labels = crf.labels(unary, iterations, &run).unwrap().into_dimensionality().unwrap();
        (labels, crf.marginals(unary, iterations, &run).unwrap())
    }
}

#[test]
fn every_saved_form_gives_the_labels_of_the_papers_kernels() {
    let folder = Folder::new();
    let kernels = [Kernel::bilateral(60.0, folder.photo.view(), 10.0).with_weight(6.0), Kernel::spatial(3.0)];
    let values = folder.probabilities.view();
    let (expected, _) = folder.expected(&kernels, &Unary::probabilities(values), 5);
    assert_ne!(folder.labels("--probabilities p.npy --iterations 0"), expected);
    let planar = values.permuted_axes([2, 0, 1]);
    for values in [values.into_dyn(), planar.into_dyn(), planar.insert_axis(Axis(0)).into_dyn()] {
        for dtype in ["<f2", "<f4", ">f4", "<f8"] {
            for fortran in [false, true] {
                folder.save("form.npy", values.view(), dtype, fortran);
                assert_eq!(
                    folder.labels("--probabilities form.npy"),
                    expected,
                    "{:?} {dtype} {fortran}",
                    values.shape()
                );
            }
        }
    }
    folder.save("logits.npy", (values.ln() + 4.0).view(), "<f4", false);
    assert_eq!(folder.labels("--logits logits.npy --threads 1"), expected);
}

#[test]
fn one_channel_is_the_foreground() {
    let folder = Folder::new();
    let mask = folder.probabilities.slice(s![.., .., 1]);
    let (expected, _) = folder.expected(&Kernel::defaults(folder.photo.view()), &Unary::foreground(mask), 5);
    assert!(expected.iter().any(|&label| label == 1));
    for mask in [mask.into_dyn(), mask.insert_axis(Axis(0)).into_dyn(), mask.insert_axis(Axis(2)).into_dyn()]
    {
        folder.save("mask.npy", mask.view(), "<f8", false);
        assert_eq!(folder.labels("--probabilities mask.npy"), expected);
        folder.save("mask.npy", mask.mapv(|p| (p / (1.0 - p)).ln()).view(), "<f4", false);
        assert_eq!(folder.labels("--logits mask.npy"), expected);
    }
}

#[test]
fn options_reach_the_kernels() {
    let folder = Folder::new();
    let bilateral = Kernel::bilateral(9.0, folder.photo.view(), 20.0).with_weight(2.0);
    let spatial = Kernel::spatial(1.5).with_weight(-0.5);
    let sigmas = "--bilateral-sigma 9 --colour-sigma 20 --spatial-sigma 1.5 --iterations 2";
    for (weights, kernels) in [
        ("--bilateral-weight 2 --spatial-weight -0.5", vec![bilateral.clone(), spatial.clone()]),
        ("--bilateral-weight 2 --spatial-weight 0", vec![bilateral]),
        ("--bilateral-weight 0 --spatial-weight -0.5", vec![spatial]),
    ] {
        let (labels, marginals) =
            folder.expected(&kernels, &Unary::probabilities(folder.probabilities.view()), 2);
        assert_eq!(
            folder.labels(&format!("--probabilities p.npy {sigmas} {weights} --marginals q.npy")),
            labels
        );
        assert!(distance(&io::read_npy::<f32, IxDyn>(&folder.path("q.npy")).unwrap(), &marginals) < 1e-6);
    }
}

#[test]
fn a_wrong_file_is_named_with_its_cause() {
    let folder = Folder::new();
    let refuses = |values: ArrayView<'_, f32, IxDyn>, dtype, cause| {
        folder.save("bad.npy", values, dtype, false);
        folder.fails("--probabilities bad.npy", 1, &format!("bad.npy: {cause}"));
    };
    let mut values = folder.probabilities.clone().into_dyn();
    refuses(values.view(), "<i8", "holds the type '<i8'");
    refuses(
        values.slice(s![..15, .., ..]).into_dyn(),
        "<f4",
        "has shape [15, 41, 3], but the upright image needs [30, 41, L]",
    );
    refuses(values.slice(s![.., .., ..0]).into_dyn(), "<f4", "`probabilities` has shape [30, 41, 0]");
    values[[7, 9, 2]] = f32::NAN;
    refuses(values.view(), "<f2", "`probabilities` is NaN at [7, 9], label 2");
    values[[7, 9, 2]] = 12.5;
    refuses(values.view(), "<f8", "`probabilities` is 12.5 at [7, 9], label 2, but must be between 0 and 1");

    fs::write(folder.path("short.npy"), &fs::read(folder.path("p.npy")).unwrap()[..5000]).unwrap();
    for name in ["short.npy", "missing.npy", "photo.png"] {
        folder.fails(&format!("--probabilities {name}"), 1, &format!("error: {name}: "));
    }
    folder.fails(
        "--probabilities p.npy --memory-limit 1 --spatial-sigma 0.1 --colour-sigma 0.1",
        1,
        "memory limit",
    );
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::new();
    folder.fails("--iterations 3", 2, "--probabilities");
    folder.fails("--probabilities p.npy --logits p.npy", 2, "cannot be used with");
    folder.fails("--probabilities p.npy --iterations -1", 2, "--iterations");
    folder.fails("--probabilities p.npy --colour-sigma 0", 2, "must be a positive number");
    folder.fails("--probabilities p.npy --spatial-weight nan", 2, "must be a number between");
}
