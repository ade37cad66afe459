//! Fits the seed merger.
