//! An image in, regions out.
