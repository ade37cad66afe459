//! Resizing images and maps.
