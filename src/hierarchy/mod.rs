//! A tree of regions, from fine to coarse.
