//! What a network sees, from ours or from the host's own.

use ndarray::Array2;

use super::array::GensegArray;
use super::pointers::{answer, create, free, optional, required};
use super::status::GensegStatus;
use crate::{Embedding, Representation};

/// What a network sees in an image.
pub struct GensegRepresentation(pub(super) Representation);

/// The contents of a representation, as packed floats.
#[repr(C)]
pub struct GensegMaps {
    /// [row][column][channel]: a vector for each cell. Vectors of one region lie close together.
    embedding: GensegArray,
    /// The side of a cell in pixels. An image of H rows has ceil(H / cell_size) rows of cells.
    cell_size: usize,
    /// [row][column]: each pixel's distance to the nearest boundary, in pixels.
    distance: GensegArray,
    /// [row][column]: from 0 to 1, the strength of a boundary through each pixel's lower right corner.
    edges: GensegArray,
}

/// Copies floats of your own, which are as in `GensegMaps`. A null `distance` stands for zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_representation_new(
    embedding: *const GensegArray,
    cell_size: usize,
    distance: *const GensegArray,
    edges: *const GensegArray,
    out: *mut *mut GensegRepresentation,
) -> GensegStatus {
    create(out, || {
        let embedding =
            Embedding::new(required("embedding", embedding)?.view("embedding")?.to_owned(), cell_size)?;
        let edges: Array2<f32> = required("edges", edges)?.view("edges")?.to_owned();
        let distance = match optional("distance", distance)? {
            Some(distance) => distance.view("distance")?.to_owned(),
            None => Array2::zeros(edges.dim()),
        };
        Representation::new(embedding, distance, edges).map(GensegRepresentation)
    })
}

/// Lends the maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_representation_maps(
    representation: *const GensegRepresentation,
    out: *mut GensegMaps,
) -> GensegStatus {
    answer(out, || {
        let seen = &required("representation", representation)?.0;
        Ok(GensegMaps {
            embedding: GensegArray::of(seen.embedding().values()),
            cell_size: seen.embedding().stride(),
            distance: GensegArray::of(seen.distance()),
            edges: GensegArray::of(seen.edges()),
        })
    })
}

/// Frees a representation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_representation_free(representation: *mut GensegRepresentation) {
    free(representation);
}
