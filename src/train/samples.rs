//! What the stages after the network are fitted on: images, their representations and their ground truth.

use std::path::{Path, PathBuf};

use crate::io::truth::{Pair, pair_images, read_truth};
use crate::io::{Image, read_image, read_representation};
use crate::{Error, LabelMap, Representation, Result, Run};

/// An image, what a network saw in it, and how people segmented it. All three have one size.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The photograph.
    pub image: Image,
    /// The output of a network, best one that was not trained on this image.
    pub representation: Representation,
    /// A map for each annotator.
    pub truth: Vec<LabelMap>,
}

/// Where the parts of a [`Sample`] lie.
#[derive(Clone, Debug)]
pub struct SampleFiles {
    pair: Pair,
    representation: PathBuf,
}

impl SampleFiles {
    /// Lists the samples of several sets. The three lists of folders go together by position, and each image
    /// needs ground truth and the files of [`write_representation`](crate::io::write_representation).
    ///
    /// # Errors
    /// [`Error::Invalid`] if the lists differ in length; [`Error::File`] as [`pair_images`].
    pub fn list(
        representations: &[impl AsRef<Path>],
        images: &[impl AsRef<Path>],
        truth: &[impl AsRef<Path>],
    ) -> Result<Vec<Self>> {
        let counts = [representations.len(), images.len(), truth.len()];
        if counts != [counts[0]; 3] {
            let problem =
                format!("for representations, images and truth number {counts:?}, but must be equally many");
            return Err(Error::invalid("folders", problem));
        }
        let mut samples = Vec::new();
        for ((representations, images), truth) in representations.iter().zip(images).zip(truth) {
            for pair in pair_images(images.as_ref(), truth.as_ref())? {
                samples.push(Self { representation: representations.as_ref().join(&pair.stem), pair });
            }
        }
        Ok(samples)
    }

    /// The name that the files share.
    pub fn stem(&self) -> &str {
        &self.pair.stem
    }

    /// Reads the sample.
    ///
    /// # Errors
    /// [`Error::File`] if a part is missing, damaged or not the size of the image.
    pub fn read(&self) -> Result<Sample> {
        let image = read_image(&self.pair.file)?;
        let representation = read_representation(&self.representation)?;
        let truth = read_truth(&self.pair.truth)?;
        let size = image.view().size();
        size.require("representation", representation.size())
            .map_err(|cause| Error::file(&self.representation, cause))?;
        size.require("truth", truth[0].size()).map_err(|cause| Error::file(&self.pair.truth, cause))?;
        Ok(Sample { image, representation, truth })
    }
}

/// Reads each sample and passes it to `work`, in parallel and a few at a time, and reports progress.
///
/// # Errors
/// As [`SampleFiles::read`], whatever `work` returns, and [`Error::Cancelled`].
pub fn map_samples<R: Send>(
    files: &[SampleFiles],
    run: &Run<'_>,
    work: impl Fn(Sample) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::with_capacity(files.len());
    for batch in files.chunks(4 * run.threads().count()) {
        for result in run.threads().map(batch, |files| work(files.read()?)) {
            results.push(result?);
        }
        run.checkpoint(results.len(), files.len())?;
    }
    Ok(results)
}
