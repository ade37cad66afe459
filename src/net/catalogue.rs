//! Finds a model by name, and the pretrained trunk that it needs.

use std::path::{Path, PathBuf};

#[cfg(feature = "hub")]
use super::hub::download;
use crate::{Error, Result, Run, Weights};

const TRUNK_FILE: &str = "model.safetensors";

macro_rules! built_in {
    ($($name:literal),*) => {
        /// The names of the built-in models; the first is the default.
        pub const MODEL_NAMES: &[&str] = &[$($name),*];
        #[cfg(feature = "builtin-weights")]
        const FILES: &[&[u8]] = &[$(include_bytes!(concat!("../../models/", $name, ".safetensors"))),*];
        #[cfg(not(feature = "builtin-weights"))]
        const FILES: &[&[u8]] = &[];
    };
}
built_in!("fast", "best", "paper");

/// The built-in model of this name, or else the model file at this path.
///
/// # Errors
/// [`Error::Unsupported`] for a name in a build without `builtin-weights`; otherwise as [`Weights::read`].
pub fn find_model(name_or_path: impl AsRef<Path>) -> Result<Weights> {
    let path = name_or_path.as_ref();
    match MODEL_NAMES.iter().position(|&name| path.as_os_str() == name).map(|index| FILES.get(index)) {
        Some(Some(bytes)) => Weights::from_bytes(bytes),
        Some(None) => Err(Error::Unsupported {
            what: format!("the model `{}`", path.display()),
            feature: "builtin-weights",
        }),
        None if path.exists() => Weights::read(path),
        None => Err(Error::file(
            path,
            format!("neither a file nor a built-in model ({})", MODEL_NAMES.join(", ")),
        )),
    }
}

/// The checkpoint of the hub's `repository`: in `folder` if one is given, or else cached or downloaded.
pub(crate) fn find_trunk(repository: &str, folder: Option<&Path>, run: &Run<'_>) -> Result<PathBuf> {
    folder.map_or_else(|| download(repository, TRUNK_FILE, run), |folder| Ok(folder.join(TRUNK_FILE)))
}

#[cfg(not(feature = "hub"))]
fn download(repository: &str, _: &str, _: &Run<'_>) -> Result<PathBuf> {
    Err(Error::Unsupported {
        what: format!("without a trunk folder, downloading {repository}"),
        feature: "hub",
    })
}
