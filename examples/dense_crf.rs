//! Snaps a rough mask, here an ellipse in the middle of the photograph, to the photograph's edges.
//!
//! `cargo run --release --example dense_crf -- examples/sample.jpg cutout.png`

use std::path::PathBuf;

use genseg::crf::{DenseCrf, Grid, Kernel, Unary};
use genseg::io::{read_image, write_rgb_png};
use genseg::ndarray::{Array2, Array3};
use genseg::{Run, Threads};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [input, output] = &paths[..] else { return Err("usage: dense_crf IMAGE CUTOUT.png".into()) };
    let image = read_image(input)?;
    let (size, photo) = (image.view().size(), image.view().to_rgb8()?);

    // In real use, this is a network's output.
    let foreground = Array2::from_shape_fn(size.shape(), |(y, x)| {
        let radius = (y as f32 / size.height as f32 - 0.5).hypot(x as f32 / size.width as f32 - 0.5);
        if radius < 0.35 { 0.8 } else { 0.2 }
    });

    let threads = Threads::new(0)?;
    let run = Run::new(&threads);
    let crf = DenseCrf::new(Grid::image(size), &Kernel::defaults(photo.view()), &run)?;
    let labels = crf.labels(&Unary::foreground(foreground.view()), DenseCrf::DEFAULT_ITERATIONS, &run)?;

    let changed = labels.iter().zip(&foreground).filter(|&(&label, &p)| (label == 1) != (p > 0.5)).count();
    println!("{changed} of {} pixels changed sides", size.area());
    let cutout = Array3::from_shape_fn(
        photo.dim(),
        |(y, x, c)| if labels[[y, x]] == 1 { photo[[y, x, c]] } else { 255 },
    );
    Ok(write_rgb_png(output, cutout.view())?)
}
