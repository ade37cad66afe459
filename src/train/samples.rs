//! Images with their representations and ground truth.
