use std::fmt;

use crate::{Error, Result};

/// The extent of a grid, shown as width×height.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Columns.
    pub width: usize,
    /// Rows.
    pub height: usize,
}

impl Size {
    /// A size from its width and height, in that order.
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }

    /// The size of an array whose first two axes are row and column.
    pub(crate) fn of(shape: &[usize]) -> Self {
        Self { width: shape[1], height: shape[0] }
    }

    /// `(rows, columns)`, as ndarray wants it.
    pub fn shape(self) -> (usize, usize) {
        (self.height, self.width)
    }

    /// The number of pixels.
    pub fn area(self) -> usize {
        self.width.saturating_mul(self.height)
    }

    /// The grid of `stride`×`stride` cells that covers this one.
    pub(crate) fn in_cells(self, stride: usize) -> Self {
        Self::new(self.width.div_ceil(stride), self.height.div_ceil(stride))
    }

    /// Checks that the input `name`, of size `found`, has this size.
    pub(crate) fn require(self, name: &'static str, found: Size) -> Result<()> {
        if found == self { Ok(()) } else { Err(Error::SizeMismatch { name, found, expected: self }) }
    }

    /// Checks that there are pixels, and few enough to be numbered in 31 bits.
    pub(crate) fn require_usable(self, name: &'static str) -> Result<()> {
        match self.area() {
            0 => Err(Error::invalid(name, format!("is empty ({self})"))),
            area if area > i32::MAX as usize => {
                Err(Error::invalid(name, format!("is {self}, above the limit of {} pixels", i32::MAX)))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}", self.width, self.height)
    }
}
