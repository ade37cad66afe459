//! Checks each network against the same graph in PyTorch, and times trunks, training and CUDA beside it.
//!
//! The arguments `cpu`, `training` and `cuda` pick tables, by default the first two; others name models. Frozen
//! trunks come from `TRUNK_FOLDER` or the hub, but for `cuda` they get seeded random weights and no download.

#[path = "../common/mod.rs"]
mod common;
mod cpu;
mod gpu;
mod training;

use std::path::{Path, PathBuf};

use genseg::ndarray::ArrayViewD;
use genseg::net::{Device, MODEL_NAMES, NetOptions, RepresentationNet, find_model};
use genseg::{Error, Representation, Result, Run, Size};
use serde::de::DeserializeOwned;

const SMALL: Size = Size { width: 481, height: 321 };

/// A model, and the folder through which the peer gets it and the photograph.
struct Bench {
    model: String,
    folder: PathBuf,
    trunk_folder: PathBuf,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let (mut tables, mut models): (Vec<_>, Vec<_>) = arguments
        .iter()
        .map(String::as_str)
        .partition(|argument| ["cpu", "training", "cuda"].contains(argument));
    if tables.is_empty() {
        tables.extend(["cpu", "training"]);
    }
    if models.is_empty() {
        models.extend(MODEL_NAMES);
    }
    for (index, model) in models.into_iter().enumerate() {
        let scratch = tempfile::tempdir().expect("a scratch folder");
        let bench = Bench::new(model, scratch.path(), tables.contains(&"cuda"))?;
        for &table in &tables {
            match table {
                "cpu" => cpu::report(&bench)?,
                "cuda" => gpu::table(&bench)?,
                _ if index == 0 => training::table(&bench)?,
                _ => {}
            }
        }
    }
    Ok(())
}

impl Bench {
    fn new(model: &str, folder: &Path, random_trunk: bool) -> Result<Self> {
        for (name, bytes) in [("network", find_model(model)?.to_bytes()), ("rgb", photograph(SMALL)?)] {
            std::fs::write(folder.join(name), bytes).expect("the scratch folder is writable");
        }
        let task = Path::new(if random_trunk { "random" } else { "published" });
        let trunk_folder = std::env::var_os("TRUNK_FOLDER")
            .map_or_else(|| common::peer("network_trunk.py", [task, folder]), PathBuf::from);
        Ok(Self { model: model.to_owned(), folder: folder.to_owned(), trunk_folder })
    }

    fn load(&self, device: Device, half: bool, run: &Run<'_>) -> Result<RepresentationNet> {
        let mut options = NetOptions::default();
        (options.device, options.half, options.trunk_folder) =
            (device, half, Some(self.trunk_folder.clone()));
        RepresentationNet::load(&self.model, &options, run)
    }

    fn peer<T: DeserializeOwned>(&self, task: &str) -> T {
        common::peer("network.py", [Path::new(task), &self.folder, &self.trunk_folder])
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

fn outputs(of: &Representation) -> [ArrayViewD<'_, f32>; 3] {
    [of.embedding().values().into_dyn(), of.edges().into_dyn(), of.distance().into_dyn()]
}

/// The worst of the three outputs' relative errors, in the Euclidean norm.
fn relative_error(found: &Representation, expected: [ArrayViewD<'_, f32>; 3]) -> f32 {
    let pairs = outputs(found).into_iter().zip(expected);
    let errors =
        pairs.map(|(found, expected)| ((&found - &expected).pow2().sum() / expected.pow2().sum()).sqrt());
    errors.max_by(f32::total_cmp).expect("there are outputs")
}
