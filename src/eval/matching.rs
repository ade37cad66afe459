//! One-to-one matching of human boundary pixels to a result's: as many pairs as possible, and among such
//! matchings one of least total distance.
//!
//! The score needs only the number of pairs and which of the result's pixels are used. So a first stage
//! ignores distance and finds a largest matching. Its failed searches reveal the result pixels that human
//! pixels compete for; every largest matching uses all of those (Dulmage and Mendelsohn, 1958). The second
//! stage finds the least distance on the rest, where each human pixel is sure of a partner.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::bitmap::Point;

/// No human pixel, or no result pixel.
const NONE: u32 = u32::MAX;
/// The visit mark of a result pixel that human pixels compete for. It is above every search's number.
const CONTESTED: u32 = u32::MAX;
/// Beyond any path's length, with room to add to it.
const FAR: i64 = i64::MAX / 4;

/// Which result pixels lie within the tolerance of each human pixel.
pub(super) struct Graph<'a> {
    pub humans: &'a [Point],
    pub results: Vec<Point>,
    /// Where each human pixel's stretch of `neighbours` starts, and then their end.
    pub starts: Vec<usize>,
    /// Indices into `results`, rising for each human pixel.
    pub neighbours: Vec<u32>,
}

impl Graph<'_> {
    fn near(&self, human: u32) -> &[u32] {
        &self.neighbours[self.starts[human as usize]..self.starts[human as usize + 1]]
    }

    /// In units of 2⁻¹⁶ pixels, since whole numbers add up without rounding.
    fn distance(&self, human: Point, result: u32) -> i64 {
        let result = self.results[result as usize];
        let (dy, dx) = (i64::from(human.y) - i64::from(result.y), i64::from(human.x) - i64::from(result.x));
        (((dy * dy + dx * dx) as f32).sqrt() * 65536.0) as i64
    }

    /// Matches one annotator's pixels, given as rising indices into `humans`.
    /// Returns the number of pairs, and marks the result pixels in them as `used`.
    pub fn match_annotator(&self, annotator: &[u32], used: &mut [bool]) -> usize {
        let largest = Largest::find(self, annotator);
        let mut nearest = Nearest::new(self);
        let mut choosers = Vec::new();
        let mut pairs = 0;
        for (result, (&owner, &visit)) in largest.owners.iter().zip(&largest.visits).enumerate() {
            pairs += usize::from(owner != NONE);
            if visit == CONTESTED {
                used[result] = true;
                nearest.slots[result].price = FAR;
            } else if owner != NONE {
                choosers.push(owner);
            }
        }
        choosers.retain(|&human| !nearest.take_nearest(human));
        for human in choosers {
            nearest.insert(human);
        }
        for (used, slot) in used.iter_mut().zip(&nearest.slots) {
            *used |= slot.owner != NONE;
        }
        pairs
    }
}

/// A largest matching, by breadth-first augmenting paths. All arrays are indexed by result pixel.
struct Largest {
    owners: Vec<u32>,
    visits: Vec<u32>,
    previous: Vec<u32>,
    queue: Vec<u32>,
}

impl Largest {
    fn find(graph: &Graph<'_>, annotator: &[u32]) -> Self {
        let count = graph.results.len();
        let (mut owners, mut waiting) = (vec![NONE; count], Vec::new());
        for &human in annotator {
            // In reading order, the first free pixel is the one that later human pixels are least able to
            // reach. Along a straight line this alone gives a largest matching.
            let near = graph.near(human);
            match near.iter().find(|&&result| owners[result as usize] == NONE) {
                Some(&result) => owners[result as usize] = human,
                None if near.is_empty() => {}
                None => waiting.push(human),
            }
        }
        let mut matching =
            Self { owners, visits: vec![0; count], previous: vec![NONE; count], queue: Vec::new() };
        for (search, human) in (1..).zip(waiting) {
            matching.augment(graph, human, search);
        }
        matching
    }

    fn augment(&mut self, graph: &Graph<'_>, newcomer: u32, search: u32) {
        self.queue.clear();
        let (mut human, mut from) = (newcomer, NONE);
        for head in 0.. {
            for &result in graph.near(human) {
                let mut result = result as usize;
                if self.visits[result] >= search {
                    continue;
                }
                self.visits[result] = search;
                self.previous[result] = from;
                if self.owners[result] == NONE {
                    while self.previous[result] != NONE {
                        let previous = self.previous[result] as usize;
                        self.owners[result] = self.owners[previous];
                        result = previous;
                    }
                    self.owners[result] = newcomer;
                    return;
                }
                self.queue.push(result as u32);
            }
            let Some(&next) = self.queue.get(head) else { break };
            (human, from) = (self.owners[next as usize], next);
        }
        // No later path can leave this set either, so it is never searched again.
        for &result in &self.queue {
            self.visits[result as usize] = CONTESTED;
        }
    }
}

/// A result pixel during the second stage.
#[derive(Clone, Copy)]
struct Slot {
    /// The dual variable. Each owner holds the pixel of least distance plus price, and free pixels cost 0.
    price: i64,
    /// The length of the best path to here in the current search.
    reach: i64,
    owner: u32,
    previous: u32,
}

