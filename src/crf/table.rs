//! The large buffers.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{Error, Result};

const HUGE_PAGE: usize = 2 << 20;

/// Values on pages of their own. So no vector straddles two cache lines, and the pages can be huge ones: touching
/// small pages for the first time took a fifth of a whole inference.
pub(super) struct Table<T = f32> {
    pages: MmapMut,
    len: usize,
    values: PhantomData<T>,
}

impl<T: Pod> Table<T> {
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<T>()).max(1);
        // Linux aligns only mappings of whole huge pages.
        let mapped =
            if bytes < HUGE_PAGE / 4 { Some(bytes) } else { bytes.checked_next_multiple_of(HUGE_PAGE) };
        let pages = mapped.and_then(|bytes| MmapMut::map_anon(bytes).ok()).ok_or_else(|| refused(len))?;
        // Only a hint, which systems without huge pages turn down.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Self { pages, len, values: PhantomData })
    }

    /// Consecutive parts of these `lengths`.
    pub fn split(&mut self, lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
        let mut rest = &mut **self;
        lengths.into_iter().map(|len| rest.split_off_mut(..len).expect("the parts fit the table")).collect()
    }
}

impl<T: Pod> Deref for Table<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.pages[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Table<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.pages[..self.len * size_of::<T>()])
    }
}

/// Zeros for a result, whose pages are first touched by the threads that fill them.
pub(super) fn zeroed<T: Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| refused(len))
}

fn refused(len: usize) -> Error {
    Error::OutOfMemory(format!("the CRF asked for {len} values at once"))
}
