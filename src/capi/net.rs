//! `RepresentationNet`, and the choice of its device.
#![cfg_attr(not(feature = "nn"), allow(dead_code, reason = "the header is the same for every build"))]

use std::ffi::c_char;
use std::sync::Arc;

use super::image::{self, GensegImage};
use super::pointers::{answer, create, create_each, free, required, slice};
use super::representation::GensegRepresentation;
use super::run::{Call, GensegRun};
use super::sized::{self, Growable};
use super::status::GensegStatus;
use super::weights::GensegWeights;
#[cfg(feature = "nn")]
use crate::net::{Device, NetOptions, RepresentationNet};
use crate::segmenter::Network;
use crate::{Result, Run, Weights};

/// The CPU, on the threads of each call's run.
pub const GENSEG_DEVICE_CPU: u32 = 0;
/// A CUDA device. A build without CUDA gives `GENSEG_ERROR_UNSUPPORTED`, a machine without it `GENSEG_ERROR_DEVICE`.
pub const GENSEG_DEVICE_CUDA: u32 = 1;
/// The first CUDA device if there is one, and otherwise the CPU; `genseg_net_device` tells which.
pub const GENSEG_DEVICE_AUTO: u32 = 2;

/// Where a network runs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegDevice {
    /// A `GENSEG_DEVICE_` constant.
    kind: u32,
    /// Which CUDA device, for `GENSEG_DEVICE_CUDA`.
    index: u32,
}

/// How a network is loaded.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GensegNetOptions {
    struct_size: usize,
    /// Default: the CPU.
    device: GensegDevice,
    /// Unless 0, the default, CUDA computes in half precision. The CPU ignores it.
    half_precision: u32,
    /// A folder with the pretrained trunk's model.safetensors, for models that need one, such as "best".
    /// Default: null, which downloads it from the Hugging Face hub once, into the user's cache folder.
    trunk_folder: *const c_char,
}

// SAFETY: it starts with its size, and holds numbers and a nullable pointer.
unsafe impl Growable for GensegNetOptions {}

impl Default for GensegNetOptions {
    fn default() -> Self {
        let device = GensegDevice { kind: GENSEG_DEVICE_CPU, index: 0 };
        Self { struct_size: 0, device, half_precision: 0, trunk_folder: std::ptr::null() }
    }
}

/// A trained network (`RepresentationNet`): one pass gives an image's embedding, distances and edges.
pub struct GensegNet(
    #[cfg(feature = "nn")] pub(super) Arc<RepresentationNet>,
    #[cfg(not(feature = "nn"))] pub(super) std::convert::Infallible,
);

#[cfg(feature = "nn")]
impl GensegNet {
    pub(super) unsafe fn new(
        weights: Weights,
        options: *const GensegNetOptions,
        run: &Run<'_>,
    ) -> Result<Self> {
        let options = sized::read_or("options", options, GensegNetOptions::default())?;
        let device = match options.device.kind {
            GENSEG_DEVICE_CPU => Device::Cpu,
            GENSEG_DEVICE_CUDA => Device::Cuda(options.device.index as usize),
            GENSEG_DEVICE_AUTO => Device::Auto,
            other => return Err(super::status::unknown("device", other, "GENSEG_DEVICE_")),
        };
        let folder = options.trunk_folder;
        let folder =
            (!folder.is_null()).then(|| super::pointers::path("trunk_folder", folder)).transpose()?;
        let options =
            NetOptions { device, half: options.half_precision != 0, trunk_folder: folder.map(Into::into) };
        Ok(Self(Arc::new(RepresentationNet::from_weights(weights, &options, run)?)))
    }

    pub(super) fn network(&self) -> Arc<dyn Network> {
        self.0.clone()
    }

    fn device(&self) -> GensegDevice {
        match self.0.device() {
            Device::Cuda(index) => GensegDevice { kind: GENSEG_DEVICE_CUDA, index: index as u32 },
            Device::Cpu | Device::Auto => GensegDevice { kind: GENSEG_DEVICE_CPU, index: 0 },
        }
    }
}

#[cfg(not(feature = "nn"))]
impl GensegNet {
    pub(super) unsafe fn new(_: Weights, _: *const GensegNetOptions, _: &Run<'_>) -> Result<Self> {
        Err(crate::Error::Unsupported { what: "a network".to_owned(), feature: "nn" })
    }

    pub(super) fn network(&self) -> Arc<dyn Network> {
        match self.0 {}
    }

    fn device(&self) -> GensegDevice {
        match self.0 {}
    }
}

/// Fills `out` with the defaults; `size` is its `sizeof`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_net_options_init(out: *mut GensegNetOptions, size: usize) -> GensegStatus {
    sized::init(out, size, || Ok(GensegNetOptions::default()))
}

/// Builds the network of a model. `run` follows the download of a trunk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_net_new(
    weights: *const GensegWeights,
    options: *const GensegNetOptions,
    run: *const GensegRun,
    out: *mut *mut GensegNet,
) -> GensegStatus {
    create(out, || GensegNet::new(required("weights", weights)?.0.clone(), options, &Call::read(run)?.run()))
}

/// Where the network runs; never `GENSEG_DEVICE_AUTO`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_net_device(net: *const GensegNet, out: *mut GensegDevice) -> GensegStatus {
    answer(out, || Ok(required("net", net)?.device()))
}

/// Runs the network on an image at its own size. The built-in models are trained for about 481×321 pixels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_net_represent(
    net: *const GensegNet,
    image: *const GensegImage,
    run: *const GensegRun,
    out: *mut *mut GensegRepresentation,
) -> GensegStatus {
    create(out, || {
        let (network, images) = (required("net", net)?.network(), [image::view(image)?]);
        Ok(GensegRepresentation(network.represent_batch(&images, &Call::read(run)?.run())?.remove(0)))
    })
}

/// The same for `count` images, into `count` handles. On a GPU, neighbours of one size share a pass.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_net_represent_batch(
    net: *const GensegNet,
    images: *const GensegImage,
    count: usize,
    run: *const GensegRun,
    out: *mut *mut GensegRepresentation,
) -> GensegStatus {
    create_each(out, count, || {
        let images =
            slice("images", images, count)?.iter().map(|image| image.view()).collect::<Result<Vec<_>>>()?;
        let representations =
            required("net", net)?.network().represent_batch(&images, &Call::read(run)?.run())?;
        Ok(representations.into_iter().map(GensegRepresentation).collect())
    })
}

/// Frees a network. What was made from it stays usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_net_free(net: *mut GensegNet) {
    free(net);
}
