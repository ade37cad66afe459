//! `genseg embed`.

use std::path::PathBuf;

use genseg::io::{read_image, write_representation};
use genseg::net::{NetOptions, RepresentationNet};
use genseg::{Error, Result, Run};

/// Writes what the network sees in images: the embedding, the distance to the nearest boundary, and edges
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[arg(long)]
    model: PathBuf,
}

pub fn execute(args: Args, run: &Run<'_>) -> Result<()> {
    let net = RepresentationNet::load(&args.model, &NetOptions::default(), run)?;
    std::fs::create_dir_all(&args.output).map_err(|cause| Error::file(&args.output, cause))?;
    for path in &args.images {
        let representation = net.represent(read_image(path)?.view(), run)?;
        write_representation(&args.output.join(path.file_stem().unwrap_or_default()), &representation)?;
    }
    Ok(())
}
