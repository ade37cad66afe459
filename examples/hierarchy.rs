//! Builds a hierarchy from a photograph's colours alone, cuts it, and grows a selection from its centre.
//!
//! `cargo run --release --example hierarchy -- examples/sample.jpg`

use genseg::hierarchy::{Hierarchy, HierarchyBuilder, HierarchyParams, Source};
use genseg::io::read_image;
use genseg::{Run, Threads};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let image = read_image(std::env::args_os().nth(1).ok_or("usage: hierarchy IMAGE")?)?;
    let mut params = HierarchyParams::default();
    params.min_size = 100;
    let threads = Threads::new(0)?;
    let hierarchy = HierarchyBuilder::new(params)?.build(Source::image(image.view()), &Run::new(&threads))?;

    for level in [0.0, 0.25, Hierarchy::DEFAULT_LEVEL, 0.75, 1.0] {
        println!("level {level:.2}: {} regions", hierarchy.cut(level)?.labels().count());
    }

    let size = hierarchy.size();
    let mut selected = hierarchy.chain(size.width / 2, size.height / 2)?[0];
    loop {
        let region = hierarchy.region(selected)?;
        println!("selected {} pixels in {:?}", region.area, region.bounds);
        if region.parent.is_none() {
            return Ok(());
        }
        selected = hierarchy.grow(selected)?;
    }
}
