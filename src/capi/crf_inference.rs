//! Inference in a `DenseCrf`, at once or step by step.

use ndarray::IxDyn;

use super::array::GensegArray;
use super::crf::GensegCrf;
use super::labels::GENSEG_NONE;
use super::pointers::{Output, answer, create, free, require_pointer, required};
use super::run::{Call, GensegRun};
use super::sized::{self, Growable};
use super::status::{GensegStatus, guard, unknown};
use crate::Result;
use crate::crf::{DenseCrf, Grid, Inference, Unary};

/// Floats with a last axis of labels: probabilities from 0 to 1, which need not add up to 1.
pub const GENSEG_UNARY_PROBABILITIES: u32 = 0;
/// Floats with a last axis of labels: logits, where -inf forbids a label.
pub const GENSEG_UNARY_LOGITS: u32 = 1;
/// Floats with a last axis of labels: energies such as -ln p, where +inf forbids a label.
pub const GENSEG_UNARY_ENERGIES: u32 = 2;
/// One float for each point: the probability of label 1 against label 0.
pub const GENSEG_UNARY_FOREGROUND: u32 = 3;
/// One integer for each point: a rough label.
pub const GENSEG_UNARY_LABELS: u32 = 4;
/// The number of mean-field updates that is usually enough.
pub const GENSEG_DEFAULT_ITERATIONS: usize = 5;
const _: () = assert!(GENSEG_DEFAULT_ITERATIONS == DenseCrf::DEFAULT_ITERATIONS);

/// Mean-field inference in progress. While one thread steps it, no other may use it.
pub struct GensegInference {
    inference: Inference<'static>,
    grid: Grid,
}

/// The evidence for each label at each point of a CRF's grid.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegUnary {
    struct_size: usize,
    /// An array in the grid's shape, which holds what `kind` says.
    values: *const GensegArray,
    /// A `GENSEG_UNARY_` constant. Default: `GENSEG_UNARY_PROBABILITIES`.
    kind: u32,
    /// For `GENSEG_UNARY_LABELS`: the probability that a label is right; 1 fixes the labels. Default: 0.7.
    confidence: f32,
    /// For `GENSEG_UNARY_LABELS`: the number of labels, which you must set.
    label_count: u32,
    /// For `GENSEG_UNARY_LABELS`: points with this value favour no label. Default: `GENSEG_NONE`.
    ignore: u32,
}

// SAFETY: it starts with its size, and holds numbers and a nullable pointer.
unsafe impl Growable for GensegUnary {}

impl Default for GensegUnary {
    fn default() -> Self {
        let (values, kind) = (std::ptr::null(), GENSEG_UNARY_PROBABILITIES);
        Self { struct_size: 0, values, kind, confidence: 0.7, label_count: 0, ignore: GENSEG_NONE }
    }
}

/// Lends `work` the host's evidence, and its number of labels.
unsafe fn with_unary<T>(
    unary: *const GensegUnary,
    work: impl FnOnce(Unary<'_>, usize) -> Result<T>,
) -> Result<T> {
    let given = sized::read("unary", unary, GensegUnary::default())?;
    let values = required("unary.values", given.values)?;
    let scores = || values.view::<f32, IxDyn>("unary.values");
    let per_label = match given.kind {
        GENSEG_UNARY_PROBABILITIES => Unary::probabilities,
        GENSEG_UNARY_LOGITS => Unary::logits,
        GENSEG_UNARY_ENERGIES => Unary::energies,
        GENSEG_UNARY_FOREGROUND => return work(Unary::foreground(scores()?), 2),
        GENSEG_UNARY_LABELS => {
            let (labels, count) = (values.labels::<IxDyn>("unary.values")?, given.label_count as usize);
            return work(Unary::labels(labels.view(), count, given.confidence, Some(given.ignore)), count);
        }
        other => return Err(unknown("kind", other, "GENSEG_UNARY_")),
    };
    let scores = scores()?;
    let count = scores.shape()[scores.ndim() - 1];
    work(per_label(scores), count)
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_unary_init(out: *mut GensegUnary, size: usize) -> GensegStatus {
    sized::init(out, size, || Ok(GensegUnary::default()))
}

/// Writes the most likely label of each point after `iterations` updates. `out` may be the unary's own memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_crf_labels(
    crf: *const GensegCrf,
    unary: *const GensegUnary,
    iterations: usize,
    run: *const GensegRun,
    out: *mut u32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let (crf, call) = (&required("crf", crf)?.0, Call::read(run)?);
        let out = Output::new(out, capacity, crf.grid().shape())?;
        out.copy(&with_unary(unary, |unary, _| crf.labels(&unary, iterations, &call.run()))?);
        Ok(())
    })
}

/// Writes the probability of each label at each point after `iterations` updates, with the labels on the last axis.
/// `out` may be the unary's own memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_crf_marginals(
    crf: *const GensegCrf,
    unary: *const GensegUnary,
    iterations: usize,
    run: *const GensegRun,
    out: *mut f32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let (crf, call) = (&required("crf", crf)?.0, Call::read(run)?);
        let (out, marginals) = with_unary(unary, |unary, labels| {
            let out = Output::new(out, capacity, &[crf.grid().shape(), &[labels]].concat())?;
            Ok((out, crf.marginals(&unary, iterations, &call.run())?))
        })?;
        out.copy(&marginals);
        Ok(())
    })
}

/// Begins inference step by step, with a copy of the evidence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_crf_start(
    crf: *const GensegCrf,
    unary: *const GensegUnary,
    run: *const GensegRun,
    out: *mut *mut GensegInference,
) -> GensegStatus {
    create(out, || {
        let (crf, call) = (&required("crf", crf)?.0, Call::read(run)?);
        let inference = with_unary(unary, |unary, _| crf.start(unary.into_owned(), &call.run()))?;
        Ok(GensegInference { inference, grid: crf.grid() })
    })
}

/// Updates all marginals once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_inference_step(
    inference: *mut GensegInference,
    run: *const GensegRun,
) -> GensegStatus {
    guard(|| {
        require_pointer("inference", inference)?;
        (*inference).inference.step(&Call::read(run)?.run())
    })
}

/// As `genseg_crf_labels`, after the updates so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_inference_labels(
    inference: *const GensegInference,
    run: *const GensegRun,
    out: *mut u32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let GensegInference { inference, grid } = required("inference", inference)?;
        Output::new(out, capacity, grid.shape())?.copy(&inference.labels(&Call::read(run)?.run())?);
        Ok(())
    })
}

/// As `genseg_crf_marginals`, after the updates so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_inference_marginals(
    inference: *const GensegInference,
    run: *const GensegRun,
    out: *mut f32,
    capacity: usize,
) -> GensegStatus {
    guard(|| {
        let GensegInference { inference, grid } = required("inference", inference)?;
        let out = Output::new(out, capacity, &[grid.shape(), &[inference.label_count()]].concat())?;
        out.copy(&inference.marginals(&Call::read(run)?.run())?);
        Ok(())
    })
}

/// The Kullback-Leibler divergence of the marginals from the CRF's distribution, less an unknown constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_inference_kl_divergence(
    inference: *const GensegInference,
    run: *const GensegRun,
    out: *mut f64,
) -> GensegStatus {
    answer(out, || required("inference", inference)?.inference.kl_divergence(&Call::read(run)?.run()))
}

/// Frees an inference.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_inference_free(inference: *mut GensegInference) {
    free(inference);
}
