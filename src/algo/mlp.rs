//! A small classifier.
