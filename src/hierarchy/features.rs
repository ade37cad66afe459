//! What the learned score sees of a pair of regions.
//!
//! Networks trained apart share no axes, so the embedding enters through distances alone. Changing anything here
//! means fitting every model's score again.

use super::graph::{Graph, Node, Outline};
use crate::algo::vectors::squared_gap;

const BORDER: usize = 16;
const CONTRAST: usize = 9;
const REGION: usize = 11;

/// The length of [`pair`]'s features.
pub(crate) const PAIR: usize = BORDER + CONTRAST + 2 * REGION + 3;

/// The base-2 logarithm within 0.01, at a fraction of its cost.
#[inline(always)]
pub(crate) fn log2(value: f32) -> f32 {
    const STEP: f32 = 1.0 / (1 << 23) as f32;
    let bits = value.to_bits() as i32;
    let fraction = (bits & 0x7f_ffff) as f32 * STEP;
    ((bits >> 23) - 127) as f32 + fraction * (1.3466 - 0.3466 * fraction)
}

/// Appends the features of a border and its two regions, the smaller first.
pub(crate) fn pair(graph: &Graph, border: u32, features: &mut Vec<f32>) {
    let sides = graph.sides(border);
    let [small, large] = sides.map(|side| &graph.nodes[side as usize]);
    let sums = &graph.borders[border as usize].sums;
    let per_crack = sums.cracks.recip();
    let edge = sums.edge * per_crack;
    let [x, y] = sums.position.map(|sum| sum * per_crack);
    let extent = (sums.position_square * per_crack - x * x - y * y).max(0.0) * graph.pixels + 0.25;
    let weaker = sums.weaker.map(|count| count * per_crack);
    features.extend::<[f32; BORDER]>([
        log2(sums.cracks * sums.cracks / graph.pixels),
        edge,
        log2((edge + 0.002) / (1.002 - edge)),
        (sums.edge_square * per_crack - edge * edge).max(0.0).sqrt(),
        sums.edge_log * per_crack,
        weaker[0],
        weaker[1],
        weaker[2],
        weaker[3],
        weaker[4],
        sums.distance_log * per_crack,
        log2(sums.embedding_slope * per_crack + 0.01),
        log2(sums.colour_step * per_crack + 0.004),
        sums.level_cracks * per_crack,
        log2(extent * per_crack * per_crack),
        y,
    ]);

    let gap = squared_gap(graph.mean(sides[0]), graph.mean(sides[1]));
    let [a, b] = [small, large].map(Look::of);
    let colour_gap = squared_gap(&a.colour, &b.colour);
    features.extend::<[f32; CONTRAST]>([
        log2(gap + 0.003),
        gap.sqrt().min(10.0),
        log2(gap / (a.scatter + b.scatter + 0.01) + 0.003),
        log2(colour_gap + 1e-4),
        log2(colour_gap / (a.variance + b.variance) + 0.01),
        log2(squared_gap(&a.hue, &b.hue) + 1e-5),
        a.brightness - b.brightness,
        (a.texture - b.texture).abs(),
        a.texture + b.texture,
    ]);

    let shared = Outline::of(sums);
    let mut rests = Outline::default();
    for (node, look) in [(small, a), (large, b)] {
        let (area, rest) = (node.area as f32, node.outline.plus(-1.0, shared));
        let frame = node.sums.frame;
        let perimeter = node.outline.cracks + frame + 1.0;
        // One sure crack is added, so that a region with no other border counts as closed.
        let per_rest = (rest.cracks + 1.0).recip();
        features.extend::<[f32; REGION]>([
            log2(area / graph.pixels),
            sums.cracks / perimeter,
            frame / perimeter,
            log2(perimeter * perimeter / area),
            (rest.edge + 1.0) * per_rest,
            rest.weak * per_rest,
            log2(rest.embedding_slope * per_rest + 0.1),
            log2(look.scatter + 0.003),
            log2(node.sums.edge / area + 0.002),
            log2(node.sums.distance / area + 0.5),
            log2(node.depth + 0.5),
        ]);
        rests = rests.plus(1.0, rest);
    }
    let perimeter = rests.cracks + small.sums.frame + large.sums.frame + 1.0;
    features.extend([
        log2(perimeter * perimeter / (small.area + large.area) as f32),
        (rests.edge + 1.0) / (rests.cracks + 1.0),
        rests.weak / (rests.cracks + 1.0),
    ]);
}

/// A region's means.
#[derive(Clone, Copy)]
struct Look {
    colour: [f32; 3],
    brightness: f32,
    hue: [f32; 3],
    variance: f32,
    texture: f32,
    scatter: f32,
}

impl Look {
    fn of(node: &Node) -> Self {
        let per_pixel = (node.area as f32).recip();
        let colour = node.sums.colour.map(|sum| sum * per_pixel);
        let brightness = colour.iter().sum::<f32>();
        let square: f32 = colour.iter().map(|value| value * value).sum();
        Self {
            colour,
            brightness,
            hue: colour.map(|value| (value + 0.03) / (brightness + 0.09)),
            variance: (node.sums.colour_square * per_pixel - square).max(0.0) + 1e-4,
            texture: log2(node.sums.texture * per_pixel + 0.002),
            scatter: node.sums.scatter * per_pixel,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_quick_logarithm_is_within_its_bound() {
        for value in (-3000..3000).map(|step| 1.01f32.powi(step)) {
            assert!((super::log2(value) - value.log2()).abs() < 0.01, "{value}");
        }
    }
}
