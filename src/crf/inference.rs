use std::fmt;
use std::sync::Mutex;

use ndarray::ArrayD;

use super::compatibility::Mixer;
use super::rows::{Layout, Link};
use super::sweep::{Scratch, Sweep};
use super::table::{Table, zeroed};
use super::term::End;
use super::{DenseCrf, Unary, tiling};
use crate::{Result, Run, Threads};

/// Mean-field inference in progress, from [`DenseCrf::start`].
///
/// Its calls take the threads and the memory limit from their [`Run`], and report no progress.
///
/// ```
/// # use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
/// # use genseg::{Run, Size, Threads, ndarray::Array2};
/// # let threads = Threads::single();
/// # let run = Run::new(&threads);
/// # let mask = Array2::from_shape_fn((9, 9), |(y, x)| if (x + y) % 4 == 0 { 0.4 } else { 0.8 });
/// let crf = DenseCrf::new(Grid::image(Size::new(9, 9)), &[Kernel::spatial(3.0).with_weight(3.0)], &run)?;
/// let mut inference = crf.start(Unary::foreground(mask.view()), &run)?;
/// let before = inference.kl_divergence(&run)?;
/// inference.step(&run)?;
/// assert!(inference.kl_divergence(&run)? < before);
/// # Ok::<(), genseg::Error>(())
/// ```
pub struct Inference<'a> {
    crf: DenseCrf,
    unary: Unary<'a>,
    layout: Layout,
    mixers: Vec<Mixer>,
    /// For each kernel, the messages of the last update. With the unary, they define the marginals.
    messages: Vec<Table>,
    /// For each kernel, the table that the next update splats onto.
    sums: Vec<Table>,
    spare: Mutex<Vec<Scratch>>,
    steps: usize,
}

impl<'a> Inference<'a> {
    /// Checks all but the unary's values, which each sweep checks until the first update is done.
    pub(super) fn new(crf: &DenseCrf, unary: Unary<'a>, for_marginals: bool, run: &Run<'_>) -> Result<Self> {
        let layout = Layout::new(unary.reader(crf.grid)?.labels());
        let mixers = crf.terms.iter().map(|term| term.compatibility.mixer(&layout)).collect::<Result<_>>()?;
        require_memory(crf, &layout, 1, if for_marginals { layout.labels() } else { 1 }, run)?;
        let (sums, messages) = tables(crf, &layout)?;
        Ok(Self {
            crf: crf.clone(),
            unary,
            layout,
            mixers,
            messages,
            sums,
            spare: Mutex::default(),
            steps: 0,
        })
    }

    pub(super) fn check_unary(&self, run: &Run<'_>) -> Result<()> {
        self.sweep()?.run(vec![(); self.crf.tiles.len()], run.threads(), |(), _| {})
    }

    /// The number of labels.
    pub fn label_count(&self) -> usize {
        self.layout.labels()
    }

    /// The number of updates so far.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// Updates all marginals once.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory), which leaves the marginals as they were.
    pub fn step(&mut self, run: &Run<'_>) -> Result<()> {
        let threads = run.threads();
        threads.enter(|| {
            let mut sums = std::mem::take(&mut self.sums);
            let splatted = self.splat(End::Sender, &mut sums, threads);
            self.sums = sums;
            splatted?;
            pass_messages(&self.crf, &self.layout, &self.mixers, &mut self.sums, &mut self.messages, threads);
            self.steps += 1;
            Ok(())
        })
    }

