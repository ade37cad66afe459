//! The inputs on which `DenseCrf` is compared with pydensecrf2.

use genseg::io;
use genseg::ndarray::{Array3, ArrayD, Axis, s};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common;

/// The height and width of most BSDS500 photographs.
pub const SMALL: &[usize] = &[321, 481];

/// The side of the cells in which the unary favours one label.
const CELL: usize = 24;

/// The validation photographs of BSDS500.
pub fn photographs() -> impl Iterator<Item = Array3<u8>> {
    let paths = io::list_files(&common::data("bsds500/images/val")).unwrap();
    let read = |path| io::read_image(path).unwrap().view().to_rgb8().unwrap().into_owned();
    paths.into_iter().filter(|path| io::is_image_name(path)).map(read)
}

/// Photographs side by side. Enlarging one would leave less detail, and an easier lattice.
pub fn mosaic(height: usize, width: usize) -> ArrayD<u8> {
    let mut photos = photographs().filter(|photo| photo.shape()[..2] == *SMALL);
    let mut mosaic = Array3::zeros((height, width, 3));
    for mut row in mosaic.axis_chunks_iter_mut(Axis(0), SMALL[0]) {
        for mut place in row.axis_chunks_iter_mut(Axis(1), SMALL[1]) {
            let (photo, (rows, columns, _)) = (photos.next().unwrap(), place.dim());
            place.assign(&photo.slice(s![..rows, ..columns, ..]));
        }
    }
    mosaic.into_dyn()
}

/// A grey volume of noisy concentric shells.
pub fn phantom(shape: &[usize]) -> ArrayD<u8> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    ArrayD::from_shape_fn([shape, &[1]].concat(), |index| {
        let squares = (0..3).map(|axis| (index[axis] as f32 / shape[axis] as f32 - 0.5).powi(2));
        (squares.sum::<f32>().sqrt() * 9.0) as u8 % 4 * 60 + random.random_range(0..40)
    })
}

/// Noisy energies, labels first, that favour one label in each cell; so most borders have to move.
pub fn energies(shape: &[usize], labels: usize) -> ArrayD<f32> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let cells: Vec<usize> = shape.iter().map(|side| side.div_ceil(CELL)).collect();
    let cells = ArrayD::from_shape_simple_fn(cells, || random.random_range(0..labels));
    let favoured = ArrayD::from_shape_fn(shape, |mut index| {
        (0..shape.len()).for_each(|axis| index[axis] /= CELL);
        cells[index]
    });
    let mut energies = ArrayD::zeros([&[labels], shape].concat());
    for (label, mut plane) in energies.outer_iter_mut().enumerate() {
        plane.zip_mut_with(&favoured, |energy, &favoured| {
            *energy = random.random::<f32>() + if favoured == label { 0.0 } else { 3.0 };
        });
    }
    energies
}
