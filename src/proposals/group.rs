//! Candidates: single regions, pairs and triples from several hierarchies (Arbeláez et al., CVPR 2014).

use super::Mask;
use super::cues::Cues;
use super::forest::{Linkage, merges};
use super::set::LeafSet;
use crate::Threads;
use crate::algo::vectors::{add_scaled, best_first, dot};

/// The hierarchies beside the scene's own, which knows nothing of objects.
const LINKAGES: [Linkage; 4] = [
    Linkage { outline: 1.0, edge: 0.0, features: 0.0, classes: 0.0, balanced: false },
    Linkage { outline: 1.0, edge: 0.3, features: 0.3, classes: 0.3, balanced: false },
    Linkage { outline: 1.0, edge: 0.0, features: 0.3, classes: 0.0, balanced: true },
    Linkage { outline: 0.3, edge: 0.0, features: 0.1, classes: 1.0, balanced: true },
];
/// Each hierarchy is cut into so many regions, to combine them.
const CUTS: [usize; 6] = [160, 80, 40, 20, 10, 5];
/// How many regions of a cut, the most like objects, are combined in pairs, and how many in triples.
const PAIRED: usize = 16;
const TRIPLED: usize = 8;
/// Regions that do not touch combine if they are this likely to be of one class, as parts of a hidden object.
const ALIKE: f32 = 0.25;
/// Smaller shares of the image are not proposed.
const MIN_AREA: f32 = 1.5e-4;

/// Each distinct candidate once.
pub(crate) fn candidates(cues: &Cues, threads: &Threads) -> Vec<Mask> {
    let superpixels = cues.superpixels();
    let of_hierarchy = |linkage: Option<Linkage>| match linkage {
        Some(linkage) => regions_and_unions(cues, &merges(cues, linkage)),
        None => regions_and_unions(cues, &superpixels.merges),
    };
    let linkages = LINKAGES.map(Some).into_iter();
    let mut sets: Vec<LeafSet> =
        threads.map(linkages.chain([None]), of_hierarchy).into_iter().flatten().collect();
    sets.extend((0..superpixels.count()).map(|leaf| LeafSet::of(superpixels.count(), [leaf])));
    sets.sort_unstable();
    sets.dedup();
    let masks = threads.map(sets, |set| Mask::new(superpixels, set)).into_iter();
    masks.filter(|mask| mask.area() as f32 >= MIN_AREA * superpixels.size.area() as f32).collect()
}

/// The regions that `merges` make, and the pairs and triples of its cuts.
fn regions_and_unions(cues: &Cues, merges: &[[u32; 2]]) -> Vec<LeafSet> {
    let count = cues.superpixels().count();
    let mut regions: Vec<_> = (0..count).map(|leaf| LeafSet::of(count, [leaf])).collect();
    let mut unmerged = vec![true; count + merges.len()];
    let mut unions = Vec::new();
    for (done, children) in merges.iter().enumerate() {
        if CUTS.contains(&(count - done)) {
            let cut = regions.iter().zip(&unmerged).filter(|(_, unmerged)| **unmerged);
            combine(cues, &cut.map(|(region, _)| region).collect::<Vec<_>>(), &mut unions);
        }
        let [a, b] = children.map(|child| child as usize);
        (unmerged[a], unmerged[b]) = (false, false);
        regions.push(regions[a].union(&regions[b]));
    }
    unions.extend(regions.drain(count..));
    unions
}

/// Adds the pairs and triples of the regions of one cut.
fn combine(cues: &Cues, cut: &[&LeafSet], unions: &mut Vec<LeafSet>) {
    let superpixels = cues.superpixels();
    let mut owners = vec![0; superpixels.count()];
    let (mut classes, mut promise) = (Vec::new(), Vec::new());
    for (number, region) in cut.iter().enumerate() {
        let area = superpixels.areas.shared(region, region) as f32;
        let mut mean = vec![0.0; cues.labels.classes];
        for leaf in region.iter() {
            owners[leaf] = number;
            add_scaled(&mut mean, superpixels.leaves[leaf].area as f32 / area, cues.labels.of(leaf));
        }
        promise.push(mean.iter().sum::<f32>() * area.sqrt());
        classes.push(mean);
    }
    let mut touching = vec![false; cut.len() * cut.len()];
    for [a, b] in superpixels.borders.iter().map(|border| border.ends.map(|end| owners[end])) {
        (touching[a * cut.len() + b], touching[b * cut.len() + a]) = (true, true);
    }
    let fit = |a: usize, b: usize| touching[a * cut.len() + b] || dot(&classes[a], &classes[b]) > ALIKE;

    let order = best_first(&promise);
    for (place, &a) in order.iter().enumerate().take(PAIRED) {
        for (earlier, &b) in order[..place].iter().enumerate() {
            let pair = cut[a].union(cut[b]);
            for &c in order[..earlier].iter().filter(|_| place < TRIPLED) {
                if [fit(a, b), fit(a, c), fit(b, c)].into_iter().filter(|&fits| fits).count() >= 2 {
                    unions.push(pair.union(cut[c]));
                }
            }
            if fit(a, b) {
                unions.push(pair);
            }
        }
    }
}
