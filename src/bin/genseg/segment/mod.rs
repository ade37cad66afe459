//! `genseg segment`.

mod outputs;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use genseg::io::{Limits, MAX_PNG_REGIONS};
use genseg::segmenter::{Granularity, ImageFile, Method};
use genseg::{Error, Result, Run};

use crate::inputs::{Input, InputArgs};
use crate::model::{SegmenterArgs, wrong_usage};
use crate::progress::with_bar;
use outputs::{Output, Results};

/// Splits images into regions
///
/// Writes DIR/STEM.labels.png (16-bit grey) and DIR/STEM.overlay.png for each image.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: InputArgs,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// From 0, the finest, to 1, the coarsest [default: 0.5]
    #[arg(long, value_name = "T")]
    level: Option<f32>,
    /// Make so many regions (method hierarchy)
    #[arg(long, value_name = "N", conflicts_with = "level")]
    regions: Option<usize>,
    /// Segment only where this image is not black; or a folder with a STEM.png for each image
    #[arg(long, value_name = "FILE_OR_FOLDER")]
    mask: Option<PathBuf>,
    /// Also write STEM.ucm.png, the contour map of every level (method hierarchy)
    #[arg(long)]
    ucm: bool,
    /// Do not write STEM.overlay.png
    #[arg(long)]
    no_overlay: bool,
    /// Also write these, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "FORMAT")]
    export: Vec<Output>,
    /// Skip the images whose results are all there
    #[arg(long)]
    skip_finished: bool,
    /// Do only the Kth of N even shares of the images, as one of N machines
    #[arg(long, value_name = "K/N", value_parser = parse_shard, default_value = "1/1")]
    shard: (usize, usize),
    /// Refuse larger images
    #[arg(long, value_name = "N", default_value_t = Limits::default().max_pixels / 1_000_000)]
    max_megapixels: usize,
    #[command(flatten)]
    segmenter: SegmenterArgs,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let results = args.results();
    let segmenter = args.segmenter.load(run)?;
    let inputs = args.inputs.expand()?;
    std::fs::create_dir_all(&args.output).map_err(|cause| Error::file(&args.output, cause))?;
    let sources = inputs.iter().flat_map(|input| [Some(input.path.clone()), args.mask_of(input)]).flatten();
    let sources: HashSet<PathBuf> = sources.filter_map(|path| path.canonicalize().ok()).collect();

    let mut tally = Tally::default();
    let mut pending = Vec::new();
    for input in inputs.iter().skip(args.shard.0 - 1).step_by(args.shard.1) {
        match results.paths(input).find(|path| path.canonicalize().is_ok_and(|path| sources.contains(&path)))
        {
            Some(taken) => tally.fail(&Error::file(
                &input.path,
                format!("its result would overwrite the input {}", taken.display()),
            )),
            None if args.skip_finished && results.is_finished(input) => tally.skipped += 1,
            None => pending.push(input),
        }
    }

    let files: Vec<_> = pending
        .iter()
        .map(|input| ImageFile { image: input.path.clone(), mask: args.mask_of(input) })
        .collect();
    let mut limits = Limits::default();
    (limits.max_pixels, limits.max_memory) =
        (args.max_megapixels.saturating_mul(1_000_000), run.memory_limit());
    with_bar("segmenting", run, |run, bar| {
        segmenter.analyse_files(
            &files,
            limits,
            run,
            |index, analysis, run| results.write(pending[index], &analysis, run),
            |index, outcome| {
                bar.suspend(|| tally.count(&pending[index].path, outcome));
                Ok(())
            },
        )
    })?;
    tally.conclude(&args.output)
}

impl Args {
    /// What to write. A request that the method cannot meet ends the program as wrong usage.
    fn results(&self) -> Results<'_> {
        let granularity =
            self.regions.map(Granularity::Regions).or(self.level.map(Granularity::Level)).unwrap_or_default();
        granularity.check(self.segmenter.method).unwrap_or_else(|problem| wrong_usage(problem));
        let mut outputs = self.export.clone();
        outputs.extend(
            [
                self.ucm.then_some(Output::Ucm),
                (!self.no_overlay).then_some(Output::Overlay),
                Some(Output::Labels),
            ]
            .iter()
            .flatten(),
        );
        outputs.sort();
        outputs.dedup();
        if self.segmenter.method != Method::Hierarchy && outputs.iter().any(|output| output.needs_hierarchy())
        {
            wrong_usage("--ucm and --export html need --method hierarchy");
        }
        Results { folder: &self.output, outputs, granularity }
    }

    fn mask_of(&self, input: &Input) -> Option<PathBuf> {
        self.mask.as_ref().map(|mask| if mask.is_dir() { input.result(mask, "png") } else { mask.clone() })
    }
}

fn parse_shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers =
        text.split_once('/').and_then(|(share, shares)| Some((share.parse().ok()?, shares.parse().ok()?)));
    numbers
        .filter(|(share, shares)| (1..=*shares).contains(share))
        .ok_or("must be like 2/4, with K from 1 to N")
}

/// How the images have fared.
#[derive(Default)]
struct Tally {
    done: usize,
    regions: usize,
    skipped: usize,
    failed: usize,
}

impl Tally {
    fn count(&mut self, image: &Path, outcome: Result<usize>) {
        match outcome {
            Ok(regions) => {
                (self.done, self.regions) = (self.done + 1, self.regions + regions);
                if regions > MAX_PNG_REGIONS {
                    eprintln!(
                        "{}: {regions} regions do not fit a PNG, so the labels are in a .npy",
                        image.display()
                    );
                }
            }
            Err(error) => self.fail(&error),
        }
    }

    fn fail(&mut self, error: &Error) {
        eprintln!("error: {error}");
        self.failed += 1;
    }

    fn conclude(&self, folder: &Path) -> Result<()> {
        let counted =
            |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        if self.skipped > 0 {
            eprintln!("skipped {}", counted(self.skipped, "finished image"));
        }
        if self.done > 0 {
            eprintln!(
                "wrote {} of {} to {}",
                counted(self.regions, "region"),
                counted(self.done, "image"),
                folder.display()
            );
        }
        match self.failed {
            0 => Ok(()),
            failed => Err(Error::file(
                folder,
                format!("no results for {failed} of {}", counted(failed + self.done + self.skipped, "image")),
            )),
        }
    }
}
