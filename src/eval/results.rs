//! A folder of results from any method.

use std::path::Path;

use ndarray::{Array2, Ix2};
use serde::Serialize;

use super::{Evaluator, ImageCounts, Report, Truth, suppress_non_maxima};
use crate::io::truth::mat::Mat;
use crate::io::truth::{Pair, Unpaired, has_extension, pair_files, read_labels_png};
use crate::io::ucm::{read_strengths, read_ucm};
use crate::io::{list_files, read_npy};
use crate::{Error, LabelMap, Result, Run};

/// What a method puts out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum ResultKind {
    /// Contour maps of (2H+1)×(2W+1) values
    Ucm,
    /// One or more label maps for each image
    Labels,
    /// Soft edge maps of H×W values
    Edges,
}

/// How results are named, in order of preference, and the kind that a name implies. A row may have several
/// endings, which one folder can mix.
const NAMES: [(&[&str], Option<ResultKind>); 4] = [
    (&[".ucm.png"], Some(ResultKind::Ucm)),
    (&[".labels.png", ".labels.npy"], Some(ResultKind::Labels)),
    (&[".mat"], None),
    (&[".png"], None),
];
/// What `genseg segment` writes, which is never a plain `STEM.png`.
const RESERVED: [&str; 3] = [".ucm.png", ".labels.png", ".overlay.png"];

/// How to read a folder of results.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ResultOptions {
    /// What the files hold. By default their names and variables tell, and a plain `STEM.png` is an edge map.
    pub kind: Option<ResultKind>,
    /// Whether to apply [`suppress_non_maxima`] first. The results must then be edge maps. Default: false.
    pub suppress: bool,
    /// Whether to score just the images that have both a result and ground truth. Default: false.
    pub subset: bool,
}

impl Evaluator {
    /// Scores the folder `results` against the folder `truth`. It takes the first of these that `results` has:
    /// `STEM.ucm.png`; `STEM.labels.png` or `.npy`; `STEM.mat` with `ucm2`, `segs` or one matrix; `STEM.png`.
    ///
    /// # Errors
    /// [`Error::File`], naming the file, if one is missing, damaged, of the wrong size or unlike the rest;
    /// whatever `run` refuses.
    pub fn folder(
        &self,
        results: &Path,
        truth: &Path,
        options: &ResultOptions,
        run: &Run<'_>,
    ) -> Result<Report> {
        let kind = match (options.suppress, options.kind) {
            (false, kind) => kind,
            (true, None | Some(ResultKind::Edges)) => Some(ResultKind::Edges),
            (true, _) => return Err(Error::invalid("suppress", "applies to edge maps only")),
        };
        let unpaired = if options.subset { Unpaired::Skip } else { Unpaired::Refuse };
        let (pairs, kind) = find(results, truth, kind, unpaired)?;

        let (threads, memory_limit) = (run.threads(), run.memory_limit());
        let mut scored: Vec<(ResultKind, ImageCounts)> = Vec::new();
        for batch in pairs.chunks(2 * threads.count()) {
            let score = |pair| {
                self.file(pair, kind, options.suppress, &Run::new(threads).with_memory_limit(memory_limit))
            };
            for (pair, result) in batch.iter().zip(threads.map(batch, score)) {
                let result = result?;
                if let Some(first) = scored.first().filter(|first| contents(first) != contents(&result)) {
                    let (found, wanted, other) =
                        (contents(&result), contents(first), pairs[0].file.display());
                    return Err(Error::file(
                        &pair.file,
                        format!("holds {found}, but {other} holds {wanted}"),
                    ));
                }
                scored.push(result);
            }
            run.checkpoint(scored.len(), pairs.len())?;
        }
        let kind = scored[0].0;
        let images = pairs.into_iter().zip(scored).map(|(pair, (_, counts))| (pair.stem, counts));
        let mut report = Report::new(self, kind, images)?;
        report.setup.suppression = options.suppress;
        Ok(report)
    }

