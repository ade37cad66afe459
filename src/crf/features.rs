//! Reads a kernel's features, in sigmas, a strip at a time.

use ndarray::{ArrayView2, Zip};

use super::grid::{Channels, PointArray};
use super::tiling::{STRIP, Strip};
use super::{Grid, Guide, Kernel};
use crate::kernels::simd::dispatch;
use crate::{Error, Result};

/// One quantity for every point of a strip. Whole arrays are processed whatever the strip's length.
pub(super) type Lane<T = f32> = [T; STRIP];

pub(super) struct Features<'a> {
    grid: Grid,
    positions: Vec<Position>,
    guide: Option<Values<'a>>,
    guide_name: &'static str,
    guide_sigmas: Vec<f32>,
}

struct Position {
    /// The index into [`Strip::origin`].
    axis: usize,
    sigmas_per_step: f32,
}

enum Values<'a> {
    U8(PointArray<'a, u8>),
    U16(PointArray<'a, u16>),
    F32(PointArray<'a, f32>),
}

impl<'a> Features<'a> {
    pub fn new(grid: Grid, kernel: &'a Kernel<'_>) -> Result<Self> {
        let positions = positions(&grid, kernel)?;
        let (name, sigma_name) =
            if positions.is_empty() { ("features", "sigmas") } else { ("guide", "guide_sigmas") };
        let mut features = Self { grid, positions, guide: None, guide_name: name, guide_sigmas: Vec::new() };
        if let Some((guide, sigmas)) = &kernel.guide {
            let guide = match guide {
                Guide::U8(values) => Values::U8(grid.cover(name, values.view(), Channels::Optional)?),
                Guide::U16(values) => Values::U16(grid.cover(name, values.view(), Channels::Optional)?),
                Guide::F32(values) => Values::F32(grid.cover(name, values.view(), Channels::Optional)?),
            };
            let channels = match &guide {
                Values::U8(values) => values.channels(),
                Values::U16(values) => values.channels(),
                Values::F32(values) => values.channels(),
            };
            let most = Kernel::MAX_FEATURES - features.positions.len();
            if channels > most {
                return Err(Error::invalid(
                    name,
                    format!("has {channels} channels, above the limit of {most}"),
                ));
            }
            features.guide = Some(guide);
            features.guide_sigmas = sigmas.for_each_of(sigma_name, channels)?;
        }
        Ok(features)
    }

    pub fn count(&self) -> usize {
        self.positions.len() + self.guide_sigmas.len()
    }

    /// Fills a lane for each feature.
    pub fn read(&self, strip: &Strip, lanes: &mut [Lane]) -> Result<()> {
        let (position_lanes, guide_lanes) = lanes.split_at_mut(self.positions.len());
        match &self.guide {
            Some(Values::U8(values)) => transpose(values.strip(strip), guide_lanes),
            Some(Values::U16(values)) => transpose(values.strip(strip), guide_lanes),
            Some(Values::F32(values)) => transpose(values.strip(strip), guide_lanes),
            None => {}
        }
        dispatch!(|simd| {
            for (lane, position) in position_lanes.iter_mut().zip(&self.positions) {
                let (first, advance) = (strip.origin[position.axis] as f32, f32::from(position.axis == 2));
                for (offset, feature) in (0_i32..).zip(lane) {
                    *feature = (first + advance * offset as f32) * position.sigmas_per_step;
                }
            }
            for (channel, (lane, &sigma)) in guide_lanes.iter_mut().zip(&self.guide_sigmas).enumerate() {
                let (lane, most) = (&mut lane[..strip.len], (Kernel::MAX_FEATURE * sigma).min(f32::MAX));
                if !lane.iter().fold(true, |all, value| all & (value.abs() <= most)) {
                    return Err(self.blame(strip, channel, lane, most));
                }
                for value in lane {
                    *value /= sigma;
                }
            }
            Ok(())
        })
    }

    #[cold]
    fn blame(&self, strip: &Strip, channel: usize, lane: &[f32], most: f32) -> Error {
        let offset = lane.iter().position(|value| !(-most..=most).contains(value)).expect("one is bad");
        let (value, sigma) = (lane[offset], self.guide_sigmas[channel]);
        let place = format!("is {value} at {:?}, channel {channel}", self.grid.index(strip, offset));
        let problem = if value.is_finite() {
            format!(
                "{place}: more than {} times its sigma of {sigma}, too large for the lattice",
                Kernel::MAX_FEATURE
            )
        } else {
            format!("{place}, but must be finite")
        };
        Error::invalid(self.guide_name, problem)
    }
}

fn positions(grid: &Grid, kernel: &Kernel<'_>) -> Result<Vec<Position>> {
    const NAME: &str = "spatial_sigmas";
    let Some(sigmas) = &kernel.spatial_sigmas else { return Ok(Vec::new()) };
    let axes = grid.shape().len();
    if axes == 1 {
        return Err(Error::invalid(
            NAME,
            "needs an image or a volume; give points their positions as features",
        ));
    }
    let mut positions = Vec::new();
    for (axis, sigma) in sigmas.for_each_of(NAME, axes)?.into_iter().enumerate() {
        let sigmas_per_step = grid.spacing()[axis] / sigma;
        let span = sigmas_per_step * grid.shape()[axis] as f32;
        if span > Kernel::MAX_FEATURE {
            let most = Kernel::MAX_FEATURE;
            let problem =
                format!("is {sigma}, so axis {axis} spans over {most} sigmas, too large for the lattice");
            return Err(Error::invalid(NAME, problem));
        }
        positions.push(Position { axis: axis + 3 - axes, sigmas_per_step });
    }
    // The order of the features turns the lattice, and so changes its small errors. Images take the paper's
    // order, x before y, so that results match other implementations closely.
    if axes == 2 {
        positions.reverse();
    }
    Ok(positions)
}

fn transpose<T: Copy + Into<f32>>(values: ArrayView2<'_, T>, lanes: &mut [Lane]) {
    for (channel, lane) in values.columns().into_iter().zip(lanes) {
        Zip::from(&mut lane[..channel.len()])
            .and(channel)
            .for_each(|feature, &value| *feature = value.into());
    }
}
