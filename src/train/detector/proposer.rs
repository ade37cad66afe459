//! Fits the proposer: the labellers of superpixels, the outliner of borders, and the ranker of regions.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::targets::{Targets, merit};
use super::towers::{Course, Lesson, random_layer, steps};
use super::{Study, in_batches};
use crate::algo::dense::Dense;
use crate::algo::vectors::softmax;
use crate::proposals::cues::{
    APPEARANCE, Appearance, BORDER_FEATURES, Cues, Labeller, Labels, border_features,
};
use crate::proposals::group::candidates;
use crate::proposals::profile::{Profile, Profiler};
use crate::proposals::{Mask, Proposer};
use crate::sds::DetectorParams;
use crate::sds::detector::LIKELY_CLASSES;
use crate::train::mlp::{Examples, Fitting};
use crate::{Result, Run, Threads};

/// Each labeller is blind to one in so many images, and labels those for the later stages. These then learn from
/// labels that are as poor as those of a new image.
pub(super) const FOLDS: usize = 4;
const LABELLER_UNITS: usize = 96;
/// A proposal earns nothing for an overlap up to this.
const CHANCE_OVERLAP: f32 = 0.15;

/// The proposer, and what it makes of each image.
pub(crate) fn fit(
    projection: Dense,
    images: Vec<(Appearance, Targets)>,
    (classes, seed): (usize, u64),
    run: &Run<'_>,
) -> Result<(Proposer, Vec<Study>)> {
    let (threads, single) = (run.threads(), &Threads::single());
    let labellers = threads.map(0..FOLDS, |fold| {
        let seen = images.iter().enumerate().filter(|(number, _)| number % FOLDS != fold);
        fit_labeller(&seen.map(|(_, image)| image).collect::<Vec<_>>(), classes, seed + fold as u64)
    });
    let labelled = in_batches(
        images.into_iter().enumerate(),
        &run.part(0.3, 0.35),
        |(number, (appearance, targets))| {
            let labels = Labels::new(&appearance, &labellers[number % FOLDS..][..1], single);
            let borders = border_examples(&appearance, &labels, &targets);
            Ok((borders, (appearance, labels, targets)))
        },
    )?;
    let (borders, labelled): (Vec<_>, Vec<_>) = labelled.into_iter().unzip();
    let outliner = fit_small(borders, &[32, 16], 4.0, seed)?;

    let grouped = in_batches(
        labelled.into_iter().enumerate(),
        &run.part(0.4, 0.7),
        |(number, (appearance, labels, targets))| {
            let cues = Cues::new(appearance, labels, &outliner);
            let masks = candidates(&cues, single);
            Ok((region_examples(&cues, &targets, &masks, seed + number as u64), (cues, targets, masks)))
        },
    )?;
    let (regions, grouped): (Vec<_>, Vec<_>) = grouped.into_iter().unzip();
    let proposer =
        Proposer { projection, labellers, outliner, ranker: fit_small(regions, &[64, 32], 4.0, seed)? };
    let studies = in_batches(grouped.into_iter(), &run.part(0.8, 1.0), |(cues, targets, masks)| {
        let proposals =
            proposer.rank(&Profiler::new(&cues), &masks, DetectorParams::default().proposals, single);
        Ok(Study { cues, targets, proposals })
    })?;
    Ok((proposer, studies))
}

/// Fits a small perceptron to the examples of all images.
pub(super) fn fit_small(
    parts: Vec<Examples>,
    hidden: &[usize],
    epochs: f32,
    seed: u64,
) -> Result<crate::algo::mlp::Mlp> {
    let mut examples = Examples::default();
    parts.into_iter().for_each(|part| examples.append(&part));
    let steps = steps(examples.len(), epochs);
    Fitting { hidden: hidden.to_vec(), steps, noise: 0.1, seed, ..Fitting::default() }.fit(&examples)
}

