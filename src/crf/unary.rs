use ndarray::{ArrayView, ArrayView2, CowArray, Dimension, IxDyn};

use super::Grid;
use super::grid::{Channels, PointArray};
use super::pack::pack;
use super::tiling::Strip;
use crate::kernels::simd::dispatch;
use crate::{Error, Result};

/// The evidence for each label at each point, before the kernels have their say.
///
/// It borrows the caller's array, which inference reads in place and checks as it goes.
#[derive(Clone, Debug)]
pub struct Unary<'a>(Source<CowArray<'a, f32, IxDyn>, CowArray<'a, u32, IxDyn>>);

#[derive(Clone, Debug)]
enum Source<Scores, Labels> {
    Scores(Scores, Kind),
    Labels(Labels, Trust),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Probabilities,
    Logits,
    Energies,
    Foreground,
}

#[derive(Clone, Copy, Debug)]
struct Trust {
    label_count: usize,
    confidence: f32,
    ignore: Option<u32>,
}

impl<'a> Unary<'a> {
    /// Smaller probabilities count as this, so that the kernels can overrule a hard 0.
    pub const MIN_PROBABILITY: f32 = 1e-5;
    /// The most labels.
    pub const MAX_LABELS: usize = 1 << 24;

    /// A probability in 0..=1 for each label, on the last axis. They need not add up to 1.
    pub fn probabilities<D: Dimension>(values: ArrayView<'a, f32, D>) -> Self {
        Self(Source::Scores(values.into_dyn().into(), Kind::Probabilities))
    }

    /// A logit for each label, on the last axis. `-inf` forbids a label.
    pub fn logits<D: Dimension>(values: ArrayView<'a, f32, D>) -> Self {
        Self(Source::Scores(values.into_dyn().into(), Kind::Logits))
    }

    /// An energy, such as `-ln p`, for each label, on the last axis. `+inf` forbids a label.
    pub fn energies<D: Dimension>(values: ArrayView<'a, f32, D>) -> Self {
        Self(Source::Scores(values.into_dyn().into(), Kind::Energies))
    }

    /// The probability of label 1 (foreground) against label 0, in an array of the grid's shape.
    pub fn foreground<D: Dimension>(probability: ArrayView<'a, f32, D>) -> Self {
        Self(Source::Scores(probability.into_dyn().into(), Kind::Foreground))
    }

    /// A label in `0..label_count` for each point, right with the probability `confidence`; the other labels
    /// share the rest. A confidence of 1 fixes the labels. Points that hold `ignore` favour no label.
    pub fn labels<D: Dimension>(
        labels: ArrayView<'a, u32, D>,
        label_count: usize,
        confidence: f32,
        ignore: Option<u32>,
    ) -> Self {
        Self(Source::Labels(labels.into_dyn().into(), Trust { label_count, confidence, ignore }))
    }

    /// Copies the array, for an [`Inference`](super::Inference) that must outlive it.
    pub fn into_owned(self) -> Unary<'static> {
        Unary(match self.0 {
            Source::Scores(values, kind) => Source::Scores(values.into_owned().into(), kind),
            Source::Labels(labels, trust) => Source::Labels(labels.into_owned().into(), trust),
        })
    }

    /// Borrows the array anew, so that it is not copied even if it is owned.
    pub(super) fn view(&self) -> Unary<'_> {
        Unary(match &self.0 {
            Source::Scores(values, kind) => Source::Scores(values.view().into(), *kind),
            Source::Labels(labels, trust) => Source::Labels(labels.view().into(), *trust),
        })
    }

    /// Checks all but the array's values.
    pub(super) fn reader(&self, grid: Grid) -> Result<Reader<'_>> {
        let (source, name, labels) = match &self.0 {
            Source::Scores(values, kind @ Kind::Foreground) => (
                Source::Scores(grid.cover(kind.name(), values.view(), Channels::None)?, *kind),
                kind.name(),
                2,
            ),
            Source::Scores(values, kind) => {
                let values = grid.cover(kind.name(), values.view(), Channels::Required)?;
                let labels = values.channels();
                (Source::Scores(values, *kind), kind.name(), labels)
            }
            Source::Labels(labels, trust) => {
                if !(trust.confidence > 0.0 && trust.confidence <= 1.0) {
                    let problem = format!("is {}, but must be above 0 and at most 1", trust.confidence);
                    return Err(Error::invalid("confidence", problem));
                }
                let labels = grid.cover("labels", labels.view(), Channels::None)?;
                (Source::Labels(labels, *trust), "label_count", trust.label_count)
            }
        };
        if !(1..=Self::MAX_LABELS).contains(&labels) {
            let problem = format!("gives {labels} labels, but there must be 1 to {}", Self::MAX_LABELS);
            return Err(Error::invalid(name, problem));
        }
        Ok(Reader { grid, source, labels })
    }
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Probabilities => "probabilities",
            Self::Logits => "logits",
            Self::Energies => "energies",
            Self::Foreground => "foreground",
        }
    }

    /// The lowest and highest value allowed, and the same in words.
    fn range(self) -> (f32, f32, &'static str) {
        match self {
            // Resampling and half-precision arithmetic leave probabilities slightly outside.
            Self::Probabilities | Self::Foreground => (-1e-3, 1.001, "between 0 and 1"),
            Self::Logits => (f32::NEG_INFINITY, f32::MAX, "finite or -inf"),
            Self::Energies => (f32::MIN, f32::INFINITY, "finite or +inf"),
        }
    }
}

