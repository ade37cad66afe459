//! Many images, with the network of some running beside the other work of others.
//!
//! Images go in waves. While one wave is read and passes through the network, the one before is finished.

use std::ops::Range;

use super::scene::{BYTES_PER_PIXEL, Scene};
use super::{Analysis, Granularity, Input, Segmenter};
use crate::{LabelMap, Representation, Result, Run};

/// A wave of several images has no more pixels than this, so that many large images take the memory of a few.
const WAVE_PIXELS: usize = 1 << 25;

/// The steps that differ between sources of images. Each takes the image's index.
struct Steps<'s, 'a, T> {
    pixels: &'s dyn Fn(usize) -> usize,
    load: &'s (dyn Fn(usize, &Run<'_>) -> Result<Scene<'a>> + Sync),
    finish: &'s (dyn Fn(usize, Analysis<'_>, &Run<'_>) -> Result<T> + Sync),
    report: &'s mut dyn FnMut(usize, Result<T>) -> Result<()>,
}

type Seen<'a> = (usize, Result<(Scene<'a>, Representation)>);

/// An image file for [`Segmenter::analyse_files`].
#[cfg(feature = "io")]
#[derive(Clone, Debug)]
pub struct ImageFile {
    /// The image.
    pub image: std::path::PathBuf,
    /// The pixels to segment; see [`read_mask`](crate::io::read_mask).
    pub mask: Option<std::path::PathBuf>,
}

impl Segmenter {
    /// [`Self::segment`] for each input, with the same results, but sooner: images overlap, and on a GPU those of
    /// one shape share a pass.
    ///
    /// # Errors
    /// The first that [`Self::segment`] would give.
    pub fn segment_many(
        &self,
        inputs: &[Input<'_>],
        granularity: Granularity,
        run: &Run<'_>,
    ) -> Result<Vec<LabelMap>> {
        granularity.check(self.params.method)?;
        let mut maps = Vec::with_capacity(inputs.len());
        let steps = Steps {
            pixels: &|index| inputs[index].image.size().area(),
            load: &|index, run| Scene::new(inputs[index], self.params.detail, run),
            finish: &|_, analysis, run| analysis.labels(granularity, run),
            report: &mut |_, labels| labels.map(|labels| maps.push(labels)),
        };
        self.in_waves(inputs.len(), steps, run)?;
        Ok(maps)
    }

    /// Reads and analyses each file, and passes its index and analysis to `finish`, which may write results and
    /// runs on any of the threads. Then `report` gets the outcome, on the calling thread and in order. It gets a
    /// failed file's error too, and returns `Ok` to go on.
    ///
    /// # Errors
    /// The first that `report` returns, or [`Cancelled`](crate::Error::Cancelled).
    #[cfg(feature = "io")]
    pub fn analyse_files<T: Send>(
        &self,
        files: &[ImageFile],
        limits: crate::io::Limits,
        run: &Run<'_>,
        finish: impl Fn(usize, Analysis<'_>, &Run<'_>) -> Result<T> + Sync,
        mut report: impl FnMut(usize, Result<T>) -> Result<()>,
    ) -> Result<()> {
        let load = |index: usize, run: &Run<'_>| {
            let image = limits.read_image(&files[index].image)?;
            let mask = files[index].mask.as_ref().map(|mask| limits.read_mask(mask)).transpose()?;
            let input =
                mask.as_ref().map_or(image.view().into(), |mask| Input::masked(image.view(), mask.view()));
            Ok(Scene::new(input, self.params.detail, run)?.into_owned())
        };
        let named = |index: usize, error| match error {
            crate::Error::File { .. } => error,
            _ => crate::Error::file(&files[index].image, error),
        };
        let steps = Steps {
            pixels: &|index| crate::io::count_pixels(&files[index].image).unwrap_or(0),
            load: &load,
            finish: &finish,
            report: &mut |index, outcome| report(index, outcome.map_err(|error| named(index, error))),
        };
        self.in_waves(files.len(), steps, run)
    }

