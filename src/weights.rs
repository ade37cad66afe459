//! The model file: safetensors, with a versioned description in its metadata.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::OnceLock;

use half::f16;
use ndarray::{ArrayViewD, Axis};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const FORMAT_VERSION: u32 = 1;
/// One key holds the whole description: safetensors writes several keys in a random order.
const METADATA_KEY: &str = "genseg";
const SCALE_SUFFIX: &str = ":scale";

/// How a tensor is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Exactly.
    F32,
    /// In half precision.
    F16,
    /// In 8 bits, with a scale for each index of the last axis.
    I8,
}

/// The contents of a model file: named tensors, and named settings for the stages that use them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    settings: BTreeMap<String, serde_json::Value>,
    tensors: BTreeMap<String, Stored>,
}

#[derive(Clone, Debug)]
struct Stored {
    shape: Vec<usize>,
    precision: Precision,
    /// The steps and scales of a tensor that was read in 8 bits. Floats would take four times the memory, and mapping
    /// that would be half the time of loading a network.
    levels: Option<(Vec<u8>, Vec<f32>)>,
    values: OnceLock<Vec<f32>>,
}

impl Stored {
    fn new(shape: &[usize], precision: Precision, values: Vec<f32>) -> Self {
        Self { shape: shape.to_vec(), precision, levels: None, values: values.into() }
    }

    fn values(&self) -> Cow<'_, [f32]> {
        let Some((levels, scales)) = &self.levels else {
            return self.values.get().expect("set by `new`").into();
        };
        let mut values = Vec::with_capacity(levels.len());
        for row in levels.chunks(scales.len().max(1)) {
            values.extend(row.iter().zip(scales).map(|(&level, scale)| f32::from(level as i8) * scale));
        }
        values.into()
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        (&self.shape, self.precision, self.values()) == (&other.shape, other.precision, other.values())
    }
}

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    #[serde(default)]
    checksum: u64,
    #[serde(default)]
    settings: BTreeMap<String, serde_json::Value>,
}

