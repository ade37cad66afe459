//! The trunk's own features beside the representation, for the stages that recognise objects.

use candle_core::{DType, Tensor};
use ndarray::Array3;

use super::layers::spending;
use super::network::{Architecture, Trunk};
use super::{RepresentationNet, assemble, dinov2};
use crate::{Error, ImageView, Representation, Result, Run};

/// The first of DINOv2's maps tells little about objects.
const FIRST_MAP: usize = 1;

impl RepresentationNet {
    pub(crate) fn require_semantic_trunk(&self) -> Result<()> {
        if Architecture::of(&self.weights)?.trunk == Trunk::Dinov2 {
            return Ok(());
        }
        Err(Error::BadWeights(
            "proposals and detection need a model with the DINOv2 trunk, such as `best`".into(),
        ))
    }

    /// As [`Self::represent`], and from the same pass the outputs of DINOv2's layers 6, 9 and 12, side by side:
    /// `[row, column, channel]`, with a cell for about each 14×14 pixels.
    ///
    /// # Errors
    /// As [`Self::represent`]; [`Error::BadWeights`] if the trunk is another.
    pub fn represent_with_features(
        &self,
        image: ImageView<'_>,
        run: &Run<'_>,
    ) -> Result<(Representation, Array3<f32>)> {
        self.require_semantic_trunk()?;
        let size = image.size();
        run.require_memory("the network", &[size.area(), self.network.bytes_per_pixel()])?;
        let rgb = image.to_rgb8()?;
        let rgb = rgb.as_slice().expect("row-major");
        let rgb = Tensor::from_slice(rgb, (1, size.height, size.width, 3), &self.backend.device)?;
        let ops = self.backend.ops(run.threads());
        let features = self.network.features(&ops, &rgb, &run.part(0.0, 0.9))?;
        let outputs = self.network.decode(&ops, &features)?;
        let representation = assemble(ops.planes(&outputs.embedding, &outputs.maps, 0, size)?, size)?;

        let maps = &features.last().expect("there is a trunk").maps[FIRST_MAP..];
        let (_, rows, columns, _) = maps[0].dims4()?;
        let values = Tensor::cat(maps, 3)?.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?;
        let shape = (rows, columns, maps.len() * dinov2::CHANNELS);
        let spent = features.into_iter().flat_map(|features| features.maps);
        spending(rgb, spent.chain([outputs.embedding, outputs.maps]))?;
        run.checkpoint(1, 1)?;
        Ok((representation, Array3::from_shape_vec(shape, values).expect("a vector for each cell")))
    }
}
