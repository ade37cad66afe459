//! The fully connected conditional random field of Krähenbühl and Koltun (2011).
//!
//! A [`DenseCrf`] joins every pair of points of a [`Grid`] through Gaussian [`Kernel`]s. Given a [`Unary`], the
//! evidence for each label at each point, it pulls label borders onto the edges of the kernels' guides.
//!
//! Every array has the grid's shape, followed by an axis of channels or labels where it has several. Strides
//! are free, and [`channels_last`] adapts an array whose channels come first.
//!
//! ```
//! use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
//! use genseg::ndarray::{Array2, Array3};
//! use genseg::{Run, Size, Threads};
//!
//! // The photograph turns bright at column 20, but the mask starts at column 17.
//! let photo = Array3::from_shape_fn((30, 40, 3), |(_, x, _)| if x < 20 { 30_u8 } else { 200 });
//! let mask = Array2::from_shape_fn((30, 40), |(_, x)| if x < 17 { 0.2 } else { 0.8 });
//!
//! let threads = Threads::new(0)?;
//! let run = Run::new(&threads);
//! let crf = DenseCrf::new(Grid::image(Size::new(40, 30)), &Kernel::defaults(photo.view()), &run)?;
//! let labels = crf.labels(&Unary::foreground(mask.view()), DenseCrf::DEFAULT_ITERATIONS, &run)?;
//! assert_eq!((labels[[15, 19]], labels[[15, 20]]), (0, 1));
//! # Ok::<(), genseg::Error>(())
//! ```

mod compatibility;
mod dense_crf;
mod features;
mod grid;
mod inference;
mod kernel;
mod lattice;
mod pack;
mod prefetch;
mod rows;
mod sweep;
mod table;
mod term;
mod tiling;
mod unary;

pub use compatibility::Compatibility;
pub use dense_crf::DenseCrf;
pub use grid::{Grid, channels_last};
pub use inference::Inference;
pub use kernel::{Guide, Kernel, Normalization, Sigmas};
pub use unary::Unary;

#[cfg(test)]
mod tests {
    use ndarray::{Array3, s};

    use super::*;
    use crate::kernels::simd::at_every_level;
    use crate::{Run, Size, Threads};

    #[test]
    fn every_instruction_set_gives_nearly_the_same_marginals() {
        let threads = Threads::single();
        let run = Run::new(&threads);
        let noise = |(a, b, c): (usize, usize, usize)| ((a * 7919 + b * 613 + c * 97).pow(2) % 251) as u8;
        let photo = Array3::from_shape_fn((7, 37, 3), |at| noise(at) / 8);
        let planar = Array3::from_shape_fn((150, 7, 37), |at| f32::from(noise(at)) / 251.0);
        for labels in [1, 2, 3, 4, 5, 8, 9, 21, 40, 70, 150] {
            let unary = Unary::probabilities(channels_last(planar.slice(s![..labels, .., ..])));
            let mut scalar = None;
            at_every_level(|level| {
                let crf = DenseCrf::new(Grid::image(Size::new(37, 7)), &Kernel::defaults(photo.view()), &run)
                    .unwrap();
                let marginals = crf.marginals(&unary, 2, &run).unwrap();
                let gaps = &marginals - &*scalar.get_or_insert_with(|| marginals.clone());
                assert!(gaps.iter().all(|gap| gap.abs() < 1e-4), "{level}, {labels} labels");
                for (&label, row) in crf.labels(&unary, 2, &run).unwrap().iter().zip(marginals.rows()) {
                    assert!(
                        row.iter().all(|&other| other <= row[label as usize]),
                        "{level}, {labels} labels"
                    );
                }
            });
        }
    }
}
