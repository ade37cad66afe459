//! `genseg crf`.

use std::path::{Path, PathBuf};

use genseg::crf::{DenseCrf, Grid, Kernel, Unary, channels_last};
use genseg::ndarray::{ArrayViewD, Axis, IxDyn};
use genseg::{Error, Result, Run, Size, io};

use crate::progress::with_bar;

/// Refines class probabilities with a dense CRF
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The photograph whose edges the labels should follow
    image: PathBuf,
    #[command(flatten)]
    scores: Scores,
    /// The labels to write, as a 16-bit grey PNG
    #[arg(short, long, value_name = "FILE.png")]
    output: PathBuf,
    /// Also write the refined probabilities, H×W×L
    #[arg(long, value_name = "FILE.npy")]
    marginals: Option<PathBuf>,
    /// Mean-field updates
    #[arg(long, value_name = "N", default_value_t = DenseCrf::DEFAULT_ITERATIONS)]
    iterations: usize,
    /// The pull between pixels of similar colour; 0 turns it off
    #[arg(long, value_name = "W", default_value_t = Kernel::DEFAULT_BILATERAL_WEIGHT, value_parser = weight)]
    bilateral_weight: f32,
    /// How far that pull reaches
    #[arg(long, value_name = "PIXELS", default_value_t = Kernel::DEFAULT_BILATERAL_SIGMA, value_parser = sigma)]
    bilateral_sigma: f32,
    /// How much similar colours differ, on a scale of 0 to 255
    #[arg(long, value_name = "LEVELS", default_value_t = Kernel::DEFAULT_COLOUR_SIGMA, value_parser = sigma)]
    colour_sigma: f32,
    /// The pull between nearby pixels of any colour; 0 turns it off
    #[arg(long, value_name = "W", default_value_t = Kernel::DEFAULT_SPATIAL_WEIGHT, value_parser = weight)]
    spatial_weight: f32,
    /// How far that pull reaches
    #[arg(long, value_name = "PIXELS", default_value_t = Kernel::DEFAULT_SPATIAL_SIGMA, value_parser = sigma)]
    spatial_sigma: f32,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Scores {
    /// A NumPy array of floats: H×W×L or L×H×W, or H×W for the probability of the foreground
    #[arg(long, value_name = "P.npy")]
    probabilities: Option<PathBuf>,
    /// Logits in place of probabilities, in the same shapes
    #[arg(long, value_name = "P.npy")]
    logits: Option<PathBuf>,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let mut limits = io::Limits::default();
    limits.max_memory = run.memory_limit();
    let image = limits.read_image(&args.image)?;
    let (size, rgb) = (image.view().size(), image.view().to_rgb8()?);

    let are_logits = args.scores.logits.is_some();
    let path = args.scores.logits.or(args.scores.probabilities).expect("clap requires one");
    let mut scores = io::read_float_npy::<IxDyn>(&path)?;
    if are_logits && scores.len() == size.area() {
        scores.mapv_inplace(|logit| 1.0 / (1.0 + (-logit).exp()));
    }
    let scores = with_labels_last(scores.view(), size, &path)?;
    let unary = match scores.len_of(Axis(2)) {
        1 => Unary::foreground(scores.remove_axis(Axis(2))),
        _ if are_logits => Unary::logits(scores),
        _ => Unary::probabilities(scores),
    };

    let mut kernels = Vec::new();
    if args.bilateral_weight != 0.0 {
        let kernel = Kernel::bilateral(args.bilateral_sigma, rgb.view(), args.colour_sigma);
        kernels.push(kernel.with_weight(args.bilateral_weight));
    }
    if args.spatial_weight != 0.0 {
        kernels.push(Kernel::spatial(args.spatial_sigma).with_weight(args.spatial_weight));
    }

    with_bar("refining", run, |run, _| {
        let crf = DenseCrf::new(Grid::image(size), &kernels, &run.part(0.0, 0.2))?;
        let mut inference = crf.start(unary, run).map_err(|error| match error {
            Error::Invalid { .. } => Error::file(&path, error),
            other => other,
        })?;
        for done in 0..args.iterations {
            run.part(0.2, 1.0).checkpoint(done, args.iterations)?;
            inference.step(run)?;
        }
        if let Some(path) = &args.marginals {
            io::write_npy(path, inference.marginals(run)?.view())?;
        }
        let labels = inference.labels(run)?.into_dimensionality().expect("the grid is an image");
        io::write_labels_png(&args.output, labels.view())
    })
}

/// Views the scores as `[row, column, label]`. Where both orders fit the image, the labels are last.
fn with_labels_last<'a>(scores: ArrayViewD<'a, f32>, size: Size, path: &Path) -> Result<ArrayViewD<'a, f32>> {
    match *scores.shape() {
        [1, _, _, _] => with_labels_last(scores.remove_axis(Axis(0)), size, path),
        [height, width] if (height, width) == size.shape() => Ok(scores.insert_axis(Axis(2))),
        [height, width, _] if (height, width) == size.shape() => Ok(scores),
        [_, height, width] if (height, width) == size.shape() => Ok(channels_last(scores)),
        ref shape => {
            let Size { width, height } = size;
            let wanted = format!("[{height}, {width}, L], [L, {height}, {width}] or [{height}, {width}]");
            Err(Error::file(path, format!("has shape {shape:?}, but the upright image needs {wanted}")))
        }
    }
}

fn sigma(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|sigma: &f32| sigma.is_finite() && *sigma > 0.0)
        .ok_or("must be a positive number")
}

fn weight(text: &str) -> Result<f32, String> {
    let most = Kernel::MAX_WEIGHT;
    let weight = text.parse().ok().filter(|weight: &f32| weight.abs() <= most);
    weight.ok_or_else(|| format!("must be a number between -{most} and {most}"))
}