impl Weights {
    /// Reads a model file.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be read; otherwise as [`Weights::from_bytes`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
        Self::parse(&bytes).map_err(|problem| Error::BadWeights(format!("{}: {problem}", path.display())))
    }

    /// Reads a model file that is in memory.
    ///
    /// # Errors
    /// [`Error::BadWeights`] if it is damaged, no genseg model, or from a newer release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes).map_err(Error::BadWeights)
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let damaged = |cause: &dyn std::fmt::Display| format!("damaged or not a safetensors file ({cause})");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|cause| damaged(&cause))?;
        let description = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
        let description: Description = serde_json::from_str(description.ok_or("not a genseg model")?)
            .map_err(|cause| damaged(&cause))?;
        if description.version > FORMAT_VERSION {
            return Err(format!(
                "format version {} is newer than this release reads ({FORMAT_VERSION}); upgrade genseg",
                description.version
            ));
        }
        let file = SafeTensors::deserialize(bytes).map_err(|cause| damaged(&cause))?;
        let views: BTreeMap<_, _> = file.tensors().into_iter().collect();
        if checksum(views.values().map(TensorView::data)) != description.checksum {
            return Err("damaged (the tensors do not match their checksum)".to_owned());
        }
        let mut tensors = BTreeMap::new();
        for (name, view) in views.iter().filter(|(name, _)| !name.ends_with(SCALE_SUFFIX)) {
            let tensor = decode(view, views.get(&format!("{name}{SCALE_SUFFIX}")));
            tensors.insert(name.clone(), tensor.map_err(|problem| format!("tensor `{name}` {problem}"))?);
        }
        Ok(Self { settings: description.settings, tensors })
    }

    /// The bytes of the model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut encoded = BTreeMap::new();
        for (name, stored @ Stored { shape, precision, .. }) in &self.tensors {
            let values = stored.values();
            let (dtype, bytes) = match precision {
                Precision::F32 => (Dtype::F32, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
                Precision::F16 => (
                    Dtype::F16,
                    values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
                ),
                Precision::I8 => {
                    let (levels, scales) =
                        quantise(ArrayViewD::from_shape(&shape[..], &values).expect("values fill the shape"));
                    let scale_bytes = scales.iter().flat_map(|scale| scale.to_le_bytes()).collect();
                    encoded.insert(
                        format!("{name}{SCALE_SUFFIX}"),
                        (Dtype::F32, vec![scales.len()], scale_bytes),
                    );
                    (Dtype::I8, levels)
                }
            };
            encoded.insert(name.clone(), (dtype, shape.clone(), bytes));
        }
        let checksum = checksum(encoded.values().map(|(_, _, bytes)| bytes.as_slice()));
        let description = Description { version: FORMAT_VERSION, checksum, settings: self.settings.clone() };
        let description = serde_json::to_string(&description).expect("JSON values serialise");
        let views = encoded.iter().map(|(name, (dtype, shape, bytes))| {
            (name, TensorView::new(*dtype, shape.clone(), bytes).expect("sized from the shape"))
        });
        safetensors::serialize(views, Some(HashMap::from([(METADATA_KEY.to_owned(), description)])))
            .expect("the views are consistent")
    }

    /// The tensor `name`, which must have `shape`.
    ///
    /// # Errors
    /// [`Error::BadWeights`] if it is missing or has another shape.
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<&[f32]> {
        let stored = self.find(name, shape)?;
        Ok(stored.values.get_or_init(|| stored.values().into_owned()))
    }

    /// As [`Self::tensor`], for values that are read once: no decoded copy of them is kept.
    #[cfg(feature = "nn")]
    pub(crate) fn tensor_once(&self, name: &str, shape: &[usize]) -> Result<Cow<'_, [f32]>> {
        Ok(self.find(name, shape)?.values())
    }

    /// As [`Self::tensor`], without decoding it.
    #[cfg(feature = "nn")]
    pub(crate) fn require_tensor(&self, name: &str, shape: &[usize]) -> Result<()> {
        self.find(name, shape).map(drop)
    }

    fn find(&self, name: &str, shape: &[usize]) -> Result<&Stored> {
        let stored =
            self.tensors.get(name).ok_or_else(|| Error::BadWeights(format!("tensor `{name}` is missing")))?;
        if stored.shape != shape {
            return Err(Error::BadWeights(format!(
                "tensor `{name}` has shape {:?}, but must have {shape:?}",
                stored.shape
            )));
        }
        Ok(stored)
    }

    /// Adds or replaces a tensor. `precision` takes effect when the file is written.
    ///
    /// # Panics
    /// If `values` does not fill `shape`.
    pub fn set_tensor(&mut self, name: &str, shape: &[usize], values: Vec<f32>, precision: Precision) {
        assert_eq!(values.len(), shape.iter().product::<usize>(), "values fill the shape");
        self.tensors.insert(name.to_owned(), Stored::new(shape, precision, values));
    }

    /// The setting `name`, if the file has it.
    ///
    /// # Errors
    /// [`Error::BadWeights`] if it is not a `T`.
    pub fn setting<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let setting = self.settings.get(name).map(T::deserialize).transpose();
        setting.map_err(|cause| Error::BadWeights(format!("setting `{name}`: {cause}")))
    }

    /// Adds or replaces a setting.
    ///
    /// # Panics
    /// If `value` has no JSON form.
    pub fn set_setting(&mut self, name: &str, value: &impl Serialize) {
        self.settings.insert(name.to_owned(), serde_json::to_value(value).expect("settings are plain data"));
    }
}

/// FNV-1a over 64-bit words; safetensors itself cannot tell a flipped bit from a weight.
fn checksum<'a>(tensors: impl Iterator<Item = &'a [u8]>) -> u64 {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x100_0000_01b3).rotate_left(29);
    tensors.fold(0xcbf2_9ce4_8422_2325, |hash, bytes| {
        let (words, rest) = bytes.as_chunks::<8>();
        let hash = words.iter().map(|word| u64::from_le_bytes(*word)).fold(hash, mix);
        rest.iter().map(|&byte| u64::from(byte)).fold(hash, mix)
    })
}

