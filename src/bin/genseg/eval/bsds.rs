//! `genseg eval bsds`.

use std::io::Write;
use std::path::PathBuf;

use genseg::eval::{Evaluator, Measures, Protocol, ResultKind, ResultOptions, TableFormat, even_thresholds};
use genseg::{Error, Result, Run};

use crate::progress::with_bar;

/// Scores segmentations by the BSDS500 protocol: F_b, F_op, covering, PRI and VI
#[derive(clap::Args)]
pub struct Args {
    /// Ground truth: STEM.mat, STEM.png, or STEM/ with a PNG for each annotator
    #[arg(long, value_name = "DIR")]
    truth: PathBuf,
    /// Results: STEM.ucm.png, else STEM.labels.png, else STEM.mat (ucm2 or segs), else STEM.png (soft edges)
    #[arg(long, value_name = "DIR")]
    results: PathBuf,
    /// What the results hold, where their names do not tell
    #[arg(long)]
    kind: Option<ResultKind>,
    /// Apply non-maximum suppression to soft edge maps
    #[arg(long)]
    nms: bool,
    /// Score only the images that have both a result and ground truth
    #[arg(long)]
    subset: bool,

    /// Cut contour and edge maps at k/(N+1), for k from 1 to N
    #[arg(long, default_value_t = 99, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Protocol")]
    thresholds: u16,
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Only {
    /// F_b
    Boundary,
    /// F_op, covering, PRI and VI
    Regions,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    // A protocol out of range is wrong usage, which has an exit status of its own.
    let evaluator = Evaluator::new(args.protocol()).unwrap_or_else(|error| {
        clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{error}\n")).exit()
    });
    let mut options = ResultOptions::default();
    (options.kind, options.suppress, options.subset) = (args.kind, args.nms, args.subset);
    let report =
        with_bar("Scoring", run, |run, _| evaluator.folder(&args.results, &args.truth, &options, run))?;
    let name = args.results.file_name().unwrap_or_default().to_string_lossy().into_owned();

    let text = if args.json {
        serde_json::to_string(&report).expect("a report is plain data")
    } else {
        report.to_string()
    };
    // Printed first, so that a folder that cannot be written does not cost the scores.
    let printed = writeln!(std::io::stdout(), "{text}");
    if let Some(folder) = &args.output {
        report.write(folder, &args.name.unwrap_or(name), args.tables)?;
    }
    printed.map_err(|cause| Error::file("standard output", cause))
}

impl Args {
    fn protocol(&self) -> Protocol {
        let mut protocol = Protocol::default();
        protocol.thresholds = self.levels.clone().unwrap_or_else(|| even_thresholds(self.thresholds.into()));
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
