//! The training images, and the batches drawn from them.

use std::path::PathBuf;

use ndarray::{Array2, Array3};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Training;
use super::augment::{Tone, Warp};
use super::recipe::{EmbeddingLoss, Recipe};
use super::targets::{Targets, count_segments};
use crate::algo::resize::{resize_rgb, sample_centres};
use crate::io::read_image;
use crate::io::truth::{Pair, read_truth_ignoring};
use crate::net::decoder::EMBEDDING_STRIDE;
use crate::segmenter::working_size;
use crate::{Error, Result, Size, Threads};

/// What random numbers are for; each purpose and step has a stream of its own, so a resumed run draws the same.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Weights,
    LabelledOrder,
    LabelledCrop,
    PhotoOrder,
    PhotoCrop,
    Step,
}

pub(super) fn random_for(seed: u64, purpose: Purpose, index: usize) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream((index as u64) << 8 | purpose as u64);
    random
}

/// An image and its annotators' maps, at the working scale.
pub(super) struct Labelled {
    /// Its place in its set.
    pub index: usize,
    pub rgb: Array3<u8>,
    pub truth: Vec<Array2<u32>>,
    /// The annotator with the median number of segments.
    pub median: usize,
}

/// A piece of a labelled image, as the network gets it.
pub(super) struct Crop {
    pub image: usize,
    pub size: Size,
    /// Row by row.
    pub rgb: Vec<u8>,
    pub truth: Vec<Array2<u32>>,
    pub targets: Targets,
}

impl Labelled {
    pub fn read_all(pairs: &[Pair], training: &Training, threads: &Threads) -> Result<Vec<Self>> {
        threads
            .map(pairs.iter().enumerate(), |(index, pair)| Self::read(index, pair, training))
            .into_iter()
            .collect()
    }

    fn read(index: usize, pair: &Pair, training: &Training) -> Result<Self> {
        let (image, truth) = (read_image(&pair.file)?, read_truth_ignoring(&pair.truth, training.ignore)?);
        image
            .view()
            .size()
            .require("truth", truth[0].size())
            .map_err(|cause| Error::file(&pair.truth, cause))?;
        if truth.iter().any(|labels| labels.count() == 0) {
            return Err(Error::file(&pair.truth, "has the ignored value in every pixel"));
        }
        let rgb = at_working_scale(&image, &training.recipe)?;
        let truth: Vec<_> =
            truth.iter().map(|labels| sample_centres(labels.view(), Size::of(rgb.shape()))).collect();
        let mut by_count: Vec<usize> = (0..truth.len()).collect();
        by_count.sort_by_cached_key(|&annotator| count_segments(&truth[annotator]));
        Ok(Self { index, rgb, median: by_count[truth.len() / 2], truth })
    }

    pub fn size(&self) -> Size {
        Size::of(self.rgb.shape())
    }

    pub fn crop(&self, warp: &Warp, tone: &Tone, annotator: usize) -> Crop {
        let truth: Vec<_> = self.truth.iter().map(|labels| warp.labels(labels.view())).collect();
        let (size, rgb) = (Size::of(truth[0].shape()), warp.colours(self.rgb.view(), tone));
        Crop { image: self.index, size, rgb, targets: Targets::new(&truth, annotator), truth }
    }

    /// The undistorted image, padded to whole cells.
    pub fn whole(&self, annotator: usize) -> Crop {
        let Size { width, height } = self.size().in_cells(EMBEDDING_STRIDE);
        let size = Size::new(width * EMBEDDING_STRIDE, height * EMBEDDING_STRIDE);
        self.crop(&Warp::plain(self.size(), size), &Tone::PLAIN, annotator)
    }
}

/// The image as a segmenter will show it to the network.
fn at_working_scale(image: &crate::io::Image, recipe: &Recipe) -> Result<Array3<u8>> {
    let size = working_size(image.view().size(), recipe.detail);
    Ok(resize_rgb(image.view().to_rgb8()?.view(), size, &Threads::single()))
}

/// The crops of one step.
pub(super) struct Batch {
    pub labelled: Vec<Crop>,
    /// Row-major RGB.
    pub photos: Vec<Vec<u8>>,
}

pub(super) struct Sampler<'a> {
    pub recipe: &'a Recipe,
    pub labelled: Vec<Labelled>,
    /// Decoded when drawn, as there may be more than memory holds.
    pub photos: &'a [PathBuf],
}

impl Sampler<'_> {
    pub fn crop_size(&self) -> Size {
        Size::of(&self.recipe.crop)
    }

    pub fn batch(&self, step: usize, threads: &Threads) -> Result<Batch> {
        let Recipe { seed, labelled_crops, distilled_crops, augment, .. } = self.recipe;
        let distort = |size: Size, random: &mut ChaCha8Rng| match augment.enabled {
            true => {
                (Warp::random(size, self.crop_size(), augment, random), Tone::random(augment.colour, random))
            }
            false => (Warp::plain(size, self.crop_size()), Tone::PLAIN),
        };
        let labelled = |draw: usize| {
            let image = &self.labelled[self.pick(Purpose::LabelledOrder, draw, self.labelled.len())];
            let random = &mut random_for(*seed, Purpose::LabelledCrop, draw);
            let (warp, tone) = distort(image.size(), random);
            let annotator = match self.recipe.loss.kind {
                EmbeddingLoss::Means => random.random_range(0..image.truth.len()),
                _ => image.median,
            };
            let mut crop =
                if augment.enabled { image.crop(&warp, &tone, annotator) } else { image.whole(annotator) };
            if self.recipe.loss.cells > 0 {
                crop.targets.draw_cells(self.recipe.loss.cells, random);
            }
            crop
        };
        let photo = |draw: usize| {
            let rgb = at_working_scale(
                &read_image(&self.photos[self.pick(Purpose::PhotoOrder, draw, self.photos.len())])?,
                self.recipe,
            )?;
            let (warp, tone) =
                distort(Size::of(rgb.shape()), &mut random_for(*seed, Purpose::PhotoCrop, draw));
            Ok(warp.colours(rgb.view(), &tone))
        };
        let draws = |count: usize| step * count..(step + 1) * count;
        let (labelled, photos) = threads.join(
            || threads.map(draws(*labelled_crops), labelled),
            || threads.map(draws(*distilled_crops), photo),
        );
        Ok(Batch { labelled, photos: photos.into_iter().collect::<Result<_>>()? })
    }

    /// Goes through `count` items again and again, in a new order each time.
    fn pick(&self, purpose: Purpose, draw: usize, count: usize) -> usize {
        let mut order: Vec<usize> = (0..count).collect();
        order.shuffle(&mut random_for(self.recipe.seed, purpose, draw / count));
        order[draw % count]
    }
}
