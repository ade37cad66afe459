//! The two pictures of an embedding in section 3.3 of the DGS paper.

use ndarray::{Array3, ArrayView2, Axis, s};

use super::paint::tint;
use super::tsne::tsne;
use crate::algo::pca::project;
use crate::{Embedding, LabelMap, Representation, Result, Run};

/// The scatter plot shows at most so many cells.
const POINTS: usize = 1200;
const PLOT_SIDE: usize = 640;
const DOT_RADIUS: usize = 3;

/// The embedding's three principal components as red, green and blue, `[row, column, 3]` at the image's size.
pub fn pca_colours(representation: &Representation) -> Array3<u8> {
    let (embedding, size) = (representation.embedding(), representation.size());
    let mut colours = project(cells(embedding), 3);
    for mut component in colours.columns_mut() {
        let spread = component.std(0.0).max(1e-20);
        component.mapv_inplace(|value| 128.0 + 127.0 * (0.6 * value / spread).tanh());
    }
    let (stride, columns) = (embedding.stride(), embedding.values().dim().1);
    Array3::from_shape_fn((size.height, size.width, 3), |(y, x, at)| {
        colours[[y / stride * columns + x / stride, at]] as u8
    })
}

/// A t-SNE scatter plot, 640×640×3, of about a thousand cells on a regular grid.
///
/// Each has the colour that [`overlay`](super::overlay) gives its region in `regions`, a map of the same image at
/// any size, or grey if it has none.
///
/// # Errors
/// [`Error::Invalid`](crate::Error::Invalid) if `regions` is empty; [`Error::Cancelled`](crate::Error::Cancelled).
pub fn tsne_scatter(embedding: &Embedding, regions: &LabelMap, run: &Run<'_>) -> Result<Array3<u8>> {
    regions.size().require_usable("regions")?;
    let (rows, columns, _) = embedding.values().dim();
    let step =
        (1..).find(|&step| rows.div_ceil(step) * columns.div_ceil(step) <= POINTS).expect("a step fits");
    let chosen: Vec<_> =
        (0..rows * columns).filter(|cell| cell / columns % step == 0 && cell % columns % step == 0).collect();
    let mut points = tsne(cells(embedding).select(Axis(0), &chosen).view(), run)?;
    for mut axis in points.columns_mut() {
        let (low, high) = axis.fold((f32::MAX, f32::MIN), |(low, high), &at| (low.min(at), high.max(at)));
        axis.mapv_inplace(|at| (0.03 + 0.94 * (at - low) / (high - low).max(1e-20)) * PLOT_SIDE as f32);
    }
    let mut picture = Array3::from_elem((PLOT_SIDE, PLOT_SIDE, 3), 24);
    for (cell, point) in chosen.into_iter().zip(points.rows()) {
        let centre = |at: usize, cells: usize, pixels: usize| (2 * at + 1) * pixels / (2 * cells);
        let (height, width) = regions.size().shape();
        let label =
            regions.view()[[centre(cell / columns, rows, height), centre(cell % columns, columns, width)]];
        let colour = if label == LabelMap::NONE { [128; 3] } else { tint(label as usize) };
        let [x, y] = [0, 1].map(|axis| (point[axis] as usize).saturating_sub(DOT_RADIUS));
        let mut square = picture.slice_mut(s![y..=y + 2 * DOT_RADIUS, x..=x + 2 * DOT_RADIUS, ..]);
        for ((y, x, at), sample) in square.indexed_iter_mut() {
            if y.abs_diff(DOT_RADIUS).pow(2) + x.abs_diff(DOT_RADIUS).pow(2) <= DOT_RADIUS.pow(2) + 1 {
                *sample = colour[at];
            }
        }
    }
    Ok(picture)
}

/// A row for each cell.
fn cells(embedding: &Embedding) -> ArrayView2<'_, f32> {
    let (rows, columns, channels) = embedding.values().dim();
    embedding.values().into_shape_with_order((rows * columns, channels)).expect("row-major")
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::Threads;

    #[test]
    fn two_halves_get_two_colours_and_two_clusters() {
        let values = Array3::from_shape_fn((8, 12, 4), |(y, x, at)| {
            f32::from((x >= 6) == (at == 0)) + 0.001 * (y * x * at) as f32
        });
        let zeros = || Array2::zeros((15, 24));
        let representation =
            Representation::new(Embedding::new(values, 2).unwrap(), zeros(), zeros()).unwrap();
        let red: Array2<u8> = pca_colours(&representation).slice_move(s![.., .., 0]);
        assert!(red[[14, 0]].abs_diff(red[[0, 11]]) < 30 && red[[0, 11]].abs_diff(red[[0, 12]]) > 100);

        let regions = LabelMap::from_labels(Array2::from_shape_fn((3, 2), |(_, x)| x as u32).view());
        let plot = tsne_scatter(representation.embedding(), &regions, &Run::new(&Threads::single())).unwrap();
        let [first, second] = [0, 1].map(|label| {
            let has_dot = |x: &usize| {
                plot.slice(s![.., *x, ..]).rows().into_iter().any(|pixel| pixel.to_vec() == tint(label))
            };
            (0..PLOT_SIDE).filter(has_dot).collect::<Vec<_>>()
        });
        assert!(!first.is_empty() && !second.is_empty());
        assert!(first.last() < second.first() || second.last() < first.first());
    }

    #[test]
    fn a_single_cell_or_a_flat_embedding_still_gives_a_plot() {
        let regions = LabelMap::from_labels(Array2::zeros((1, 1)).view());
        for side in [1, 7] {
            let embedding = Embedding::new(Array3::ones((side, side, 1)), 4).unwrap();
            let plot = tsne_scatter(&embedding, &regions, &Run::new(&Threads::single())).unwrap();
            assert!(plot.iter().any(|&sample| sample == tint(0)[0]));
        }
    }
}
