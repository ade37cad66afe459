//! Generates a small data set unlike photographs, to try fine-tuning on: stained tissue, whose cells have faint,
//! broken walls and bold nuclei. `cargo run --release --example cells -- DIR` writes `DIR/{train,val}/{images,labels}`.

use std::path::PathBuf;

use genseg::io::{write_labels_png, write_rgb_png};
use genseg::ndarray::{Array2, Array3};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const IMAGES: usize = 20;
const SIDE: usize = 384;
/// The label of the scale bar, for `--ignore`.
const IGNORED: u32 = 255;

struct Cell {
    centre: [f32; 2],
    stain: f32,
    nucleus_radius: f32,
}

fn main() -> genseg::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or("cells".into()));
    let random = &mut ChaCha8Rng::seed_from_u64(0);
    for set in ["train", "val"] {
        for index in 0..IMAGES {
            let (rgb, labels) = tissue(random);
            write_rgb_png(&folder.join(format!("{set}/images/{index:02}.png")), rgb.view())?;
            write_labels_png(&folder.join(format!("{set}/labels/{index:02}.png")), labels.view())?;
        }
    }
    Ok(())
}

/// A warped Voronoi diagram.
fn tissue(random: &mut ChaCha8Rng) -> (Array3<u8>, Array2<u32>) {
    let cells: Vec<_> = (0..random.random_range(25..60))
        .map(|_| Cell {
            centre: [(); 2].map(|()| random.random_range(0.0..SIDE as f32)),
            stain: random.random_range(-0.04..0.04),
            nucleus_radius: random.random_range(5.0..12.0),
        })
        .collect();
    let [down, across, walls, blotches] =
        [90.0, 90.0, 35.0, 25.0].map(|wavelength| waves(wavelength, random));
    let (mut rgb, mut labels) = (Array3::zeros((SIDE, SIDE, 3)), Array2::from_elem((SIDE, SIDE), IGNORED));
    for ((y, x), label) in labels.indexed_iter_mut() {
        if (360..368).contains(&y) && (16..96).contains(&x) {
            continue;
        }
        let here = [y as f32, x as f32];
        let warped = [here[0] + 4.0 * down(here), here[1] + 4.0 * across(here)];
        let distance = |cell: &Cell| (cell.centre[0] - warped[0]).hypot(cell.centre[1] - warped[1]);
        let mut nearest: Vec<_> = cells.iter().map(distance).zip(0..).collect();
        nearest.select_nth_unstable_by(1, |a, b| a.0.total_cmp(&b.0));
        let [(own, index), (next, _)] = [nearest[0], nearest[1]];
        let cell = &cells[index as usize];
        let wall = (-((next - own) / 3.0).powi(2)).exp() * (0.12 + 0.07 * walls(here)).max(0.0);
        let nucleus = 0.5 * (cell.nucleus_radius - own).clamp(0.0, 1.0);
        let stain = 0.3 + cell.stain + 0.05 * blotches(here) + wall + nucleus;
        for (channel, absorption) in [0.6, 1.5, 0.5].into_iter().enumerate() {
            rgb[[y, x, channel]] =
                (250.0 * (-absorption * stain).exp() + random.random_range(-18.0..18.0)) as u8;
        }
        *label = index;
    }
    (rgb, labels)
}

/// A smooth random field of unit variance.
fn waves(wavelength: f32, random: &mut ChaCha8Rng) -> impl Fn([f32; 2]) -> f32 + use<> {
    let turn = std::f32::consts::TAU;
    let waves = [(); 8]
        .map(|()| [turn / wavelength, turn / wavelength, turn].map(|most| random.random_range(-most..most)));
    move |[y, x]| waves.iter().map(|[down, across, phase]| (y * down + x * across + phase).sin() / 2.0).sum()
}
