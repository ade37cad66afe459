//! Finds the seeds of two rooms whose dividing wall has a door in it.

use genseg::ndarray::Array2;
use genseg::seeds::{GeneratorParams, SeedGenerator};
use genseg::{Run, Threads};

fn main() -> genseg::Result<()> {
    // The wall runs down column 30, and is open between rows 14 and 26.
    let distance = Array2::from_shape_fn((40, 60), |(y, x)| {
        let along = (6.0 - (y as f32 - 20.0).abs()).max(0.0);
        (x as f32 - 30.0).hypot(along)
    });
    let threads = Threads::new(0)?;
    let run = Run::new(&threads);

    let seeds = SeedGenerator::new(GeneratorParams::default())?.generate(distance.view(), None, &run)?;
    println!("seeds with erosion: {}", seeds.count());

    let mut params = GeneratorParams::default();
    params.radii.clear();
    let seeds = SeedGenerator::new(params)?.generate(distance.view(), None, &run)?;
    println!("seeds without: {}", seeds.count());
    Ok(())
}
