//! `genseg detect`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use genseg::io::objects::Entry;
use genseg::io::write_rgb_png;
use genseg::sds::{Detector, DetectorParams, Refinement, Scoring, keep_best_of_each_class};
use genseg::viz::overlay_detections;
use genseg::{Result, Run};

use super::{SearchArgs, Seen};
use crate::model::wrong_usage;

/// Finds objects, each with a class and a mask
#[derive(clap::Args)]
pub struct Args {
    /// Also write DIR/STEM.detections.png, the image with its objects marked and named
    #[arg(long, value_name = "DIR")]
    overlay: Option<PathBuf>,
    /// Mark only the objects that score so much
    #[arg(long, default_value_t = 0.4, value_name = "SCORE", requires = "overlay")]
    overlay_score: f32,
    /// Drop lower scores; the default suits measuring, and 0.4 keeps only the likely objects
    #[arg(long, default_value_t = DetectorParams::default().min_score, value_name = "SCORE")]
    min_score: f32,
    /// Drop an object whose Jaccard index with a better one of its class is above this
    #[arg(long, default_value_t = DetectorParams::default().max_overlap, value_name = "SHARE")]
    max_overlap: f32,
    /// The most objects in one image
    #[arg(long, default_value_t = DetectorParams::default().max_detections, value_name = "N")]
    max_detections: usize,
    /// The most objects of one class in all the images
    #[arg(long, default_value = "20000", value_name = "N")]
    max_per_class: NonZeroUsize,
    /// How many proposals of each image are classified
    #[arg(long, default_value_t = DetectorParams::default().proposals, value_name = "N")]
    proposals: usize,
    /// How a region gets its score
    #[arg(long, value_enum, default_value_t)]
    scoring: Scoring,
    /// How its mask is redrawn
    #[arg(long, value_enum, default_value_t)]
    refinement: Refinement,
    #[command(flatten)]
    search: SearchArgs,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let mut params = DetectorParams::default();
    (params.min_score, params.max_overlap, params.max_detections) =
        (args.min_score, args.max_overlap, args.max_detections);
    (params.proposals, params.scoring, params.refinement) = (args.proposals, args.scoring, args.refinement);
    params.check().unwrap_or_else(|problem| wrong_usage(problem));
    if !(0.0..=1.0).contains(&args.overlay_score) {
        wrong_usage("--overlay-score must be between 0 and 1");
    }
    let detector = Detector::from_weights(&args.search.weights()?, params)?;
    let search = |seen: Seen<'_>, run: &Run<'_>| {
        let (detections, classes) = (detector.detect(&seen.scene, run)?, detector.classes());
        if let Some(folder) = &args.overlay {
            let likely = &detections[..detections.partition_point(|found| found.score >= args.overlay_score)];
            let picture = overlay_detections(likely, classes, seen.image.view(), run.threads())?;
            write_rgb_png(&seen.input.result(folder, "detections.png"), picture.view())?;
        }
        Ok(detections
            .iter()
            .map(|found| seen.entry(&found.mask, found.score, Some(&classes[found.class])))
            .collect())
    };
    args.search.write("detection", run, search, |entries: &mut Vec<Entry>| {
        let found = entries.len();
        keep_best_of_each_class(entries, args.max_per_class.get(), |entry| {
            (entry.category_id.unwrap_or(0) as usize, entry.score)
        });
        let dropped = found - entries.len();
        if dropped > 0 {
            eprintln!("dropped the {dropped} weakest detection(s) beyond --max-per-class");
        }
    })
}
