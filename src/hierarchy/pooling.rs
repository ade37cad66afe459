//! Makes the scores of a tree's merges rise towards its root, by isotonic regression.
//!
//! A dear merge that opens the way to a cheap one shares a mean score with it. Each cut then has the lowest total of
//! scores, less its height, that any set of the tree's merges could have (Guigues, Cocquerez and Le Men, 2006).

use std::collections::BinaryHeap;

use super::agglomerate::sortable;
use super::graph::Merge;

/// Merges that share a score.
struct Pool {
    total: f32,
    count: f32,
    /// The pools right under it, highest first.
    under: BinaryHeap<(u32, usize)>,
    /// The later pool that took it in.
    joined: Option<usize>,
}

impl Pool {
    fn mean(&self) -> f32 {
        self.total / self.count
    }
}

/// Replaces the scores of `merges`, whose nodes are numbered below `nodes`, by the closest ones that never fall from
/// a merge to the next one of the same region.
pub(super) fn pool(merges: &mut [Merge], nodes: usize) {
    let mut pools: Vec<Pool> = Vec::with_capacity(merges.len());
    let mut tops = vec![None; nodes];
    for (number, merge) in merges.iter().enumerate() {
        let children = [merge.kept, merge.absorbed].map(|node| tops[node as usize]);
        let under = children.into_iter().flatten().map(|child: usize| (sortable(pools[child].mean()), child));
        let mut pool = Pool { total: merge.score, count: 1.0, under: under.collect(), joined: None };
        while let Some(&(_, highest)) = pool.under.peek().filter(|(mean, _)| *mean > sortable(pool.mean())) {
            pool.under.pop();
            let highest = &mut pools[highest];
            (pool.total, pool.count) = (pool.total + highest.total, pool.count + highest.count);
            pool.under.append(&mut highest.under);
            highest.joined = Some(number);
        }
        pools.push(pool);
        tops[merge.kept as usize] = Some(number);
    }
    for (number, pool) in pools.iter().enumerate().rev() {
        merges[number].score = pool.joined.map_or(pool.mean(), |later| merges[later].score);
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn each_cut_is_the_cheapest_set_of_merges() {
        const NODES: u32 = 9;
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100 {
            let merge = |absorbed| Merge {
                kept: rng.random_range(0..absorbed),
                absorbed,
                score: rng.random_range(-1.0..1.0),
            };
            let merges: Vec<Merge> = (1..NODES).rev().map(merge).collect();
            let mut pooled = merges.clone();
            pool(&mut pooled, NODES as usize);

            let members = |set: u32| (0..merges.len()).filter(move |merge| set >> merge & 1 == 1);
            let has_its_children = |set: u32, merge: usize| {
                let sides = [merges[merge].kept, merges[merge].absorbed];
                (0..merge).all(|earlier| !sides.contains(&merges[earlier].kept) || set >> earlier & 1 == 1)
            };
            for height in [-0.4, 0.0, 0.3] {
                let cost = |set: u32| members(set).map(|merge| merges[merge].score - height).sum::<f32>();
                let cuts = (0..1 << merges.len())
                    .filter(|&set| members(set).all(|merge| has_its_children(set, merge)));
                let found =
                    (0..merges.len()).map(|merge| u32::from(pooled[merge].score <= height) << merge).sum();
                assert_eq!(cuts.min_by(|&a, &b| cost(a).total_cmp(&cost(b))), Some(found));
            }
        }
    }
}
