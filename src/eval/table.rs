//! Figures for each image and each threshold, as CSV or JSON.

use std::path::Path;

use serde_json::Value;

use super::{PrecisionRecall, Row, Summary};
use crate::Result;
use crate::io::write_whole;

/// The file format of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum TableFormat {
    /// A header, then a line for each row
    Csv,
    /// An array with an object for each row
    Json,
}

/// Rows of named cells. There is at least one, and all have the same names.
pub(super) struct Table(Vec<Cells>);

#[derive(Default)]
struct Cells(Vec<(String, Value)>);

impl Table {
    pub fn of_thresholds(summary: &Summary) -> Self {
        Self(summary.rows.iter().map(|row| Cells::default().with_row(row)).collect())
    }

    pub fn of_images(images: &[(String, Summary)]) -> Self {
        Self(images.iter().map(|(name, summary)| Cells::of_image(name).with_best(summary)).collect())
    }

    pub fn of_image_thresholds(images: &[(String, Summary)]) -> Self {
        let rows = images.iter().flat_map(|(name, image)| image.rows.iter().map(move |row| (name, row)));
        Self(rows.map(|(name, row)| Cells::of_image(name).with_row(row)).collect())
    }

    /// Writes to `stem` with the extension of `format`.
    pub fn write(&self, stem: &Path, format: TableFormat) -> Result<()> {
        match format {
            TableFormat::Json => {
                let objects: Vec<Value> =
                    self.0.iter().map(|cells| cells.0.iter().cloned().collect()).collect();
                write_whole(&stem.with_extension("json"), |file| serde_json::to_writer(file, &objects))
            }
            TableFormat::Csv => write_whole(&stem.with_extension("csv"), |file| -> csv::Result<()> {
                let mut writer = csv::Writer::from_writer(file);
                writer.write_record(self.0[0].0.iter().map(|(name, _)| name))?;
                for cells in &self.0 {
                    writer.write_record(cells.0.iter().map(|(_, value)| csv_field(value)))?;
                }
                Ok(writer.flush()?)
            }),
        }
    }
}

fn csv_field(value: &Value) -> String {
    match value {
        // A spreadsheet would run such a file name as a formula.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        Value::String(text) => text.clone(),
        number => number.to_string(),
    }
}

impl Cells {
    fn of_image(name: &str) -> Self {
        Self(vec![("image".into(), name.into())])
    }

    fn push(&mut self, name: impl Into<String>, value: impl Into<Value>) {
        self.0.push((name.into(), value.into()));
    }

    fn push_point(&mut self, measure: &str, point: PrecisionRecall) {
        self.push(measure, point.f());
        self.push(format!("{measure}_precision"), point.precision);
        self.push(format!("{measure}_recall"), point.recall);
    }

    fn with_row(mut self, row: &Row) -> Self {
        self.push("threshold", row.threshold);
        if let Some(counts) = row.boundary {
            self.push_point("fb", counts.precision_recall());
            self.push("matched_human", counts.matched_human);
            self.push("total_human", counts.total_human);
            self.push("matched_test", counts.matched_test);
            self.push("total_test", counts.total_test);
        }
        if let Some(scores) = row.regions {
            self.push_point("fop", scores.fop);
            self.push("covering", scores.covering);
            self.push("pri", scores.pri);
            self.push("vi", scores.vi);
        }
        self
    }

    fn with_best(mut self, summary: &Summary) -> Self {
        for (measure, score) in ["fb", "fop", "covering", "pri", "vi"].into_iter().zip(summary.scores()) {
            let Some(score) = score else { continue };
            match score.ods_point {
                Some(point) => self.push_point(measure, point),
                None => self.push(measure, score.ods),
            }
            self.push(format!("{measure}_threshold"), score.ods_threshold);
        }
        self
    }
}