    fn file(
        &self,
        pair: &Pair,
        kind: Option<ResultKind>,
        suppress: bool,
        run: &Run<'_>,
    ) -> Result<(ResultKind, ImageCounts)> {
        let truth = Truth::read(&pair.truth)?;
        let (kind, counts) = match read(&pair.file, kind)? {
            Output::Ucm(ucm) => (ResultKind::Ucm, self.contour_map(&truth, ucm.view(), run)),
            Output::Labels(maps) => (ResultKind::Labels, self.partitions(&truth, &maps, run)),
            Output::Edges(edges) => {
                let edges = if suppress { suppress_non_maxima(edges.view()) } else { Ok(edges) };
                (ResultKind::Edges, edges.and_then(|edges| self.edge_map(&truth, edges.view(), run)))
            }
        };
        Ok((kind, counts.map_err(|cause| blame(pair, cause))?))
    }
}

/// Names the files of `pair` in an error that came of scoring them.
pub(super) fn blame(pair: &Pair, cause: Error) -> Error {
    match cause {
        Error::SizeMismatch { .. } => {
            Error::file(&pair.file, format!("{cause} to fit {}", pair.truth.display()))
        }
        Error::Cancelled | Error::File { .. } => cause,
        _ => Error::file(&pair.file, cause),
    }
}

fn contents((kind, counts): &(ResultKind, ImageCounts)) -> String {
    match (kind, counts.thresholds.len()) {
        (ResultKind::Ucm, _) => "a contour map".into(),
        (ResultKind::Edges, _) => "an edge map".into(),
        (ResultKind::Labels, 1) => "one segmentation".into(),
        (ResultKind::Labels, count) => format!("{count} segmentations"),
    }
}

/// The results in `folder` with their ground truth, and their kind if that is known before reading them.
fn find(
    folder: &Path,
    truth: &Path,
    kind: Option<ResultKind>,
    unpaired: Unpaired,
) -> Result<(Vec<Pair>, Option<ResultKind>)> {
    let files = list_files(folder)?;
    let allowed = || NAMES.iter().filter(|(_, implied)| kind.zip(*implied).is_none_or(|(a, b)| a == b));
    for &(endings, implied) in allowed() {
        let stem = |file: &Path| {
            let name = file.file_name()?.to_string_lossy();
            let lower = name.to_ascii_lowercase();
            let ending = endings.iter().find(|ending| lower.ends_with(*ending))?;
            let reserved = implied.is_none() && RESERVED.iter().any(|ending| lower.ends_with(ending));
            (!reserved).then(|| name[..name.len() - ending.len()].to_owned())
        };
        let found: Vec<_> = files.iter().filter_map(|file| Some((stem(file)?, file.clone()))).collect();
        if !found.is_empty() {
            return Ok((pair_files(folder, found, truth, unpaired)?, kind.or(implied)));
        }
    }
    let endings: Vec<&str> = allowed().flat_map(|(endings, _)| *endings).copied().collect();
    Err(Error::file(folder, format!("holds no results (STEM{})", endings.join(", STEM"))))
}

enum Output {
    Ucm(Array2<f32>),
    Labels(Vec<LabelMap>),
    Edges(Array2<f32>),
}

fn read(path: &Path, kind: Option<ResultKind>) -> Result<Output> {
    if has_extension(path, "mat") {
        return read_mat(&Mat::read(path)?, kind);
    }
    Ok(match kind {
        Some(ResultKind::Ucm) => Output::Ucm(read_ucm(path)?),
        Some(ResultKind::Labels) if has_extension(path, "npy") => {
            Output::Labels(vec![LabelMap::from_labels(read_npy::<u32, Ix2>(path)?.view())])
        }
        Some(ResultKind::Labels) => Output::Labels(vec![read_labels_png(path)?]),
        Some(ResultKind::Edges) | None => Output::Edges(read_strengths(path)?),
    })
}

fn read_mat(file: &Mat<'_>, kind: Option<ResultKind>) -> Result<Output> {
    let names = file.names();
    let kind = match kind {
        Some(kind) => kind,
        None if names.contains(&"ucm2") => ResultKind::Ucm,
        None if names.contains(&"segs") => ResultKind::Labels,
        None => ResultKind::Edges,
    };
    let usual = if kind == ResultKind::Labels { "segs" } else { "ucm2" };
    let name = match names[..] {
        [only] => only,
        _ if names.contains(&usual) => usual,
        _ => return Err(file.lacks("`ucm2`, `segs` or a single matrix")),
    };
    let variable = file.variable(name)?;
    Ok(match kind {
        ResultKind::Ucm => Output::Ucm(variable.strengths()?),
        ResultKind::Labels => Output::Labels(variable.label_maps()?),
        ResultKind::Edges => Output::Edges(variable.strengths()?),
    })
}
