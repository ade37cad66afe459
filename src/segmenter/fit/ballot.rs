//! The vote of the coarse pixels around a fine one.

use pulp::Simd;

use super::Cost;

/// The side of the square of coarse pixels that vote.
pub(super) const SIDE: usize = 5;
/// The voters, padded to whole vectors.
const LANES: usize = 32;
/// The distance, in coarse pixels, at which a vote falls to nothing.
const REACH: f32 = 3.0;
/// The RGB distance at which a vote falls to a quarter.
const COLOUR_SCALE: f32 = 40.0;

/// The `x` and `y` of each voter from the middle one. The padding lies out of reach.
const POSITIONS: [[f32; LANES]; 2] = {
    let mut positions = [[2.0 * REACH; LANES]; 2];
    let mut lane = 0;
    while lane < SIDE * SIDE {
        positions[0][lane] = (lane % SIDE) as f32 - (SIDE / 2) as f32;
        positions[1][lane] = (lane / SIDE) as f32 - (SIDE / 2) as f32;
        lane += 1;
    }
    positions
};

/// The voters around one coarse pixel.
#[derive(Default)]
pub(super) struct Ballot {
    colours: [[f32; LANES]; 3],
    /// The middle voter's label comes first.
    candidates: Vec<u32>,
    /// For each other candidate, how much more it costs than the first if each voter is right.
    costs: Vec<[f32; LANES]>,
}

impl Ballot {
    /// Gathers the voters around column `x` of the middle one of these rows.
    #[inline(always)]
    pub fn gather(
        &mut self,
        labels: &[&[u32]; SIDE],
        colours: &[&[[u8; 3]]; SIDE],
        x: usize,
        cost: Cost<'_>,
    ) {
        let own = labels[SIDE / 2][x];
        let (mut voters, mut samples) = ([own; LANES], [[0; 3]; LANES]);
        for dy in 0..SIDE {
            voters[dy * SIDE..][..SIDE].copy_from_slice(&window(labels[dy], x));
            samples[dy * SIDE..][..SIDE].copy_from_slice(&window(colours[dy], x));
        }
        for (lane, samples) in samples.iter().enumerate() {
            for (colours, &sample) in self.colours.iter_mut().zip(samples) {
                colours[lane] = f32::from(sample);
            }
        }
        self.list_candidates(&voters, own);

        self.costs.clear();
        if self.candidates.len() == 2 {
            let mut costs = [0.0; LANES];
            for lane in 0..LANES {
                costs[lane] = if voters[lane] == own { 1.0 } else { -1.0 };
            }
            return self.costs.push(costs);
        }
        // Weighing by cost keeps two small regions on one side of a strong border from splitting their vote,
        // which would dent that border wherever they meet it.
        let between = |a: u32, b: u32| if a == b { 0.0 } else { cost(a, b) };
        for &candidate in &self.candidates[1..] {
            let mut costs = [0.0; LANES];
            for &right in &self.candidates {
                let extra = between(candidate, right) - between(own, right);
                for lane in 0..LANES {
                    costs[lane] = if voters[lane] == right { extra } else { costs[lane] };
                }
            }
            self.costs.push(costs);
        }
    }

    #[inline(always)]
    fn list_candidates(&mut self, voters: &[u32; LANES], own: u32) {
        self.candidates.clear();
        let (mut unlisted, mut next) = (u32::MAX, own);
        loop {
            self.candidates.push(next);
            for (lane, &label) in voters.iter().enumerate() {
                unlisted &= !(u32::from(label == next) << lane);
            }
            let Some(&label) = voters.get(unlisted.trailing_zeros() as usize) else { break };
            next = label;
        }
    }

    /// The candidate of least expected cost for a pixel of `colour` at `offset` from the middle voter.
    #[inline(always)]
    pub fn vote<S: Simd>(&self, simd: S, offset: [f32; 2], colour: [u8; 3]) -> u32 {
        let mut weights = [0.0; LANES];
        for (lane, weight) in weights.iter_mut().enumerate() {
            let [dx, dy] = [POSITIONS[0][lane] - offset[0], POSITIONS[1][lane] - offset[1]];
            let red = self.colours[0][lane] - f32::from(colour[0]);
            let green = self.colours[1][lane] - f32::from(colour[1]);
            let blue = self.colours[2][lane] - f32::from(colour[2]);
            let nearness = (REACH * REACH - dx * dx - dy * dy).max(0.0);
            let root = nearness / (COLOUR_SCALE * COLOUR_SCALE + red * red + green * green + blue * blue);
            *weight = root * root;
        }
        let (mut least, mut winner) = (0.0, self.candidates[0]);
        for (&candidate, costs) in self.candidates[1..].iter().zip(&self.costs) {
            let mut total = simd.splat_f32s(0.0);
            for (&weight, &cost) in S::as_simd_f32s(&weights).0.iter().zip(S::as_simd_f32s(costs).0) {
                total = simd.mul_add_e_f32s(weight, cost, total);
            }
            let total = simd.reduce_sum_f32s(total);
            winner = std::hint::select_unpredictable(total < least, candidate, winner);
            least = total.min(least);
        }
        winner
    }
}

/// The values around `x`, with the ends of `row` repeated.
#[inline(always)]
fn window<T: Copy>(row: &[T], x: usize) -> [T; SIDE] {
    match row.get(x.wrapping_sub(SIDE / 2)..).and_then(<[T]>::first_chunk) {
        Some(inside) => *inside,
        None => std::array::from_fn(|dx| row[(x + dx).saturating_sub(SIDE / 2).min(row.len() - 1)]),
    }
}
