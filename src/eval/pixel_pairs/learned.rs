//! The networks' embeddings, and the maps of their trunks as published.

use candle_core::{DType, Tensor};
use ndarray::Array2;

use crate::net::RepresentationNet;
use crate::net::decoder::{EMBEDDING_STRIDE, Features};
use crate::net::frozen::Frozen;
use crate::{ImageView, Result, Run};

/// Each representation's name, and its vector for each of `pixels`. Models with one frozen trunk share its pass.
pub(super) fn describe(
    models: &[(String, RepresentationNet)],
    image: ImageView<'_>,
    pixels: &[[usize; 2]],
    run: &Run<'_>,
) -> Result<Vec<(String, Array2<f32>)>> {
    let (size, rgb) = (image.size(), image.to_rgb8()?);
    let (mut trunks, mut embeddings) = (Vec::<(&str, Vec<Features>)>::new(), Vec::new());
    for (index, (name, RepresentationNet { network, backend, .. })) in models.iter().enumerate() {
        let run = &run.part(index as f32 / models.len() as f32, (index + 1) as f32 / models.len() as f32);
        run.require_memory("the network", &[size.area(), network.bytes_per_pixel()])?;
        let shape = (1, size.height, size.width, 3);
        let rgb = Tensor::from_slice(rgb.as_slice().expect("row-major"), shape, &backend.device)?;
        let ops = &backend.ops(run.threads());
        let features = network.features_with(ops, &rgb, run, |frozen, input| {
            let name = match frozen {
                Frozen::Dinov2(_) => "DINOv2, untuned",
                Frozen::ResNet(_) => "ImageNet ResNet-50, untuned",
            };
            if !trunks.iter().any(|(known, _)| *known == name) {
                trunks.push((name, frozen.forward(ops, input, run)?));
            }
            let (_, features) = trunks.iter().find(|(known, _)| *known == name).expect("added above");
            let moved = |Features { maps, stride }: &Features| {
                let maps = maps.iter().map(|map| map.to_device(&backend.device)?.to_dtype(backend.dtype));
                Ok(Features { maps: maps.collect::<candle_core::Result<_>>()?, stride: *stride })
            };
            features.iter().map(moved).collect()
        })?;
        let embedding = network.decode(ops, &features)?.embedding;
        embeddings.push((name.clone(), interpolate(&embedding, [EMBEDDING_STRIDE as f32; 2], pixels)?));
    }
    let untuned = trunks.into_iter().map(|(name, features)| {
        // Like `fuse`, this leaves out what is finer than the embedding.
        let levels = features.iter().filter(|level| level.stride[0] > 2.0);
        let parts =
            levels.flat_map(|level| level.maps.iter().map(|map| interpolate(map, level.stride, pixels)));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let mut joined = Vec::new();
        for pixel in 0..pixels.len() {
            parts
                .iter()
                .for_each(|part| joined.extend_from_slice(part.row(pixel).as_slice().expect("row-major")));
        }
        let shape = (pixels.len(), parts.iter().map(Array2::ncols).sum());
        Ok((name.to_owned(), Array2::from_shape_vec(shape, joined).expect("a row for each pixel")))
    });
    untuned.chain(embeddings.into_iter().map(Ok)).collect()
}

/// One image's map at each of `pixels`, bilinearly.
fn interpolate(map: &Tensor, stride: [f32; 2], pixels: &[[usize; 2]]) -> Result<Array2<f32>> {
    let (_, rows, columns, channels) = map.dims4()?;
    let values: Vec<f32> = map.to_dtype(DType::F32)?.flatten_all()?.to_vec1()?;
    let cells = Array2::from_shape_vec((rows * columns, channels), values).expect("its own shape");
    let taps = |pixel: usize, stride: f32, length: usize| {
        let at = ((pixel as f32 + 0.5) / stride - 0.5).clamp(0.0, (length - 1) as f32);
        [(at as usize, 1.0 - at.fract()), (at.ceil() as usize, at.fract())]
    };
    let mut vectors = Array2::zeros((pixels.len(), channels));
    for (mut vector, &[y, x]) in vectors.rows_mut().into_iter().zip(pixels) {
        for (y, down) in taps(y, stride[0], rows) {
            for (x, across) in taps(x, stride[1], columns) {
                vector.scaled_add(down * across, &cells.row(y * columns + x));
            }
        }
    }
    Ok(vectors)
}
