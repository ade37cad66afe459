//! The losses, against ground truth or against a teacher.

use candle_core::{D, DType, Device, Result, Tensor};
use ndarray::Array3;
use rand::Rng;

use super::classes::Classes;
use super::data::Crop;
use super::pairs::Pairs;
use super::recipe::{EmbeddingLoss, LossWeights};
use super::targets::{SEGMENTS, Targets};
use crate::net::decoder::{EMBEDDING_STRIDE, MAP_CHANNELS, Outputs};
use crate::net::ops::Ops;

/// Keeps means finite where there is nothing to average.
const TINY: f64 = 1e-6;
/// Added to the logit of a segment that has no pixels.
const ABSENT: f64 = -1e4;

/// What a batch should give, on the training device.
pub(super) struct Goal {
    /// The weights of "yes" and of "no" for each logit of the maps.
    yes: Tensor,
    no: Tensor,
    grouping: Grouping,
    /// The cells of the embedding that it is about, if not all: see `Network::decode_at`.
    pub cells: Option<Tensor>,
}

/// What the embedding should do.
enum Grouping {
    Softmax {
        /// `[image, cell, segment]`: each cell's share in each segment.
        members: Tensor,
        /// Likewise: each cell's weight, spread over the segments that it should pick.
        picks: Tensor,
        /// `[image, segment, channel]`, where they are learned.
        class_vectors: Option<Tensor>,
    },
    Pairs(Pairs),
}

impl Goal {
    pub fn from_truth(
        crops: &[Crop],
        weights: &LossWeights,
        classes: Option<&Classes>,
        random: &mut impl Rng,
        device: &Device,
    ) -> Result<Self> {
        let targets: Vec<_> = crops.iter().map(|crop| &crop.targets).collect();
        let upload = |part: fn(&Targets) -> &Array3<u8>| {
            let parts: Vec<_> =
                targets.iter().map(|targets| part(targets).as_slice().expect("row-major")).collect();
            let (rows, columns, channels) = part(targets[0]).dim();
            Tensor::from_vec(parts.concat(), (targets.len(), rows, columns, channels), device)?
                .to_dtype(DType::F32)
        };
        let known = upload(|targets| &targets.known)?;
        let yes = ((upload(|targets| &targets.maps)? / 255.0)? * &known)?;
        let grouping = match weights.kind {
            EmbeddingLoss::Siamese | EmbeddingLoss::Triplet => {
                Grouping::Pairs(Pairs::draw(&targets, weights, random, device)?)
            }
            EmbeddingLoss::Means | EmbeddingLoss::Classes => {
                let members =
                    cells(&(upload(|targets| &targets.members)? / EMBEDDING_STRIDE.pow(2) as f64)?)?;
                let emphasis =
                    upload(|targets| &targets.near)?.affine(f64::from(weights.near_boundary) - 1.0, 1.0)?;
                let class_vectors = classes.map(|classes| classes.of(crops)).transpose()?;
                Grouping::Softmax {
                    picks: members.broadcast_mul(&cells(&emphasis)?)?,
                    members,
                    class_vectors,
                }
            }
        };
        Ok(Self {
            no: (known - &yes)?,
            yes: yes.broadcast_mul(&per_map([weights.edge_pixels, 1.0], device)?)?,
            grouping,
            cells: drawn_cells(crops, device)?,
        })
    }

    /// The teacher has no segments to offer, so it gathers its cells around some drawn at random. The student
    /// must then sort cells as the teacher does, but may place the vectors where it likes.
    pub fn from_teacher(ops: &Ops, teacher: &Outputs, random: &mut impl Rng) -> Result<Self> {
        let yes = candle_nn::ops::sigmoid(&teacher.maps.to_dtype(DType::F32)?)?;
        let embedding = cells(&teacher.embedding.to_dtype(DType::F32)?)?;
        let count = embedding.dim(1)? as u32;
        let anchors =
            Tensor::from_iter((0..SEGMENTS).map(|_| random.random_range(0..count)), embedding.device())?;
        let members =
            candle_nn::ops::softmax_last_dim(&closeness(&embedding, &embedding.index_select(&anchors, 1)?)?)?;
        let picks = candle_nn::ops::softmax_last_dim(&segment_logits(ops, &embedding, &members, None)?)?;
        Ok(Self {
            cells: None,
            no: yes.affine(-1.0, 1.0)?,
            yes,
            grouping: Grouping::Softmax { members, picks, class_vectors: None },
        })
    }

