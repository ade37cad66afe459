//! SIMD building blocks of the networks, on plain slices.

pub(crate) mod simd;
