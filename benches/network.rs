//! Times each network beside the same graph in other runtimes: on the CPU, or with the argument `cuda` on a GPU,
//! where it also checks the outputs against the CPU's. Further arguments name models, and `TRUNK_FOLDER` the
//! DINOv2 checkpoint; without it the trunk has seeded random weights, so nothing is downloaded.

mod common;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use genseg::ndarray::ArrayViewD;
use genseg::net::{Device, MODEL_NAMES, NetOptions, RepresentationNet, find_model};
use genseg::{Error, ImageView, Representation, Result, Run, Size, Threads};

const SMALL: Size = Size { width: 481, height: 321 };
const LARGE: Size = Size { width: 1920, height: 1080 };

struct Bench<'a> {
    model: &'a str,
    trunk_folder: &'a Path,
}

fn main() -> Result<()> {
    let (mut on_gpu, mut models) = (false, Vec::new());
    for argument in std::env::args().skip(1) {
        match argument.as_str() {
            "--bench" => {}
            "cuda" => on_gpu = true,
            _ => models.push(argument),
        }
    }
    if models.is_empty() {
        models.extend(MODEL_NAMES.iter().map(ToString::to_string));
    }
    let scratch = tempfile::tempdir().expect("a scratch folder");
    let trunk_folder = std::env::var_os("TRUNK_FOLDER").map(PathBuf::from).unwrap_or_else(|| {
        common::peer::<()>("network.py", [Path::new("random-trunk"), scratch.path()]);
        scratch.path().to_owned()
    });
    for model in &models {
        let bench = Bench { model, trunk_folder: &trunk_folder };
        if on_gpu { bench.on_gpu() } else { bench.on_cpu() }?;
    }
    Ok(())
}

impl Bench<'_> {
    fn load(&self, device: Device, half: bool, run: &Run<'_>) -> Result<RepresentationNet> {
        let mut options = NetOptions::default();
        (options.device, options.half, options.trunk_folder) =
            (device, half, Some(self.trunk_folder.to_owned()));
        RepresentationNet::load(self.model, &options, run)
    }

    fn peer_times(&self, task: &str) -> Result<BTreeMap<String, f64>> {
        let file = tempfile::NamedTempFile::new().expect("a scratch file");
        std::fs::write(&file, find_model(self.model)?.to_bytes()).expect("the scratch file is writable");
        Ok(common::peer("network.py", [Path::new(task), file.path(), self.trunk_folder]))
    }

    fn on_cpu(&self) -> Result<()> {
        let threads = Threads::new(2)?;
        let (run, rgb) = (Run::new(&threads), photograph(SMALL)?);
        let (net, image) = (self.load(Device::Cpu, false, &run)?, ImageView::rgb(&rgb, SMALL)?);
        let ours = common::median_ms(15, || net.represent(image, &run).expect("the network runs"));
        println!("\n| Model | Peer | genseg, ms | Peer, ms | Ratio |\n|---|---|---|---|---|");
        for (peer, theirs) in self.peer_times("cpu")? {
            println!("| `{}` | {peer} | {ours:.1} | {theirs:.1} | {:.2} |", self.model, theirs / ours);
        }
        Ok(())
    }

    fn on_gpu(&self) -> Result<()> {
        let threads = Threads::new(0)?;
        let (run, rgb) = (Run::new(&threads), photograph(SMALL)?);
        let image = ImageView::rgb(&rgb, SMALL)?;
        let expected = self.load(Device::Cpu, false, &run)?.represent(image, &run)?;
        let theirs = self.peer_times("cuda")?;
        println!(
            "\n| Model | Precision, size, batch | genseg, ms | PyTorch, ms | Ratio | Off the CPU by |\n|---|---|---|---|---|---|"
        );
        for (precision, half, tolerance) in [("f32", false, 1e-3), ("f16", true, 5e-2)] {
            let net = self.load(Device::Cuda(0), half, &run)?;
            let error = relative_error(&net.represent_batch(&[image; 2], &run)?[1], &expected);
            for (size, batch) in [(SMALL, 1), (SMALL, 16), (LARGE, 1), (LARGE, 16)] {
                let rgb = photograph(size)?;
                let images = vec![ImageView::rgb(&rgb, size)?; batch];
                let runs = if batch * size.width > 2000 { 3 } else { 15 };
                let ours =
                    common::median_ms(runs, || net.represent_batch(&images, &run).expect("the network runs"));
                let case = format!("{precision} {size} {batch}");
                let (model, theirs) = (self.model, theirs[&case]);
                println!(
                    "| `{model}` | {case} | {ours:.2} | {theirs:.2} | {:.2} | {error:.1e} |",
                    theirs / ours
                );
            }
            assert!(error <= tolerance, "{precision} is off by {error}, more than {tolerance}");
            survives_a_full_gpu(&net, &run)?;
        }
        Ok(())
    }
}

/// The sample photograph, stretched to `size`.
fn photograph(size: Size) -> Result<Vec<u8>> {
    let sample =
        image::open("examples/sample.jpg").map_err(|cause| Error::file("examples/sample.jpg", cause))?;
    Ok(sample
        .resize_exact(size.width as u32, size.height as u32, image::imageops::Triangle)
        .into_rgb8()
        .into_raw())
}

/// The worst of the three outputs' relative errors, in the Euclidean norm.
fn relative_error(found: &Representation, expected: &Representation) -> f32 {
    fn outputs(of: &Representation) -> [ArrayViewD<'_, f32>; 3] {
        [of.embedding().values().into_dyn(), of.edges().into_dyn(), of.distance().into_dyn()]
    }
    let pairs = outputs(found).into_iter().zip(outputs(expected));
    pairs
        .map(|(found, expected)| ((&found - &expected).pow2().sum() / expected.pow2().sum()).sqrt())
        .fold(0.0, f32::max)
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
