//! The stages in a chain.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::grown::GrownSeeds;
use super::inputs::require_setting;
use super::merger::Merges;
use super::smoothing::Smoother;
use super::{
    GeneratorParams, LikelihoodModel, LikelihoodParams, Likelihoods, MergerParams, SeedGenerator, SeedMerger,
    SmoothingParams,
};
use crate::algo::components::{absorb_specks, connected, renumbered};
use crate::crf::DenseCrf;
use crate::{Error, ImageView, LabelMap, Representation, Result, Run, Weights};

/// The name of the [`DgsParams`] in a model file.
pub(crate) const SETTINGS: &str = "dgs.params";

/// The map in which [`Dgs`] finds its seeds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SeedSource {
    /// The predicted distance to a boundary: the paper's DGS-DT.
    #[default]
    Distance,
    /// The edges: our stand-in for the paper's indirect DGS-SPTs, whose description is not available.
    Edges,
}

/// The settings of every stage of [`Dgs`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DgsParams {
    /// Where seeds are found.
    pub source: SeedSource,
    /// How they are found.
    pub generator: GeneratorParams,
    /// How they are merged.
    pub merger: MergerParams,
    /// The merge threshold of level 0.5. Levels 0 and 1 are the thresholds 0 and 1, and those between are linear.
    pub middle_threshold: f32,
    /// How pixels are given to seeds.
    pub likelihood: LikelihoodParams,
    /// The CRF.
    pub smoothing: SmoothingParams,
    /// A connected piece with less than this share of the image joins a neighbour.
    pub speck_share: f32,
}

impl Default for DgsParams {
    fn default() -> Self {
        Self {
            source: SeedSource::default(),
            generator: GeneratorParams::default(),
            merger: MergerParams::default(),
            middle_threshold: 0.5,
            likelihood: LikelihoodParams::default(),
            smoothing: SmoothingParams::default(),
            speck_share: 0.0005,
        }
    }
}

impl DgsParams {
    /// The settings that were tuned for a model, or the defaults if it has none.
    ///
    /// # Errors
    /// [`Error::BadWeights`] if they cannot be read.
    pub fn of_model(weights: &Weights) -> Result<Self> {
        Ok(weights.setting(SETTINGS)?.unwrap_or_default())
    }

    /// The merge threshold that `level` stands for.
    pub(crate) fn threshold(&self, level: f32) -> f32 {
        if level <= 0.5 {
            2.0 * level * self.middle_threshold
        } else {
            1.0 - 2.0 * (1.0 - level) * (1.0 - self.middle_threshold)
        }
    }
}

/// The methods `dgs` and `dgs-unary`: seeds, their merging, the likelihoods, the CRF, and connected regions.
///
/// ```
/// use genseg::ndarray::{Array2, Array3};
/// use genseg::seeds::{Dgs, DgsParams};
/// use genseg::{Embedding, ImageView, Representation, Run, Size, Threads};
///
/// // What a network would see in an image whose halves differ.
/// let embedding = Embedding::new(Array3::from_shape_fn((8, 16, 1), |(_, x, _)| (x / 8 * 5) as f32), 4)?;
/// let distance = Array2::from_shape_fn((32, 64), |(_, x)| x.abs_diff(31) as f32);
/// let edges = distance.mapv(|distance| (1.0 - distance).max(0.0));
/// let representation = Representation::new(embedding, distance, edges)?;
/// let image = ImageView::rgb(&[128; 64 * 32 * 3], Size::new(64, 32))?;
///
/// let threads = Threads::single();
/// let run = Run::new(&threads);
/// let dgs = Dgs::new(DgsParams::default())?;
/// let seeded = dgs.prepare(image, &representation, None, &run)?;
/// assert_eq!(seeded.labels(0.5, &run)?.count(), 2);
/// assert_eq!(seeded.labels(1.0, &run)?.count(), 1);
/// # Ok::<(), genseg::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dgs {
    params: DgsParams,
    generator: SeedGenerator,
    pub(crate) merger: SeedMerger,
    likelihood: LikelihoodModel,
    smoother: Smoother,
}

impl Dgs {
    /// The stages with no learned classifier.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a setting out of range.
    pub fn new(params: DgsParams) -> Result<Self> {
        require_setting("middle_threshold", params.middle_threshold, 0.0..=1.0)?;
        require_setting("speck_share", params.speck_share, 0.0..=1.0)?;
        Ok(Self {
            generator: SeedGenerator::new(params.generator.clone())?,
            merger: SeedMerger::new(params.merger.clone())?,
            likelihood: LikelihoodModel::new(params.likelihood.clone())?,
            smoother: Smoother::new(params.smoothing.clone())?,
            params,
        })
    }

    /// The stages with the settings and the classifier of a model, as far as it has them.
    ///
    /// # Errors
    /// [`Error::BadWeights`] if they are damaged or out of range.
    pub fn from_weights(weights: &Weights) -> Result<Self> {
        let stages = Self::new(DgsParams::of_model(weights)?);
        stages
            .map_err(|cause| Error::BadWeights(format!("setting `{SETTINGS}`: {cause}")))?
            .with_classifier(weights)
    }

