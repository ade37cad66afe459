use ndarray::{Array2, ArrayView1};

use super::Kernel;
use super::rows::Layout;
use crate::kernels::simd::dispatch;
use crate::raster::require_within;
use crate::{Error, Result};

/// What two similar points gain or pay for their pair of labels. The kernel's weight multiplies it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Compatibility {
    /// They gain 1 for having the same label.
    #[default]
    Potts,
    /// They gain `values[l]` for both having the label `l`. All ones is [`Potts`](Self::Potts).
    PerLabel(Vec<f32>),
    /// They pay `costs[[l, m]]` for having the labels `l` and `m`; `1 - identity` gives the same marginals as
    /// [`Potts`](Self::Potts). Pairs have no order, so the matrix is averaged with its transpose.
    Matrix(Array2<f32>),
}

impl Compatibility {
    pub(super) fn require_usable(&self) -> Result<()> {
        let range = -Kernel::MAX_WEIGHT..=Kernel::MAX_WEIGHT;
        match self {
            Self::Potts => Ok(()),
            Self::PerLabel(gains) => require_within("compatibility", ArrayView1::from(gains), range),
            Self::Matrix(costs) if costs.is_square() => require_within("compatibility", costs.view(), range),
            Self::Matrix(costs) => Err(Error::invalid(
                "compatibility",
                format!("has shape {:?}, but must be square", costs.shape()),
            )),
        }
    }

    /// Lays the compatibility out for rows of `layout`.
    pub(super) fn mixer(&self, layout: &Layout) -> Result<Mixer> {
        let (labels, width) = (layout.labels(), layout.width());
        let mismatch = |found: usize| {
            Err(Error::invalid("compatibility", format!("is for {found} labels, but the unary has {labels}")))
        };
        match self {
            Self::Potts => Ok(Mixer::Identity),
            Self::PerLabel(gains) if gains.len() != labels => mismatch(gains.len()),
            Self::PerLabel(gains) => Ok(Mixer::Diagonal(gains.clone())),
            Self::Matrix(costs) if costs.nrows() != labels => mismatch(costs.nrows()),
            Self::Matrix(costs) => {
                let mut gains = vec![0.0; labels * width];
                for ((l, m), cost) in costs.indexed_iter() {
                    gains[l * width + m] = -0.5 * (cost + costs[[m, l]]);
                }
                Ok(Mixer::Full(gains))
            }
        }
    }
}

/// Turns filtered marginals into gains. That is linear, so it is done on the lattice's few vertices and not on
/// the many points.
pub(super) enum Mixer {
    Identity,
    Diagonal(Vec<f32>),
    /// A padded row for each label.
    Full(Vec<f32>),
}

impl Mixer {
    pub fn apply(&self, rows: &mut [f32], width: usize) {
        dispatch!(|simd| match self {
            Self::Identity => {}
            Self::Diagonal(gains) => {
                for row in rows.chunks_exact_mut(width) {
                    for (value, gain) in row.iter_mut().zip(gains) {
                        *value *= gain;
                    }
                }
            }
            Self::Full(gains) => {
                let mut amounts = vec![0.0; width];
                for row in rows.chunks_exact_mut(width) {
                    amounts.copy_from_slice(row);
                    row.fill(0.0);
                    for (amount, gains) in amounts.iter().zip(gains.chunks_exact(width)) {
                        for (value, gain) in row.iter_mut().zip(gains) {
                            *value += amount * gain;
                        }
                    }
                }
            }
        });
    }
}
