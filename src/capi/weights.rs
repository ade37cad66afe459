//! Model files, by name, by path or from memory.

use std::ffi::{c_char, c_void};

use super::pointers::{create, free, optional, path, slice};
use super::status::GensegStatus;
use crate::{Result, Weights};

/// A model: the weights of a network, and what the later stages have learned for it.
pub struct GensegWeights(pub(super) Weights);

pub(super) unsafe fn find(model: *const c_char) -> Result<Weights> {
    #[cfg(feature = "nn")]
    return crate::net::find_model(path("model", model)?);
    #[cfg(not(feature = "nn"))]
    return Weights::read(path("model", model)?);
}

/// The host's model, or one that has learned nothing.
pub(super) unsafe fn or_unlearned<'a>(weights: *const GensegWeights) -> Result<&'a Weights> {
    static UNLEARNED: std::sync::LazyLock<Weights> = std::sync::LazyLock::new(Weights::default);
    Ok(optional("weights", weights)?.map_or(&UNLEARNED, |weights| &weights.0))
}

/// Loads the built-in model of this name, such as "fast" or "best", or else the model file at this path.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_weights_load(
    model: *const c_char,
    out: *mut *mut GensegWeights,
) -> GensegStatus {
    create(out, || find(model).map(GensegWeights))
}

/// Reads a model file that is in memory, at any alignment.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_weights_from_memory(
    data: *const c_void,
    bytes: usize,
    out: *mut *mut GensegWeights,
) -> GensegStatus {
    create(out, || Weights::from_bytes(slice("data", data.cast(), bytes)?).map(GensegWeights))
}

/// Frees a model. What was made from it stays usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn genseg_weights_free(weights: *mut GensegWeights) {
    free(weights);
}