    /// Uses the classifier of a model with these settings.
    ///
    /// # Errors
    /// As [`SeedMerger::with_classifier`].
    pub fn with_classifier(self, weights: &Weights) -> Result<Self> {
        Ok(Self { merger: self.merger.with_classifier(weights)?, ..self })
    }

    /// Does the work that all levels of one image share. Regions will cover the pixels where `mask` is true.
    ///
    /// # Errors
    /// [`Error::SizeMismatch`] if the inputs cover different pixels; [`Error::MemoryLimit`] and
    /// [`Error::Cancelled`] as `run` decides.
    pub fn prepare<'a>(
        &'a self,
        image: ImageView<'a>,
        representation: &'a Representation,
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<SeededImage<'a>> {
        image.size().require("representation", representation.size())?;
        let grown = self.grow(representation, mask, &run.part(0.0, 0.8))?;
        let merges =
            self.merger.merges(self.merger.graph(&grown, representation.edges()), &run.part(0.8, 1.0))?;
        Ok(SeededImage { dgs: self, image, representation, grown, merges, crf: OnceLock::new() })
    }

    pub(crate) fn grow(
        &self,
        representation: &Representation,
        mask: Option<ArrayView2<'_, bool>>,
        run: &Run<'_>,
    ) -> Result<GrownSeeds> {
        let generating = run.part(0.0, 0.5);
        let seeds = match self.params.source {
            SeedSource::Distance => self.generator.generate(representation.distance(), mask, &generating)?,
            SeedSource::Edges => {
                self.generator.generate_from_edges(representation.edges(), mask, &generating)?
            }
        };
        GrownSeeds::new(&seeds, representation.embedding(), representation.edges(), mask, &run.part(0.5, 1.0))
    }
}

/// An image with its seeds found and linked, from which [`Dgs`] draws regions at any level.
///
/// Levels run from 0, fine, to 1, coarse. Each draws its borders anew, so the levels do not nest. Label maps are
/// complete: regions are 4-connected and numbered in reading order, and only pixels outside the mask hold
/// [`LabelMap::NONE`].
#[derive(Debug)]
pub struct SeededImage<'a> {
    dgs: &'a Dgs,
    pub(crate) image: ImageView<'a>,
    pub(crate) representation: &'a Representation,
    grown: GrownSeeds,
    merges: Merges,
    /// Built on first use.
    crf: OnceLock<DenseCrf>,
}

impl SeededImage<'_> {
    /// The regions at `level`, with the CRF: the method `dgs`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `level` is outside 0..=1 or a sample of the image is not finite;
    /// [`Error::MemoryLimit`] and [`Error::Cancelled`] as `run` decides.
    pub fn labels(&self, level: f32, run: &Run<'_>) -> Result<LabelMap> {
        let likelihoods = self.likelihoods(level, &run.part(0.0, 0.2))?;
        let smoother = &self.dgs.smoother;
        let crf = match self.crf.get() {
            Some(crf) => crf,
            None => {
                let crf = smoother.crf(self.image, self.representation.embedding(), &run.part(0.2, 0.5))?;
                self.crf.get_or_init(|| crf)
            }
        };
        self.regions(&smoother.smooth(crf, &likelihoods, &run.part(0.5, 0.95))?, run)
    }

    /// The regions at `level` when each pixel takes its most likely seed: the method `dgs-unary`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `level` is outside 0..=1; [`Error::Cancelled`] if `run` stops it.
    pub fn unary_labels(&self, level: f32, run: &Run<'_>) -> Result<LabelMap> {
        self.regions(&self.likelihoods(level, &run.part(0.0, 0.8))?.most_likely(), run)
    }

    /// The seeds as merged at `level`, with [`LabelMap::NONE`] between them. Level 0 gives the initial seeds.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `level` is outside 0..=1.
    pub fn seeds(&self, level: f32) -> Result<LabelMap> {
        let (group_of, count) = self.groups(level)?;
        let initial = LabelMap::from_dense(self.grown.geodesics.sources(), group_of.len());
        Ok(renumbered(&initial, &group_of, count))
    }

    /// The graph of the initial seeds: each link's two seeds, and its weight in 0..=1 before any merge.
    pub fn links(&self) -> Vec<([u32; 2], f32)> {
        let graph = self.dgs.merger.graph(&self.grown, self.representation.edges());
        let links: Vec<_> = graph.links().collect();
        let weights = self.dgs.merger.weigh(&graph, &links);
        links.into_iter().zip(weights).collect()
    }

    fn groups(&self, level: f32) -> Result<(Vec<u32>, usize)> {
        require_setting("level", level, 0.0..=1.0)?;
        Ok(self.merges.groups(self.dgs.params.threshold(level)))
    }

    fn likelihoods(&self, level: f32, run: &Run<'_>) -> Result<Likelihoods> {
        let (group_of, count) = self.groups(level)?;
        self.dgs.likelihood.of_groups(&self.grown, &group_of, count, self.representation.embedding(), run)
    }

    fn regions(&self, seeds: &Array2<u32>, run: &Run<'_>) -> Result<LabelMap> {
        let min_area = (self.dgs.params.speck_share * seeds.len() as f32).ceil() as usize;
        let regions = absorb_specks(&connected(seeds.view()), min_area);
        run.checkpoint(1, 1)?;
        Ok(regions)
    }
}
