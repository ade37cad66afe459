//! Fits a small classifier.
