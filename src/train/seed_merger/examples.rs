//! Links between seeds, labelled by the ground truth.

use std::collections::BTreeMap;

use crate::algo::components::{areas, runs};
use crate::seeds::Dgs;
use crate::seeds::graph::Features;
use crate::seeds::merger::Verdict;
use crate::train::samples::{Sample, SampleFiles, map_samples};
use crate::{LabelMap, Result, Run, Threads};

/// One link for the classifier to learn from.
pub(super) struct Link {
    pub features: Features,
    /// What the annotators make of it.
    pub verdict: Verdict,
    /// How much it matters.
    pub weight: f32,
}

/// A zone starts to count as a segment where their overlap is the first share of both, and does fully at the second.
const MATCH: [f32; 2] = [0.7, 0.9];

/// How the zones lie in one annotator's segments.
struct Annotation {
    segment_areas: Vec<usize>,
    /// For each zone, the pixels that it shares with each segment.
    overlaps: Vec<BTreeMap<u32, usize>>,
}

/// The links between the initial seeds of `files` and, with `merged`, those that arise as `dgs` merges them.
pub(super) fn links_of(files: &[SampleFiles], dgs: &Dgs, merged: bool, run: &Run<'_>) -> Result<Vec<Link>> {
    let memory_limit = run.memory_limit();
    let of_each = map_samples(files, run, |sample| links(dgs, &sample, merged, memory_limit))?;
    Ok(of_each.into_iter().flatten().collect())
}

fn links(dgs: &Dgs, sample: &Sample, merged: bool, memory_limit: u64) -> Result<Vec<Link>> {
    let threads = Threads::single();
    let run = Run::new(&threads).with_memory_limit(memory_limit);
    let grown = dgs.grow(&sample.representation, None, &run)?;
    let mut graph = dgs.merger.graph(&grown, sample.representation.edges());
    let merges = if merged { dgs.merger.merges(graph.clone(), &run)?.steps } else { Vec::new() };
    let zones = LabelMap::from_dense(grown.geodesics.zones(), graph.seeds());
    let mut annotations: Vec<_> = sample.truth.iter().map(|truth| Annotation::new(&zones, truth)).collect();

    let mut links = Vec::new();
    let mut fresh: Vec<[u32; 2]> = graph.links().collect();
    // A large zone's links come up again after each small merge, hardly changed. Each counts by how much is new.
    let mut novelty = 1.0;
    let mut merges = merges.into_iter();
    loop {
        links.extend(fresh.drain(..).map(|link| Link {
            features: graph.features(link),
            verdict: annotations.iter().fold(Verdict::default(), |mean, annotation| {
                let verdict = annotation.verdict(graph.by_size(link));
                std::array::from_fn(|at| mean[at] + verdict[at] / annotations.len() as f32)
            }),
            weight: novelty * graph.smaller_share(link).sqrt(),
        }));
        let Some(([kept, gone], _)) = merges.next() else { return Ok(links) };
        let [a, b] = [kept, gone].map(|zone| annotations[0].area(zone) as f32);
        novelty = 2.0 * a.min(b) / (a + b);
        graph.merge([kept, gone]);
        annotations.iter_mut().for_each(|annotation| annotation.merge([kept, gone]));
        if novelty > 0.05 {
            fresh.extend(graph.links_of(kept));
        }
    }
}

impl Annotation {
    fn new(zones: &LabelMap, truth: &LabelMap) -> Self {
        let mut overlaps = vec![BTreeMap::new(); zones.count()];
        let mut rest = truth.as_slice();
        for (zone, len) in runs(zones.as_slice()) {
            for (segment, pixels) in runs(rest.split_off(..len).expect("the maps have one size")) {
                *overlaps[zone as usize].entry(segment).or_default() += pixels;
            }
        }
        Self { segment_areas: areas(truth), overlaps }
    }

    fn area(&self, zone: u32) -> usize {
        self.overlaps[zone as usize].values().sum()
    }

    fn merge(&mut self, [kept, gone]: [u32; 2]) {
        for (segment, pixels) in std::mem::take(&mut self.overlaps[gone as usize]) {
            *self.overlaps[kept as usize].entry(segment).or_default() += pixels;
        }
    }

    /// Two zones are parted if they lie mostly in different segments.
    fn verdict(&self, [small, large]: [u32; 2]) -> Verdict {
        let [a, b] = [small, large].map(|zone| {
            let commonest = self.overlaps[zone as usize].iter().max_by_key(|(_, pixels)| **pixels);
            *commonest.expect("a zone has pixels").0
        });
        let union = self.matched(&[small, large], a).max(self.matched(&[small, large], b));
        [f32::from(a != b), self.matched(&[small], a), self.matched(&[large], b), union]
    }

    /// How far `zones` together are `segment`, in 0..=1.
    fn matched(&self, zones: &[u32], segment: u32) -> f32 {
        let Some(&segment_area) = self.segment_areas.get(segment as usize) else { return 0.0 };
        let shared: usize = zones.iter().filter_map(|&zone| self.overlaps[zone as usize].get(&segment)).sum();
        let area: usize = zones.iter().map(|&zone| self.area(zone)).sum();
        ((shared as f32 / area.max(segment_area) as f32 - MATCH[0]) / (MATCH[1] - MATCH[0])).clamp(0.0, 1.0)
    }
}
