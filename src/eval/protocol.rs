use crate::{Error, Result};

/// Which measures to take. Boundary matching is most of the cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measures {
    pub(super) boundary: bool,
    pub(super) regions: bool,
}

impl Measures {
    /// All five.
    pub const ALL: Self = Self { boundary: true, regions: true };
    /// F_b alone.
    pub const BOUNDARY: Self = Self { boundary: true, regions: false };
    /// F_op, covering, PRI and VI.
    pub const REGIONS: Self = Self { boundary: false, regions: true };
}

/// How to score. The default is the protocol of BSDS500.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Protocol {
    /// Default: all.
    pub measures: Measures,
    /// Where contour maps and edge maps are cut: rising, within 0..=1. Default: 0.01, 0.02, …, 0.99.
    pub thresholds: Vec<f64>,
    /// How far apart matched boundary pixels may be, as a share of the image's diagonal. Default: 0.0075.
    pub tolerance: f64,
    /// Whether a result's boundaries are thinned before matching. Default: true.
    pub thinning: bool,
}

impl Default for Protocol {
    fn default() -> Self {
        Self { measures: Measures::ALL, thresholds: even_thresholds(99), tolerance: 0.0075, thinning: true }
    }
}

impl Protocol {
    /// The largest tolerance. Matching slows with its square, and published protocols stay below 0.03.
    pub const MAX_TOLERANCE: f64 = 0.1;

    pub(super) fn check(&self) -> Result<()> {
        if !(0.0..=Self::MAX_TOLERANCE).contains(&self.tolerance) {
            let (found, most) = (self.tolerance, Self::MAX_TOLERANCE);
            let problem = format!("is {found}, but must be a share of the diagonal between 0 and {most}");
            return Err(Error::invalid("tolerance", problem));
        }
        if let Some(stray) = self.thresholds.iter().find(|threshold| !(0.0..=1.0).contains(*threshold)) {
            return Err(Error::invalid("thresholds", format!("has {stray}, but must lie between 0 and 1")));
        }
        if self.thresholds.is_empty() || !self.thresholds.is_sorted_by(|a, b| a < b) {
            return Err(Error::invalid("thresholds", "must be one or more rising values"));
        }
        Ok(())
    }
}

/// The benchmark's list of `count` thresholds: `k / (count + 1)` for `k` in `1..=count`.
pub fn even_thresholds(count: usize) -> Vec<f64> {
    (1..=count).map(|k| k as f64 / (count + 1) as f64).collect()
}
