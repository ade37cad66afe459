//! SIMD building blocks of the networks, on plain slices with channels last.
//!
//! Each returns a new vector, and gives the same bits for any thread count. Callers check shapes: a slice that
//! does not match its shape is a bug, and panics.
#![cfg_attr(not(all(feature = "nn", feature = "train")), allow(dead_code, unused_imports))]

mod activation;
mod attention;
mod bottleneck;
mod buffer;
mod channels;
mod conv;
mod depthwise;
mod integer;
mod lanes;
mod matmul;
mod packed;
mod resample;
mod shape;
pub(crate) mod simd;
#[cfg(test)]
mod testing;
mod winograd;

pub(crate) use activation::{Activation, activate, activation_gradient, sigmoid, softplus};
pub(crate) use attention::attention;
pub(crate) use bottleneck::Bottleneck;
pub(crate) use buffer::{fill_light, recycle};
pub(crate) use channels::{channel_sums, layer_norm, scale_channels};
pub(crate) use conv::{PackedConv, conv, conv_input_gradient, conv_weight_gradient};
pub(crate) use depthwise::{depthwise, depthwise_input_gradient, depthwise_weight_gradient};
pub(crate) use packed::transpose;
pub(crate) use resample::{Resampling, conv_adding_resampled, resample, resample_gradient};
pub(crate) use shape::{Shape, Window};