    /// The most likely label of each point, in an array of the grid's shape. A tie goes to the lowest label.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn labels(&self, run: &Run<'_>) -> Result<ArrayD<u32>> {
        let mut labels = zeroed(self.crf.grid.point_count())?;
        self.sweep()?.run(
            tiling::deal(&self.crf.tiles, &mut labels, 1),
            run.threads(),
            |strips, block| {
                self.layout.argmax(block.logits, &mut strips[block.strip][block.in_strip]);
            },
        )?;
        Ok(ArrayD::from_shape_vec(self.crf.grid.shape(), labels).expect("one for each point"))
    }

    /// The probability of each label at each point, in an array of the grid's shape followed by an axis of labels.
    ///
    /// # Errors
    /// [`Error::MemoryLimit`](crate::Error::MemoryLimit) or [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn marginals(&self, run: &Run<'_>) -> Result<ArrayD<f32>> {
        let labels = self.layout.labels();
        require_memory(&self.crf, &self.layout, 1, labels, run)?;
        let mut marginals = zeroed(self.crf.grid.point_count() * labels)?;
        self.sweep()?.run(
            tiling::deal(&self.crf.tiles, &mut marginals, labels),
            run.threads(),
            |strips, mut block| {
                block.exponentiate(&self.layout);
                let targets = strips[block.strip][block.in_strip.start * labels..].chunks_exact_mut(labels);
                for (target, row) in targets.zip(block.marginals(&self.layout)) {
                    target.iter_mut().zip(row).for_each(|(target, marginal)| *target = marginal);
                }
            },
        )?;
        let shape = [self.crf.grid.shape(), &[labels]].concat();
        Ok(ArrayD::from_shape_vec(shape, marginals).expect("a row for each point"))
    }

    /// The Kullback-Leibler divergence of the marginals from the CRF's distribution, less the unknown constant
    /// `ln Z`: their expected energy minus their entropy. Updates normally lower it. It costs a few updates.
    ///
    /// # Errors
    /// [`Error::MemoryLimit`](crate::Error::MemoryLimit) or [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn kl_divergence(&self, run: &Run<'_>) -> Result<f64> {
        require_memory(&self.crf, &self.layout, 2, 0, run)?;
        let threads = run.threads();
        threads.enter(|| Ok(self.divergence_from_unary(threads)? + self.pairwise_energy(threads)?))
    }

    fn divergence_from_unary(&self, threads: &Threads) -> Result<f64> {
        let (sweep, layout) = (self.sweep()?, &self.layout);
        let mut totals = vec![0.0; self.crf.tiles.len()];
        sweep.run(totals.iter_mut().collect(), threads, |total, mut block| {
            block.exponentiate(layout);
            for (row, scores) in block.marginals(layout).zip(block.unary.chunks(layout.labels())) {
                for (marginal, score) in row.zip(scores).filter(|(marginal, _)| *marginal > 0.0) {
                    **total += f64::from(marginal) * f64::from(marginal.ln() - sweep.unary.sign() * score);
                }
            }
        })?;
        Ok(totals.iter().sum())
    }

    fn pairwise_energy(&self, threads: &Threads) -> Result<f64> {
        let (mut sums, mut messages) = tables(&self.crf, &self.layout)?;
        self.splat(End::Sender, &mut sums, threads)?;
        pass_messages(&self.crf, &self.layout, &self.mixers, &mut sums, &mut messages, threads);
        // Slicing is the transpose of splatting, so marginals times messages can be summed on the vertices.
        self.splat(End::Receiver, &mut sums, threads)?;
        let width = self.layout.width();
        let mut energy = 0.0;
        for ((term, sums), messages) in self.crf.terms.iter().zip(&mut sums).zip(&messages) {
            let patches = term.lattice.patches().iter().zip(term.lattice.shares(sums, &self.layout));
            let gains = threads.map(patches, |(patch, sums)| {
                let rows = sums.chunks_exact(width).zip(patch.vertices());
                let pairs =
                    rows.flat_map(|(row, &vertex)| row.iter().zip(&messages[vertex as usize * width..]));
                pairs.map(|(&sum, &message)| f64::from(sum) * f64::from(message)).sum::<f64>()
            });
            // Each pair of points has been counted from both ends.
            energy -= 0.5 * gains.iter().sum::<f64>();
        }
        Ok(energy)
    }

    /// Splats the marginals onto each kernel's table of `sums`, scaled as for that `end` of a message.
    fn splat(&self, end: End, sums: &mut [Table], threads: &Threads) -> Result<()> {
        let (terms, layout) = (&self.crf.terms, &self.layout);
        let mut links: Vec<Vec<Link<'_>>> = self.crf.tiles.iter().map(|_| Vec::new()).collect();
        for (term, sums) in terms.iter().zip(sums) {
            for ((links, tile), share) in
                links.iter_mut().zip(&*self.crf.tiles).zip(term.lattice.shares(sums, layout))
            {
                links.push((term.stencil(end, tile), share));
            }
        }
        self.sweep()?.run(links, threads, |links, mut block| {
            if block.in_strip.start == 0 {
                for (term, (_, sums)) in terms.iter().zip(&mut *links) {
                    let new = term.lattice.patches()[block.tile].new_vertices(block.strip);
                    sums[new.start * layout.width()..new.end * layout.width()].fill(0.0);
                }
            }
            block.exponentiate(layout);
            layout.splat(block.logits, block.totals, block.first_group, links);
        })?;
        Ok(())
    }

    fn sweep(&self) -> Result<Sweep<'_>> {
        Ok(Sweep {
            crf: &self.crf,
            layout: &self.layout,
            unary: self.unary.reader(self.crf.grid)?,
            messages: (self.steps > 0).then_some(&self.messages),
            spare: &self.spare,
        })
    }
}

impl fmt::Debug for Inference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inference").field("labels", &self.label_count()).field("steps", &self.steps).finish()
    }
}

/// Each kernel's table of sums, and its table of messages.
fn tables(crf: &DenseCrf, layout: &Layout) -> Result<(Vec<Table>, Vec<Table>)> {
    crf.terms.iter().map(|term| term.lattice.tables(layout).map(<(Table, Table)>::from)).collect()
}

/// Turns splatted `sums` into `messages`.
fn pass_messages(
    crf: &DenseCrf,
    layout: &Layout,
    mixers: &[Mixer],
    sums: &mut [Table],
    messages: &mut [Table],
    threads: &Threads,
) {
    threads.for_each(
        crf.terms.iter().zip(mixers).zip(sums).zip(messages),
        |(((term, mixer), sums), messages)| {
            term.lattice.blur(sums, messages, layout, threads);
            if !matches!(mixer, Mixer::Identity) {
                term.lattice
                    .for_vertices(messages, layout, threads, &|_, rows| mixer.apply(rows, layout.width()));
            }
        },
    );
}

/// Checks the lattices, `table_sets` sets of tables, the threads' scratch and `outputs` values a point.
fn require_memory(
    crf: &DenseCrf,
    layout: &Layout,
    table_sets: usize,
    outputs: usize,
    run: &Run<'_>,
) -> Result<()> {
    let table_rows: usize = crf.terms.iter().flat_map(|term| term.lattice.table_rows()).sum();
    let rows = table_sets * table_rows + run.threads().count().min(crf.tiles.len()) * Scratch::rows(crf);
    let values =
        rows.saturating_mul(layout.width()).saturating_add(crf.grid.point_count().saturating_mul(outputs));
    run.require_memory("CRF inference", &[values.saturating_mul(size_of::<f32>()).saturating_add(crf.bytes)])
}
