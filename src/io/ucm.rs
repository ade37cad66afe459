//! Contour map files.
