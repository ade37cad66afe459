use std::ops::Range;

use super::numbering::Numbering;
use super::simplex::Simplices;
use crate::Result;
use crate::crf::features::Features;
use crate::crf::rows::Corner;
use crate::crf::tiling::{STRIP, Tile};

/// The part of a lattice that one tile touches. It numbers its vertices on its own, so tiles are built and
/// splatted without sharing anything.
pub struct Patch {
    /// `[point, corner]`.
    corners: Vec<Corner>,
    corners_per_point: usize,
    /// Before each strip and after the last, how many vertices have appeared.
    seen: Vec<usize>,
    /// The key of each vertex, until the lattice has numbered them.
    pub(super) keys: Vec<u64>,
    /// The lattice's number for each vertex.
    pub(super) vertices: Vec<u32>,
}

impl Patch {
    pub fn new(features: &Features<'_>, tile: &Tile) -> Result<Self> {
        let corners_per_point = features.count() + 1;
        let mut lanes = vec![[0.0; STRIP]; features.count()];
        let mut simplices = Simplices::new(features.count());
        let mut numbering = Numbering::new(tile.len / 4, 8);
        let mut corners = Vec::with_capacity(tile.len * corners_per_point);
        let mut seen = vec![0];
        for strip in &tile.strips {
            features.read(strip, &mut lanes)?;
            simplices.locate(&lanes);
            let start = corners.len();
            corners.resize(start + strip.len * corners_per_point, Corner::default());
            for (point, corners) in (0..STRIP).zip(corners[start..].chunks_exact_mut(corners_per_point)) {
                for ((corner, keys), weights) in
                    corners.iter_mut().zip(&simplices.keys).zip(&simplices.weights)
                {
                    *corner = Corner { vertex: numbering.number(keys[point]), weight: weights[point] };
                }
            }
            seen.push(numbering.keys().len());
        }
        Ok(Self { corners, corners_per_point, seen, keys: numbering.into_keys(), vertices: Vec::new() })
    }

    pub fn vertex_count(&self) -> usize {
        self.seen[self.seen.len() - 1]
    }

    /// The lattice's number for each vertex.
    pub fn vertices(&self) -> &[u32] {
        &self.vertices
    }

    /// The vertices that appear first in the strip with this number.
    pub fn new_vertices(&self, strip: usize) -> Range<usize> {
        self.seen[strip]..self.seen[strip + 1]
    }

    /// The corners of these points of the tile, `[point, corner]`.
    pub fn corners(&self, points: Range<usize>) -> &[Corner] {
        &self.corners[points.start * self.corners_per_point..points.end * self.corners_per_point]
    }
}
