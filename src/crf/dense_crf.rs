use std::fmt;
use std::sync::Arc;

use ndarray::ArrayD;

use super::features::Features;
use super::lattice::{Lattice, Patch};
use super::rows::Corner;
use super::table::Table;
use super::term::Term;
use super::tiling::{self, Group, Tile};
use super::{Grid, Inference, Kernel, Unary};
use crate::{Error, Result, Run};

/// The kernels of a dense CRF over one grid, built once and used for any unaries with any number of labels.
///
/// It keeps no reference to the guides and never changes, so threads may share it. Clones are cheap.
/// The [module's page](super) has an example.
#[derive(Clone)]
pub struct DenseCrf {
    pub(super) grid: Grid,
    pub(super) tiles: Arc<[Tile]>,
    pub(super) terms: Arc<[Term]>,
    /// An upper estimate of the memory held, which counts towards the limit of each inference.
    pub(super) bytes: usize,
}

impl DenseCrf {
    /// The number of mean-field updates that is usually enough.
    pub const DEFAULT_ITERATIONS: usize = 5;

    /// Builds a permutohedral lattice for each kernel. One with `d` features takes about `4 d + 8` bytes a point.
    ///
    /// # Errors
    /// [`Error::Invalid`] for an empty grid, a guide of another shape, a sigma that is not positive, or a weight
    /// or feature that is NaN or beyond the limits in [`Kernel`]; [`Error::MemoryLimit`]; [`Error::Cancelled`].
    pub fn new(grid: Grid, kernels: &[Kernel<'_>], run: &Run<'_>) -> Result<Self> {
        grid.require_usable()?;
        kernels.iter().try_for_each(Kernel::require_usable_weights)?;
        let features =
            kernels.iter().map(|kernel| Features::new(grid, kernel)).collect::<Result<Vec<_>>>()?;
        let mut bytes = tiling::bytes(&grid);
        for features in &features {
            let per_group = (features.count() + 1) * size_of::<Corner>() + size_of::<Group<f32>>();
            bytes = bytes.saturating_add(tiling::group_count(&grid).saturating_mul(per_group));
        }
        run.require_memory("the CRF's lattice", &[bytes])?;

        let tiles = tiling::tiles(&grid, 1 + features.iter().map(Features::count).max().unwrap_or(0));
        let mut patches = Vec::new();
        let placing = run.part(0.0, 0.7);
        for (done, features) in features.iter().enumerate() {
            let share = |done: usize| done as f32 / kernels.len() as f32;
            patches.push(place(features, &tiles, &mut bytes, &placing.part(share(done), share(done + 1)))?);
        }
        run.checkpoint(7, 10)?;
        let threads = run.threads();
        let terms = threads.map(
            patches.into_iter().zip(&features).zip(kernels),
            |(((patches, corners), features), kernel)| {
                Term::new(Lattice::new(patches, corners, features.count(), threads), kernel, &tiles, threads)
            },
        );
        let terms = terms.into_iter().collect::<Result<_>>()?;
        run.checkpoint(1, 1)?;
        Ok(Self { grid, tiles: tiles.into(), terms, bytes })
    }

    /// The points that get a label.
    pub fn grid(&self) -> Grid {
        self.grid
    }

    /// The most likely label of each point after `iterations` mean-field updates, in an array of the grid's
    /// shape. A tie goes to the lowest label.
    ///
    /// # Errors
    /// As [`Self::start`], and [`Error::Cancelled`].
    pub fn labels(&self, unary: &Unary<'_>, iterations: usize, run: &Run<'_>) -> Result<ArrayD<u32>> {
        self.infer(unary, iterations, false, run, |inference, run| inference.labels(run))
    }

    /// The probability of each label at each point after `iterations` mean-field updates, in an array of the
    /// grid's shape followed by an axis of labels.
    ///
    /// # Errors
    /// As [`Self::start`], and [`Error::Cancelled`].
    pub fn marginals(&self, unary: &Unary<'_>, iterations: usize, run: &Run<'_>) -> Result<ArrayD<f32>> {
        self.infer(unary, iterations, true, run, |inference, run| inference.marginals(run))
    }

    /// Begins inference step by step, at the marginals of the unary alone.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the unary has another shape, no labels, other labels than a compatibility, a value
    /// that is NaN or out of range, or a point where it forbids every label; [`Error::MemoryLimit`].
    pub fn start<'a>(&self, unary: Unary<'a>, run: &Run<'_>) -> Result<Inference<'a>> {
        let inference = Inference::new(self, unary, false, run)?;
        inference.check_unary(run)?;
        Ok(inference)
    }

    fn infer<T>(
        &self,
        unary: &Unary<'_>,
        iterations: usize,
        for_marginals: bool,
        run: &Run<'_>,
        finish: fn(&Inference<'_>, &Run<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut inference = Inference::new(self, unary.view(), for_marginals, run)?;
        for done in 0..iterations {
            run.checkpoint(done, iterations.saturating_add(1))?;
            inference.step(run)?;
        }
        let result = finish(&inference, run)?;
        run.checkpoint(1, 1)?;
        Ok(result)
    }
}

impl fmt::Debug for DenseCrf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DenseCrf").field("grid", &self.grid).field("kernels", &self.terms.len()).finish()
    }
}

/// Builds a patch for each tile. The number of vertices shows only now, so `bytes` grows batch by batch.
fn place(
    features: &Features<'_>,
    tiles: &[Tile],
    bytes: &mut usize,
    run: &Run<'_>,
) -> Result<(Vec<Patch>, Table<Corner>)> {
    let corner_counts = || tiles.iter().map(|tile| tile.groups.len() * (features.count() + 1));
    let mut corners = Table::zeroed(corner_counts().sum())?;
    let mut jobs: Vec<_> = tiles.iter().zip(corners.split(corner_counts())).collect();
    let mut patches = Vec::with_capacity(tiles.len());
    let mut copies = 0;
    for batch in jobs.chunks_mut(16 * run.threads().count()) {
        run.checkpoint(patches.len(), tiles.len())?;
        for patch in run.threads().map(batch, |(tile, corners)| Patch::new(features, tile, corners)) {
            let patch = patch?;
            copies += patch.vertex_count();
            *bytes = bytes.saturating_add(patch.vertex_count() * Lattice::bytes_per_copy(features.count()));
            patches.push(patch);
        }
        run.require_memory("the CRF's lattice", &[*bytes])?;
        if copies > i32::MAX as usize {
            let problem = format!("are so small that the lattice has over {} vertices", i32::MAX);
            return Err(Error::invalid("sigmas", problem));
        }
    }
    Ok((patches, corners))
}
