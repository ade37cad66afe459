//! A richer view of the superpixels around a detection, for deciding which belong to it.

use crate::algo::vectors::{add_scaled, cosine, squared_gap};
use crate::hierarchy::features::log2;
use crate::kernels::simd::dispatch;
use crate::proposals::cues::{COMPONENTS, Cues};
use crate::proposals::{Mask, Proposal};

/// The length of a row.
pub(crate) const CONTEXT_FEATURES: usize = 31;
/// Superpixels with a centre in the box grown by this share are considered, and so are the region's neighbours.
const REACH: f32 = 0.4;
/// Steps in which membership spreads across weak borders.
const SPREADING: usize = 4;

/// The superpixels near `mask`, an object of `class`, and their rows of [`CONTEXT_FEATURES`].
pub(crate) fn context_features(
    cues: &Cues,
    proposals: &[Proposal],
    (mask, class): (&Mask, usize),
) -> (Vec<usize>, Vec<f32>) {
    let (superpixels, labels) = (cues.superpixels(), &cues.labels);
    let [left, top, right, bottom] = mask.padded_box(REACH);
    let is_near = |&number: &usize| {
        let leaf = &superpixels.leaves[number];
        let within = (left..=right).contains(&leaf.centre[0]) && (top..=bottom).contains(&leaf.centre[1]);
        within || mask.set.contains(number) || leaf.links.iter().any(|link| mask.set.contains(link.0.into()))
    };
    let near: Vec<usize> = (0..superpixels.count()).filter(is_near).collect();
    let inside: Vec<f32> = (0..superpixels.count()).map(|leaf| f32::from(mask.set.contains(leaf))).collect();
    let votes = votes(proposals, mask, superpixels.count());
    let of_class: Vec<f32> = (0..superpixels.count()).map(|leaf| labels.of(leaf)[class]).collect();
    let spreads = [&inside, &votes[0], &of_class].map(|start| spread(cues, &near, start));

    let mut rows = Vec::with_capacity(near.len() * CONTEXT_FEATURES);
    dispatch!(|simd| {
        let figure = Mean::new(cues, &near, &of_class, &votes[0]);
        let ground = Mean::new(
            cues,
            &near,
            &of_class,
            &votes[0].iter().map(|vote| (1.0 - vote).powi(4)).collect::<Vec<_>>(),
        );
        let [left, top, right, bottom] = mask.padded_box(0.0);
        let (size, pixels) = (superpixels.size, mask.area().max(1) as f32);
        for &number in &near {
            let leaf = &superpixels.leaves[number];
            rows.extend([inside[number], votes[0][number], votes[1][number], votes[2][number]]);
            rows.extend(spreads.iter().map(|spread| spread[number]));
            let own = of_class[number];
            rows.extend([
                own,
                log2((own + 0.003) / (1.003 - own)),
                labels.foreground(number),
                figure.of_class,
                ground.of_class,
            ]);
            for mean in [&figure, &ground] {
                let components = cues.appearance.own(number);
                rows.extend([
                    cosine(components, &mean.components),
                    cosine(cues.appearance.context(number), &mean.components),
                ]);
                rows.push(cosine(&components[32..], &mean.components[32..]));
                rows.push(log2(squared_gap(&leaf.embedding, &mean.embedding) + 1e-3));
            }
            let x = (2.0 * leaf.centre[0] - left - right) / (right - left).max(1.0);
            let y = (2.0 * leaf.centre[1] - top - bottom) / (bottom - top).max(1.0);
            rows.extend([
                x.abs().min(3.0),
                y.clamp(-3.0, 3.0),
                log2(leaf.area as f32 / pixels),
                log2(pixels / size.area() as f32),
            ]);

            // Its borders with the figure, and with the ground: their length, outline and edge.
            let mut sides = [[0.0; 3]; 2];
            for &(neighbour, border) in &leaf.links {
                let (vote, outline) = (votes[0][usize::from(neighbour)], cues.outlines[usize::from(border)]);
                let border = superpixels.borders[usize::from(border)];
                add_scaled(&mut sides[0], vote * border.length, &[1.0, outline, border.edge]);
                add_scaled(&mut sides[1], (1.0 - vote) * border.length, &[1.0, outline, border.edge]);
            }
            let around = sides[0][0] + sides[1][0] + 1e-6;
            rows.push(sides[0][0] / around);
            for [length, outline, edge] in sides {
                rows.extend([(length - outline) / around, outline / (length + 1e-4), edge / (length + 1e-4)]);
            }
        }
    });
    (near, rows)
}