/// A matching of least distance, by shortest augmenting paths (Jonker and Volgenant, 1987).
struct Nearest<'a> {
    graph: &'a Graph<'a>,
    slots: Vec<Slot>,
    frontier: BinaryHeap<Reverse<(i64, u32)>>,
    reached: Vec<u32>,
}

impl<'a> Nearest<'a> {
    fn new(graph: &'a Graph<'a>) -> Self {
        let slots = vec![Slot { price: 0, reach: FAR, owner: NONE, previous: NONE }; graph.results.len()];
        Self { graph, slots, frontier: BinaryHeap::new(), reached: Vec::new() }
    }

    /// Gives `human` its cheapest pixel if that is free, which spares most of them a search.
    fn take_nearest(&mut self, human: u32) -> bool {
        let point = self.graph.humans[human as usize];
        let cheapest = self.graph.near(human).iter().min_by_key(|&&result| {
            let slot = &self.slots[result as usize];
            2 * (self.graph.distance(point, result) + slot.price) + i64::from(slot.owner != NONE)
        });
        let slot = &mut self.slots[*cheapest.expect("the first stage found it a partner") as usize];
        let free = slot.owner == NONE;
        if free {
            slot.owner = human;
        }
        free
    }

    fn insert(&mut self, newcomer: u32) {
        let (length, mut result) = self.shortest_path(newcomer);
        while self.slots[result as usize].previous != NONE {
            let previous = self.slots[result as usize].previous;
            self.slots[result as usize].owner = self.slots[previous as usize].owner;
            result = previous;
        }
        self.slots[result as usize].owner = newcomer;
        for result in self.reached.drain(..) {
            let slot = &mut self.slots[result as usize];
            slot.price += (length - slot.reach).max(0);
            slot.reach = FAR;
        }
    }

    /// Dijkstra's search for the cheapest chain of displacements: its length, and the free pixel at its end.
    fn shortest_path(&mut self, newcomer: u32) -> (i64, u32) {
        let graph = self.graph;
        self.frontier.clear();
        let (mut length, mut end) = (FAR, NONE);
        let (mut human, mut from, mut base) = (newcomer, NONE, 0);
        loop {
            let point = graph.humans[human as usize];
            for &result in graph.near(human) {
                let slot = &mut self.slots[result as usize];
                let reach = base + graph.distance(point, result) + slot.price;
                if reach >= slot.reach.min(length) || slot.price == FAR {
                    continue;
                }
                if slot.reach == FAR {
                    self.reached.push(result);
                }
                (slot.reach, slot.previous) = (reach, from);
                if slot.owner == NONE {
                    (length, end) = (reach, result);
                } else {
                    self.frontier.push(Reverse((reach, result)));
                }
            }
            let slot = loop {
                let Some(Reverse((reach, result))) = self.frontier.pop().filter(|next| next.0.0 < length)
                else {
                    return (length, end);
                };
                from = result;
                if self.slots[result as usize].reach == reach {
                    break self.slots[result as usize];
                }
            };
            human = slot.owner;
            base = slot.reach - graph.distance(graph.humans[human as usize], from) - slot.price;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    /// For each set of result pixels, the least distance of a matching that uses exactly those.
    fn least_distances(graph: &Graph<'_>) -> Vec<i64> {
        let mut least = vec![FAR; 1 << graph.results.len()];
        least[0] = 0;
        for (human, &point) in (0..).zip(graph.humans) {
            for set in (0..least.len()).rev() {
                for &result in graph.near(human).iter().filter(|&&result| set >> result & 1 == 1) {
                    least[set] = least[set].min(least[set ^ 1 << result] + graph.distance(point, result));
                }
            }
        }
        least
    }

    #[test]
    fn the_pixels_used_are_those_of_an_optimal_matching() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(2);
        for _ in 0..2000 {
            let mut scatter = || -> Vec<Point> {
                let count = random.random_range(0..=10);
                (0..count)
                    .map(|_| Point { y: random.random_range(0..4), x: random.random_range(0..9) })
                    .collect()
            };
            let (humans, results) = (scatter(), scatter());
            let mut graph = Graph { humans: &humans, results, starts: vec![0], neighbours: Vec::new() };
            for &human in &humans {
                for result in 0..graph.results.len() as u32 {
                    if graph.distance(human, result) < 170_000 {
                        graph.neighbours.push(result);
                    }
                }
                graph.starts.push(graph.neighbours.len());
            }
            let mut used = vec![false; graph.results.len()];
            let pairs = graph.match_annotator(&Vec::from_iter(0..humans.len() as u32), &mut used);

            let least = least_distances(&graph);
            let merit = |set: usize| (set.count_ones() as usize, -least[set]);
            let best = (0..least.len()).filter(|&set| least[set] < FAR).map(merit).max().unwrap();
            let set = used.iter().rev().fold(0, |set, &used| set << 1 | usize::from(used));
            assert_eq!((pairs, merit(set)), (best.0, best), "{humans:?} and {:?}", graph.results);
        }
    }
}
