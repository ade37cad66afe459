//! The arguments that choose a model and how it segments, for every command that runs one.

use std::path::PathBuf;

#[cfg(feature = "nn")]
use genseg::net::{Device, NetOptions, RepresentationNet};
use genseg::segmenter::{Method, Segmenter, SegmenterParams};
use genseg::{Result, Run};

/// Which network runs, and where.
#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// A built-in model (fast, best, paper) or a model file
    #[arg(long, default_value = "fast", value_name = "NAME_OR_PATH")]
    pub model: PathBuf,
    /// Where the network runs: cpu, cuda, cuda:INDEX or auto
    #[cfg(feature = "nn")]
    #[arg(long, default_value_t = Device::Cpu)]
    device: Device,
    /// On CUDA, compute in half precision
    #[cfg(feature = "nn")]
    #[arg(long)]
    half: bool,
    /// A folder with the pretrained trunk's model.safetensors, to use in place of a download
    #[cfg(feature = "nn")]
    #[arg(long, value_name = "DIR")]
    trunk_folder: Option<PathBuf>,
}

impl ModelArgs {
    /// Loads the network, with a bar for any download, and says what `--device auto` chose.
    #[cfg(feature = "nn")]
    pub fn network(&self, run: &Run<'_>) -> Result<RepresentationNet> {
        let mut options = NetOptions::default();
        (options.device, options.half, options.trunk_folder) =
            (self.device, self.half, self.trunk_folder.clone());
        let network = crate::progress::with_bar("loading", run, |run, _| {
            RepresentationNet::load(&self.model, &options, run)
        })?;
        if self.device == Device::Auto {
            eprintln!("device: {}", network.device());
        }
        Ok(network)
    }
}

/// A model, and the stages after it.
#[derive(clap::Args)]
pub struct SegmenterArgs {
    /// hierarchy, dgs or dgs-unary
    #[arg(long, default_value_t = Method::default())]
    pub method: Method,
    /// The scale at which the network sees each image, 0.25 to 8; 2 finds things half as wide, in four times the time
    #[arg(long, default_value_t = SegmenterParams::default().detail, value_name = "SCALE")]
    detail: f32,
    /// Merge regions of fewer pixels into a neighbour
    #[arg(long, default_value_t = SegmenterParams::default().min_size, value_name = "PIXELS")]
    min_size: usize,
    #[command(flatten)]
    pub model: ModelArgs,
}

impl SegmenterArgs {
    /// Loads the segmenter. A setting out of range ends the program as wrong usage.
    pub fn load(&self, run: &Run<'_>) -> Result<Segmenter> {
        let mut params = SegmenterParams::default();
        (params.method, params.detail, params.min_size) = (self.method, self.detail, self.min_size);
        params.check().unwrap_or_else(|problem| wrong_usage(problem));
        #[cfg(feature = "nn")]
        return Segmenter::new(std::sync::Arc::new(self.model.network(run)?), params);
        #[cfg(not(feature = "nn"))]
        {
            let _ = run;
            Err(genseg::Error::Unsupported {
                what: format!("the model {}", self.model.model.display()),
                feature: "nn",
            })
        }
    }
}

/// Ends the program as clap does for a bad argument, with exit status 2.
pub fn wrong_usage(problem: impl std::fmt::Display) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{problem}\n")).exit()
}
