//! SIMD building blocks of the networks, on plain slices.
