//! `genseg eval detections` and `genseg eval proposals`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use genseg::eval::instances::{AveragePrecision, Comparison, DetectionScores, ProposalScores};
use genseg::eval::{Curve, plot_svg};
use genseg::io::objects::{Dataset, Entry, read_results};
use genseg::io::write_whole;
use genseg::{Error, Result, Run};

use crate::dataset::DatasetArgs;
use crate::print;

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    dataset: DatasetArgs,
    /// Results in COCO's format
    #[arg(long, value_name = "FILE.json")]
    results: PathBuf,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
}

/// Scores detections by masks and by boxes: AP^r, AP^b and AP_vol
#[derive(clap::Args)]
pub struct DetectionArgs {
    #[command(flatten)]
    common: Common,
    /// Write scores.json and a precision-recall plot for each class here
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

/// Scores proposals: mean best Jaccard index and recall
#[derive(clap::Args)]
pub struct ProposalArgs {
    #[command(flatten)]
    common: Common,
    /// Score the best so many of each image
    #[arg(long, value_delimiter = ',', default_value = "10,100,1000", value_name = "N,...")]
    counts: Vec<NonZeroUsize>,
}

type Compare = fn(&Dataset, &[Entry], &Run<'_>) -> Result<(Vec<Comparison>, usize)>;

impl Common {
    fn compare(&self, compare: Compare, run: &Run<'_>) -> Result<(Dataset, Vec<Comparison>)> {
        let (dataset, entries) = (self.dataset.read(None)?, read_results(&self.results)?);
        if dataset.images.iter().all(|image| image.objects.objects().is_empty()) {
            return Err(Error::file(&self.dataset.truth, "holds no objects to find"));
        }
        let (comparisons, strays) =
            compare(&dataset, &entries, run).map_err(|cause| Error::file(&self.results, cause))?;
        if strays > 0 && strays == entries.len() {
            let problem =
                format!("is about other images than the annotations, such as {}", entries[0].image_id);
            return Err(Error::file(&self.results, problem));
        }
        if strays > 0 {
            eprintln!("left out {strays} result(s) for images that the annotations lack");
        }
        Ok((dataset, comparisons))
    }

    fn print(&self, scores: &impl serde::Serialize, table: &[String]) -> Result<()> {
        if self.json { print::json(scores) } else { print::text(table.join("\n")) }
    }
}

pub fn detections(args: DetectionArgs, run: &Run<'_>) -> Result<()> {
    let (dataset, comparisons) = args.common.compare(Dataset::compare_detections, run)?;
    let scores = DetectionScores::of(&comparisons, &dataset.classes);
    let row = |name: &str, objects: usize, masks: &AveragePrecision, boxes: &AveragePrecision| {
        let cells = [masks.at_50, masks.at_70, masks.volume, boxes.at_50, boxes.volume]
            .map(|ap| format!("{:>10.1}", 100.0 * ap));
        format!("{:<16}{objects:>8}{}", name.replace(char::is_control, " "), cells.concat())
    };
    let mut table =
        vec!["class            objects  AP^r 0.5  AP^r 0.7  AP^r vol  AP^b 0.5  AP^b vol".to_owned()];
    table.extend(
        scores.classes.iter().map(|class| row(&class.category.name, class.objects, &class.ap_r, &class.ap_b)),
    );
    table.push(row(
        "mean",
        scores.classes.iter().map(|class| class.objects).sum(),
        &scores.ap_r,
        &scores.ap_b,
    ));
    args.common.print(&scores, &table)?;
    args.output.map_or(Ok(()), |folder| write_curves(&folder, &scores))
}

fn write_curves(folder: &Path, scores: &DetectionScores) -> Result<()> {
    write_whole(&folder.join("scores.json"), |file| serde_json::to_writer_pretty(file, scores))?;
    for class in &scores.classes {
        let curves = [("masks", &class.ap_r, &class.pr_r), ("boxes", &class.ap_b, &class.pr_b)]
            .map(|(kind, ap, points)| Curve::of_points(&format!("{kind}, AP = {:.3}", ap.at_50), points));
        let plot = plot_svg(&class.category.name, &curves);
        write_whole(&folder.join(format!("pr-{}.svg", class.category.id)), |file| {
            file.write_all(plot.as_bytes())
        })?;
    }
    Ok(())
}

pub fn proposals(args: ProposalArgs, run: &Run<'_>) -> Result<()> {
    let (_, comparisons) = args.common.compare(Dataset::compare_proposals, run)?;
    let scores: Vec<_> =
        args.counts.iter().map(|count| ProposalScores::of(&comparisons, count.get())).collect();
    let mut table = vec!["   limit   proposals     Jaccard  recall 0.5  recall 0.7  av. recall".to_owned()];
    table.extend(scores.iter().map(|row| {
        let cells = [row.jaccard, row.recall_50, row.recall_70, row.average_recall]
            .map(|share| format!("{share:>12.3}"));
        format!("{:>8}{:>12.1}{}", row.limit, row.proposals, cells.concat())
    }));
    args.common.print(&scores, &table)
}
