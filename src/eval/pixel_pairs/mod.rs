//! The pixel-pair test of DGS (section 3.2): does the distance between two pixels' vectors tell whether they
//! lie in one segment?

mod classic;
mod learned;
mod sampling;

use ndarray::{Array2, Axis};
use serde::Serialize;

use crate::io::read_image;
use crate::io::truth::{Pair, read_truth};
use crate::net::RepresentationNet;
use crate::segmenter::Scene;
use crate::{Error, Result, Run};
use sampling::REACHES;

/// How well one representation tells the pairs apart. Half of them lie in one segment, so chance is 0.5.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PairAccuracy {
    /// The representation.
    pub name: String,
    /// The share of right answers for pixels anywhere in an image.
    pub anywhere: f64,
    /// The same for pixels at most 32 rows and columns apart.
    pub nearby: f64,
}

/// A pair's Euclidean distance, squared, and whether it lies in one segment.
type Measured = (f32, bool);

/// A representation's pairs, for each of the [`REACHES`].
struct Row {
    name: String,
    pairs: [Vec<Measured>; REACHES.len()],
}

/// Scores RGB, Lab, Gabor filters, the frozen trunks of the named `models`, and their embeddings.
///
/// Two pixels are said to share a segment if their distance is below the threshold that does best on
/// `validation`. Each image gives 500 pairs within a segment and 500 across, spread over its annotators, for
/// each of the two scores. The pairs depend only on the ground truth and its place in the list.
///
/// # Errors
/// [`Error::File`] for an image or ground truth that cannot be used; [`Error::Invalid`] if a set has no
/// segment borders; as [`RepresentationNet::represent`].
pub fn pixel_pair_accuracy(
    models: &[(String, RepresentationNet)],
    validation: &[Pair],
    test: &[Pair],
    run: &Run<'_>,
) -> Result<Vec<PairAccuracy>> {
    let share = validation.len() as f32 / (validation.len() + test.len()).max(1) as f32;
    let validation = measure("validation", validation, models, &run.part(0.0, share))?;
    let test = measure("test", test, models, &run.part(share, 1.0))?;
    let score = |(mut validation, test): (Row, Row)| {
        let [anywhere, nearby] =
            [0, 1].map(|reach| accuracy(&test.pairs[reach], best_threshold(&mut validation.pairs[reach])));
        PairAccuracy { name: test.name, anywhere, nearby }
    };
    Ok(validation.into_iter().zip(test).map(score).collect())
}

fn measure(
    set: &'static str,
    images: &[Pair],
    models: &[(String, RepresentationNet)],
    run: &Run<'_>,
) -> Result<Vec<Row>> {
    let mut rows: Vec<Row> = Vec::new();
    for (index, files) in images.iter().enumerate() {
        let run = &run.part(index as f32 / images.len() as f32, (index + 1) as f32 / images.len() as f32);
        let (image, truth) = (read_image(&files.file)?, read_truth(&files.truth)?);
        let size = image.view().size();
        size.require("truth", truth[0].size()).map_err(|cause| Error::file(&files.truth, cause))?;
        let scene = Scene::new(image.view().into(), 1.0, &run.part(0.0, 0.0))?;
        let image = scene.working_image();
        let pairs = sampling::draw(&truth, image.size(), index as u64);
        let pixels: Vec<_> = pairs.iter().flat_map(|pair| pair.pixels).collect();
        let mut described = classic::describe(image.to_rgb8()?.view(), &pixels);
        described.extend(learned::describe(models, image, &pixels, run)?);
        rows.resize_with(described.len(), || Row { name: String::new(), pairs: Default::default() });
        for (row, (name, vectors)) in rows.iter_mut().zip(described) {
            row.name = name;
            for (pair, distance) in pairs.iter().zip(squared_distances(&vectors)) {
                row.pairs[pair.reach].push((distance, pair.same));
            }
        }
    }
    if rows.first().is_none_or(|row| row.pairs.iter().any(Vec::is_empty)) {
        return Err(Error::invalid(set, "has no image with two segments"));
    }
    Ok(rows)
}

/// Between rows 0 and 1, 2 and 3, and so on.
fn squared_distances(vectors: &Array2<f32>) -> impl Iterator<Item = f32> {
    vectors.axis_chunks_iter(Axis(0), 2).map(|two| {
        let difference = &two.row(0) - &two.row(1);
        difference.dot(&difference)
    })
}

/// The greatest distance to call "same" that gets most of `pairs` right.
fn best_threshold(pairs: &mut [Measured]) -> f32 {
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut gain, mut best) = (0, (0, -1.0));
    for equal in pairs.chunk_by(|a, b| a.0 == b.0) {
        gain += equal.iter().map(|&(_, same)| if same { 1i64 } else { -1 }).sum::<i64>();
        if gain > best.0 {
            best = (gain, equal[0].0);
        }
    }
    best.1
}

fn accuracy(pairs: &[Measured], threshold: f32) -> f64 {
    pairs.iter().filter(|&&(distance, same)| (distance <= threshold) == same).count() as f64
        / pairs.len() as f64
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;
    use crate::Threads;
    use crate::io::truth::pair_images;
    use crate::io::{write_labels_png, write_rgb_png};
    use crate::net::NetOptions;
    use crate::net::network::Trunk;
    use crate::net::tests::{random_weights, small_architecture};

    #[test]
    fn a_threshold_cannot_part_equal_distances() {
        let mut pairs = [(3.0, false), (2.0, true), (1.0, true), (2.0, false), (2.0, false)];
        assert_eq!(best_threshold(&mut pairs), 1.0);
        assert_eq!(accuracy(&pairs, 1.0), 0.8);
    }

    #[test]
    fn colour_is_always_right_on_two_flat_halves_and_guesses_on_one() {
        let (folder, threads) = (tempfile::tempdir().unwrap(), Threads::single());
        let run = Run::new(&threads);
        let set = |name: &str, step: u8| {
            let [images, truth] = ["images", "truth"].map(|part| folder.path().join(name).join(part));
            let rgb = Array3::from_shape_fn((321, 481, 3), |(_, x, _)| step * u8::from(x > 200));
            write_rgb_png(&images.join("a.png"), rgb.view()).unwrap();
            let labels = Array2::from_shape_fn((321, 481), |(_, x)| u32::from(x > 200));
            write_labels_png(&truth.join("a.png"), labels.view()).unwrap();
            pair_images(&images, &truth).unwrap()
        };
        let weights = random_weights(&small_architecture(Trunk::MobileNet));
        let models = [(
            "mine".to_owned(),
            RepresentationNet::from_weights(weights, &NetOptions::default(), &run).unwrap(),
        )];
        let (halves, flat) = (set("halves", 200), set("flat", 0));
        for (test, expected) in [(&halves, 1.0), (&flat, 0.5)] {
            let rows = pixel_pair_accuracy(&models, &halves, test, &run).unwrap();
            assert_eq!(
                Vec::from_iter(rows.iter().map(|row| &row.name)),
                ["RGB", "Lab", "Gabor filters", "mine"]
            );
            assert_eq!([rows[0].anywhere, rows[0].nearby, rows[1].anywhere], [expected; 3]);
        }
        assert!(
            pixel_pair_accuracy(&[], &halves, &[], &run).unwrap_err().to_string().contains("`test` has no")
        );
    }
}
