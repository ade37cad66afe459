//! The scores of a data set with the protocol that gave them, as text, JSON, tables and plots.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::table::{Table, TableFormat};
use super::{Curve, Evaluator, ImageCounts, Protocol, ResultKind, Summary, even_thresholds, plot_svg};
use crate::Result;
use crate::io::write_whole;

/// What was scored, and how.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Setup {
    images: usize,
    results: ResultKind,
    pub suppression: bool,
    tolerance: f64,
    thinning: bool,
    thresholds: Vec<f64>,
}

/// The scores of a data set and of each image in it.
///
/// It displays as a table of scores under the protocol, and serializes as the [`Summary`] with the protocol.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    summary: Summary,
    #[serde(rename = "protocol")]
    pub(super) setup: Setup,
    #[serde(skip)]
    images: Vec<(String, Summary)>,
}

impl Report {
    /// Sums up the counts that `evaluator` took of each named image.
    ///
    /// # Errors
    /// As [`Evaluator::summarize`].
    pub fn new(
        evaluator: &Evaluator,
        results: ResultKind,
        images: impl IntoIterator<Item = (String, ImageCounts)>,
    ) -> Result<Self> {
        let (names, counts): (Vec<_>, Vec<_>) = images.into_iter().unzip();
        let summary = evaluator.summarize(&counts)?;
        let each = counts.chunks(1).map(|image| evaluator.summarize(image)).collect::<Result<Vec<_>>>()?;
        let &Protocol { tolerance, thinning, .. } = evaluator.protocol();
        let thresholds = counts[0].thresholds.clone();
        let setup =
            Setup { images: names.len(), results, suppression: false, tolerance, thinning, thresholds };
        Ok(Self { summary, setup, images: names.into_iter().zip(each).collect() })
    }

    /// The scores of the data set.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The name and scores of each image.
    pub fn images(&self) -> &[(String, Summary)] {
        &self.images
    }

    /// Writes into `folder`: `scores.json`; the tables `thresholds`, `images` and `image-thresholds`; and the
    /// plots `fb.svg` and `fop.svg`, with `method` in their legends.
    ///
    /// # Errors
    /// [`Error::File`](crate::Error::File) if one cannot be written.
    pub fn write(&self, folder: &Path, method: &str, format: TableFormat) -> Result<()> {
        write_whole(&folder.join("scores.json"), |file| serde_json::to_writer_pretty(file, self))?;
        Table::of_thresholds(&self.summary).write(&folder.join("thresholds"), format)?;
        Table::of_images(&self.images).write(&folder.join("images"), format)?;
        Table::of_image_thresholds(&self.images).write(&folder.join("image-thresholds"), format)?;
        let plots = [
            ("fb.svg", "Boundaries", Curve::fb(method, &self.summary)),
            ("fop.svg", "Objects and parts", Curve::fop(method, &self.summary)),
        ];
        for (name, title, curve) in plots {
            if let Some(curve) = curve {
                write_whole(&folder.join(name), |file| file.write_all(plot_svg(title, &[curve]).as_bytes()))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.setup)?;
        write!(f, "{:<9}{:>8}{:>8}{:>8}{:>8}{:>9}", "Measure", "ODS", "OIS", "AP", "Best", "ODS at")?;
        let cell = |value: Option<f64>| value.map_or_else(|| "-".into(), |value| format!("{value:.4}"));
        for (name, score) in ["F_b", "F_op", "Covering", "PRI", "VI"].into_iter().zip(self.summary.scores()) {
            if let Some(score) = score {
                let (ap, best, at) = (cell(score.ap), cell(score.best), short(score.ods_threshold));
                write!(f, "\n{name:<9}{:>8.4}{:>8.4}{ap:>8}{best:>8}{at:>9}", score.ods, score.ois)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let results = match (self.results, self.suppression) {
            (ResultKind::Ucm, _) => "contour maps",
            (ResultKind::Labels, _) => "label maps",
            (ResultKind::Edges, false) => "soft edge maps, without non-maximum suppression",
            (ResultKind::Edges, true) => "soft edge maps, with non-maximum suppression",
        };
        let count = self.thresholds.len();
        let listed: Vec<String> =
            self.thresholds.iter().map(|&threshold| short(threshold).to_string()).collect();
        let numbered =
            self.thresholds.iter().zip(1..).all(|(&threshold, number)| threshold == f64::from(number));
        let thresholds = if self.results == ResultKind::Labels && numbered {
            format!("none; {count} per image, numbered from 1")
        } else if count > 5 && self.thresholds == even_thresholds(count) {
            format!("{count} ({}, {}, ..., {})", listed[0], listed[1], listed[count - 1])
        } else {
            format!("{count} ({})", listed.join(", "))
        };
        writeln!(f, "Images:     {}", self.images)?;
        writeln!(f, "Results:    {results}")?;
        writeln!(f, "Thresholds: {thresholds}")?;
        writeln!(f, "Tolerance:  {} of the diagonal", self.tolerance)?;
        writeln!(f, "Thinning:   {}", if self.thinning { "on" } else { "off" })
    }
}

fn short(threshold: f64) -> f64 {
    (threshold * 1e4).round() / 1e4
}
