//! Fits the coarse mask and the two superpixel classifiers.

use super::Study;
use super::proposer::fit_small;
use super::towers::{Course, Lesson, logistic_gradient, random_layer};
use crate::algo::dense::Dense;
use crate::proposals::Mask;
use crate::sds::context::context_features;
use crate::sds::lattice::Lattice;
use crate::sds::pathways::Pathways;
use crate::sds::refine::Refiner;
use crate::sds::top_down::{
    CELLS, COARSE_INPUTS, coarse_inputs, discretise, projected_mask, top_down_features,
};
use crate::train::mlp::Examples;
use crate::{Error, Result, Threads};

/// The paper's refinement learns from regions that overlap an object by more than this.
const CLOSE: f32 = 0.7;
/// Ours also learns to mend those that overlap it by more than this.
const ROUGH: f32 = 0.3;
/// How many of an object's best-ranked proposals the superpixel classifiers learn from.
const PER_OBJECT: usize = 3;

/// A region that is to become an object.
struct Case<'a> {
    study: &'a Study,
    mask: &'a Mask,
    object: usize,
    features: Vec<f32>,
}

/// Up to `limit` proposals for each object, of those that overlap it most and by more than `least`.
fn cases<'a>(study: &'a Study, pathways: &Pathways, least: f32, limit: usize) -> Vec<Case<'a>> {
    let (mut counts, mut cases) = (vec![0; study.targets.objects.len()], Vec::new());
    for mask in study.proposals.iter().map(|proposal| &proposal.mask) {
        let best = study.targets.overlaps(mask).into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((object, _)) = best.filter(|&(object, overlap)| overlap > least && counts[object] < limit)
        {
            counts[object] += 1;
            let features =
                pathways.features(&study.cues.appearance, std::slice::from_ref(mask), &Threads::single());
            cases.push(Case { study, mask, object, features });
        }
    }
    cases
}

pub(crate) fn fit(studies: &[Study], pathways: &Pathways, seed: u64, threads: &Threads) -> Result<Refiner> {
    let gather = |least, limit| -> Vec<Case<'_>> {
        threads.map(studies, |study| cases(study, pathways, least, limit)).into_iter().flatten().collect()
    };
    let close = gather(CLOSE, usize::MAX);
    if close.is_empty() {
        let problem = format!(
            "have no object that a proposal overlaps by more than {CLOSE}; check that masks and images match"
        );
        return Err(Error::invalid("annotations", problem));
    }
    let coarse = fit_coarse(&close, seed, threads);
    let projected =
        |case: &Case<'_>| projected_mask(&coarse, case.study.cues.superpixels(), case.mask, &case.features);
    let top_down = threads.map(&gather(CLOSE, PER_OBJECT), |case| {
        case.examples(top_down_features(case.mask, &projected(case)))
    });
    let context = threads.map(&gather(ROUGH, PER_OBJECT), |case| {
        let Study { cues, targets, proposals } = case.study;
        case.examples(context_features(cues, proposals, (case.mask, targets.objects[case.object].class)))
    });
    let (top_down, context) =
        threads.join(|| fit_small(top_down, &[], 1.0, seed), || fit_small(context, &[48, 16], 3.0, seed));
    Ok(Refiner { coarse, top_down: top_down?, context: context? })
}

fn fit_coarse(cases: &[Case<'_>], seed: u64, threads: &Threads) -> Dense {
    let rows = threads.map(cases, |Case { study, mask, object, features }| {
        let lattice = Lattice::new(study.cues.superpixels(), mask);
        (
            coarse_inputs(&lattice, mask, features),
            discretise(&lattice, |leaf| study.targets.share(leaf, *object)),
        )
    });
    let mut classifiers = random_layer(COARSE_INPUTS, CELLS, 0.0, seed);
    let lesson = Lesson {
        rows: rows.len(),
        inputs: &|row, _| &rows[row].0,
        gradient: &|row, logits| logistic_gradient(logits, &rows[row].1),
    };
    Course { epochs: 20.0, rate: 0.01, decay: 0.3, dropout: 0.1, seed }.train(
        &mut [],
        &mut classifiers,
        &lesson,
    );
    classifiers
}

impl Case<'_> {
    /// Each superpixel weighs what it can change of the Jaccard index.
    fn examples(&self, (leaves, rows): (Vec<usize>, Vec<f32>)) -> Examples {
        let (targets, mut examples) = (&self.study.targets, Examples::default());
        for (&leaf, row) in leaves.iter().zip(rows.chunks(rows.len() / leaves.len())) {
            let weight = targets.counted[leaf] as f32 / targets.objects[self.object].area as f32;
            examples.push(row, &[targets.share(leaf, self.object)], weight.min(0.1));
        }
        examples
    }
}
