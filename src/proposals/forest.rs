//! A hierarchy over the superpixels, made to find objects.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::cues::Cues;
use crate::algo::vectors::{add_scaled, squared_gap};
use crate::kernels::simd::dispatch;

/// The leading components by which regions are compared.
const COMPARED: usize = 64;

/// How much each reason to keep two regions apart counts.
#[derive(Clone, Copy)]
pub(super) struct Linkage {
    /// The mean probability that their border is an object's outline.
    pub outline: f32,
    /// Its mean edge strength.
    pub edge: f32,
    /// The distance between their mean features.
    pub features: f32,
    /// The distance between their mean class probabilities.
    pub classes: f32,
    /// Whether the sum is scaled by the regions' size, so that small ones merge first.
    pub balanced: bool,
}

/// A border between two regions: its length, and its strength summed along it.
#[derive(Clone, Copy)]
struct Link {
    to: u32,
    length: f32,
    strength: f32,
}

struct Forest {
    linkage: Linkage,
    /// For each region so far; those of a region that has merged are gone.
    links: Vec<Option<Vec<Link>>>,
    areas: Vec<f32>,
    /// Each region's mean components and class probabilities.
    means: Vec<f32>,
    width: usize,
    /// Costs are not negative, so their bits sort as they do.
    queue: BinaryHeap<Reverse<(u32, u32, u32)>>,
}

/// Always merges the cheapest two neighbours, and returns the children of each merge. Regions are numbered as in
/// a [`Hierarchy`](crate::hierarchy::Hierarchy).
pub(super) fn merges(cues: &Cues, linkage: Linkage) -> Vec<[u32; 2]> {
    let superpixels = cues.superpixels();
    let width = COMPARED + cues.labels.classes;
    let mut forest = Forest {
        linkage,
        links: Vec::new(),
        areas: Vec::new(),
        means: Vec::new(),
        width,
        queue: BinaryHeap::new(),
    };
    let mut merges = Vec::with_capacity(superpixels.count());
    dispatch!(|simd| {
        for (number, leaf) in superpixels.leaves.iter().enumerate() {
            let link = |&(to, border): &(u16, u16)| {
                let (outline, border) =
                    (cues.outlines[usize::from(border)], superpixels.borders[usize::from(border)]);
                let strength = border.length * (linkage.outline * outline + linkage.edge * border.edge);
                Link { to: to.into(), length: border.length, strength }
            };
            forest.means.extend_from_slice(&cues.appearance.own(number)[..COMPARED]);
            forest.means.extend_from_slice(cues.labels.of(number));
            forest.add(leaf.area as f32 / superpixels.unit.powi(2), leaf.links.iter().map(link).collect());
        }
        while let Some(Reverse((_, a, b))) = forest.queue.pop() {
            if forest.links[a as usize].is_some() && forest.links[b as usize].is_some() {
                forest.merge(a, b);
                merges.push([a, b]);
            }
        }
    });
    merges
}

impl Forest {
    /// Adds the region whose means are the last, and queues its merges with the regions before it.
    #[inline(always)]
    fn add(&mut self, area: f32, links: Vec<Link>) {
        let region = self.areas.len() as u32;
        for link in links.iter().filter(|link| link.to < region) {
            let [own, other] =
                [region, link.to].map(|region| &self.means[region as usize * self.width..][..self.width]);
            let mut cost = link.strength / link.length;
            if self.linkage.features > 0.0 {
                cost += self.linkage.features
                    * (squared_gap(&own[..COMPARED], &other[..COMPARED]) / COMPARED as f32).sqrt();
            }
            if self.linkage.classes > 0.0 {
                cost += self.linkage.classes * squared_gap(&own[COMPARED..], &other[COMPARED..]).sqrt();
            }
            if self.linkage.balanced {
                let other = self.areas[link.to as usize];
                cost *= (area * other / (area + other)).sqrt().sqrt();
            }
            self.queue.push(Reverse((cost.to_bits(), link.to, region)));
        }
        self.areas.push(area);
        self.links.push(Some(links));
    }

    #[inline(always)]
    fn merge(&mut self, a: u32, b: u32) {
        let merged = self.areas.len() as u32;
        let area = self.areas[a as usize] + self.areas[b as usize];
        let start = self.means.len();
        self.means.resize(start + self.width, 0.0);
        let (earlier, mean) = self.means.split_at_mut(start);
        let mut links = Vec::new();
        for child in [a, b].map(|child| child as usize) {
            add_scaled(mean, self.areas[child] / area, &earlier[child * self.width..][..self.width]);
            links.append(&mut self.links[child].take().expect("it has not merged"));
        }
        links.retain(|link| link.to != a && link.to != b);
        links.sort_by_key(|link| link.to);
        links.dedup_by(|twin, link| {
            let same = twin.to == link.to;
            if same {
                (link.length, link.strength) = (link.length + twin.length, link.strength + twin.strength);
            }
            same
        });
        for link in &links {
            let back = self.links[link.to as usize].as_mut().expect("neighbours have not merged");
            back.retain(|back| back.to != a && back.to != b);
            back.push(Link { to: merged, ..*link });
        }
        self.add(area, links);
    }
}
