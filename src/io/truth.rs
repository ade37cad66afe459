//! Ground truth files.
