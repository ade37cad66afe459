//! Layers whose weights stay as they are: how they are kept, and how they are loaded.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use candle_core::Tensor;

use super::layers::{ConvPlan, Source};
use super::ops::{Backend, Filter};
use crate::kernels::PackedConv;
use crate::{Result, Threads, Weights};

/// A file of named layers: a model, or a published trunk.
pub(crate) trait Layers: Sync {
    /// The `[input, output]` matrix of the layer `name`, and its biases.
    fn parts(&self, name: &str, inputs: usize, outputs: usize) -> Result<[Cow<'_, [f32]>; 2]>;

    /// Fails at once if the layer is missing. A model file describes itself, and might ask for layers without end.
    fn require(&self, _name: &str, _inputs: usize, _outputs: usize) -> Result<()> {
        Ok(())
    }
}

impl Layers for Weights {
    fn parts(&self, name: &str, inputs: usize, outputs: usize) -> Result<[Cow<'_, [f32]>; 2]> {
        let matrix = self.tensor_once(&format!("{name}.weight"), &[inputs, outputs])?;
        Ok([matrix, self.tensor_once(&format!("{name}.bias"), &[outputs])?])
    }

    fn require(&self, name: &str, inputs: usize, outputs: usize) -> Result<()> {
        self.require_tensor(&format!("{name}.weight"), &[inputs, outputs])
    }
}

/// Stores the values of [`Source::layer`]. Biases go apart, as they would coarsen the 8-bit steps of the weights.
#[cfg(any(test, feature = "train"))]
pub(crate) fn write_layer(weights: &mut Weights, name: &str, mut values: Vec<f32>, outputs: usize) {
    use crate::Precision;

    /// Smaller matrices are the ones that rounding hurts, and cost little to keep in 16 bits.
    const MIN_8_BIT_VALUES: usize = 16_000;
    let biases = values.split_off(values.len() - outputs);
    let precision = if values.len() < MIN_8_BIT_VALUES { Precision::F16 } else { Precision::I8 };
    weights.set_tensor(&format!("{name}.weight"), &[values.len() / outputs, outputs], values, precision);
    weights.set_tensor(&format!("{name}.bias"), &[outputs], biases, Precision::F16);
}

/// Lets `build` take its layers from `layers`. Packing them for the CPU is most of the work, so that comes last,
/// on all threads.
pub(crate) fn load_stored<T>(
    layers: &dyn Layers,
    backend: &Backend,
    threads: &Threads,
    build: impl FnOnce(&mut dyn Source) -> Result<T>,
) -> Result<T> {
    let mut source = Stored { layers, backend, unpacked: Vec::new() };
    let built = build(&mut source)?;
    let packed = threads.map(source.unpacked, |(name, plan, place)| -> Result<()> {
        let [matrix, biases] = layers.parts(&name, plan.rows(), plan.outputs)?;
        place.get_or_init(|| PackedConv::reduced(&matrix, &biases, plan.window, plan.inputs));
        Ok(())
    });
    packed.into_iter().collect::<Result<()>>().map(|()| built)
}

struct Stored<'a> {
    layers: &'a dyn Layers,
    backend: &'a Backend,
    unpacked: Vec<(String, ConvPlan, Arc<OnceLock<PackedConv>>)>,
}

impl Source for Stored<'_> {
    fn layer(&mut self, name: &str, inputs: usize, outputs: usize, _: f32) -> Result<Tensor> {
        let values = self.layers.parts(name, inputs, outputs)?.concat();
        Ok(Tensor::from_vec(values, (inputs + 1, outputs), &self.backend.device)?
            .to_dtype(self.backend.dtype)?)
    }

    fn filter(&mut self, name: &str, plan: ConvPlan) -> Result<Filter> {
        if !self.backend.is_fused() {
            return plan.plain_filter(self, name);
        }
        self.layers.require(name, plan.rows(), plan.outputs)?;
        // Only the shape is needed beside the packed form, and a second copy would slow the loading.
        let weights =
            Tensor::new(f32::NAN, &self.backend.device)?.broadcast_as((plan.rows() + 1, plan.outputs))?;
        let filter = Filter::new(weights, plan.window);
        self.unpacked.push((name.to_owned(), plan, filter.packed.clone()));
        Ok(filter)
    }
}

#[cfg(all(test, feature = "builtin-weights", feature = "io"))]
mod tests {
    use super::super::network::{Architecture, Network};
    use super::super::tests::assert_close;
    use super::*;
    use crate::Run;
    use crate::kernels::simd::at_every_level;

    /// Stored weights as training holds them: in single precision, and applied layer by layer.
    struct Unpacked<'a>(&'a mut dyn Source);

    impl Source for Unpacked<'_> {
        fn layer(&mut self, name: &str, inputs: usize, outputs: usize, gain: f32) -> Result<Tensor> {
            self.0.layer(name, inputs, outputs, gain)
        }
    }

    #[test]
    fn packed_layers_keep_a_photographs_outputs_at_every_level() {
        let (weights, backend) = (&crate::net::find_model("fast").unwrap(), &Backend::cpu());
        let photograph = image::open(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sample.jpg")).unwrap();
        let rgb = photograph.thumbnail_exact(241, 161).into_rgb8().into_raw();
        let (rgb, threads) =
            (Tensor::from_vec(rgb, (1, 161, 241, 3), &backend.device).unwrap(), Threads::single());
        let architecture = &Architecture::of(weights).unwrap();
        let outputs = |packed: bool| {
            let network = load_stored(weights, backend, &threads, |source| match packed {
                true => Network::load(architecture, source, |_| unreachable!()),
                false => Network::load(architecture, &mut Unpacked(source), |_| unreachable!()),
            });
            let network = network.unwrap();
            let outputs = network.forward(&backend.ops(&threads), &rgb, &Run::new(&threads)).unwrap();
            [outputs.embedding, outputs.maps].map(|map| map.flatten_all().unwrap().to_vec1().unwrap())
        };
        let expected = outputs(false);
        at_every_level(|level| {
            for (found, expected) in outputs(true).iter().zip(&expected) {
                assert_close(level, found, expected, 2e-3);
            }
        });
    }
}
