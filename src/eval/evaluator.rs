use ndarray::{ArrayView2, s};

use super::bitmap::Bitmap;
use super::contours::score_cuts;
use super::overlap::Overlaps;
use super::region::{Agreement, best_covering};
use super::thinning::thin;
use super::truth::require_partitions;
use super::{BoundaryCounts, Protocol, RegionScores, Summary, Truth};
use crate::raster::require_within;
use crate::{Error, LabelMap, Result, Run, Size};

/// A generous figure for the working memory of one thread, in bytes for each pixel.
const BYTES_PER_PIXEL: usize = 32;

/// How the result for one image agrees with its truth, at each threshold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ImageCounts {
    /// What the entries stand for. Partitions are numbered from 1; put their levels here if they have any.
    pub thresholds: Vec<f64>,
    /// An entry for each threshold, or none if F_b was not taken.
    pub boundary: Vec<BoundaryCounts>,
    /// An entry for each threshold, or none if the region measures were not taken.
    pub regions: Vec<RegionScores>,
    /// The covering when each human region picks its own threshold; 0 without region measures.
    pub best_covering: f64,
    /// Annotators times pixels: the image's weight in the covering of a data set.
    pub weight: f64,
}

/// Scores results by one [`Protocol`]. Scores depend on neither the thread count nor the processor.
#[derive(Clone, Debug)]
pub struct Evaluator {
    protocol: Protocol,
    /// The thresholds in the precision of the maps, so that a strength of 0.2 equals a threshold of 0.2.
    cuts: Vec<f32>,
}

impl Evaluator {
    /// Checks `protocol`.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a tolerance or thresholds out of range.
    pub fn new(protocol: Protocol) -> Result<Self> {
        protocol.check()?;
        Ok(Self { cuts: protocol.thresholds.iter().map(|&threshold| threshold as f32).collect(), protocol })
    }

    /// The protocol in use.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Scores an ultrametric contour map of (2H+1)×(2W+1) values in 0..=1 at the protocol's thresholds.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`]; [`Error::Invalid`] for a value out of range; whatever `run` refuses.
    pub fn contour_map(&self, truth: &Truth, ucm: ArrayView2<'_, f32>, run: &Run<'_>) -> Result<ImageCounts> {
        let Size { width, height } = truth.size();
        Size::new(2 * width + 1, 2 * height + 1).require("contour map", Size::of(ucm.shape()))?;
        require_within("contour map", ucm, 0.0..=1.0)?;
        require_memory(truth, self.cuts.len(), run)?;
        let measures = self.protocol.measures;
        let regions = if measures.regions { score_cuts(&truth.regions, ucm, &self.cuts) } else { Vec::new() };
        let corners = ucm.slice(s![2..;2, 2..;2]);
        let boundary =
            if measures.boundary { self.match_strengths(truth, corners, run)? } else { Vec::new() };
        finish(truth, self.protocol.thresholds.clone(), boundary, &regions, run)
    }

    /// Scores a soft edge map of H×W values in 0..=1 at the protocol's thresholds. It has F_b alone.
    ///
    /// # Errors
    /// As [`Evaluator::contour_map`]; [`Error::Invalid`] if the protocol leaves F_b out.
    pub fn edge_map(&self, truth: &Truth, edges: ArrayView2<'_, f32>, run: &Run<'_>) -> Result<ImageCounts> {
        if !self.protocol.measures.boundary {
            return Err(Error::invalid("measures", "leaves out F_b, the only measure of an edge map"));
        }
        truth.size().require("edge map", Size::of(edges.shape()))?;
        require_within("edge map", edges, 0.0..=1.0)?;
        require_memory(truth, self.cuts.len(), run)?;
        let boundary = self.match_strengths(truth, edges, run)?;
        finish(truth, self.protocol.thresholds.clone(), boundary, &[], run)
    }

    /// Scores a list of partitions, which take the place of the thresholds. Every image needs as many.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`]; [`Error::Invalid`] if there is none or a pixel has no label; whatever `run` refuses.
    pub fn partitions(&self, truth: &Truth, partitions: &[LabelMap], run: &Run<'_>) -> Result<ImageCounts> {
        require_partitions("segmentation", partitions, truth.size())?;
        require_memory(truth, partitions.len(), run)?;
        let (mut boundary, mut regions) = (Vec::new(), Vec::new());
        if self.protocol.measures.regions {
            let score = |labels| Agreement::new(&truth.regions, &Overlaps::new(&truth.regions, labels));
            regions = run.threads().map(partitions, score);
        }
        if self.protocol.measures.boundary {
            boundary = self.match_maps(truth, &run.threads().map(partitions, Bitmap::borders), run)?;
        }
        finish(truth, (1..=partitions.len()).map(|number| number as f64).collect(), boundary, &regions, run)
    }

    /// Combines the counts of a data set, or of one image, into its scores.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there are no images, or they differ in thresholds or measures.
    pub fn summarize(&self, images: &[ImageCounts]) -> Result<Summary> {
        Summary::new(images)
    }

    fn match_strengths(
        &self,
        truth: &Truth,
        strengths: ArrayView2<'_, f32>,
        run: &Run<'_>,
    ) -> Result<Vec<BoundaryCounts>> {
        let strengths = strengths.as_standard_layout();
        let strengths = strengths.as_slice().expect("made row-major");
        let maps = run.threads().map(&self.cuts, |&cut| Bitmap::at_least(strengths, truth.size(), cut));
        self.match_maps(truth, &maps, run)
    }

    fn match_maps(&self, truth: &Truth, maps: &[Bitmap], run: &Run<'_>) -> Result<Vec<BoundaryCounts>> {
        let threads = run.threads();
        let memory_limit = run.memory_limit() / threads.count() as u64;
        // Neighbouring thresholds often give the same map, which is then matched once.
        let groups: Vec<&[Bitmap]> = maps.chunk_by(|a, b| a == b).collect();
        let mut counts = Vec::with_capacity(maps.len());
        for batch in groups.chunks(16 * threads.count()) {
            run.checkpoint(counts.len(), maps.len())?;
            let matched = threads.map(batch, |group| {
                let mut map = group[0].clone();
                if self.protocol.thinning {
                    thin(&mut map);
                }
                truth.boundaries.count(&map, self.protocol.tolerance, memory_limit)
            });
            for (group, matched) in batch.iter().zip(matched) {
                counts.extend(std::iter::repeat_n(matched?, group.len()));
            }
        }
        Ok(counts)
    }
}

fn require_memory(truth: &Truth, thresholds: usize, run: &Run<'_>) -> Result<()> {
    let per_pixel = BYTES_PER_PIXEL * run.threads().count().min(thresholds) + thresholds.div_ceil(8);
    run.require_memory("scoring", &[truth.size().area(), per_pixel])
}

fn finish(
    truth: &Truth,
    thresholds: Vec<f64>,
    boundary: Vec<BoundaryCounts>,
    regions: &[Agreement],
    run: &Run<'_>,
) -> Result<ImageCounts> {
    run.checkpoint(1, 1)?;
    Ok(ImageCounts {
        thresholds,
        boundary,
        regions: regions.iter().map(|agreement| agreement.scores).collect(),
        best_covering: best_covering(&truth.regions, regions),
        weight: (truth.annotators() * truth.size().area()) as f64,
    })
}
