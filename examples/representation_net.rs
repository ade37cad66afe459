//! Runs the network alone, and looks at its three outputs.
//!
//! `cargo run --release --example representation_net -- examples/sample.jpg`

use genseg::net::{NetOptions, RepresentationNet};
use genseg::{Run, Threads, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let photograph = std::env::args_os().nth(1).ok_or("usage: representation_net PHOTOGRAPH")?;
    let threads = Threads::new(0)?;
    let run = Run::new(&threads);
    let net = RepresentationNet::load("fast", &NetOptions::default(), &run)?;
    let representation = net.represent(io::read_image(photograph)?.view(), &run)?;

    let (rows, columns, channels) = representation.embedding().values().dim();
    println!("the embedding has {channels} channels for each of {columns}×{rows} cells");
    let on_edges = representation.edges().iter().filter(|&&strength| strength > 0.5).count();
    println!("{on_edges} pixels lie on an edge");
    let deepest = representation.distance().fold(0f32, |deepest, &distance| deepest.max(distance));
    println!("no pixel is more than {deepest:.0} pixels from a boundary");
    Ok(())
}
