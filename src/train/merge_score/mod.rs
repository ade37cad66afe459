//! Fits the hierarchy's merge score.
