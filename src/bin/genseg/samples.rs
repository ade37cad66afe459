//! The options of the commands that learn from a network's stored outputs.

use std::path::PathBuf;

use genseg::train::samples::SampleFiles;
use genseg::{Error, Result};

#[derive(clap::Args)]
pub struct SampleArgs {
    /// Folders that `genseg embed` wrote, one for each folder of images
    #[arg(long, required = true, num_args = 1.., value_name = "DIR")]
    representations: Vec<PathBuf>,
    /// Folders of images
    #[arg(long, required = true, num_args = 1.., value_name = "DIR")]
    images: Vec<PathBuf>,
    /// Folders of ground truth, one for each folder of images
    #[arg(long, required = true, num_args = 1.., value_name = "DIR")]
    truth: Vec<PathBuf>,
}

impl SampleArgs {
    /// The samples to fit on, and the last `held_out`.
    pub fn split(&self, held_out: usize) -> Result<(Vec<SampleFiles>, Vec<SampleFiles>)> {
        let mut samples = SampleFiles::list(&self.representations, &self.images, &self.truth)?;
        if held_out >= samples.len() {
            let problem =
                format!("is {held_out}, which leaves none of the {} images to fit on", samples.len());
            return Err(Error::invalid("--held-out", problem));
        }
        let held_out = samples.split_off(samples.len() - held_out);
        Ok((samples, held_out))
    }
}
