use std::ops::{Deref, DerefMut};

use super::Layout;
use crate::{Error, Result};

/// Rows that start on a cache line, so that no vector straddles two.
pub struct Table {
    values: Vec<f32>,
    start: usize,
    len: usize,
}

impl Table {
    pub fn zeroed(rows: usize, layout: &Layout) -> Result<Self> {
        const LINE: usize = 64;
        let len = rows * layout.width();
        let values: Vec<f32> = zeroed(len + LINE / size_of::<f32>())?;
        let start = values.as_ptr().addr().wrapping_neg() % LINE / size_of::<f32>();
        Ok(Self { values, start, len })
    }
}

impl Deref for Table {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[self.start..][..self.len]
    }
}

impl DerefMut for Table {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[self.start..][..self.len]
    }
}

/// Zeros whose pages are first touched by the threads that use them.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::OutOfMemory(format!("the CRF asked for {len} values at once")))
}
