//! Trains a proposer and a detector for any classes, from images whose objects have masks.

mod classifier;
mod projection;
mod proposer;
mod refiner;
mod svm;
mod targets;
mod towers;

use ndarray::{Axis, concatenate, s};

use crate::algo::dense::Dense;
use crate::eval::instances::Objects;
use crate::proposals::cues::{Appearance, Cues};
use crate::proposals::proposer::project;
use crate::proposals::{Proposal, Scene};
use crate::sds::Category;
use crate::sds::model::Model;
use crate::{Error, Result, Run, Threads, Weights};
use classifier::{Regions, fit_pathways, fit_svms};
use targets::Targets;

/// The principal components come from at most so many images, and from every second superpixel of those.
const SAMPLED_IMAGES: usize = 128;
/// What training holds of an image, with room to spare.
const IMAGE_BYTES: usize = 7 << 20;

/// How the two pathways are trained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Variant {
    /// One network, trained on boxes, serves both
    A,
    /// The region has a second network, trained on the overlap of masks
    B,
    /// Those two are then trained jointly
    #[default]
    C,
}

/// The settings of [`train`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recipe {
    /// Default: [`Variant::C`].
    pub variant: Variant,
    /// Starts the random numbers. Default: 0.
    pub seed: u32,
}

/// A training image as the proposer sees it.
pub(crate) struct Study {
    pub cues: Cues,
    pub targets: Targets,
    pub proposals: Vec<Proposal>,
}

/// Makes the file that [`Proposer`](crate::proposals::Proposer) and [`Detector`](crate::sds::Detector) load.
///
/// `load` gives the scene and the objects of each of `count` images, once and on any thread. The detector knows
/// those of `classes` that have an object. The result does not depend on the number of threads.
///
/// # Errors
/// [`Error::Invalid`] for fewer than 4 images, no objects, or a class beyond `classes`; [`Error::SizeMismatch`] if
/// objects and scene differ in size; whatever `load` returns; [`Error::MemoryLimit`] (an image takes 7 MiB) and
/// [`Error::Cancelled`] as `run` decides.
pub fn train(
    classes: &[Category],
    count: usize,
    load: impl Fn(usize, &Run<'_>) -> Result<(Scene, Objects)> + Sync,
    recipe: &Recipe,
    run: &Run<'_>,
) -> Result<Weights> {
    if count < proposer::FOLDS {
        return Err(Error::invalid(
            "images",
            format!("number {count}, but must be at least {}", proposer::FOLDS),
        ));
    }
    run.require_memory("training on these images", &[count, IMAGE_BYTES])?;
    let (threads, seed) = (run.threads(), u64::from(recipe.seed));
    let (projection, mut images) = prepare(count, &load, &run.part(0.0, 0.7))?;
    let classes = keep_present(classes, &mut images)?;
    let (proposer, studies) = proposer::fit(projection, images, (classes.len(), seed), &run.part(0.7, 0.9))?;
    let regions = threads.map(&studies, Regions::new);
    let (pathways, overlaps) = fit_pathways(&regions, recipe.variant, (classes.len(), seed), threads);
    run.checkpoint(19, 20)?;
    let svms = fit_svms(&regions, &pathways, classes.len(), threads);
    drop(regions);
    let refiner = refiner::fit(&studies, &pathways, seed, threads)?;
    run.checkpoint(1, 1)?;
    Ok(Model { classes, proposer, pathways, overlaps, svms, refiner }.to_weights())
}

type Load<'a> = &'a (dyn Fn(usize, &Run<'_>) -> Result<(Scene, Objects)> + Sync);

/// Loads the images, fits the projection to an even sample of them, and keeps only their components.
fn prepare(count: usize, load: Load<'_>, run: &Run<'_>) -> Result<(Dense, Vec<(Appearance, Targets)>)> {
    let (threads, limit) = (run.threads(), run.memory_limit());
    let read = |number: usize| {
        let (scene, objects) = load(number, &Run::new(threads).with_memory_limit(limit))?;
        scene.size().require("objects", objects.size())?;
        Ok((Targets::new(&scene.superpixels, &objects), scene))
    };
    let step = count.div_ceil(SAMPLED_IMAGES);
    let sampled = in_batches((0..count).step_by(step), &run.part(0.0, 1.0 / step as f32), read)?;
    let rows: Vec<_> = sampled.iter().map(|(_, scene)| scene.features().slice_move(s![..;2, ..])).collect();
    let rows = concatenate(Axis(0), &rows).ok().filter(|rows| !rows.is_empty());
    let rows =
        rows.ok_or_else(|| Error::invalid("scenes", "must have superpixels, and equally many features"))?;
    let projection = projection::fit(rows, threads);

    let mut sampled = sampled.into_iter();
    let images = (0..count).map(|number| (number, if number % step == 0 { sampled.next() } else { None }));
    let images = in_batches(images, &run.part(1.0 / step as f32, 1.0), |(number, sampled)| {
        let (targets, scene) = sampled.map_or_else(|| read(number), Ok)?;
        Ok((project(&projection, &scene, &Threads::single())?, targets))
    })?;
    Ok((projection, images))
}

/// The classes that have an object. The objects are renumbered to match.
fn keep_present(classes: &[Category], images: &mut [(Appearance, Targets)]) -> Result<Vec<Category>> {
    let mut present: Vec<usize> =
        images.iter().flat_map(|image| &image.1.objects).map(|object| object.class).collect();
    present.sort_unstable();
    present.dedup();
    match present.last() {
        None => return Err(Error::invalid("annotations", "hold no object to learn from")),
        Some(&last) if last >= classes.len() => {
            return Err(Error::invalid("class", format!("is {last}, but must be below {}", classes.len())));
        }
        Some(_) => {}
    }
    for object in images.iter_mut().flat_map(|image| &mut image.1.objects) {
        object.class = present.partition_point(|&class| class < object.class);
    }
    Ok(present.into_iter().map(|class| classes[class].clone()).collect())
}

/// Applies `work` to the items in parallel, a few at a time, and reports progress in between.
fn in_batches<T: Send, R: Send>(
    mut items: impl ExactSizeIterator<Item = T>,
    run: &Run<'_>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (count, mut results) = (items.len(), Vec::new());
    while results.len() < count {
        run.checkpoint(results.len(), count)?;
        for result in run.threads().map(items.by_ref().take(4 * run.threads().count()), &work) {
            results.push(result?);
        }
    }
    Ok(results)
}