fn fit_labeller(images: &[&(Appearance, Targets)], classes: usize, seed: u64) -> Labeller {
    let leaves = images.iter().flat_map(|&image| (0..image.1.counted.len()).map(move |leaf| (image, leaf)));
    // Most superpixels are plain background, and half of those teach as much as all.
    let rows: Vec<_> = leaves
        .filter(|&((_, targets), leaf)| {
            targets.counted[leaf] > 0 && (leaf % 2 == 0 || !targets.shares[leaf].is_empty())
        })
        .collect();
    let gradient = |row: usize, logits: &mut [f32]| {
        let ((appearance, targets), leaf) = rows[row];
        let superpixels = &appearance.superpixels;
        let mut wanted = vec![0.0; classes + 1];
        wanted[classes] = targets.background(leaf);
        for &(number, _) in &targets.shares[leaf] {
            // Without this, the few large objects would drown the many small ones.
            let object = &targets.objects[number];
            let weight = (0.05 * superpixels.size.area() as f32 / object.area as f32).powf(0.3).min(4.0);
            wanted[object.class] += weight * targets.share(leaf, number);
        }
        let (total, counted) =
            (wanted.iter().sum::<f32>(), targets.counted[leaf] as f32 / superpixels.leaves[leaf].area as f32);
        softmax(logits);
        logits
            .iter_mut()
            .zip(wanted)
            .for_each(|(logit, wanted)| *logit = counted * (total * *logit - wanted));
    };
    let inputs = |row: usize, _| &rows[row].0.0.values[rows[row].1 * APPEARANCE..][..APPEARANCE];
    let mut hidden = [random_layer(APPEARANCE, LABELLER_UNITS, 0.0, seed)];
    let mut output = random_layer(LABELLER_UNITS, classes + 1, 0.0, !seed);
    let course = Course { epochs: 2.0, rate: 0.003, decay: 1.0, dropout: 0.4, seed };
    course.train(
        &mut hidden,
        &mut output,
        &Lesson { rows: rows.len(), inputs: &inputs, gradient: &gradient },
    );
    let [hidden] = hidden;
    Labeller { hidden, output }
}

/// Each border, with the chance that a pixel from each side is not of one object, nor both of the background.
fn border_examples(appearance: &Appearance, labels: &Labels, targets: &Targets) -> Examples {
    /// Of the borders within the background, one in so many is taken.
    const THINNING: usize = 4;
    let (superpixels, mut examples) = (&appearance.superpixels, Examples::default());
    let rows = border_features(appearance, labels);
    for (number, (border, row)) in superpixels.borders.iter().zip(rows.chunks(BORDER_FEATURES)).enumerate() {
        let [a, b] = border.ends;
        let in_one =
            targets.shares[a].iter().map(|&(object, _)| targets.share(a, object) * targets.share(b, object));
        let in_none = targets.background(a) * targets.background(b);
        let counted = [a, b].map(|leaf| targets.counted[leaf] as f32 / superpixels.leaves[leaf].area as f32);
        let step = if in_none == 1.0 { THINNING } else { 1 };
        if number % step == 0 {
            let weight = step as f32 * border.length.sqrt() * (counted[0] * counted[1] + 1e-3);
            examples.push(row, &[(1.0 - in_none - in_one.sum::<f32>()).max(0.0)], weight);
        }
    }
    examples
}

/// A sample of the candidates, each as an object of its likely classes.
fn region_examples(cues: &Cues, targets: &Targets, masks: &[Mask], seed: u64) -> Examples {
    let (profiler, mut profile, mut examples) =
        (Profiler::new(cues), Profile::default(), Examples::default());
    let (mut rng, mut row) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    for mask in masks {
        profiler.measure(mask, &mut profile);
        let overlaps = targets.overlaps(mask);
        let best = overlaps.iter().copied().fold(0.0, f32::max);
        // Good regions are drawn more often, and weigh less to make up for it.
        let base = 0.02 + 0.15 * profile.foreground();
        let chance = (base + 0.3 * merit(best)).min(1.0);
        if rng.random::<f32>() >= chance {
            continue;
        }
        // An object counts once in the measures, but a large one has many more candidates than a small one.
        let weight = base / chance * (mask.area() as f32 / mask.size().area() as f32).powf(-0.1);
        let runner_up = rng.random_range(1..2 * LIKELY_CLASSES);
        for skipped in [0, runner_up].into_iter().filter(|&skipped| skipped < LIKELY_CLASSES) {
            let Some(class) = profile.likely_class(skipped, cues.labels.classes) else { continue };
            row.clear();
            profiler.describe(mask, &profile, class, &mut row);
            let any = (best - CHANCE_OVERLAP).max(0.0) / (1.0 - CHANCE_OVERLAP);
            examples.push(&row, &[any, merit(targets.best_of_class(&overlaps, class))], weight);
        }
    }
    examples
}