    /// The losses of the edges, the distance and the embedding, as a vector.
    pub fn losses(&self, ops: &Ops, outputs: &Outputs) -> Result<Tensor> {
        let z = &outputs.maps;
        let softplus = (z.relu()? + (z.abs()?.neg()?.exp()? + 1.0)?.log()?)?;
        let entropy = ((softplus * (&self.yes + &self.no)?)? - (z * &self.yes)?)?;
        let maps = ops.channel_means(&entropy)?.reshape(((), 2, MAP_CHANNELS / 2))?.mean(2)?.mean(0)?;

        let embedding = match &self.grouping {
            Grouping::Pairs(pairs) => pairs.loss(&outputs.embedding)?,
            Grouping::Softmax { members, picks, class_vectors } => {
                let logits =
                    segment_logits(ops, &cells(&outputs.embedding)?, members, class_vectors.as_ref())?;
                let logits = logits.broadcast_sub(&logits.detach().max_keepdim(D::Minus1)?)?;
                let surprise = logits.exp()?.sum_keepdim(D::Minus1)?.log()?.broadcast_sub(&logits)?;
                let total = |x: &Tensor| over_cells(ops, x)?.sum_all();
                (total(&(surprise * picks)?)? / (total(picks)? + TINY)?)?
            }
        };
        Tensor::cat(&[maps, embedding.unsqueeze(0)?], 0)
    }
}

fn drawn_cells(crops: &[Crop], device: &Device) -> Result<Option<Tensor>> {
    let mut all = Vec::new();
    for (image, Crop { targets, size, .. }) in crops.iter().enumerate() {
        let first = image * size.in_cells(EMBEDDING_STRIDE).area();
        all.extend(targets.cells.iter().flatten().map(|cell| (first + cell) as u32));
    }
    (!all.is_empty()).then(|| Tensor::from_vec(all, (crops.len(), 1, ()), device)).transpose()
}

/// The one number that training lowers.
pub(super) fn weighted(losses: &Tensor, weights: &LossWeights) -> Result<Tensor> {
    (losses * Tensor::new(&[1.0, weights.distance, weights.embedding], losses.device())?)?.sum_all()
}

/// A value for each channel of the edges, and one for each of the distance.
fn per_map(values: [f32; 2], device: &Device) -> Result<Tensor> {
    Tensor::from_iter(values.into_iter().flat_map(|value| [value; MAP_CHANNELS / 2]), device)
}

/// `[image, cell, channel]`.
fn cells(x: &Tensor) -> Result<Tensor> {
    x.flatten(1, 2)
}

/// `[image, 1, channel]`. candle's own sum gives one GPU block all the work of each result.
fn over_cells(ops: &Ops, x: &Tensor) -> Result<Tensor> {
    ops.channel_means(&x.unsqueeze(1)?)?.squeeze(1)
}

/// The paper's softmax over one image's segments. Without class vectors, each segment's mean embedding serves.
fn segment_logits(
    ops: &Ops,
    embedding: &Tensor,
    members: &Tensor,
    class_vectors: Option<&Tensor>,
) -> Result<Tensor> {
    let areas = (over_cells(ops, members)? * embedding.dim(1)? as f64)?;
    let centres = match class_vectors {
        Some(vectors) => vectors.clone(),
        None => members.t()?.matmul(embedding)?.broadcast_div(&(areas.t()? + TINY)?)?,
    };
    closeness(embedding, &centres)?.broadcast_add(&(areas.le(TINY)?.to_dtype(DType::F32)? * ABSENT)?)
}

/// `-|embedding - centre|²`, but for a term that all centres share.
fn closeness(embedding: &Tensor, centres: &Tensor) -> Result<Tensor> {
    embedding.matmul(&(centres * 2.0)?.t()?)?.broadcast_sub(&centres.sqr()?.sum_keepdim(2)?.t()?)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::super::data::{Purpose, random_for};
    use super::*;
    use crate::net::ops::Backend;
    use crate::net::tests::assert_close;
    use crate::{Size, Threads};

    #[test]
    fn losses_match_a_hand_worked_case() {
        let halves = Array2::from_shape_fn((4, 8), |(_, x)| u32::from(x >= 4));
        let crop = Crop {
            image: 0,
            size: Size::new(8, 4),
            rgb: Vec::new(),
            truth: Vec::new(),
            targets: Targets::new(&[halves], 0),
        };
        let random = &mut random_for(0, Purpose::Step, 0);
        let goal = Goal::from_truth(&[crop], &LossWeights::default(), None, random, &Device::Cpu).unwrap();
        let outputs = Outputs {
            embedding: Tensor::new(&[[[[0f32, 0.0, 0.0, 0.0], [1.0, 1.0, 0.0, 0.0]]]], &Device::Cpu).unwrap(),
            maps: Tensor::zeros((1, 2, 4, MAP_CHANNELS), DType::F32, &Device::Cpu).unwrap(),
        };
        let losses = goal.losses(&Backend::cpu().ops(&Threads::single()), &outputs).unwrap();
        // One pixel in eight is an edge and counts eight times; the two vectors are a squared distance of 2 apart.
        let expected = [2f32.ln() * 15.0 / 8.0, 2f32.ln(), (-2f32).exp().ln_1p()];
        assert_close("losses", &losses.to_vec1().unwrap(), &expected, 1e-5);
    }
}