fn quantise(values: ArrayViewD<'_, f32>) -> (Vec<u8>, Vec<f32>) {
    let columns = values.axis_iter(Axis(values.ndim() - 1));
    let scales: Vec<f32> =
        columns.map(|column| column.fold(0f32, |max, value| max.max(value.abs())) / 127.0).collect();
    // An all-zero column gives 0 / 0, which the cast turns into 0.
    let levels =
        values.iter().zip(scales.iter().cycle()).map(|(value, scale)| (value / scale).round() as i8 as u8);
    (levels.collect(), scales)
}

fn decode(view: &TensorView<'_>, scales: Option<&TensorView<'_>>) -> Result<Stored, String> {
    let finite = |values: Vec<f32>, factor: f32| match values
        .iter()
        .fold(true, |all, value| all & (value * factor).is_finite())
    {
        true => Ok(values),
        false => Err("holds a value that is not finite".to_owned()),
    };
    let shape = view.shape();
    // A shape of no values can still have an axis too long for an array.
    ArrayViewD::from_shape(shape, view.data()).map_err(|cause| cause.to_string())?;
    match (view.dtype(), scales) {
        (Dtype::I8, Some(scales)) if Some(scales.shape()) == shape.last().map(std::slice::from_ref) => {
            let levels = Some((view.data().to_vec(), finite(floats(scales)?, i8::MIN.into())?));
            Ok(Stored { shape: shape.to_vec(), precision: Precision::I8, levels, values: OnceLock::new() })
        }
        (Dtype::F16, _) => Ok(Stored::new(shape, Precision::F16, finite(floats(view)?, 1.0)?)),
        _ => Ok(Stored::new(shape, Precision::F32, finite(floats(view)?, 1.0)?)),
    }
}

/// The values of a floating-point tensor.
pub(crate) fn floats(view: &TensorView<'_>) -> Result<Vec<f32>, String> {
    match view.dtype() {
        Dtype::F32 => Ok(view.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()),
        Dtype::F16 => {
            Ok(view.data().as_chunks().0.iter().map(|bytes| f16::from_le_bytes(*bytes).to_f32()).collect())
        }
        other => Err(format!("has the unexpected type {other}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUES: [f32; 6] = [1.0, 0.0, -300.0, 0.3, 0.0, 20.0];

    fn sample() -> Vec<u8> {
        let mut weights = Weights::default();
        for (name, precision) in [("f32", Precision::F32), ("f16", Precision::F16), ("i8", Precision::I8)] {
            weights.set_tensor(name, &[2, 3], VALUES.to_vec(), precision);
        }
        weights.set_setting("level", &0.25);
        weights.to_bytes()
    }

    #[test]
    fn each_precision_comes_back_within_its_step() {
        let weights = Weights::from_bytes(&sample()).unwrap();
        assert_eq!(weights.setting("level").unwrap(), Some(0.25));
        for (name, step) in [("f32", 0.0), ("f16", 1e-3), ("i8", 0.5 / 127.0)] {
            let column_peaks = [1.0, 0.0, 300.0].iter().cycle();
            for ((found, wanted), peak) in
                weights.tensor(name, &[2, 3]).unwrap().iter().zip(VALUES).zip(column_peaks)
            {
                assert!((found - wanted).abs() <= step * peak, "{name}: {found} for {wanted}");
            }
        }
    }

    #[test]
    fn a_newer_file_asks_for_an_upgrade() {
        let mut bytes = sample();
        let version = br#"version\":1"#;
        let at = bytes.windows(version.len()).position(|window| window == version).unwrap();
        bytes[at + version.len() - 1] = b'2';
        assert!(Weights::from_bytes(&bytes).unwrap_err().to_string().contains("version 2 is newer"));
    }

    #[test]
    fn damage_never_panics_and_is_always_seen_in_the_tensors() {
        let bytes = sample();
        let tensors_start = 8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
        for at in 0..bytes.len() {
            assert!(Weights::from_bytes(&bytes[..at]).is_err());
            for bit in 0..8 {
                let mut damaged = bytes.clone();
                damaged[at] ^= 1 << bit;
                assert!(Weights::from_bytes(&damaged).is_err() || at < tensors_start);
            }
        }
    }
}
