//! Fits the two pathways, and the SVMs on their features.

use super::svm::Svm;
use super::targets::{Targets, merit};
use super::towers::{Course, Lesson, logistic_gradient, random_layer};
use super::{Study, Variant};
use crate::Threads;
use crate::algo::dense::Dense;
use crate::algo::vectors::dot;
use crate::proposals::Mask;
use crate::sds::pathways::{FEATURES, HIDDEN, POOLED, Pathways, pooled};

/// An SVM's negatives overlap every object of its class by less than this, and its second positives one by more.
const NEGATIVE: f32 = 0.2;
const POSITIVE: f32 = 0.5;
/// Nearly every region is no object of a given class.
const PRIOR_LOGIT: f32 = -4.0;

/// The regions of one image: first its objects, as near as superpixels come, and then its proposals.
pub(crate) struct Regions<'a> {
    targets: &'a Targets,
    pooled: [Vec<f32>; 2],
    /// For each region, the overlap of its box and of its mask with each object.
    overlaps: Vec<[Vec<f32>; 2]>,
}

impl<'a> Regions<'a> {
    pub fn new(Study { cues, targets, proposals }: &'a Study) -> Self {
        let objects =
            (0..targets.objects.len()).map(|object| Mask::new(cues.superpixels(), targets.snapped(object)));
        let masks: Vec<_> = objects.chain(proposals.iter().map(|proposal| proposal.mask.clone())).collect();
        Self {
            targets,
            pooled: pooled(&cues.appearance, &masks, &Threads::single()),
            overlaps: masks.iter().map(|mask| [targets.box_overlaps(mask), targets.overlaps(mask)]).collect(),
        }
    }
}

const BOX: usize = 0;
const REGION: usize = 1;

/// The pathways, and the layer that predicts overlaps from their features.
pub(crate) fn fit_pathways(
    images: &[Regions<'_>],
    variant: Variant,
    (classes, seed): (usize, u64),
    threads: &Threads,
) -> (Pathways, Dense) {
    let rows: Vec<_> = images
        .iter()
        .flat_map(|image| (0..image.overlaps.len()).map(move |region| (image, region)))
        .collect();
    let inputs = |row: usize, pathway: usize| &rows[row].0.pooled[pathway][rows[row].1 * POOLED..][..POOLED];
    let gradient = |kind: usize, row: usize, logits: &mut [f32]| {
        let (Regions { targets, overlaps, .. }, region) = rows[row];
        let wanted: Vec<_> =
            (0..classes).map(|class| merit(targets.best_of_class(&overlaps[region][kind], class))).collect();
        logistic_gradient(logits, &wanted);
    };
    let by_masks = |row: usize, logits: &mut [f32]| gradient(REGION, row, logits);
    let course = Course { epochs: 4.0, rate: 0.003, decay: 0.3, dropout: 0.3, seed };
    let alone = |pathway: usize| {
        let (mut tower, mut head) =
            ([random_layer(POOLED, HIDDEN, 0.0, seed)], random_layer(HIDDEN, classes, PRIOR_LOGIT, !seed));
        let lesson = Lesson {
            rows: rows.len(),
            inputs: &|row, _| inputs(row, pathway),
            gradient: &|row, logits| gradient(pathway, row, logits),
        };
        course.train(&mut tower, &mut head, &lesson);
        let [tower] = tower;
        tower
    };
    let (of_box, of_region) = threads.join(|| alone(BOX), || (variant != Variant::A).then(|| alone(REGION)));
    let of_region = of_region.unwrap_or_else(|| Dense::new(of_box.weights.clone(), POOLED));
    let (mut pathways, mut head) =
        (Pathways([of_box, of_region]), random_layer(FEATURES, classes, PRIOR_LOGIT, !seed));
    if variant == Variant::C {
        course.train(
            &mut pathways.0,
            &mut head,
            &Lesson { rows: rows.len(), inputs: &inputs, gradient: &by_masks },
        );
    } else {
        let features = features(&pathways, images, threads).concat();
        let inputs = |row: usize, _| &features[row * FEATURES..][..FEATURES];
        course.train(&mut [], &mut head, &Lesson { rows: rows.len(), inputs: &inputs, gradient: &by_masks });
    }
    (pathways, head)
}

/// For each image, `[region, FEATURES]`.
fn features(pathways: &Pathways, images: &[Regions<'_>], threads: &Threads) -> Vec<Vec<f32>> {
    threads.map(images, |image| pathways.apply(&image.pooled, &Threads::single()))
}

/// An SVM for each class, as one layer. Each is first fitted to the objects themselves, and then to the proposal that
/// it likes best of those that overlap each object, since proposals are what it will see.
pub(crate) fn fit_svms(
    images: &[Regions<'_>],
    pathways: &Pathways,
    classes: usize,
    threads: &Threads,
) -> Dense {
    let features = features(pathways, images, threads);
    let rows: usize = images.iter().map(|image| image.overlaps.len()).sum();
    let scale = (features.iter().map(|values| dot(values, values)).sum::<f32>() / rows as f32).max(1e-6);
    let svms = threads.map(0..classes, |class| {
        let (mut objects, mut bags, mut negatives) = (Vec::new(), Vec::new(), Vec::new());
        for (Regions { targets, overlaps, .. }, features) in images.iter().zip(&features) {
            let regions = || features.chunks(FEATURES).zip(overlaps.iter().map(|overlaps| &overlaps[REGION]));
            let proposals = || regions().skip(targets.objects.len());
            negatives.extend(
                proposals()
                    .filter(|(_, overlaps)| targets.best_of_class(overlaps, class) < NEGATIVE)
                    .map(|region| region.0),
            );
            for (object, (own, overlaps)) in regions().enumerate().take(targets.objects.len()) {
                if targets.objects[object].class == class && overlaps[object] > 0.0 {
                    objects.push(own);
                    bags.push(
                        proposals()
                            .filter(|region| region.1[object] > POSITIVE)
                            .map(|region| region.0)
                            .collect::<Vec<_>>(),
                    );
                }
            }
        }
        let first = Svm::fit(&objects, &negatives, FEATURES, scale);
        let liked = bags
            .iter()
            .filter_map(|bag| bag.iter().zip(first.margins(bag)).max_by(|a, b| a.1.total_cmp(&b.1)));
        let positives: Vec<_> = liked.map(|(&features, _)| features).collect();
        if positives.is_empty() { first } else { Svm::fit(&positives, &negatives, FEATURES, scale) }
    });
    let weights = (0..FEATURES).flat_map(|feature| svms.iter().map(move |svm| svm.weights[feature]));
    Dense::new(weights.chain(svms.iter().map(|svm| svm.bias)).collect(), FEATURES)
}
