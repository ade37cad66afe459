//! Keeps a frozen trunk's maps of undistorted images, so that the trunk runs once for each.

use std::collections::HashMap;

use candle_core::{Device, Shape, Tensor};
use half::f16;
use half::slice::HalfFloatSliceExt;
use half::vec::HalfFloatVecExt;

use crate::Result;
use crate::net::decoder::Features;

/// The maps at one stride, in half precision.
struct Level {
    maps: Vec<(Vec<f16>, Shape)>,
    stride: [f32; 2],
}

pub(super) struct Cache {
    images: HashMap<usize, Vec<Level>>,
    /// Bytes left. Images that no longer fit are computed each time.
    room: u64,
}

impl Cache {
    pub fn new(room: u64) -> Self {
        Self { images: HashMap::new(), room }
    }

    /// The maps of `image`, on the CPU. They are rounded whether or not they are kept, so the room changes no result.
    pub fn recall(
        &mut self,
        image: usize,
        compute: impl FnOnce() -> Result<Vec<Features>>,
    ) -> Result<Vec<Features>> {
        if let Some(levels) = self.images.get(&image) {
            return levels.iter().map(Level::widen).collect();
        }
        let levels = compute()?.iter().map(Level::narrow).collect::<Result<Vec<_>>>()?;
        let features = levels.iter().map(Level::widen).collect();
        let bytes: usize =
            levels.iter().flat_map(|level| &level.maps).map(|(map, _)| size_of_val(&map[..])).sum();
        if let Some(room) = self.room.checked_sub(bytes as u64) {
            self.room = room;
            self.images.insert(image, levels);
        }
        features
    }
}

impl Level {
    fn narrow(features: &Features) -> Result<Self> {
        let narrow =
            |map: &Tensor| Ok((Vec::from_f32_slice(&map.flatten_all()?.to_vec1()?), map.shape().clone()));
        Ok(Self { maps: features.maps.iter().map(narrow).collect::<Result<_>>()?, stride: features.stride })
    }

    fn widen(&self) -> Result<Features> {
        let widen =
            |(map, shape): &(Vec<f16>, Shape)| Ok(Tensor::from_vec(map.to_f32_vec(), shape, &Device::Cpu)?);
        Ok(Features { maps: self.maps.iter().map(widen).collect::<Result<_>>()?, stride: self.stride })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_that_fit_are_computed_once_and_all_are_rounded_alike() {
        let (mut cache, mut computed) = (Cache::new(5), Vec::new());
        for image in [0, 1, 0, 1] {
            let features = cache.recall(image, || {
                computed.push(image);
                Ok(vec![Features {
                    maps: vec![Tensor::new(&[0.1f32, 2.0], &Device::Cpu)?],
                    stride: [4.0; 2],
                }])
            });
            assert_eq!(
                features.unwrap()[0].maps[0].to_vec1::<f32>().unwrap(),
                [f16::from_f32(0.1).to_f32(), 2.0]
            );
        }
        assert_eq!(computed, [0, 1, 1]);
    }
}
