use std::ops::Range;

use super::numbering::Numbering;
use super::simplex::Simplices;
use crate::Result;
use crate::crf::features::Features;
use crate::crf::rows::Corner;
use crate::crf::tiling::{GROUP, STRIP, Tile};

/// The part of a lattice that one tile touches. It numbers its vertices on its own, so tiles are built and
/// splatted without sharing anything.
pub struct Patch {
    /// Before each strip and after the last, how many vertices have appeared.
    seen: Vec<usize>,
    /// The key of each vertex, until the lattice has numbered them.
    pub(super) keys: Vec<u64>,
    /// The lattice's number for each vertex.
    pub(super) vertices: Vec<u32>,
}

impl Patch {
    /// Also fills in the tile's `[group, corner]` `corners`. They start as zeros, and the points that only fill up
    /// a group keep those.
    pub fn new(features: &Features<'_>, tile: &Tile, corners: &mut [Corner]) -> Result<Self> {
        let per_point = features.count() + 1;
        let mut lanes = vec![[0.0; STRIP]; features.count()];
        let mut simplices = Simplices::new(features.count());
        let mut numbering = Numbering::new(tile.groups.len() * GROUP / 4, 8);
        let mut seen = vec![0];
        for strip in &tile.strips {
            features.read(strip, &mut lanes)?;
            simplices.locate(&lanes);
            let groups =
                &mut corners[strip.first_group * per_point..][..strip.len.div_ceil(GROUP) * per_point];
            for (corner, (keys, weights)) in simplices.keys.iter().zip(&mut simplices.weights).enumerate() {
                let mut vertices = [0; STRIP];
                numbering.number_all(&keys[..strip.len], &mut vertices);
                weights[strip.len..].fill(0);
                let values = vertices.as_chunks().0.iter().zip(weights.as_chunks().0);
                for (group, (&vertices, &weights)) in groups.chunks_exact_mut(per_point).zip(values) {
                    group[corner] = [vertices, weights];
                }
            }
            seen.push(numbering.keys().len());
        }
        Ok(Self { seen, keys: numbering.into_keys(), vertices: Vec::new() })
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
}