    fn in_waves<'a, T: Send>(&'a self, count: usize, steps: Steps<'_, 'a, T>, run: &Run<'_>) -> Result<()> {
        let Steps { pixels, load, finish, report } = steps;
        let (threads, memory_limit) = (run.threads(), run.memory_limit());
        // The caller's progress callback must stay on the caller's thread.
        let silent = || Run::new(threads).with_memory_limit(memory_limit);
        let budget = WAVE_PIXELS.min((memory_limit / 2) as usize / BYTES_PER_PIXEL);
        let most = self.network.batch_size().max(threads.count());
        let (mut next, mut seen) = (0, Vec::<Seen<'a>>::new());
        run.checkpoint(0, 1)?;
        let mut held = 0;
        while next < count || !seen.is_empty() {
            // A very large image waits until the wave before it is finished, and the wave after it waits too.
            let (wave, wave_pixels) = take_wave(next..count.min(next + most), pixels, budget);
            let (wave, wave_pixels) = if held > 0 && wave_pixels.saturating_add(held) > 2 * budget {
                (next..next, 0)
            } else {
                (wave, wave_pixels)
            };
            (next, held) = (wave.end, wave_pixels);
            let finish = |(index, seen): Seen<'a>| {
                let analysis = seen.and_then(|(scene, representation)| {
                    Analysis::new(self, scene, representation, &silent())
                });
                (index, analysis.and_then(|analysis| finish(index, analysis, &silent())))
            };
            let look = || self.look_at(threads.map(wave, |index| (index, load(index, &silent()))), &silent);
            let finished;
            (finished, seen) = threads.join(|| threads.map(seen, finish), look);
            finished.into_iter().try_for_each(|(index, outcome)| report(index, outcome))?;
            run.checkpoint(2 * next - seen.len(), 2 * count)?;
        }
        Ok(())
    }

    /// Runs the network on a wave, in batches of one size.
    fn look_at<'a, 'r>(
        &self,
        wave: Vec<(usize, Result<Scene<'a>>)>,
        run: &(dyn Fn() -> Run<'r> + Sync),
    ) -> Vec<Seen<'a>> {
        let (mut seen, mut scenes) = (Vec::new(), Vec::new());
        for (index, scene) in wave {
            match scene {
                Ok(scene) => scenes.push((index, scene)),
                Err(error) => seen.push((index, Err(error))),
            }
        }
        let shape = |(_, scene): &(usize, Scene<'_>)| scene.working_image().size().shape();
        scenes.sort_by_key(shape);
        let batches = scenes
            .chunk_by(|a, b| shape(a) == shape(b))
            .flat_map(|alike| alike.chunks(self.network.batch_size().max(1)));
        let represented = run().threads().map(batches, |batch| -> Vec<Result<Representation>> {
            let batch: Vec<_> = batch.iter().map(|(_, scene)| scene).collect();
            match self.represent(&batch, &run()) {
                Ok(representations) => representations.into_iter().map(Ok).collect(),
                Err(error) if batch.len() == 1 => vec![Err(error)],
                // A GPU that is too small for the batch may still hold one image.
                Err(_) => {
                    batch.iter().map(|&scene| Ok(self.represent(&[scene], &run())?.remove(0))).collect()
                }
            }
        });
        for ((index, scene), representation) in scenes.into_iter().zip(represented.into_iter().flatten()) {
            seen.push((index, representation.map(|representation| (scene, representation))));
        }
        seen.sort_by_key(|(index, _)| *index);
        seen
    }
}

/// The leading `candidates` that fit in `budget` pixels, or else the first alone; and their pixels.
fn take_wave(
    candidates: Range<usize>,
    pixels: &dyn Fn(usize) -> usize,
    budget: usize,
) -> (Range<usize>, usize) {
    let (mut wave, mut total) = (candidates.start..candidates.start, 0usize);
    for index in candidates {
        let with_next = total.saturating_add(pixels(index));
        if with_next > budget && !wave.is_empty() {
            break;
        }
        (wave.end, total) = (index + 1, with_next);
    }
    (wave, total)
}
