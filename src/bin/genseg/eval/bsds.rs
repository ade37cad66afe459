//! `genseg eval bsds`.

use std::path::PathBuf;

use genseg::eval::{Evaluator, Measures, Protocol, ResultKind, ResultOptions, TableFormat, even_thresholds};
use genseg::io::truth::Unpaired;
use genseg::segmenter::Method;
use genseg::{Result, Run};

use crate::model::{SegmenterArgs, wrong_usage};
use crate::print;
use crate::progress::with_bar;

/// How many levels are scored by default where each is a run of its own.
const RERUN_LEVELS: usize = 12;

/// Scores segmentations by the BSDS500 protocol: F_b, F_op, covering, PRI and VI
#[derive(clap::Args)]
pub struct Args {
    /// Ground truth: STEM.mat, STEM.png, or STEM/ with a PNG for each annotator
    #[arg(long, value_name = "DIR")]
    truth: PathBuf,
    /// Results: STEM.ucm.png, else STEM.labels.png, else STEM.mat (ucm2 or segs), else STEM.png (soft edges)
    #[arg(long, value_name = "DIR", required_unless_present = "images", conflicts_with_all = ["model", "method", "detail", "min_size"])]
    results: Option<PathBuf>,
    /// Photographs for a model to segment, in place of results
    #[arg(long, value_name = "DIR", conflicts_with_all = ["results", "kind", "nms"])]
    images: Option<PathBuf>,
    /// What the results hold, where their names do not tell
    #[arg(long)]
    kind: Option<ResultKind>,
    /// Apply non-maximum suppression to soft edge maps
    #[arg(long)]
    nms: bool,
    /// Score only the images that have both a result and ground truth
    #[arg(long)]
    subset: bool,

    /// Cut contour and edge maps at k/(N+1), for k from 1 to N [default: 99, and 12 for the dgs methods]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Protocol")]
    thresholds: Option<u16>,
    /// Cut them at these rising values instead
    #[arg(
        long,
        value_delimiter = ',',
        value_name = "T,...",
        conflicts_with = "thresholds",
        help_heading = "Protocol"
    )]
    levels: Option<Vec<f64>>,
    /// How far apart matched boundary pixels may be, as a share of the diagonal
    #[arg(long, default_value_t = Protocol::default().tolerance, value_name = "SHARE", help_heading = "Protocol")]
    tolerance: f64,
    /// Match the results' boundaries as they are
    #[arg(long, help_heading = "Protocol")]
    no_thinning: bool,
    /// Take only some of the measures
    #[arg(long, help_heading = "Protocol")]
    only: Option<Only>,

    /// Print the scores as JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Write the scores, tables for each image and threshold, and precision-recall plots here
    #[arg(short, long, value_name = "DIR", help_heading = "Output")]
    output: Option<PathBuf>,
    /// The format of those tables
    #[arg(long, default_value = "csv", requires = "output", value_name = "FORMAT", help_heading = "Output")]
    tables: TableFormat,
    /// The method's name in the plots [default: the name of the folder or model]
    #[arg(long, requires = "output", help_heading = "Output")]
    name: Option<String>,

    #[command(flatten)]
    segmenter: SegmenterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Only {
    /// F_b
    Boundary,
    /// F_op, covering, PRI and VI
    Regions,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let evaluator = Evaluator::new(args.protocol()).unwrap_or_else(|problem| wrong_usage(problem));
    let (report, source) = match (&args.results, &args.images) {
        (Some(results), _) => {
            let mut options = ResultOptions::default();
            (options.kind, options.suppress, options.subset) = (args.kind, args.nms, args.subset);
            (
                with_bar("scoring", run, |run, _| evaluator.folder(results, &args.truth, &options, run))?,
                results,
            )
        }
        (None, images) => {
            let (segmenter, images) =
                (args.segmenter.load(run)?, images.as_ref().expect("clap requires one of the two"));
            let unpaired = if args.subset { Unpaired::Skip } else { Unpaired::Refuse };
            let report = with_bar("scoring", run, |run, _| {
                evaluator.model(&segmenter, images, &args.truth, unpaired, run)
            })?;
            (report, &args.segmenter.model.model)
        }
    };
    let name = source.file_name().unwrap_or_default().to_string_lossy().into_owned();

    // Printed first, so that a folder that cannot be written does not cost the scores.
    let printed = if args.json { print::json(&report) } else { print::text(&report) };
    if let Some(folder) = &args.output {
        report.write(folder, &args.name.unwrap_or(name), args.tables)?;
    }
    printed
}

impl Args {
    fn protocol(&self) -> Protocol {
        let mut protocol = Protocol::default();
        let usual =
            if self.segmenter.method == Method::Hierarchy { protocol.thresholds.len() } else { RERUN_LEVELS };
        protocol.thresholds = self
            .levels
            .clone()
            .unwrap_or_else(|| even_thresholds(self.thresholds.map_or(usual, usize::from)));
        protocol.tolerance = self.tolerance;
        protocol.thinning = !self.no_thinning;
        protocol.measures = match self.only {
            None => Measures::ALL,
            Some(Only::Boundary) => Measures::BOUNDARY,
            Some(Only::Regions) => Measures::REGIONS,
        };
        protocol
    }
}
