//! Segments a photograph, and cuts its hierarchy again at no further cost.
//!
//! `cargo run --release --example segment -- examples/sample.jpg overlay.png`

use genseg::net::NetOptions;
use genseg::segmenter::{Segmenter, SegmenterParams};
use genseg::{Run, Threads, io, viz};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, photograph, overlay] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: segment PHOTOGRAPH OVERLAY.png".into());
    };
    let threads = Threads::new(0)?;
    let run = Run::new(&threads);
    let segmenter = Segmenter::load("fast", &NetOptions::default(), SegmenterParams::default(), &run)?;

    let image = io::read_image(photograph)?;
    let hierarchy = segmenter.hierarchy(image.view(), &run)?;
    for level in [0.25, 0.5, 0.75] {
        println!("level {level}: {} regions", hierarchy.cut(level)?.labels().count());
    }

    let labels = hierarchy.cut_to(12)?.into_labels();
    io::write_rgb_png(overlay.as_ref(), viz::overlay(&labels, image.view(), &threads)?.view())?;
    Ok(())
}
