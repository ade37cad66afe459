//! `genseg embed`.

use std::path::PathBuf;
use std::sync::Arc;

use genseg::io::truth::{Pair, Unpaired, pair_files, read_truth};
use genseg::io::{Limits, write_representation, write_rgb_png};
use genseg::seeds::Dgs;
use genseg::segmenter::{Analysis, Granularity, ImageFile, Method, Segmenter, SegmenterParams};
use genseg::{Error, Result, Run, viz};

use crate::inputs::{Input, InputArgs};
use crate::model::{ModelArgs, wrong_usage};
use crate::progress::with_bar;

/// Writes what the network sees in images
///
/// For each image, at the scale that the network works at: DIR/STEM.embedding.npy (rows / 4 × columns / 4 ×
/// channels), STEM.distance.npy (pixels to the nearest boundary) and STEM.edges.npy (0 to 1).
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Also write STEM.pca.png: the embedding's three principal components as colours
    #[arg(long)]
    pca: bool,
    /// Also write STEM.tsne.png: a scatter plot of the embedding, coloured by region
    #[arg(long)]
    tsne: bool,
    /// Colour the scatter plot by the first annotator in this folder of ground truth, not by the model's regions
    #[arg(long, value_name = "DIR", requires = "tsne")]
    truth: Option<PathBuf>,
    /// Also write a picture of each stage of the method dgs: STEM.{distance,seeds,graph,unary,result}.png
    #[arg(long)]
    stages: bool,
    /// The level of the stages, and of the scatter plot's regions: from 0, the finest, to 1
    #[arg(long, value_name = "T", default_value_t = 0.5)]
    level: f32,
    /// The scale at which the network sees each image, 0.25 to 8; at 1 that is about 481×321 pixels
    #[arg(long, default_value_t = SegmenterParams::default().detail, value_name = "SCALE")]
    detail: f32,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let mut params = SegmenterParams::default();
    // The other methods do nothing after the network until they are asked for regions.
    params.method = if args.tsne && args.truth.is_none() { Method::Hierarchy } else { Method::Dgs };
    params.detail = args.detail;
    let usage = params.check().and(Granularity::Level(args.level).check(params.method));
    usage.unwrap_or_else(|problem| wrong_usage(problem));
    let inputs = args.inputs.expand()?;
    let truth = args.truth_of(&inputs)?;
    let network = args.model.network(run)?;
    let (dgs, segmenter) =
        (Dgs::from_weights(network.weights())?, Segmenter::new(Arc::new(network), params)?);
    std::fs::create_dir_all(&args.output).map_err(|cause| Error::file(&args.output, cause))?;

    let files: Vec<_> =
        inputs.iter().map(|input| ImageFile { image: input.path.clone(), mask: None }).collect();
    let (mut limits, mut failed) = (Limits::default(), 0);
    limits.max_memory = run.memory_limit();
    with_bar("embedding", run, |run, bar| {
        let write = |index: usize, analysis: Analysis<'_>, run: &Run<'_>| {
            args.write(&inputs[index], truth.get(index), &analysis, &dgs, run)
        };
        segmenter.analyse_files(&files, limits, run, write, |_, outcome| {
            if let Err(error) = outcome {
                bar.suspend(|| eprintln!("error: {error}"));
                failed += 1;
            }
            Ok(())
        })
    })?;
    match failed {
        0 => Ok(()),
        _ => Err(Error::file(&args.output, format!("no results for {failed} of {} images", inputs.len()))),
    }
}

impl Args {
    /// Each input's ground truth, or nothing without `--truth`.
    fn truth_of(&self, inputs: &[Input]) -> Result<Vec<Pair>> {
        let Some(truth) = &self.truth else { return Ok(Vec::new()) };
        let find = |Input { path, .. }: &Input| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            Ok(pair_files(path, vec![(stem, path.clone())], truth, Unpaired::Skip)?.remove(0))
        };
        inputs.iter().map(find).collect()
    }

    fn write(
        &self,
        input: &Input,
        truth: Option<&Pair>,
        analysis: &Analysis<'_>,
        dgs: &Dgs,
        run: &Run<'_>,
    ) -> Result<()> {
        let (representation, mut pictures) = (analysis.representation(), Vec::new());
        if self.pca {
            pictures.push(("pca", viz::pca_colours(representation)));
        }
        if self.tsne {
            let regions = match truth {
                Some(pair) => read_truth(&pair.truth)?.remove(0),
                None => analysis.labels(Granularity::Level(self.level), &run.part(0.0, 0.0))?,
            };
            let (found, expected) = (regions.size(), analysis.image().size());
            if let Some(pair) = truth.filter(|_| found != expected) {
                return Err(Error::file(&pair.truth, Error::SizeMismatch { name: "truth", found, expected }));
            }
            pictures.push((
                "tsne",
                viz::tsne_scatter(representation.embedding(), &regions, &run.part(0.0, 0.7))?,
            ));
        }
        if self.stages {
            let seeded = dgs.prepare(analysis.working_image(), representation, None, &run.part(0.7, 0.8))?;
            pictures.extend(viz::stages(&seeded, self.level, &run.part(0.8, 1.0))?);
        }
        write_representation(&self.output.join(&input.stem), representation)?;
        pictures.iter().try_for_each(|(name, picture)| {
            write_rgb_png(&input.result(&self.output, &format!("{name}.png")), picture.view())
        })
    }
}
