//! Agreement with pydensecrf2, which the first `python3` on the path must have. `GENSEG_DATA` names the data folder.

#[path = "../../benches/crf/inputs.rs"]
mod inputs;

use std::ffi::OsStr;

use genseg::crf::{Compatibility, DenseCrf, Grid, Kernel, Normalization, Unary, channels_last};
use genseg::ndarray::{Array2, ArrayD, ArrayView1, Axis, array, s};
use genseg::{Run, Size, Threads, io};
use inputs::{SMALL, energies, mosaic, phantom, photographs};

use crate::{common, distance};

/// One problem, with the default kernels, for both implementations.
struct Case {
    guide: ArrayD<u8>,
    /// Labels first.
    energies: ArrayD<f32>,
    normalization: Normalization,
    compatibility: Compatibility,
}

impl Case {
    fn new(guide: ArrayD<u8>, labels: usize) -> Self {
        let mut energies = energies(&guide.shape()[..guide.ndim() - 1], labels);
        // With the mirror image's favourite as a rival at each point, the kernels decide and not the unary.
        let mut mirrored = energies.clone();
        mirrored.invert_axis(Axis(energies.ndim() - 1));
        energies.zip_mut_with(&mirrored, |energy, &rival| *energy = energy.min(rival));
        Self { guide, energies, normalization: Normalization::Symmetric, compatibility: Compatibility::Potts }
    }

    fn ours(&self, iterations: usize) -> ArrayD<f32> {
        let grid = match *self.guide.shape() {
            [depth, height, width, _] => Grid::volume([depth, height, width], [1.0; 3]),
            ref shape => Grid::image(Size::new(shape[1], shape[0])),
        };
        let kernels = Kernel::defaults(self.guide.view()).map(|kernel| {
            kernel.with_normalization(self.normalization).with_compatibility(self.compatibility.clone())
        });
        let threads = Threads::single();
        let (run, unary) = (Run::new(&threads), Unary::energies(channels_last(self.energies.view())));
        DenseCrf::new(grid, &kernels, &run).unwrap().marginals(&unary, iterations, &run).unwrap()
    }

    /// The `[point, label]` marginals from one of the script's commands.
    fn script(&self, command: &str) -> Array2<f32> {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        io::write_npy(&path("guide.npy"), self.guide.view()).unwrap();
        io::write_npy(&path("energies.npy"), self.energies.view()).unwrap();
        match &self.compatibility {
            // pydensecrf's vector holds costs.
            Compatibility::PerLabel(gains) => {
                io::write_npy(&path("compatibility.npy"), (-&ArrayView1::from(gains)).view()).unwrap();
            }
            Compatibility::Matrix(costs) => io::write_npy(&path("compatibility.npy"), costs.view()).unwrap(),
            _ => {}
        }
        let normalization = match self.normalization {
            Normalization::None => "NO_NORMALIZATION",
            Normalization::Before => "NORMALIZE_BEFORE",
            Normalization::After => "NORMALIZE_AFTER",
            Normalization::Symmetric => "NORMALIZE_SYMMETRIC",
        };
        let args = [OsStr::new(command), folder.path().as_os_str(), OsStr::new(normalization)];
        common::peer::<serde::de::IgnoredAny>("crf.py", args);
        io::read_npy(&path("marginals.npy")).unwrap()
    }

    fn assert_labels_agree(&self, name: &str) {
        let (ours, theirs) = (self.ours(DenseCrf::DEFAULT_ITERATIONS), self.script("marginals"));
        let agreement = |ours: &ArrayD<f32>| {
            let pairs = ours.rows().into_iter().zip(theirs.rows());
            100.0 * pairs.filter(|&(a, b)| likeliest(a) == likeliest(b)).count() as f64
                / theirs.nrows() as f64
        };
        let (refined, unrefined) = (agreement(&ours), agreement(&self.ours(0)));
        println!("{name}: {refined:.3}% agree; {unrefined:.1}% before refinement");
        assert!(refined >= 99.0, "{name}");
        assert!(unrefined < 97.0, "{name} is too easy to show anything");
    }
}

fn likeliest(row: ArrayView1<'_, f32>) -> usize {
    (1..row.len()).fold(0, |best, label| if row[label] > row[best] { label } else { best })
}

#[test]
#[ignore = "needs the data and pydensecrf2"]
fn labels_agree_on_photographs_and_a_volume() {
    for (number, (photo, labels)) in photographs().step_by(10).zip([2, 5, 21, 2, 100].repeat(2)).enumerate() {
        Case::new(photo.into_dyn(), labels)
            .assert_labels_agree(&format!("photograph {number}, {labels} labels"));
    }
    Case::new(phantom(&[30, 60, 70]), 4).assert_labels_agree("volume");
}

#[test]
#[ignore = "needs the data and pydensecrf2"]
fn labels_agree_for_every_normalization_and_compatibility() {
    let case = || Case::new(mosaic(SMALL[0], SMALL[1]), 3);
    for normalization in [Normalization::None, Normalization::Before, Normalization::After] {
        Case { normalization, ..case() }.assert_labels_agree(&format!("{normalization:?}"));
    }
    let costs = array![[0.0, 2.0, 0.5], [1.0, 0.0, 1.0], [0.5, 1.5, 0.2]];
    Case { compatibility: Compatibility::Matrix(costs), ..case() }.assert_labels_agree("matrix");
    Case { compatibility: Compatibility::PerLabel(vec![1.0, 0.7, 1.3]), ..case() }
        .assert_labels_agree("per label");
}

#[test]
#[ignore = "needs the data and pydensecrf2"]
fn marginals_are_as_close_to_all_pairs() {
    for (number, (photo, labels)) in photographs().step_by(17).zip([2, 5, 21].repeat(2)).enumerate() {
        // A crop, and then a reduction, which has more edges.
        let small = if number < 3 {
            photo.slice(s![140..180, 140..196, ..])
        } else {
            photo.slice(s![..;8, ..;8, ..])
        };
        let case = Case::new(small.as_standard_layout().into_owned().into_dyn(), labels);
        let exact = case.script("exact");
        let ours = distance(&case.ours(DenseCrf::DEFAULT_ITERATIONS), &exact);
        let theirs = distance(&case.script("marginals").into_dyn(), &exact);
        println!("photograph {number}, {labels} labels: {ours:.6} from exact, pydensecrf2 {theirs:.6}");
        assert!(ours <= 1.1 * theirs && theirs < 0.1, "photograph {number}");
    }
}
