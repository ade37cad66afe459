//! The paper's class vectors: one for each segment of each training image.

use candle_core::{Device, Tensor};
use ndarray::{Array2, ArrayView3, s};

use super::data::{Crop, Labelled};
use super::targets::{SEGMENTS, count_segments};
use crate::net::decoder::EMBEDDING_STRIDE;
use crate::{LabelMap, Result};

pub(super) struct Classes {
    vectors: Tensor,
    /// Each image's first row.
    starts: Vec<usize>,
}

impl Classes {
    /// Each vector starts at the mean of its segment in the image's embedding, which `embed` may give, and
    /// otherwise at zero. Random ones would make the network learn a code for each segment by heart.
    pub fn new(
        images: &[Labelled],
        channels: usize,
        mut embed: impl FnMut(&Crop) -> Result<Option<Tensor>>,
        train: impl FnOnce(Vec<f32>) -> Result<Tensor>,
    ) -> Result<Self> {
        let (mut starts, mut values) = (Vec::new(), Vec::new());
        for image in images {
            starts.push(values.len() / channels);
            let crop = image.whole(image.median);
            let labels = &crop.truth[image.median];
            let mut means = Array2::zeros((count_segments(labels).max(1), channels));
            if let Some(embedding) = embed(&crop)? {
                let (_, rows, columns, _) = embedding.dims4()?;
                let cells: Vec<f32> = embedding.to_device(&Device::Cpu)?.flatten_all()?.to_vec1()?;
                average(
                    ArrayView3::from_shape((rows, columns, channels), &cells).expect("its own shape"),
                    labels,
                    &mut means,
                );
            }
            values.extend(means);
        }
        Ok(Self { vectors: train(values)?, starts })
    }

    /// `[image, segment, channel]`, in the order of each crop's targets.
    pub fn of(&self, crops: &[Crop]) -> candle_core::Result<Tensor> {
        let rows = |crop: &Crop| crop.targets.segments.map(|label| (self.starts[crop.image] + label) as u32);
        let rows = Tensor::from_iter(crops.iter().flat_map(rows), self.vectors.device())?;
        self.vectors.index_select(&rows, 0)?.reshape((crops.len(), SEGMENTS, ()))
    }
}

/// Turns `means`, a row of zeros for each label, into the means of the cells whose centres have that label.
fn average(cells: ArrayView3<'_, f32>, labels: &Array2<u32>, means: &mut Array2<f32>) {
    const STEP: isize = EMBEDDING_STRIDE as isize;
    let mut counts = Array2::<f32>::zeros((means.nrows(), 1));
    for (&label, cell) in labels.slice(s![STEP / 2..;STEP, STEP / 2..;STEP]).iter().zip(cells.rows()) {
        if label != LabelMap::NONE {
            means.row_mut(label as usize).scaled_add(1.0, &cell);
            counts[[label as usize, 0]] += 1.0;
        }
    }
    *means /= &counts.mapv(|count| count.max(1.0));
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn a_vector_starts_at_the_mean_of_its_segments_cells() {
        let labels = Array2::from_shape_fn((4, 16), |(_, x)| [0, 2, 0, LabelMap::NONE][x / 4]);
        let mut means = Array2::zeros((3, 1));
        average(array![[[1.0], [5.0], [3.0], [9.0]]].view(), &labels, &mut means);
        assert_eq!(means, array![[2.0], [0.0], [5.0]]);
    }
}
