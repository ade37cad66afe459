//! Training of networks and fitting of merge scores.
