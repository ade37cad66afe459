//! Links between seeds, labelled by the ground truth.

use std::collections::BTreeMap;

use crate::algo::components::runs;
use crate::seeds::Dgs;
use crate::seeds::graph::Features;
use crate::train::samples::{Sample, SampleFiles, map_samples};
use crate::{LabelMap, Result, Run, Threads};

/// One link for the classifier to learn from.
pub(super) struct Link {
    pub features: Features,
    /// The share of the annotators who part its two seeds.
    pub parted: f32,
    /// How much it matters.
    pub weight: f32,
}

/// For one annotator and one zone, the pixels that the zone shares with each segment.
type Overlap = BTreeMap<u32, usize>;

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
    let mut overlaps: Vec<Vec<Overlap>> = sample.truth.iter().map(|truth| overlaps(&zones, truth)).collect();

    let mut links = Vec::new();
    let mut fresh: Vec<[u32; 2]> = graph.links().collect();
    // A large zone's links come up again after each small merge, hardly changed. Each counts by how much is new.
    let mut novelty = 1.0;
    let mut merges = merges.into_iter();
    loop {
        links.extend(fresh.drain(..).map(|link| Link {
            features: graph.features(link),
            parted: overlaps.iter().map(|zones| parted(link.map(|zone| &zones[zone as usize]))).sum::<f32>()
                / overlaps.len() as f32,
            weight: novelty * graph.smaller_share(link).sqrt(),
        }));
        let Some(([kept, gone], _)) = merges.next() else { return Ok(links) };
        let [a, b] = [kept, gone].map(|zone| overlaps[0][zone as usize].values().sum::<usize>() as f32);
        novelty = 2.0 * a.min(b) / (a + b);
        graph.merge([kept, gone]);
        for zones in &mut overlaps {
            for (segment, pixels) in std::mem::take(&mut zones[gone as usize]) {
                *zones[kept as usize].entry(segment).or_default() += pixels;
            }
        }
        if novelty > 0.05 {
            fresh.extend(graph.links_of(kept));
        }
    }
}

fn overlaps(zones: &LabelMap, truth: &LabelMap) -> Vec<Overlap> {
    let mut overlaps = vec![Overlap::new(); zones.count()];
    let mut rest = truth.as_slice();
    for (zone, len) in runs(zones.as_slice()) {
        for (segment, pixels) in runs(rest.split_off(..len).expect("the maps have one size")) {
            *overlaps[zone as usize].entry(segment).or_default() += pixels;
        }
    }
    overlaps
}

/// 1 if two zones lie mostly in different segments, and otherwise 0.
fn parted(zones: [&Overlap; 2]) -> f32 {
    let [a, b] = zones.map(|zone| zone.iter().max_by_key(|(_, pixels)| **pixels).map(|(segment, _)| segment));
    f32::from(a != b)
}
