//! Lets a stopped run go on.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Training;
use super::parameters::Parameters;
use super::recipe::Recipe;
use crate::io::write_whole;
use crate::{Error, Result, Weights};

const SETTING: &str = "checkpoint";

/// A checkpoint is a [`Weights`] file with the optimiser's vectors and this setting.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Progress {
    steps_done: usize,
    recipe: Recipe,
    images: Vec<String>,
    ignore: Option<u64>,
    photos: usize,
}

pub(super) struct Checkpoint {
    path: PathBuf,
    progress: Progress,
}

impl Checkpoint {
    pub fn beside(model: &Path, training: &Training) -> Self {
        let progress = Progress {
            steps_done: 0,
            recipe: training.recipe.clone(),
            images: training.labelled.iter().map(|pair| pair.stem.clone()).collect(),
            ignore: training.ignore,
            photos: training.photos.len(),
        };
        Self { path: model.with_added_extension("checkpoint"), progress }
    }

    /// Restores an earlier run, if one was stopped, and returns the steps that it had done.
    pub fn resume(&self, parameters: &mut Parameters) -> Result<usize> {
        if !self.path.exists() {
            return Ok(0);
        }
        let saved = Weights::read(&self.path)?;
        match saved.setting::<Progress>(SETTING)? {
            Some(it) if it == Progress { steps_done: it.steps_done, ..self.progress.clone() } => {
                parameters.resume(&saved)?;
                Ok(it.steps_done)
            }
            _ => Err(Error::file(
                &self.path,
                "is from a run with another recipe or other images; delete it to start anew",
            )),
        }
    }

    pub fn save(&mut self, parameters: &Parameters, steps_done: usize) -> Result<()> {
        self.progress.steps_done = steps_done;
        let mut saved = Weights::default();
        saved.set_setting(SETTING, &self.progress);
        parameters.write_state(&mut saved)?;
        write_whole(&self.path, |file| file.write_all(&saved.to_bytes()))
    }

    pub fn remove(self) -> Result<()> {
        std::fs::remove_file(&self.path).map_err(|cause| Error::file(&self.path, cause))
    }
}
