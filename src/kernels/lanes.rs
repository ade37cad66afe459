//! Moves vectors to and from slices whose length need not be a multiple of the vector's.
#![allow(unsafe_code, reason = "pulp's safe partial loads are indirect calls, which spill every register")]

use pulp::{MemMask, Simd};

/// The positions in a slice that one vector covers: as many as it has lanes, or fewer at the slice's end.
#[derive(Clone, Copy)]
pub(super) struct Lanes<S> {
    simd: S,
    start: usize,
    count: usize,
}

impl<S: Simd> Lanes<S> {
    /// Up to `count` positions from `start` on.
    #[inline(always)]
    pub(super) fn new(simd: S, start: usize, count: usize) -> Self {
        Self { simd, start, count: count.min(S::F32_LANES) }
    }

    /// The same lanes, `offset` positions further on. An offset that has wrapped below zero moves them back.
    #[inline(always)]
    pub(super) fn at(self, offset: usize) -> Self {
        Self { start: self.start.wrapping_add(offset), ..self }
    }

    /// All the lanes of this vector.
    #[inline(always)]
    pub(super) fn whole(self) -> Self {
        Self { count: S::F32_LANES, ..self }
    }

    #[inline(always)]
    fn fits(self, values: &[f32]) -> bool {
        self.start < (values.len() + 1).saturating_sub(self.count)
    }

    #[inline(always)]
    fn mask(self) -> MemMask<S::m32s> {
        // Rebuilding the mask drops pulp's function pointers, and leaves plain masked moves.
        MemMask::new(self.simd.mask_between_m32s(0, self.count as u32).mask())
    }

    /// `vector` in the covered lanes, and `filler` in the others.
    #[inline(always)]
    pub(super) fn or(self, vector: S::f32s, filler: f32) -> S::f32s {
        if self.count == S::F32_LANES {
            return vector;
        }
        self.simd.select_f32s(self.mask().mask(), vector, self.simd.splat_f32s(filler))
    }

    /// Reads the covered values; the other lanes are zero.
    #[inline(always)]
    pub(super) fn load(self, values: &[f32]) -> S::f32s {
        assert!(self.fits(values));
        self.load_or_zero(values)
    }

    /// [`Self::load`], as if `values` had zeros before and after it.
    #[inline(always)]
    pub(super) fn load_or_zero(self, values: &[f32]) -> S::f32s {
        // SAFETY: the covered positions lie in the slice.
        if self.fits(values) { unsafe { self.read(values.as_ptr()) } } else { self.simd.splat_f32s(0.0) }
    }

    /// Overwrites the covered values.
    #[inline(always)]
    pub(super) fn store(self, values: &mut [f32], vector: S::f32s) {
        assert!(self.fits(values));
        self.store_or_skip(values, vector);
    }

    /// [`Self::store`], unless the covered values lie beyond the slice.
    #[inline(always)]
    pub(super) fn store_or_skip(self, values: &mut [f32], vector: S::f32s) {
        if self.fits(values) {
            // SAFETY: the covered positions lie in the slice.
            unsafe { self.write(values.as_mut_ptr(), vector) };
        }
    }

    /// Adds to the covered values.
    #[inline(always)]
    pub(super) fn add(self, values: &mut [f32], vector: S::f32s) {
        self.store(values, self.simd.add_f32s(self.load(values), vector));
    }

    /// # Safety
    /// The covered positions must be readable, counted from `values`.
    #[inline(always)]
    pub(super) unsafe fn read(self, values: *const f32) -> S::f32s {
        // SAFETY: both branches touch `count` values, which the caller vouches for.
        unsafe {
            let first = values.add(self.start);
            if self.count == S::F32_LANES {
                first.cast::<S::f32s>().read_unaligned()
            } else {
                self.simd.mask_load_ptr_f32s(self.mask(), first)
            }
        }
    }

    /// # Safety
    /// The covered positions must be writable, counted from `values`.
    #[inline(always)]
    pub(super) unsafe fn write(self, values: *mut f32, vector: S::f32s) {
        // SAFETY: both branches touch `count` values, which the caller vouches for.
        unsafe {
            let first = values.add(self.start);
            if self.count == S::F32_LANES {
                first.cast::<S::f32s>().write_unaligned(vector);
            } else {
                self.simd.mask_store_ptr_f32s(self.mask(), first, vector);
            }
        }
    }
}

/// Runs a block for the [`Lanes`] that tile `0..len`. Whole vectors get their own copy of it, free of masks.
macro_rules! for_lanes {
    ($lanes:ident in $simd:ident, $len:expr => $body:block) => {{
        let (len, width) = ($len, $crate::kernels::lanes::width($simd));
        for index in 0..len / width {
            let $lanes = $crate::kernels::lanes::Lanes::new($simd, index * width, width);
            $body
        }
        if len % width > 0 {
            let $lanes = $crate::kernels::lanes::Lanes::new($simd, len - len % width, len % width);
            $body
        }
    }};
}
pub(super) use for_lanes;

/// The number of values in a vector.
#[inline(always)]
pub(super) fn width<S: Simd>(_: S) -> usize {
    S::F32_LANES
}
