//! Finds the objects in a photograph, and writes a picture of them.
//!
//!     cargo run --release --example detect -- photo.jpg objects.png

use genseg::io::{read_image, write_rgb_png};
use genseg::net::{NetOptions, RepresentationNet};
use genseg::proposals::SceneBuilder;
use genseg::sds::{Detector, DetectorParams, builtin_weights};
use genseg::viz::overlay_detections;
use genseg::{Run, Threads};

fn main() -> genseg::Result<()> {
    let mut args = std::env::args().skip(1);
    let image = read_image(args.next().unwrap_or("examples/sample.jpg".into()))?;
    let threads = Threads::new(0)?;
    let run = Run::new(&threads);

    let network = RepresentationNet::load(SceneBuilder::MODEL, &NetOptions::default(), &run)?;
    let scene = SceneBuilder::new(network.into())?.build(image.view(), &run)?;
    let mut params = DetectorParams::default();
    params.min_score = 0.4;
    let detector = Detector::from_weights(&builtin_weights()?, params)?;

    for proposal in detector.proposer().propose(&scene, 3, &run)? {
        println!("proposal {:.2} {:?}", proposal.score, proposal.mask.bounds());
    }
    let detections = detector.detect(&scene, &run)?;
    for found in &detections {
        println!("{} {:.2} {:?}", detector.classes()[found.class].name, found.score, found.mask.bounds());
    }
    let picture = overlay_detections(&detections, detector.classes(), image.view(), &threads)?;
    args.next().map_or(Ok(()), |path| write_rgb_png(path.as_ref(), picture.view()))
}