/// Turns any unary into logits, a strip at a time, so that it is never copied whole.
pub(super) struct Reader<'a> {
    grid: Grid,
    source: Source<PointArray<'a, f32>, PointArray<'a, u32>>,
    labels: usize,
}

impl Reader<'_> {
    pub fn labels(&self) -> usize {
        self.labels
    }

    /// The factor that turns the results of [`Self::read`] into logits.
    pub fn sign(&self) -> f32 {
        if matches!(self.source, Source::Scores(_, Kind::Energies)) { -1.0 } else { 1.0 }
    }

    /// The packed `[point, label]` scores of `strip`. Only a strip that has passed before may skip the `check`.
    pub fn read<'s>(&'s self, strip: &Strip, check: bool, scratch: &'s mut [f32]) -> Result<&'s [f32]> {
        let scratch = &mut scratch[..strip.len * self.labels];
        let (values, kind) = match &self.source {
            Source::Scores(values, kind) => (values.strip(strip), *kind),
            Source::Labels(labels, trust) => {
                self.spread_labels(strip, labels.strip(strip), trust, scratch)?;
                return Ok(scratch);
            }
        };
        if let (Some(packed), Kind::Logits | Kind::Energies) = (values.to_slice(), kind) {
            if check {
                self.check(strip, packed, kind)?;
            }
            return Ok(packed);
        }
        let packed = &mut scratch[..values.len()];
        pack(values, packed);
        if check {
            self.check(strip, packed, kind)?;
        }
        if kind == Kind::Foreground {
            for point in (0..strip.len).rev() {
                (scratch[2 * point], scratch[2 * point + 1]) = (1.0 - scratch[point], scratch[point]);
            }
        }
        if matches!(kind, Kind::Probabilities | Kind::Foreground) {
            dispatch!(|simd| {
                for value in scratch.iter_mut() {
                    *value =
                        ln(if *value > Unary::MIN_PROBABILITY { *value } else { Unary::MIN_PROBABILITY });
                }
            });
        }
        Ok(scratch)
    }

    /// Where the scores of `strip` lie, unless they are computed from labels.
    pub fn scores(&self, strip: &Strip) -> Option<ArrayView2<'_, f32>> {
        match &self.source {
            Source::Scores(values, _) => Some(values.strip(strip)),
            Source::Labels(..) => None,
        }
    }

    fn check(&self, strip: &Strip, packed: &[f32], kind: Kind) -> Result<()> {
        let (low, high, wanted) = kind.range();
        let (finite_low, finite_high) = (low.max(f32::MIN), high.min(f32::MAX));
        // No early exit, so that the usual case compiles to SIMD.
        let plain = dispatch!(|simd| {
            let mut plain = true;
            for &value in packed {
                plain &= (value >= finite_low) & (value <= finite_high);
            }
            plain
        });
        if plain {
            return Ok(());
        }
        for (offset, scores) in packed.chunks_exact(packed.len() / strip.len).enumerate() {
            let point = || self.grid.index(strip, offset);
            if let Some(label) = scores.iter().position(|value| !(low..=high).contains(value)) {
                let which = if kind == Kind::Foreground { String::new() } else { format!(", label {label}") };
                let problem = format!("is {} at {:?}{which}, but must be {wanted}", scores[label], point());
                return Err(Error::invalid(kind.name(), problem));
            }
            if scores.iter().all(|value| value.is_infinite()) {
                let problem =
                    format!("is {} for every label at {:?}, which forbids them all", scores[0], point());
                return Err(Error::invalid(kind.name(), problem));
            }
        }
        Ok(())
    }

    fn spread_labels(
        &self,
        strip: &Strip,
        labels: ArrayView2<'_, u32>,
        trust: &Trust,
        logits: &mut [f32],
    ) -> Result<()> {
        let given = trust.confidence.ln();
        logits.fill(((1.0 - trust.confidence) / (self.labels - 1).max(1) as f32).ln());
        for (offset, (&label, logits)) in
            labels.column(0).iter().zip(logits.chunks_exact_mut(self.labels)).enumerate()
        {
            if Some(label) == trust.ignore {
                logits.fill(-(self.labels as f32).ln());
            } else if let Some(logit) = logits.get_mut(label as usize) {
                *logit = given;
            } else {
                let (point, count) = (self.grid.index(strip, offset), self.labels);
                let problem =
                    format!("is {label} at {point:?}, but must be below {count} or the ignore value");
                return Err(Error::invalid("labels", problem));
            }
        }
        Ok(())
    }
}

/// The logarithm of a positive normal number, in a form that compiles to SIMD.
#[inline(always)]
fn ln(x: f32) -> f32 {
    // x = mantissa · 2^exponent with the mantissa in √½..√2, where four terms of the series of artanh suffice.
    let exponent = (x.to_bits() as i32 - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((x.to_bits() as i32 - (exponent << 23)) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let s2 = s * s;
    s * (2.0 + s2 * (2.0 / 3.0 + s2 * (2.0 / 5.0 + s2 * (2.0 / 7.0))))
        + exponent as f32 * std::f32::consts::LN_2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ln_matches_the_standard_library() {
        for x in (1..=100_100).map(|step| step as f32 * Unary::MIN_PROBABILITY) {
            assert!((ln(x) - x.ln()).abs() < 2e-6, "ln({x}) = {}", ln(x));
        }
    }
}
