//! The networks on CUDA: beside PyTorch, against the CPU's outputs, and with the GPU's memory full.

use std::collections::BTreeMap;

use genseg::net::{Device, RepresentationNet};
use genseg::{Error, ImageView, Result, Run, Size, Threads};

use crate::{Bench, SMALL, common, outputs, photograph, relative_error};

const LARGE: Size = Size { width: 1920, height: 1080 };

pub fn table(bench: &Bench) -> Result<()> {
    let threads = Threads::new(0)?;
    let (run, rgb) = (Run::new(&threads), photograph(SMALL)?);
    let image = ImageView::rgb(&rgb, SMALL)?;
    let expected = bench.load(Device::Cpu, false, &run)?.represent(image, &run)?;
    let theirs: BTreeMap<String, f64> = bench.peer("cuda");
    println!(
        "\n| Model | Precision, size, batch | genseg, ms | PyTorch, ms | Ratio | Off the CPU by |\n|---|---|---|---|---|---|"
    );
    for (precision, half, tolerance) in [("f32", false, 1e-3), ("f16", true, 5e-2)] {
        let net = bench.load(Device::Cuda(0), half, &run)?;
        let error = relative_error(&net.represent_batch(&[image; 2], &run)?[1], outputs(&expected));
        for (size, batch) in [(SMALL, 1), (SMALL, 16), (LARGE, 1), (LARGE, 16)] {
            let rgb = photograph(size)?;
            let images = vec![ImageView::rgb(&rgb, size)?; batch];
            let runs = if batch * size.width > 2000 { 3 } else { 15 };
            let ours =
                common::median_ms(runs, || net.represent_batch(&images, &run).expect("the network runs"));
            let case = format!("{precision} {size} {batch}");
            let (model, theirs) = (&bench.model, theirs[&case]);
            println!("| `{model}` | {case} | {ours:.2} | {theirs:.2} | {:.2} | {error:.1e} |", theirs / ours);
        }
        assert!(error <= tolerance, "{precision} is off by {error}, more than {tolerance}");
        survives_a_full_gpu(&net, &run)?;
    }
    Ok(())
}

fn survives_a_full_gpu(net: &RepresentationNet, run: &Run<'_>) -> Result<()> {
    let rgb = photograph(LARGE)?;
    let image = ImageView::rgb(&rgb, LARGE)?;
    let before = net.represent(image, run)?;
    let device = candle_core::Device::new_cuda(0)?;
    let mut ballast = Vec::new();
    for bytes in [1 << 30, 1 << 24] {
        ballast.extend(std::iter::from_fn(|| {
            candle_core::Tensor::zeros(bytes, candle_core::DType::U8, &device).ok()
        }));
    }
    let refused = net.represent(image, run).err();
    assert!(matches!(refused, Some(Error::OutOfMemory(_))), "a full GPU gave {refused:?}");
    drop(ballast);
    device.synchronize()?;
    assert!(net.represent(image, run)? == before, "the result changed after running out of memory");
    Ok(())
}