/// For each superpixel, the weighted share of the proposals that hold it: of those that are like `mask`, and of
/// those that merely meet it. Last, the best score of one that holds it and lies apart from `mask`.
fn votes(proposals: &[Proposal], mask: &Mask, count: usize) -> [Vec<f32>; 3] {
    const OWN_WEIGHT: f32 = 1e-3;
    let ([mut alike, mut meeting, mut rival], mut totals) =
        ([(); 3].map(|()| vec![0f32; count]), [OWN_WEIGHT; 2]);
    mask.set.iter().for_each(|leaf| (alike[leaf], meeting[leaf]) = (OWN_WEIGHT, OWN_WEIGHT));
    for Proposal { mask: other, score } in proposals {
        let overlap = mask.overlap(other);
        if overlap < 0.15 {
            other.set.iter().for_each(|leaf| rival[leaf] = rival[leaf].max(*score));
            continue;
        }
        let weights = [score * overlap.powi(3), score * score];
        add_scaled(&mut totals, 1.0, &weights);
        for leaf in other.set.iter() {
            alike[leaf] += weights[0];
            meeting[leaf] += weights[1];
        }
    }
    alike.iter_mut().for_each(|vote| *vote /= totals[0]);
    meeting.iter_mut().for_each(|vote| *vote /= totals[1]);
    [alike, meeting, rival]
}

/// Gives each of the `near` superpixels, again and again, the mean value of those that no outline parts it from.
fn spread(cues: &Cues, near: &[usize], start: &[f32]) -> Vec<f32> {
    let superpixels = cues.superpixels();
    let mut values = start.to_vec();
    for _ in 0..SPREADING {
        let before = values.clone();
        for &number in near {
            let leaf = &superpixels.leaves[number];
            let mut total = 0.2 * (leaf.area as f32).sqrt() / superpixels.unit;
            let mut sum = total * before[number];
            for &(neighbour, border) in &leaf.links {
                let border = usize::from(border);
                let weight = superpixels.borders[border].length * (1.0 - cues.outlines[border]).powi(4);
                (sum, total) = (sum + weight * before[usize::from(neighbour)], total + weight);
            }
            values[number] = sum / total;
        }
    }
    values
}

/// Weighted means over some superpixels.
struct Mean {
    components: [f32; COMPONENTS],
    embedding: Vec<f32>,
    of_class: f32,
}

impl Mean {
    #[inline(always)]
    fn new(cues: &Cues, near: &[usize], of_class: &[f32], weights: &[f32]) -> Self {
        let leaves = &cues.superpixels().leaves;
        let weight = |leaf: usize| weights[leaf] * leaves[leaf].area as f32;
        let total = near.iter().map(|&leaf| weight(leaf)).sum::<f32>() + 1e-3;
        let embedding = vec![0.0; leaves.first().map_or(0, |leaf| leaf.embedding.len())];
        let mut mean = Self { components: [0.0; COMPONENTS], embedding, of_class: 0.0 };
        for &leaf in near.iter().filter(|&&leaf| weights[leaf] > 1e-4) {
            let share = weight(leaf) / total;
            add_scaled(&mut mean.components, share, cues.appearance.own(leaf));
            add_scaled(&mut mean.embedding, share, &leaves[leaf].embedding);
            mean.of_class += share * of_class[leaf];
        }
        mean
    }
}
