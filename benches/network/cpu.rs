//! A pass on two threads: its outputs against PyTorch's, and its time against a peer's for the frozen trunk alone.

use genseg::ndarray::ArrayD;
use genseg::net::Device;
use genseg::{ImageView, Result, Run, Threads};

use crate::{Bench, SMALL, common, outputs, relative_error};

/// The relative error allowed against PyTorch in single precision.
const TOLERANCE: f32 = 5e-3;

pub fn report(bench: &Bench) -> Result<()> {
    let trunk: Option<(String, f64)> = bench.peer("cpu");
    let read = |name: &str| std::fs::read(bench.folder.join(name)).expect("the file was written");
    let (threads, rgb) = (Threads::new(2)?, read("rgb"));
    let (run, image) = (Run::new(&threads), ImageView::rgb(&rgb, SMALL)?);
    let net = bench.load(Device::Cpu, false, &run)?;
    let found = net.represent(image, &run)?;
    let expected = [0, 1, 2].map(|index| {
        let values = bytemuck::pod_collect_to_vec(&read(&format!("output{index}")));
        ArrayD::from_shape_vec(outputs(&found)[index].shape(), values).expect("the peer's shapes are ours")
    });
    let error = relative_error(&found, expected.each_ref().map(|values| values.view()));
    println!("`{}` is off PyTorch by {error:.1e}", bench.model);
    assert!(error <= TOLERANCE, "that is more than {TOLERANCE}");
    if let Some((peer, theirs)) = trunk {
        let ours = common::median_ms(9, || net.represent(image, &run).expect("the network runs"));
        println!(
            "All of it takes {ours:.0} ms, and its trunk in {peer} {theirs:.0} ms: {:.2}×",
            theirs / ours
        );
    }
    Ok(())
}
